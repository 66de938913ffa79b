"""pydantic-ai's messages, as Anthropic's blocks and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from pydantic_ai import messages as pai
from pydantic_core import to_jsonable_python

from hermes_mcp.adapters.views import Block, Translation, make_text, match_edits
from hermes_mcp.model.conversation import Message

_CONVERSATION = (
    "user-prompt",
    "tool-return",
    "retry-prompt",
    "retry-feedback",
    "capability",
    "compaction",
    "speech",
)
"""The kinds of a request's parts that may leave. Any other sets something for later turns, and stays."""
_DENIED = "The tool call was denied."


@dataclass(frozen=True)
class Stretch:
    """Neighbouring parts of one message that have one role. A request can have several."""

    message: pai.ModelMessage
    role: str
    """One of Anthropic's, or `tools` for what has the user's role and is not the user's."""
    parts: Sequence[Any]


def split_messages(messages: Sequence[pai.ModelMessage]) -> Iterator[Stretch]:
    for previous, message in zip([None, *messages], messages, strict=False):
        if isinstance(message, pai.ModelResponse):
            yield Stretch(message, "assistant", message.parts)
        else:
            resumes = previous is not None and previous.run_id != message.run_id
            stretches = groupby(message.parts, partial(_find_speaker, message, resumes))
            found = [Stretch(message, role, list(parts)) for role, parts in stretches]
            yield from found or [Stretch(message, "system", ())]


def _find_speaker(request: pai.ModelRequest, resumes: bool, part: Any) -> str:
    """Tell whose a part is. A tool's extra `content` looks like a prompt, and must not pass for the user's.

    Beside results, a prompt is known to be the user's if it is older than they are, as one that was enqueued
    meanwhile, or if it is the last text of a request with which a new run `resumes`.
    """
    if part.part_kind not in _CONVERSATION:
        return "system"
    returned = [each.timestamp.timestamp() for each in request.parts if isinstance(each, pai.ToolReturnPart)]
    if not returned:
        return "user"
    if not isinstance(part, pai.UserPromptPart):
        return "tools"
    last = [each for each in request.parts if isinstance(each, pai.UserPromptPart)][-1]
    starts_run = resumes and part is last and isinstance(part.content, str)
    return "user" if starts_run or part.timestamp.timestamp() < min(returned) else "tools"


def join_messages(stretches: Sequence[Stretch]) -> Iterator[pai.ModelMessage]:
    """Make messages of stretches again. One whose parts are all there is the same object."""
    for _, group in groupby(stretches, lambda stretch: id(stretch.message)):
        first, *more = group
        message: Any = first.message
        parts = [part for stretch in (first, *more) for part in stretch.parts]
        is_whole = list(map(id, parts)) == list(map(id, message.parts))
        yield message if is_whole else replace(message, parts=parts)


def _view(stretch: Stretch) -> Message:
    viewed = [(part, _view_part(part)) for part in stretch.parts]
    thoughts = [
        _view_thinking(part) for part, blocks in viewed if isinstance(part, pai.ThinkingPart) and not blocks
    ]
    return {
        "role": "user" if stretch.role == "tools" else stretch.role,
        "isMeta": stretch.role == "tools",
        "content": [block for _, blocks in viewed for block in blocks],
        "thinking": thoughts,
    }


def _view_part(part: Any) -> list[Block]:
    """Show what a provider is sent of a part. One that has no blocks stays as it is."""
    match part:
        case pai.UserPromptPart():
            return [
                _view_content(item) for item in _list_content(part) if not isinstance(item, pai.CachePoint)
            ]
        case pai.BaseToolCallPart():
            kind = "tool_use" if isinstance(part, pai.ToolCallPart) else "server_tool_use"
            return [{"type": kind, "id": part.tool_call_id, "name": part.tool_name, "input": part.args or {}}]
        case pai.BaseToolReturnPart():
            return [_view_result(part)]
        case pai.RetryPromptPart(tool_name=str()):
            return [
                {
                    "type": "tool_result",
                    "tool_use_id": part.tool_call_id,
                    "content": part.model_response(),
                    "is_error": True,
                }
            ]
        case pai.ThinkingPart():
            # Claude's is bound to all that precedes it, and has to go after an edit. Others' has to stay.
            return [_view_thinking(part)] if part.provider_name in ("anthropic", "bedrock") else []
        case pai.TextPart() | pai.SystemPromptPart():
            return [make_text(part.content)]
        case pai.FilePart():
            return [_view_content(part.content)]
    return _view_notice(part)


