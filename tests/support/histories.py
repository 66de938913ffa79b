"""Made-up conversations, written once and spelled in any wire format.

history("anthropic", system("Be brief."), user("Fix the parser."), *work(40), reply("Fixed."))
"""

import json
import random
import re
from dataclasses import dataclass
from itertools import groupby

FORMATS = ("openai", "anthropic", "responses", "gemini", "bedrock")
TYPED_FORMATS = FORMATS[:3]
"""Those with system messages, and with blocks that have a `type`."""
_WORDS = (
    "index cache token parser record column buffer queue socket header window "
    "branch vector ledger packet cursor schema bundle router stream filter"
)


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: dict
    result: str | None
    failed: bool


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    calls: tuple = ()
    thinking: str = ""


def system(text):
    return Turn("system", text)


def user(text):
    return Turn("user", text)


def reply(text="", *calls, thinking=""):
    return Turn("assistant", text, calls, thinking)


def call(tool, result, *, id="call_0", failed=False, **arguments):
    """With a `result` of None the call is never answered."""
    return Call(id, tool, arguments, result, failed)


def filler(tokens, seed=0):
    """Lines that cost about this many tokens, and differ for each seed."""
    choose, words = random.Random(seed).choices, _WORDS.split()
    return "\n".join(" ".join(choose(words, k=9)) for _ in range(max(1, tokens // 10)))


def work(steps, *, start=0, tokens=400, thinking=""):
    """Steps that each read a file of their own."""
    return [
        reply(
            f"Reading part {n}.",
            call("read_file", f"# part {n}\n{filler(tokens, n)}", id=f"call_{n}", path=f"src/part_{n}.py"),
            thinking=thinking,
        )
        for n in range(start, start + steps)
    ]


def history(format, *turns):
    """The turns in a wire format. Gemini and Bedrock have no system messages, so theirs are left out."""
    spell = {
        "openai": _chat,
        "anthropic": _anthropic,
        "responses": _responses,
        "gemini": _gemini,
        "bedrock": _bedrock,
    }[format]
    messages = [message for turn in turns for message in spell(turn)]
    return alternating(messages) if format == "bedrock" else messages


def alternating(messages):
    """Bedrock messages with neighbours of one role merged, as Converse demands."""
    return [
        {"role": role, "content": [block for message in group for block in message["content"]]}
        for role, group in groupby(messages, lambda message: message["role"])
    ]


def apart(messages):
    """The messages with each of Bedrock's merged user messages as the turns that it was merged from."""
    return [
        single
        for message in messages
        for single in (
            [{**message, "content": [block]} for block in message["content"]]
            if _is_bedrock_text(message)
            else [message]
        )
    ]


def _is_bedrock_text(message):
    content = message.get("content")
    is_listed = message.get("role") == "user" and isinstance(content, list) and content
    return is_listed and all(isinstance(block, dict) and block.keys() == {"text"} for block in content)


def strings(value):
    """Every text anywhere in a JSON value."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for entry in value for text in strings(entry)]
    return [value] if isinstance(value, str) else []


def text_of(value):
    return "\n".join(strings(value))


def refs_in(value):
    return re.findall(r"ref:[a-z0-9]+", text_of(value))


def summaries_in(messages):
    return [text for text in strings(messages) if text.startswith("<context_summary ")]


def _answered(turn):
    return [call for call in turn.calls if call.result is not None]


def _chat(turn):
    message = {"role": turn.role, "content": turn.text or None}
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.tool, "arguments": json.dumps(c.arguments)},
            }
            for c in turn.calls
        ]
    return [message, *({"role": "tool", "tool_call_id": c.id, "content": c.result} for c in _answered(turn))]


def _anthropic(turn):
    if turn.role != "assistant":
        return [{"role": turn.role, "content": turn.text}]
    content = [{"type": "thinking", "thinking": turn.thinking, "signature": "c2lnbmVk"}] * bool(turn.thinking)
    content += [{"type": "text", "text": turn.text}] * bool(turn.text)
    content += [{"type": "tool_use", "id": c.id, "name": c.tool, "input": c.arguments} for c in turn.calls]
    results = [
        {"type": "tool_result", "tool_use_id": c.id, "content": c.result, "is_error": c.failed}
        for c in _answered(turn)
    ]
    return [
        {"role": "assistant", "content": content},
        *[{"role": "user", "content": results}] * bool(results),
    ]


def _responses(turn):
    items = []
    if turn.thinking:
        summary = [{"type": "summary_text", "text": turn.thinking}]
        items.append({"type": "reasoning", "summary": summary, "encrypted_content": "c2VhbGVk"})
    if turn.text:
        part = {"type": "output_text" if turn.role == "assistant" else "input_text", "text": turn.text}
        items.append({"type": "message", "role": turn.role, "content": [part]})
    items += [
        {"type": "function_call", "call_id": c.id, "name": c.tool, "arguments": json.dumps(c.arguments)}
        for c in turn.calls
    ]
    return items + [
        {"type": "function_call_output", "call_id": c.id, "output": c.result} for c in _answered(turn)
    ]


def _gemini(turn):
    if turn.role != "assistant":
        return [{"role": "user", "parts": [{"text": turn.text}]}] * (turn.role == "user")
    said = [{"text": turn.text}] * bool(turn.text)
    calls = [{"functionCall": {"name": c.tool, "args": c.arguments}} for c in turn.calls]
    if turn.thinking and (calls or said):
        # Gemini signs the first call of a step, or else its last part.
        (calls or said)[0]["thoughtSignature"] = "c2lnbmVk"
    thoughts = [{"text": turn.thinking, "thought": True}] * bool(turn.thinking)
    responses = [
        {"functionResponse": {"name": c.tool, "response": {"error" if c.failed else "output": c.result}}}
        for c in _answered(turn)
    ]
    return [
        {"role": "model", "parts": thoughts + said + calls},
        *[{"role": "user", "parts": responses}] * bool(responses),
    ]


def _bedrock(turn):
    if turn.role != "assistant":
        return [{"role": "user", "content": [{"text": turn.text}]}] * (turn.role == "user")
    reasoning = {"reasoningText": {"text": turn.thinking, "signature": "c2lnbmVk"}}
    content = [{"reasoningContent": reasoning}] * bool(turn.thinking)
    content += [{"text": turn.text}] * bool(turn.text)
    content += [{"toolUse": {"toolUseId": c.id, "name": c.tool, "input": c.arguments}} for c in turn.calls]
    results = [
        {
            "toolResult": {
                "toolUseId": c.id,
                "content": [{"text": c.result}] * bool(c.result),
                "status": "error" if c.failed else "success",
            }
        }
        for c in _answered(turn)
    ]
    return [
        {"role": "assistant", "content": content},
        *[{"role": "user", "content": results}] * bool(results),
    ]
