"""A plugin's call of `compress_context`: the same compaction, asked and answered in its host's terms."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hermes_mcp.arguments import CompressArguments, Filling, HostArguments, LentReply, validate_arguments
from hermes_mcp.engine.commit import Outcome
from hermes_mcp.engine.figures import FALLBACK_CODES
from hermes_mcp.engine.request import Caller, CompactMessages, parse_compress
from hermes_mcp.errors import InputError, SummarizerError
from hermes_mcp.hosts.plugins.context import CUTTING_HOSTS, read_context, write_checkpoint
from hermes_mcp.model.conversation import Message
from hermes_mcp.results import CompactionResult
from hermes_mcp.settings import Settings
from hermes_mcp.summarizers.base import Summarizer
from hermes_mcp.summarizers.llm.chat import Reply
from hermes_mcp.summarizers.llm.lent import LentSummarizer, name_prompt
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.redaction import redact

_TAIL_SHARE = 0.2
"""The usual tail would leave too much of a small window filled."""
_BYTES_A_TOKEN = 4
_USUAL_WINDOW = 128_000
"""For a host that does not know its model's."""
_CAUSE_CHARS = 200
_AUTHORS = {"notes": "from the agent's notes", "model": "by the model", "extractive": "extracted"}


@dataclass(frozen=True)
class HostRequest:
    """A plugin's call, parsed."""

    request: CompactMessages
    origins: Sequence[int] | None
    """Where each message stands among the host's own. None if the host takes messages back."""


@dataclass(frozen=True, kw_only=True)
class HostResult(CompactionResult):
    """A result with what only a plugin gets."""

    requests: Sequence[Mapping[str, Any]] = ()
    """What to ask the host's model. The call is then repeated with the replies."""
    checkpoint: str | None = None
    """The text that replaces the messages before `first_kept`, for a host that takes no list."""
    first_kept: int | None = None
    line: str | None = None
    """What to tell the user. It is there only if the host has a smaller context to take."""
    prepare_at: float = 0
    """The share of its host's trigger from which a plugin should ask for a draft. 0 is never."""


def validate_host(host: Any, settings: Settings) -> HostArguments:
    if not isinstance(host, dict):
        raise InputError("`host` is for plugins. Leave it out.")
    return validate_arguments(HostArguments, host, settings.limits)


def borrow_model(host: HostArguments, configured: Summarizer | None, settings: Settings) -> Summarizer:
    replies = {name: _read_reply(reply) for name, reply in (host.get("replies") or {}).items()}
    return LentSummarizer(configured, replies, _choose_window(host), settings.summarizer)


def parse_for_host(
    host: HostArguments, given: dict[str, Any], settings: Settings, caller: Caller, *, has_model: bool
) -> HostRequest:
    origins = None
    if given.get("format") in CUTTING_HOSTS:
        context = read_context(given["format"], given.get("messages", []))
        given, origins = given | {"messages": context.messages, "format": "anthropic"}, context.origins
    valid = validate_arguments(CompressArguments, given, settings.limits)
    if "messages" not in valid:
        raise InputError("`messages` is required: the host's context, as a list.")
    if "tail_tokens" not in valid and "target_tokens" not in valid:
        valid["tail_tokens"] = _choose_tail(valid["messages"] or [], _choose_window(host), settings)
    request = parse_compress(valid, settings, caller, has_model=has_model)
    assert isinstance(request, CompactMessages)
    return HostRequest(replace(request, may_edit=origins is None), origins)


def expect_growth(filling: Filling, share: float) -> int | None:
    """Return how many tokens a host is sure to add before it compacts, if it is time for a draft."""
    tokens, trigger = filling["tokens"], filling["trigger_tokens"]
    # Half, since the host counts in its own way, and its tail grows with the conversation.
    return max(0, trigger - tokens) // 2 if share and tokens >= share * trigger else None


def answer_host(call: HostRequest, outcome: Outcome, share: float) -> HostResult:
    """Give the new context in the form that the host takes, and in no other."""
    result, cut = outcome.result, outcome.cut
    requests = [
        {"id": name_prompt(p), "system": p.instructions, "prompt": p.material, "max_tokens": p.max_tokens}
        for p in outcome.prompts
    ]
    answer = HostResult(
        **vars(replace(result, messages=None, summary=None)), requests=requests, prepare_at=share
    )
    if call.origins is None and result.status in ("compacted", "pruned"):
        return replace(answer, messages=result.messages, line=_describe(result))
    if call.origins is not None and cut and result.summary:
        checkpoint, first_kept = write_checkpoint(result.summary, cut.request), call.origins[cut.first_kept]
        return replace(answer, checkpoint=checkpoint, first_kept=first_kept, line=_describe(result))
    return answer


def _choose_window(host: HostArguments) -> int:
    return host.get("window_tokens") or _USUAL_WINDOW


def _choose_tail(messages: Sequence[Message], window: int, settings: Settings) -> int:
    size = min(window, len(json.dumps(messages, ensure_ascii=False, default=str).encode()) // _BYTES_A_TOKEN)
    # Never 0, which would summarize even the newest step: a host may hang its own context on that.
    return max(1, min(settings.compaction.tail_tokens, int(size * _TAIL_SHARE)))


def _read_reply(reply: LentReply) -> Reply | SummarizerError:
    if "error" in reply:
        cause = fit_line(redact(reply["error"]), _CAUSE_CHARS).rstrip(".")
        return SummarizerError(f"The host's model failed: {cause}.", for_log="The host's model failed.")
    return Reply(reply.get("text", ""), "length" if reply.get("is_cut_off") else "complete", 0, 0)


def _describe(result: CompactionResult) -> str:
    before, after = result.tokens_before, result.tokens_after or 0
    line = f"Compacted {before:,} tokens to {after:,} ({100 * (before - after) // before}% saved)."
    if result.status == "compacted" and result.method:
        line += f" Narrative {_AUTHORS[result.method]}."
    failures = (notice.message for notice in result.warnings if notice.code in FALLBACK_CODES)
    return " ".join([line, *(fit_line(message, _CAUSE_CHARS) for message in failures)])
