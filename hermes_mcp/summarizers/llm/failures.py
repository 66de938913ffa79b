"""A failed request: what kind of failure it is, and how to tell the user."""

import re
from collections.abc import Mapping
from typing import Literal

from hermes_mcp.errors import SummarizerError
from hermes_mcp.summarizers.llm.chat import Tokens
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.text.language import fit_line

Kind = Literal["passing", "overflow", "spent", "lasting"]
"""What helps: waiting, a smaller request, money, or none of these."""

_PASSING_STATUSES = (408, 409, 429)
_SPENT_CODE = re.compile(
    r"insufficient_(?:quota|balance|credit|funds)|billing|spend_limit|usage_limit|budget_exc"
)
_SPENT_WORDS = re.compile(
    r"credit.balance|(?:spend(?:ing)?|usage|billing|hard|credit) (?:limit|cap)"
    r"|exceeded your current quota"
    r"|(?:insufficient|out of|not enough|no more) (?:quota|balance|credit|funds)"
    r"|budget (?:has been )?exceeded"
    r"|(?:monthly|daily) (?:\w+ )?(?:quota|limit)|per.day"
    r"|(?:quota|credits?) (?:is |are )?(?:exhausted|depleted)"
)
_SHORT_WAIT = re.compile(r"per.min|(?:retry|try again) (?:in|after) [\d.]+ ?(?:ms|s)")
"""Some servers word an ordinary rate limit as a spent quota, and only this tells them apart."""
_OVERFLOW = re.compile(
    r"context[ _](?:size|length|window|limit)|(?:prompt|input|request)[ _](?:is )?too[ _](?:long|large)"
    r"|maximum (?:number of tokens|prompt length)"
)
_VAGUE_OVERFLOW = re.compile(r"too long|too large|too many tokens")
_STATED_WINDOW = re.compile(
    r"(?:context (?:length|size|window) (?:is |of |\()(?:only )?|> (?=\d+ maximum))(\d{3,8})\b"
)
_EFFORT = re.compile(r"effort|output_config|reasoning|think")


class RequestError(SummarizerError):
    """No reply came.

    `status` is None if the server did not answer at all. For an error that came with status 200, it is the
    status that the error stands for.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        codes: tuple[str, ...] = (),
        headers: Mapping[str, str] | None = None,
        came_as_success: bool = False,
        billed: Tokens | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.codes, self.came_as_success, self.billed = status, codes, came_as_success, billed
        self._words = " ".join([message[:2_000], *codes]).lower()
        wait = (headers or {}).get("retry-after", "")
        self.retry_after = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None

    @property
    def kind(self) -> Kind:
        status, words = self.status, self._words
        if status is None:
            return "passing"
        says_spent = _SPENT_WORDS.search(words) and not _SHORT_WAIT.search(words)
        if status == 402 or says_spent or any(map(_SPENT_CODE.search, self.codes)):
            return "spent"
        if (
            status == 413
            or _OVERFLOW.search(words)
            or (status in (400, 422) and _VAGUE_OVERFLOW.search(words))
        ):
            return "overflow"
        return "passing" if status >= 500 or status in _PASSING_STATUSES else "lasting"

    @property
    def stated_window(self) -> int | None:
        found = _STATED_WINDOW.search(self._words)
        return int(found[1]) if found else None

    @property
    def may_concern_effort(self) -> bool:
        """Whether the effort may be what was refused. Not every server says which parameter it means."""
        if self.kind in ("spent", "overflow"):
            return False
        return self.status in (400, 422) or (self.status in (404, 500, 501) and self.names_effort)

    @property
    def names_effort(self) -> bool:
        return bool(_EFFORT.search(self._words))


class WindowError(SummarizerError):
    """A request was too large for the model."""

    def __init__(self, cause: SummarizerError, request_tokens: int, stated_window: int | None) -> None:
        super().__init__(str(cause), for_log=cause.for_log)
        self.request_tokens, self.stated_window = request_tokens, stated_window


def explain_failure(error: RequestError, endpoint: Endpoint, effort: str | None) -> SummarizerError:
    """Say what the server answered to a request that carried `effort`, and what to mend."""
    detail = fit_line(endpoint.redact_error(str(error)), 300).rstrip(".").encode(errors="replace").decode()
    remedy = _suggest_remedy(error, endpoint, effort)
    if error.status is None:
        return SummarizerError(f"{endpoint} gave no answer: {detail}. {remedy}")
    outcome = (
        f"{endpoint} answered {'HTTP 200 with error' if error.came_as_success else 'HTTP'} {error.status}"
    )
    # The server's words may quote the conversation, so the log gets only its codes.
    codes = f" ({endpoint.redact_error(', '.join(error.codes))})" if error.codes else ""
    return SummarizerError(
        f"{outcome}: {detail}. {remedy}".rstrip(), for_log=f"{outcome}{codes}. {remedy}".rstrip()
    )


def explain_wrong_format(endpoint: Endpoint, what_came: str) -> SummarizerError:
    fault = f"The answer of {endpoint} is not in the {endpoint.provider} API's format"
    remedy = "Check summarizer.provider and summarizer.base_url."
    detail = fit_line(endpoint.redact_error(what_came), 200).encode(errors="replace").decode()
    return SummarizerError(f"{fault}{detail and f': it is {detail}'}. {remedy}", for_log=f"{fault}. {remedy}")


def _suggest_remedy(error: RequestError, endpoint: Endpoint, effort: str | None) -> str:
    if error.kind == "spent":
        return "The quota or credit is spent: add credit, or raise the limit, at the provider."
    if error.kind == "overflow":
        return "Lower summarizer.context_tokens."
    if error.status is None:
        return "Check summarizer.base_url, and that the server is running."
    if effort and error.may_concern_effort:
        return f'If the model does not take the effort "{effort}", set summarizer.effort to "auto".'
    if error.status in (401, 403):
        return f"Check the key in {endpoint.key_variable}."
    if error.status == 404 or 300 <= error.status < 400:
        return "Check summarizer.model and summarizer.base_url."
    return "If this is frequent, lower summarizer.max_concurrent_requests." if error.status == 429 else ""
