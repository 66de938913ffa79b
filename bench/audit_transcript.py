"""A conversation as the auditor reads it: numbered, clipped, and with the cuts marked."""

from collections.abc import Mapping, Sequence

from bench.conversations import Message, text_of
from hermes_mcp.text.redaction import redact

CLIP_CHARS = 700
# What was asked and said is what most entries are judged by, but a user may paste a whole file.
PROSE_CHARS = 6_000


def write_transcript(messages: Sequence[Message], cuts: Mapping[int, str]) -> str:
    """`cuts` gives each summary's letter under the number of messages that it covers."""
    lines, step = [], 0
    tools: dict[str, str] = {}
    for count, message in enumerate(messages, 1):
        role, text = message["role"], text_of(message.get("content"))
        if role == "tool":
            lines.append(
                f"RESULT of {tools.get(message['tool_call_id'], 'a call')}: {_clip(text, CLIP_CHARS)}"
            )
        elif role == "system":
            lines.append(f"\nSYSTEM: {_clip(text, CLIP_CHARS)}")
        else:
            step += 1
            lines.append(f"\n[{step}] {role.upper()}: {_clip(text, PROSE_CHARS)}".rstrip())
        for call in message.get("tool_calls") or []:
            name = tools[call["id"]] = call["function"]["name"]
            lines.append(f"CALL {name}: {_clip(call['function']['arguments'], CLIP_CHARS)}")
        if count in cuts:
            lines.append(f"\n======== CUT {cuts[count]} ========")
    return "\n".join(lines).strip()


def _clip(text: str, chars: int) -> str:
    """Keep both ends, since a command's verdict comes last."""
    text = redact(text)  # this may go to a provider, which the product never sends a secret either
    if len(text) <= chars:
        return text
    return f"{text[: chars // 2]} [... {len(text) - chars:,} characters clipped ...] {text[-(chars // 2) :]}"
