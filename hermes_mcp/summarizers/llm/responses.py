"""Reading an HTTP response of either API: a reply, or an error under whatever status it came."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from hermes_mcp.errors import SummarizerError
from hermes_mcp.summarizers.llm.chat import Ending, Reply, Tokens
from hermes_mcp.summarizers.llm.failures import RequestError

MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading a body of the wrong shape raises."""
_STATUS_BY_WORDS = {
    402: r"billing_error|payment.required",
    429: r"rate.?limit|too many requests|insufficient_quota|resource.exhausted|slow_down|throttl",
    529: r"overloaded",
    401: r"authenticat|unauthorized|(?:invalid|incorrect).(?:x-)?api.key",
    403: r"permission|forbidden|access denied",
    404: r"not.found",
    413: r"request.(?:entity.)?too.large",
    400: r"invalid.(?:request|argument|prompt)|bad.request|context.(?:length|size)|content.(?:filter|policy)",
    504: r"time.?out|timed out",
    503: r"unavailable",
    502: r"bad gateway",
    500: r"server.error|api_error",
}
"""The status of an error that gives none. The first that fits applies."""
_UNEXPLAINED_STATUS = 502
_CODE = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+){0,7}")
_PAGE_TITLE = re.compile(r"<(?:title|h1)[^<>]{0,200}>([^<]{1,300})", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_PAGE_STATUS = re.compile(r"(?:^|\| |error:? (?:code:? )?|http )([45]\d\d)\b|\(([45]\d\d)\)", re.IGNORECASE)
_EVENT = re.compile(r"^(?:event: ?(\w+)\r?\n)?data: ?(.*)", re.MULTILINE)


class Response(Protocol):
    @property
    def status_code(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def text(self) -> str: ...


class WrongFormatError(SummarizerError):
    """A response is neither a reply nor an error of the API. The message, if any, says what it is."""

    def __init__(self, what_came: str = "", billed: Tokens | None = None) -> None:
        super().__init__(what_came)
        self.billed = billed


def read_response(response: Response, read_reply: Callable[[Any], tuple[str, Ending]]) -> Reply:
    """Return the reply that `read_reply` finds in the body, or raise `RequestError` or `WrongFormatError`."""
    text, failed = response.text.strip(), response.status_code >= 300
    if text.startswith("<"):
        raise _read_page(text, response)
    bodies = list(_parse_bodies(text))
    billed = _find_usage(bodies)
    if error := next(filter(None, map(_find_error, bodies)), None):
        raise _read_error(error, response, billed)
    if failed:
        raise _read_error(bodies[0] if bodies else text or "no reason given", response, billed)
    try:
        [body] = bodies
        return Reply(*read_reply(body), *(billed or (0, 0)))
    except MISSHAPEN:
        raise WrongFormatError(billed=billed) from None


def _parse_bodies(text: str) -> Iterator[Any]:
    """Yield the JSON body, or each event's: a proxy may stream although it was not asked to."""
    try:
        body = json.loads(text)
    except MISSHAPEN:
        for name, data in _EVENT.findall(text):
            event = data
            with suppress(*MISSHAPEN):
                event = json.loads(data)
            yield {"error": event} if name == "error" and not _find_error(event) else event
    else:
        yield body[0] if isinstance(body, list) and body and _find_error(body[0]) else body


def _find_error(body: Any) -> Any:
    if not isinstance(body, dict):
        return None
    if body.get("error"):
        return body["error"] if isinstance(body["error"], dict) else body
    if "error" in (body.get("type"), body.get("object")):
        return body
    choice = _dig(body, "choices", 0)
    if error := _dig(choice, "error"):
        return error
    has_failed = "error" in (_dig(choice, "finish_reason"), body.get("stop_reason"))
    return "the model stopped with an error" if has_failed else None


def _find_usage(bodies: list[Any]) -> Tokens | None:
    """Read the tokens that were billed, under either API's names. A stream reports them in instalments."""
    usage: dict[str, Any] = {}
    for body in bodies:
        if isinstance(found := _dig(body, "usage") or _dig(body, "message", "usage"), dict):
            usage |= found

    def count(*names: str) -> int:
        with suppress(*MISSHAPEN):
            return sum(int(usage.get(name) or 0) for name in names)
        return 0

    tokens = Tokens(
        count("prompt_tokens")
        or count("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        count("completion_tokens") or count("output_tokens"),
    )
    return tokens if any(tokens) else None


def _read_error(error: Any, response: Response, billed: Tokens | None) -> RequestError:
    # A router passes on the provider's own error, which has the true cause, as text.
    passed_on = _dig(error, "metadata", "raw")
    if isinstance(passed_on, str):
        passed_on = next(_parse_bodies(passed_on), passed_on)
    layers = [layer for layer in (error, _find_error(passed_on) or passed_on) if layer]
    message = ": ".join(map(_find_message, layers))
    fields = [
        _dig(layer, *path)
        for layer in layers
        for path in (["code"], ["details", "error_code"], ["status"], ["status_code"], ["type"])
    ]
    codes = tuple(dict.fromkeys(f.lower() for f in fields if isinstance(f, str) and _CODE.fullmatch(f)))
    status = response.status_code
    if came_as_success := status < 300:
        stated = (int(field) for field in fields if re.fullmatch(r"[45]\d\d", str(field)))
        guesses = map(_guess_status, (*codes, message))
        status = next(stated, None) or next(filter(None, guesses), _UNEXPLAINED_STATUS)
    return RequestError(
        message, status, codes=codes, headers=response.headers, came_as_success=came_as_success, billed=billed
    )


def _read_page(page: str, response: Response) -> SummarizerError:
    """Read a web page, which a gateway sends for its own errors, by its title."""
    found = _PAGE_TITLE.search(page)
    title = " ".join(html.unescape(found[1] if found else _TAG.sub(" ", page[:2_000])).split())
    if response.status_code >= 300:
        return RequestError(title, response.status_code, headers=response.headers)
    stated = _PAGE_STATUS.search(title)
    if status := int(stated[1] or stated[2]) if stated else _guess_status(title):
        return RequestError(title, status, headers=response.headers, came_as_success=True)
    return WrongFormatError(f'a web page, "{title}"')


def _guess_status(words: str) -> int | None:
    fitting = (status for status, sign in _STATUS_BY_WORDS.items() if re.search(sign, words, re.IGNORECASE))
    return next(fitting, None)


def _find_message(error: Any) -> str:
    while inner := _dig(error, "message") or _dig(error, "error") or _dig(error, "detail"):
        error = inner
    return str(error)


def _dig(value: Any, *path: str | int) -> Any:
    """Return what lies at `path` in a value of unknown shape, or None."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
