"""Finding the exact strings in a text that an agent could not guess: names, ids, paths, values."""

import re
import string
from collections.abc import Callable, Iterator
from itertools import chain


def _others_to_spaces(signs: str) -> bytes:
    kept = f"{string.ascii_letters}{string.digits}{signs}".encode()
    return bytes(byte if byte in kept else ord(" ") for byte in range(256))


_ALL_BUT_NAMES_TO_SPACES = _others_to_spaces("_")
_ALL_BUT_CANDIDATES_TO_SPACES = _others_to_spaces("_#$@~/.:%+-")
_CURRENCIES = ("$", "€", "£", "¥", "USD", "EUR", "GBP", "CHF")
_AMOUNT = re.compile(
    r"[$€£¥]\d[\d.,]{0,20}\d|\d(?<![\w.,]\d)[\d.,]{0,20}+ ?(?:[€£]|USD\b|EUR\b|GBP\b|CHF\b)", re.ASCII
)
_URL = re.compile(r"https?://[^\s\"'<>)\]\\`]{4,160}")
_DISTINCT = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|\d[A-Za-z]|\w_|_\w|\w-\w")
_PATH = re.compile(r"(?:[\w.@~+-]*/)*[\w@+-][\w.@+-]*\.[A-Za-z]\w{0,5}|(?:[\w.@~-]*/){2,}[\w.-]+")
_WHOLE = re.compile(
    r"\d{4}-\d\d-\d\d|#?\d{6,24}|v?\d+\.\d+\.\d+"  # a date, a number, a version
    r"|@[\w-]+/[\w-]+|[\w.+-]++@[\w-]+\.[\w.]+"  # a package, an address
    r"|\w++(?:-\w++)+(?:\.\d+)+"  # a ticket's subtask
)
_EPHEMERAL = re.compile(r"__\w+__|0x[0-9a-f]{9,}|\d+(?:ms|s|px)")
_SPLIT = re.compile(r"[/.:@#%+$~]+")
_FILE_TYPES = frozenset(
    re.findall(
        r"\w+",
        "js jsx mjs cjs ts tsx py pyi ex exs eex heex rs go rb java kt swift c h cc cpp cs php sh sql "
        "css scss htm html vue svelte md mdx rst txt json jsonl yml yaml toml ini cfg xml csv lock pdf png "
        "jpg jpeg svg xls xlsx doc docx zip gz ipynb proto tf",
    )
)
_DEFINITION = re.compile(
    r"\b(?:def|defp|defmodule|class|function|fn|func|interface|type|struct|enum|trait|module) "
    r"(?P<name>[A-Za-z_][\w.?!]{3,60})(?P<parameters>\([^()\n]{0,70}\))?"
)
_METHOD = re.compile(
    r"^[ \t]+(?:[a-z]+ ){0,3}(\w{4,60})\([^()\n]{0,120}\)(?:: [^={\n]{1,60})? \{", re.MULTILINE
)
_KEYWORDS = frozenset({"function", "constructor", "catch", "switch", "while", "init", "__init__"})
_CONSTANT = re.compile(
    r"^[ \t+]*(?:export |pub |static |final |const )*(?P<name>[A-Z][A-Z0-9_]{3,40}(?=[: ])|@[a-z_]{4,40})"
    r"(?::[^=\n]{1,30})? (?:= )?(?P<value>[\d\"':\[][^\n]{0,48}?);?$",
    re.MULTILINE,
)
_RECORD = re.compile(r'\s*+\[?\s*+\{\s*+"')
_FIELD_NAME = re.compile(r'"[a-z_]+":')
_FIELD = re.compile(r'"(?P<name>[A-Za-z_][\w ]{1,30})": ?(?P<value>"[^"\\\n]{1,60}"|-?[\d.]{1,40}(?=[\s,}]))')


