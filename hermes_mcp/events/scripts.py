"""The calls that a script makes, as far as its text shows them: hosts let a model drive tools from code."""

import re
from collections.abc import Iterator

from hermes_mcp.events.known import list_names
from hermes_mcp.model.conversation import Call, join_fields

_SCRIPT_CHARS = 400_000
_MOST_CALLS = 100
_LITERAL = (
    r"(?:'{3}.*?(?:'{3}|\Z)|\"{3}.*?(?:\"{3}|\Z)"
    r"""|(?:String\.raw)?(?:"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?))"""
)
"""One that never ends is matched too, or each escaped quote in it would start another search to its end."""
_PYTHON_TOOLS = {"terminal": "command", "write_file": "path", "read_file": "path", "patch": "path"}
"""The tools that hermes-agent's scripts import, with the name of their first argument."""
_TOKEN = re.compile(
    r"(?://|(?<!\S)#)[^\n]*+|/\*.*?(?:\*/|\Z)"  # a comment
    rf"|(?:\btools\.(?P<tool>[\w.]++)|(?<![\w.])(?P<imported>{'|'.join(_PYTHON_TOOLS)}))\("
    rf"""|(?P<quote>["']?)\b(?P<key>\w++)(?P=quote)(?P<sign>\s*+[:=])\s*+"""
    rf"(?P<value>{_LITERAL}|\w++(?![(.\[]))"
    rf"|(?P<literal>{_LITERAL})",
    re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "", "\n": ""}
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTINUED = re.compile(r"""\s*+\+\s*+[^"'`]""")
_SHORTHAND = re.compile(r"[{,]\s*+(\w++)\s*+(?=[,}])")
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


def find_inner_calls(script: str) -> list[Call]:
    """Find a script's calls, each with the arguments that are plain text or a constant that holds some."""
    made: list[tuple[str, dict[str, str]]] = []
    constants: dict[str, str] = {}
    texts: list[str] = []
    call_end = -1
    for token in _TOKEN.finditer(script, 0, _SCRIPT_CHARS):
        if tool := token["tool"] or token["imported"]:
            call_end = token.end()
            names = _SHORTHAND.findall(script[call_end : call_end + 200].partition(")")[0])
            made.append((tool, {name: constants[name] for name in names if name in constants}))
        elif written := token["literal"] or token["value"]:
            value = constants.get(written, "") if written.isidentifier() else _decode(written, constants)
            if _CONTINUED.match(script, token.end()):
                value += "${}"  # its end is not known
            texts.append(value)
            if token["key"]:
                constants[token["key"]] = value
            key = token["key"] or (_PYTHON_TOOLS.get(made[-1][0]) if token.start() == call_end else None)
            if key and made and token["sign"] != " =":  # an assignment is no argument
                made[-1][1].setdefault(key, value)
    return list(_make_calls(made[:_MOST_CALLS], "\n".join(dict.fromkeys(texts)), constants))


def _make_calls(
    made: list[tuple[str, dict[str, str]]], texts: str, constants: dict[str, str]
) -> Iterator[Call]:
    for tool, fields in made:
        if tool.endswith("apply_patch"):  # a patch is often put together from several texts
            fields, texts = {"input": texts}, ""
        elif not fields:  # the arguments were put together before the call
            keys = (*list_names("arguments", "command"), *list_names("arguments", "path"))
            fields = {key: constants[key] for key in keys if key in constants}
        yield Call(kind="call", text=join_fields(fields), ref="", tool=tool, fields=fields)


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][1:] else _ESCAPES.get(escape[1], escape[1])


def _decode(literal: str, constants: dict[str, str]) -> str:
    if literal[-1] not in "\"'`":  # a number
        return literal
    width = 3 if literal.startswith(('"""', "'''")) else 1
    text = literal.removeprefix("String.raw")[width:-width]
    if not literal.startswith("String.raw"):
        text = _ESCAPE.sub(_unescape, text)
    if literal.endswith("`"):
        text = _PLACEHOLDER.sub(lambda name: constants.get(name[1], name[0])[:500], text)
    return text