def _view_notice(part: Any) -> list[Block]:
    """Show what neither the user nor the model said, such as a capability's reminder."""
    content = getattr(part, "content", None) or getattr(part, "transcript", None)
    block = {"type": "notice", "content": to_jsonable_python(content, serialize_unknown=True)}
    if isinstance(part, pai.CompactionPart) and part.provider_name:
        return [
            {"type": "compaction", "content": part.content or "", "encrypted_content": part.encrypted_content}
        ]
    if survival := getattr(part, "compaction_survival", None):
        # The engine keeps the latest upload of each id, which is what such a part asks for.
        key = [part.kind, *(getattr(part, name, None) for name in survival.keep_latest_by)]
        return [block | {"type": "container_upload", "file_id": repr(key)}]
    return [block] if content else []


def _view_result(part: "pai.BaseToolReturnPart[Any]") -> Block:
    text, result = part.model_response_str(wrap_if_error=False), {"tool_use_id": part.tool_call_id}
    # What loaded tools or a capability has to stay, and the engine keeps a reference to a tool.
    loaded = [{"type": "tool_reference", "tool_name": part.tool_call_id, "content": text}]
    is_loading = part.tool_kind in ("tool-search", "capability-load")
    if not isinstance(part, pai.ToolReturnPart):
        if is_loading:
            return result | {"type": "tool_search_tool_result", "content": {"tool_references": loaded}}
        return result | {
            "type": "native_tool_result",
            "content": to_jsonable_python(part.content, serialize_unknown=True, bytes_mode="base64"),
        }
    has_reason = part.outcome == "denied" and text != _DENIED
    if has_reason:  # in words that the engine reads as a refusal, with the user's reason
        text = f"User rejected the tool call for `{part.tool_name}` with reason: {text}"
    content = loaded if is_loading else [make_text(text), *map(_view_content, part.files)]
    return result | {
        "type": "tool_result",
        "content": content,
        "is_error": has_reason or part.outcome in ("failed", "retried"),
    }


def _view_thinking(part: pai.ThinkingPart) -> Block:
    return {"type": "thinking", "thinking": part.content, "signature": part.signature}


def _list_content(part: pai.UserPromptPart) -> Sequence[Any]:
    return [part.content] if isinstance(part.content, str) else part.content


def _view_content(item: Any) -> Block:
    if isinstance(item, str | pai.TextContent):
        return make_text(item if isinstance(item, str) else item.content)
    if isinstance(item, pai.BinaryContent):
        return {"type": "file", "url": item.data_uri}
    return {"type": "file", "url": getattr(item, "url", None) or item.file_id}


def _edit(stretch: Stretch, edited: Message) -> Stretch:
    viewed = [(part, _view_part(part)) for part in stretch.parts]
    edits = match_edits([block for _, blocks in viewed for block in blocks], edited["content"])
    parts = []
    for part, blocks in viewed:
        new = [next(edits) for _ in blocks]
        if new == blocks:
            parts.append(part)
        elif any(new):
            parts.append(_edit_part(part, new))
    return replace(stretch, parts=parts)


def _edit_part(part: Any, blocks: list[Any]) -> Any:
    match part, blocks[0]:
        case pai.UserPromptPart(content=str()) | pai.TextPart(), {"text": text}:
            return replace(part, content=text)
        case pai.UserPromptPart(), _:
            items = [item for item in part.content if not isinstance(item, pai.CachePoint)]
            return replace(part, content=_edit_content(items, blocks))
        case pai.ToolCallPart(), {"input": arguments}:
            return replace(part, args=arguments)
        case pai.ToolReturnPart() | pai.RetryPromptPart(), {"content": str(stub)}:
            return replace(part, content=stub)
        case pai.ToolReturnPart(), {"content": content}:
            items = [part.model_response_str(wrap_if_error=False), *part.files]
            return replace(part, content=_edit_content(items, content))
    return part


def _edit_content(items: Sequence[Any], blocks: Sequence[Block | None]) -> list[Any]:
    pairs = zip(items, blocks, strict=True)
    return [item if block == _view_content(item) else block["text"] for item, block in pairs if block]


def _write(new: Message) -> Stretch:
    message = pai.ModelRequest([pai.UserPromptPart(new["content"])])
    return Stretch(message, "user", message.parts)


TRANSLATION = Translation("anthropic", _view, _edit, _write)