class Scanner:
    """Finds terms, each as its key and the way to show it. It judges each distinct word only once."""

    def __init__(self) -> None:
        self._plain: set[str] = set()
        self._terms: dict[str, list[tuple[str, str]]] = {}

    def scan(self, text: str) -> dict[str, str]:
        candidates = set(_ascii(text).translate(_ALL_BUT_CANDIDATES_TO_SPACES).decode().split()) - self._plain
        for candidate in candidates.difference(self._terms):
            if found := _terms_of(candidate):
                self._terms[candidate] = found
            else:
                self._plain.add(candidate)
        found = list(chain.from_iterable(map(self._terms.__getitem__, sorted(candidates - self._plain))))
        exact = [url.rstrip(".,;:") for url in _URL.findall(text)] if "://" in text else []
        exact += _AMOUNT.findall(text) if any(map(text.__contains__, _CURRENCIES)) else []
        return dict(found) | {term: term for term in exact}


def _ascii(text: str) -> bytes:
    """Splitting bytes by a table is far faster than a pattern. An escaped line break is no part of a name."""
    return text.encode("ascii", "replace").replace(b"\\n", b" ")


def mentioned_in(text: str) -> Callable[[str], bool]:
    """A test for whether the text holds a key, other than as a part of a longer name."""
    names = set(_ascii(text).translate(_ALL_BUT_NAMES_TO_SPACES).decode().split())
    return lambda key: key in names if key.isidentifier() else key in text


def keys_in(text: str) -> set[str]:
    return set(Scanner().scan(text))


def _terms_of(candidate: str) -> list[tuple[str, str]]:
    """A path's key is its last two parts."""
    word = candidate.rstrip(".:-/+#%@").lstrip("-+:%")
    if not 5 <= len(word) <= 200 or (word.isalpha() and word[1:].islower()):
        return []
    if word.isidentifier():
        return [(word, word)] if _is_a_name(word) else []
    if word.startswith(("ref:", "http:", "https:")):
        return []
    if _WHOLE.fullmatch(word):
        return [(word, word)]
    path = word.partition(":")[0]
    if ("/" in path or path.rpartition(".")[2] in _FILE_TYPES) and _PATH.fullmatch(path):
        return [("/".join(path.split("/")[-2:]), path)]
    parts = [part.strip("-") for part in _SPLIT.split(word) if len(part) >= 6]
    return [(part, part) for part in parts if _is_a_name(part)]


def _is_a_name(word: str) -> bool:
    is_distinct = 6 <= len(word) <= 64 and _DISTINCT.search(word) and word.lower() != word.upper()
    return bool(is_distinct) and not _EPHEMERAL.fullmatch(word)


def definitions(text: str) -> Iterator[tuple[str, str]]:
    """Each name that the text defines, with its signature."""
    for found in _DEFINITION.finditer(text):
        name = found["name"].rstrip(".")
        if found["parameters"] or _DISTINCT.search(name):
            yield name.rpartition(".")[2], name + (found["parameters"] or "")


def defined_names(text: str) -> list[str]:
    names = [name for name, _ in definitions(text)] + _METHOD.findall(text)
    return list(dict.fromkeys(name for name in names if name not in _KEYWORDS))


def constants(text: str) -> Iterator[tuple[str, str]]:
    for found in _CONSTANT.finditer(text):
        if not found["value"].endswith(("[", '"""', "(", ",")):
            yield found["name"].lstrip("@"), f"{found['name']} = {found['value']}"


def data_fields(text: str) -> Iterator[tuple[str, str]]:
    """Numbers, dates and ids in a JSON record, with the names that give them meaning."""
    if _RECORD.match(text):
        for found in _FIELD.finditer(text, 0, 20_000):
            value = found["value"].strip('" ')
            shown = f"{found['name']}={value}"
            if len(value) >= 3 and any(map(str.isdigit, value)):
                yield (value if len(value) >= 6 else shown), shown


def without_field_names(text: str) -> str:
    return _FIELD_NAME.sub("", text) if _RECORD.match(text) else text
