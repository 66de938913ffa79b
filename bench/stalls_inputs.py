"""Huge texts of the kinds that defeat patterns and tokenizers, and the places in a call that can hold one."""

import base64
import json
import random
import string
from collections.abc import Callable, Mapping

from bench.serving import Message, turn
from hermes_mcp.arguments import CompressArguments

NOTES_CHARS = 1_000_000
"""The most that `notes` may have."""

_HAN = [chr(code) for code in range(0x4E00, 0x5A00)]
_HAN_BYTES = 3


def _write_base64(size: int, choose: random.Random) -> str:
    return base64.b64encode(choose.randbytes(size * 3 // 4)).decode()


def _write_cjk(size: int, choose: random.Random) -> str:
    return "".join(choose.choices(_HAN + ["，", "。"] * 100, k=size // _HAN_BYTES))


def _write_unbroken_cjk(size: int, choose: random.Random) -> str:
    return "".join(choose.choices(_HAN, k=size // _HAN_BYTES))


def _write_minified(size: int, choose: random.Random) -> str:
    functions = []
    while size > 0:
        name, field = ("".join(choose.choices(string.ascii_letters, k=length)) for length in (3, 7))
        number = choose.randrange(10**4)
        functions.append(f'function {name}(e,t){{return e.{field}>{number}?t["{name}/{number}"]:!1}};')
        size -= len(functions[-1])
    return "".join(functions)


def _write_blank_lines(size: int, choose: random.Random) -> str:
    return "first" + "\n" * size + "last"  # or the product would strip them all


KINDS: Mapping[str, Callable[[int, random.Random], str]] = {
    "base64": _write_base64,
    "cjk": _write_cjk,
    "unbroken-cjk": _write_unbroken_cjk,
    "minified": _write_minified,
    "blank-lines": _write_blank_lines,
}
"""Each writes about so many bytes of UTF-8."""


def make_exchange(tool: str, arguments: Mapping[str, object], result: str = "Done.") -> list[Message]:
    function = {"name": tool, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return [
        {"role": "assistant", "tool_calls": [{"id": "huge", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "huge", "content": result},
    ]


def surround(messages: list[Message]) -> CompressArguments:
    """Make a call that summarizes the messages, with an ordinary turn on either side."""
    return {"messages": [*turn("before"), *messages, *turn("after")], "tail_tokens": 0}


PLACES: Mapping[str, Callable[[str], CompressArguments]] = {
    "result": lambda text: surround(make_exchange("bash", {"command": "./export"}, text)),
    "argument": lambda text: surround(make_exchange("write_file", {"path": "out.txt", "content": text})),
    "command": lambda text: surround(make_exchange("bash", {"command": f"cat <<EOF >out.txt\n{text}\nEOF"})),
    "user": lambda text: surround([{"role": "user", "content": text}]),
    "notes": lambda text: {"notes": text},
}


def make_calls(kind: str, place: str, small: int, large: int) -> tuple[CompressArguments, CompressArguments]:
    """Make a call of each size in bytes. Notes over their limit are cut, and the small ones in proportion."""
    text = KINDS[kind](large, random.Random(kind))
    if place == "notes":
        text = _shorten(text, NOTES_CHARS)
    return PLACES[place](_shorten(text, len(text) * small // large)), PLACES[place](text)


def _shorten(text: str, chars: int) -> str:
    """Take out the middle, so that blank lines stay enclosed."""
    return text if len(text) <= chars else text[: chars // 2] + text[len(text) - chars // 2 :]
