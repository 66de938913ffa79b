"""Keep keys and passwords out of what a summarizer is sent and what a summary says.

This is best effort: a secret is known by its shape or by the name that it is given. Every pattern that
scans the whole text starts with a literal, the one search that `re` does at the speed of `str.find`; case
is ignored by scanning a lower-case copy. Quantifiers are possessive or bounded, so the time is linear, and a
long text is searched a window at a time, so that other threads get to run.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle
from typing import AnyStr

from hermes_mcp.model.conversation import Call, Passage, Step, once_per_step
from hermes_mcp.text.secret_names import (
    LONGEST_VALUE,
    is_odd_word,
    is_secret,
    is_spelled_out,
    is_stand_in,
    looks_secret,
    read_promise,
)

REDACTED = "[redacted]"

Span = tuple[int, int]
Matches = Iterator[re.Match[bytes]]

_WINDOW, _OVERLAP = 2**18, 2**14
_PASSES = 4

# Secrets known by their shape

_KNOWN_SHAPES = {
    "Anthropic, OpenAI, OpenRouter": r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{12,}+",
    "other sk- keys": r"sk-(?=[\w-]{0,40}[0-9A-Z])(?:[\w-]{0,20}-)?[A-Za-z0-9]{16}[\w-]*+",
    "Stripe": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}+",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{20,}+",
    "GitLab": r"glpat-[\w-]{20,}+",
    "Slack": r"(?:xox[abeprs]|xapp)-[0-9][\w-]{14,}+",
    "AWS": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "Google": r"AIza[\w-]{30,}+|GOCSPX-[\w-]{20,}+",
    "Hugging Face, npm, Groq, Replicate, xAI": r"(?:hf_|npm_|gsk_|r8_|xai-)[A-Za-z0-9]{30,}+",
    "PyPI": r"pypi-Ag[\w-]{30,}+",
    "DigitalOcean, Shopify": r"(?:do[opr]_v1|shp(?:at|ca|pa|ss))_[a-f0-9]{32,}+",
    "JSON Web Token": r"eyJ[\w-]{8,500}+\.eyJ[\w-]{8,}+(?:\.[\w-]*+)?",
}
# The lookbehinds let a key follow an escape such as \n, %3D or a colour code, but not the middle of a word.
_KNOWN = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})|(?<=[\d\[][mK])|(?<=\\u[0-9a-f]{{4}}))"
    rf"(?:{'|'.join(_KNOWN_SHAPES.values())})",
    re.ASCII,
)
_LEADS = [
    (lead[0], re.compile(lead, re.ASCII))
    for lead in (r"_[\w-]{16,}+", r"-[\w-]{14,}+", r"A[IKS][Iz][\w-]{17,}+", r"eyJ[\w.-]{20,}+")
]
"""Every known shape holds one of these within its first `_LEAD_OFFSET` characters."""
_LEAD_OFFSET = 6

_PRIVATE_KEY = re.compile(
    rb"-----begin [a-z0-9 ]{0,20}private key(?: block)?-----"
    rb"(?:((?:[^-]++|-(?!----))++)(?=-----end)|((?:(?:[\s>+-]|\\[nr])*+[a-z0-9+/=]{20,}+)++))"
)
_BASE64 = re.compile(rb"[a-z0-9+/]{16}")

# Secrets known by their position

_POSITIONS = {
    "password in a URL": rb"://[^\s/:@\"']{0,100}+:(?![0-9]+[/?\"',])([^\s/\"']{1,200})@",
    "token as a URL's user": rb"://([a-z0-9_-]{32,200}+)@",
    "Authorization header": (
        rb"authorization\\?[\"']?\]? ?[:=,] ?\\?[\"']?(?:basic|bearer|token|bot|apikey) ([\w.~+/=|:-]{8,}+)"
    ),
    "bearer token": rb"bearer (?=[a-z_.-]{0,40}+[0-9])([\w.~+/=|-]{16,}+)",
    "cookie header": rb"cookie: ?[\w.-]{1,60}+=([^\n\"'\\]{12,}+)",
    "htpasswd, OpenSSL": (
        rb"pass(?:wd(?<=htpasswd) -[a-z]{0,4}b[a-z]{0,4} (?:[^\s;|&]{1,100}+ ){1,2}[\"']?"
        rb"|:(?:(?<=-pass pass:)|(?<=in pass:)|(?<=out pass:)))([^\s\"'`;|&<>]{4,200}+)"
    ),
    "user and password as a pair": (
        rb"auth(?:\(| ?= ?(?:\w{0,30}auth)?\()[\"'][^\"'\n]{1,100}+[\"'], ?[\"']([^\"'\n]{6,200}+)[\"']\)"
    ),
    "signed URL": rb"sig(?<=[?&-]sig)(?:nature)?=([\w%+/-]{20,}+)",
    "webhook": rb"://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)",
}
_AFTER_SCHEME = re.compile(b"://(?:%s)" % b"|".join(p[3:] for p in _POSITIONS.values() if p[:3] == b"://"))
_POSITIONED = [_AFTER_SCHEME, *(re.compile(p) for p in _POSITIONS.values() if p[:3] != b"://")]

# Secrets that a command or a statement takes

_ARGUMENT = rb"(?:\\?'([^'\n]{3,200}?)\\?'|\\?\"([^\"\n]{3,200}?)\\?\"|(?![-<>])([^\s\"'`\\;|]{4,200}+))"
_FLAG = re.compile(
    rb"-(?<= -)(?:(?:u ?|-(?:proxy-)?user[ =])\\?[\"']?[\w.@+-]{1,100}+:([^\s\"'`\\]++)"
    rb"|(?:[pawb] ?|-(?:body|value)[ =])%s)" % _ARGUMENT
)
_FLAG_TAKERS = {
    r"-[uU]|--(?:proxy-)?user": r"curl",
    r"-p(?! |\d{1,5}\b)": r"mysql\w{0,5}|mariadb[\w-]{0,6}|7za?",
    r"-p(?! ?\d{1,5}:)": (
        r"sshpass(?= $)|(?:docker|podman|registry|az|oc|cf) login|twine upload"
        r"|mongo(?:sh|dump|restore|export|import)?"
    ),
    r"-P": r"sqlcmd|bcp|mosquitto_[ps]ub|(?:un)?zip",
    r"-b|--body|--value": r"secret set",
    r"-a": r"(?:redis|valkey)-cli",
    r"-w": r"ldap(?:search|add|modify|delete)|add-generic-password",
}
"""The flags for a secret, each with the commands in which it means that."""
_FLAGS = [
    (re.compile(flag), re.compile(rf"(?:{takers})\b(?:[^\n|;&]++|(?<=\\)\n|&(?=\w))*+\Z"))
    for flag, takers in _FLAG_TAKERS.items()
]
_IDENTIFIED_BY = re.compile(
    rb"identified (?:with \w{1,40} )?by (?:password )?(?!random |values )" + _ARGUMENT
)
_PIPED = re.compile(
    rb"echo (?:-n )?%s ?\|[^\n|]{0,120}?" % _ARGUMENT
    + rb"(?:-password-stdin|-with-token|secret (?:set|put|create)|chpasswd|sudo -s)"
)
_INSERT = re.compile(rb"insert into [^\s(]{1,100}+ ?\(([^()]{1,500}+)\)\s{0,20}+values ?\(([^\n]{1,2000}+)")
_SQL_VALUE = re.compile(r"\s*+(?:'((?:[^']|'')*+)'|(?:[^,()']|\([^()]*+\))*+)\s*+(?:,|\)(?:\s*+,\s*+\()?)")
_ACCOUNT_STATEMENT = re.compile(
    r"\b(?:(?:create|alter) (?:user|role)|grant|connect to)\b[^;]*\Z", re.IGNORECASE
)

# Secrets known by their name

_QUOTE = rb"(?:\\{0,3}+[\"'`])"
_OTHER_FIELD = (
    rb"(?:(?:type|description|sensitive|secret|enabled)%(q)s? {0,20}+[:=]"
    rb"[^\n,{}]{1,80}+[\s,]{1,40}+%(q)s?)" % {b"q": _QUOTE}
)
_LINKS = {
    # "name": "API_KEY", "value": x    <name>API_KEY</name><value>x    --name API_KEY --value x
    "pair": (
        rb"%(q)s?(?:</\w{1,12}>|: ?\{| \{|:(?=\r?\n))?(?:[\s,]|\\n){0,60}+%(q)s?%(field)s{0,2}"
        rb"(?:(?:(?:parameter)?value|default)%(q)s? {0,20}+[:=] {0,20}+"
        rb"|<(?:value|string)>|(?:--value|--body|-b)[ =])"
    ),
    # apiKey: &str = x    apiKey string = x    api_key[] = x    ApiKey { get; } = x
    "typed": (
        rb"(?:(?:[?!]? ?: ?| {1,20}+)(?=[^=\n]{0,30}?(?:str|bytes?\b|char|text|u8|final|any|secret))"
        rb"(?:[\w&'.?|<>* ]|\[[\w\[;,. ]{0,30}+\]{1,2}){1,60}+|\[\w{0,20}\] ?| ?\{ ?get;[\w; ]{0,20}+\} ?)"
        rb":?=\s{0,20}+(?=[\w:.@#\[\] ]{0,20}+\(?%(q)s)"
    ),
    "assigned": (
        rb"\\?[\"'`*]{0,2}\]?[ \t]{0,20}+(?::=|=>|\?=|:-(?=[^\s}]{1,200}+\})|[:=](?!=))\*{0,2}[ \t]{0,20}+"
        rb"(?:(?<==)\r?\n {1,20}+(?=[\"'])|[|>][+-]?\r?\n {1,40}+(?=\S{6,500}+(?:\r?\n|\Z)))?|>"
    ),
    "element": rb"%(q)s>",
    # get("API_KEY", x)    setPassword(x)    env.API_KEY || x    password == x
    "hinted": rb"(?:%(q)s, ?|\(|%(q)s?[\])]? ?(?:\|\||\?\?|\?:|[!=]==?| or ) ?)(?=%(q)s)",
    "told": (
        rb"[\"'`*]{0,2}(?: value| #?\d| \([\w ]{1,30}+\))?"
        rb"(?: (?:for|of|to|on|in|at|from|i|we|you|that)"
        rb"(?: [^\s,;:=]{1,60}+(?<![.?!])){1,6}?)?"
        rb"(?:(?: (?:is|was|are|ist|est|(?:will|should|must) be"
        rb"|(?:has been )?(?:set|changed|reset) to|to)|'s)"
        rb"(?: now| still| just| (?:re)?set to| changed to)?:?| ?[:=]| {1,20}+(?:\||-|<<<))"
        rb"(?: {1,20}+|(?<=:)(?:\r?\n){1,2}(?:```\n)?)\*{0,2}"
    ),
    "spaced": rb"%(q)s?[ \t]{1,20}+(?!-)",
}
"""What may stand between a name and its value. The first that fits applies."""
_LINK = b"|".join(
    b"(?P<%s>%s)" % (kind.encode(), link % {b"q": _QUOTE, b"field": _OTHER_FIELD})
    for kind, link in _LINKS.items()
)
_BARE = rb"(?:[^\s\"'`,;&<>(){}\[\]\\]|&(?!\w{1,40}=))"
_VALUE = (
    rb"(?:(?:(?:string::from|new string|\[\]byte|some|secret\w{0,6}(?:::new|::from)?)\(|[bnru@]|r#)?"
    rb"\\?(?P<quote>[\"'`])(?P<quoted>(?:(?!(?P=quote))[^\n\\]|\\(?![\"'`\n])){4,500}+)\\?(?P=quote)"
    rb"|[\"']?(?P<bare>%s{6,500}+)(?![(\[]))" % _BARE
)
_REST_OF_VALUE = re.compile(_BARE + b"*+")
_STAGE = rb"(?:\.(?:prod|production|staging|dev|test|live|old|new|\d{1,2})\b)?+"
_NAMED = [
    re.compile(rb"%s[\w-]{0,60}+(?=%s(?:%s)%s)" % (word, _STAGE, _LINK, _VALUE))
    for word in (
        b"key",
        b"token",
        b"secret",
        b"pass",
        rb"pw(?:d|(?![a-z]))",
        b"credential",
        rb"auth(?![a-z])",
    )
]
_VALUE_FIRST = re.compile(
    rb"value%(q)s? ?[:=] ?%(value)s[ ,]{0,20}+(?:\r?\n {1,40}+)?"
    rb"%(q)s?(?:name|key)%(q)s? ?[:=] ?%(q)s?(?P<name>[\w.-]{1,80}+)" % {b"q": _QUOTE, b"value": _VALUE}
)
_NAME_BACKWARDS = re.compile(r"[\w-]*+(?:[ .:][A-Za-z]++)?", re.ASCII)
_SETTER = re.compile(
    r"(?:(?:\bENV|\bARG|#define|\bset(?:x|env)(?: /[mM])?|\bset(?: -\w+)+"
    r"|\bconfig(?:ure)?(?: set| --\w+)*"
    r"|secrets (?:set|add)|\bmachine \S+ login \S+) [\"']?[\w./:@-]*"
    r"|(?<![\w-])--?[A-Za-z][\w.-]*|requirepass)\Z"
)
_ENVIRONMENT_ENTRY = re.compile(r"name: \w{0,40}(?:PASSWORD|SECRET|TOKEN|_KEY)\Z")
_LABEL = re.compile(r"(?:name|key)=\\?[\"'][\w.:-]*\Z", re.IGNORECASE)
_CHANGE = re.compile(r"\b(?:(?:re)?set|chang|updat|rotat)\w* [^\n.]*\Z", re.IGNORECASE)


def redact(text: str) -> str:
    """Replace each secret. Returns `text` itself if it holds none."""
    for _ in range(_PASSES):  # a replacement may bring a name within reach of another value
        text, before = _replace(text, _find_secrets(text)), text
        if text is before:
            break
    return text


def redact_step(step: Step) -> Step:
    """Redact a step's passages.

    Refs stay as they are, since they name the exact originals. Returns `step` itself if it is clean.
    """
    return _redact_if_needed(step) or step


@once_per_step
def _redact_if_needed(step: Step) -> Step | None:
    passages = tuple(map(_redact_passage, step.passages))
    is_clean = all(new is old for new, old in zip(passages, step.passages, strict=True))
    return None if is_clean else replace(step, passages=passages)


def _redact_passage(passage: Passage) -> Passage:
    text = redact(passage.text)
    typed = text if passage.typed == passage.text else redact(passage.typed)
    if isinstance(passage, Call):
        # The text holds every field, so a clean one leaves only what a field's name gives away.
        fields = {
            key: _redact_field(
                _name_field(key, passage.fields), value if text is passage.text else redact(value)
            )
            for key, value in passage.fields.items()
        }
        if fields != passage.fields:
            for key, value in passage.fields.items():
                text = text.replace(f"{key}: {value}", f"{key}: {fields[key]}")
            return replace(passage, text=text, fields=fields, wire=redact(passage.wire))
    is_clean = text is passage.text and typed == passage.typed
    return passage if is_clean else replace(passage, text=text, typed=typed)


def _name_field(key: str, fields: Mapping[str, str]) -> str:
    """Return a field's name, which for the value of a name/value pair is in the field beside it."""
    parent, dot, name = key.rpartition(".")
    if name.lower() != "value":
        return name
    labels = (fields.get(f"{parent}{dot}{label}") for label in ("name", "key", "Name", "Key"))
    return next(filter(None, labels), parent)[-80:]


def _redact_field(name: str, value: str) -> str:
    is_hit = 4 <= len(value) <= LONGEST_VALUE and is_secret(name, value, is_literal=True)
    return REDACTED if is_hit else value


def _replace(text: str, spans: Iterator[Span]) -> str:
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept.append(text[position:start])
        position = max(position, end)
    return REDACTED.join([*kept, text[position:]]) if kept else text


def _find_secrets(text: str) -> Iterator[Span]:
    if len(text) < 8:
        return
    folded = text.encode("ascii", "replace").lower()  # one byte a character, so that offsets carry over
    yield from _find_known_keys(text)
    for opening, pattern, find in _SEARCHES:
        if (start := folded.find(opening)) >= 0:  # on a short text, starting a search costs more than this
            yield from find(text, _scan(pattern, folded, start))


def _scan(
    pattern: re.Pattern[AnyStr], text: AnyStr, start: int = 0, end: int | None = None
) -> Iterator[re.Match[AnyStr]]:
    """Find what `finditer` would, a window at a time, since a search holds the GIL."""
    end = len(text) if end is None else end
    return (
        pattern.finditer(text, start, end)
        if end - start <= _WINDOW
        else _scan_windows(pattern, text, start, end)
    )


def _scan_windows(
    pattern: re.Pattern[AnyStr], text: AnyStr, start: int, end: int
) -> Iterator[re.Match[AnyStr]]:
    while start < end:
        boundary = start + _WINDOW
        horizon = min(boundary + _OVERLAP, end)
        for match in pattern.finditer(text, start, horizon):
            if match.start() >= boundary:
                break
            if match.end() > boundary:  # it may go on beyond the horizon
                if whole := pattern.match(text, match.start(), end):
                    yield whole
                    boundary = max(boundary, whole.end())
                break
            yield match
        start = boundary


def _find_known_keys(text: str) -> Iterator[Span]:
    for opening, pattern in _LEADS:
        for lead in _scan(pattern, text) if opening in text else ():
            for match in _scan(_KNOWN, text, max(0, lead.start() - _LEAD_OFFSET), lead.end()):
                yield match.span()


def _find_private_keys(text: str, matches: Matches) -> Iterator[Span]:
    for match in matches:
        if any(_scan(_BASE64, match.string, *match.span(match.lastindex or 0))):
            yield match.span(match.lastindex or 0)


def _find_positioned(text: str, matches: Matches) -> Iterator[Span]:
    """Yield each match's last group, unless it is a stand-in."""
    for match in matches:
        start, end = match.span(match.lastindex or 0)
        if not is_stand_in(text[start:end]):
            yield start, end


def _find_flag_values(text: str, matches: Matches) -> Iterator[Span]:
    def takes_password(at: int) -> bool:
        return any(
            flag.match(text, at) and taker.search(text, max(0, at - 300), at) for flag, taker in _FLAGS
        )

    return _find_positioned(text, (match for match in matches if takes_password(match.start())))


def _find_account_passwords(text: str, matches: Matches) -> Iterator[Span]:
    def is_sql(at: int) -> bool:
        return text.startswith("IDENTIFIED", at) or bool(
            _ACCOUNT_STATEMENT.search(text, max(0, at - 120), at)
        )

    return _find_positioned(text, (match for match in matches if is_sql(match.start())))


def _find_inserted_values(text: str, matches: Matches) -> Iterator[Span]:
    """Yield the values that an INSERT gives to columns with telling names."""
    for match in matches:
        columns = [name.strip(' \n\t"`[]') for name in text[slice(*match.span(1))].split(",")]
        position, end = match.span(2)
        for name in cycle(columns):
            if not (value := _SQL_VALUE.match(text, position, end)):
                break
            if value[1] and is_secret(name, value[1], is_literal=True):
                yield value.span(1)
            position = value.end()


def _find_values_before_names(text: str, matches: Matches) -> Iterator[Span]:
    for match in matches:
        start, end = match.span("quoted" if match["quote"] else "bare")
        if is_secret(text[slice(*match.span("name"))], text[start:end], is_literal=True):
            yield start, end


def _find_named_values(text: str, matches: Matches) -> Iterator[Span]:
    covered = 0
    for match in matches:
        if match.start() >= covered and (span := _find_value(text, match)):
            start, covered = span
            if covered - start == LONGEST_VALUE and (rest := _REST_OF_VALUE.match(match.string, covered)):
                covered = rest.end()
            yield start, covered


def _read_opening(pattern: re.Pattern[bytes]) -> bytes:
    """Return the literal that a pattern starts with."""
    found = re.match(rb"[a-z :/-]+(?![?*{])", pattern.pattern)
    assert found
    return found[0]


_FINDERS: dict[re.Pattern[bytes], Callable[[str, Matches], Iterator[Span]]] = {
    _PRIVATE_KEY: _find_private_keys,
    **dict.fromkeys([*_POSITIONED, _PIPED], _find_positioned),
    _FLAG: _find_flag_values,
    _IDENTIFIED_BY: _find_account_passwords,
    _INSERT: _find_inserted_values,
    _VALUE_FIRST: _find_values_before_names,
    **dict.fromkeys(_NAMED, _find_named_values),
}
_SEARCHES = [(_read_opening(pattern), pattern, find) for pattern, find in _FINDERS.items()]


def _find_value(text: str, match: re.Match[bytes]) -> Span | None:
    """Return where the secret lies that follows a name, if one does."""
    before = text[max(0, match.end() - 100) : match.end()]
    found = _NAME_BACKWARDS.match(before[::-1])
    name = found[0][::-1] if found else ""
    if not read_promise(name):
        return None
    start, end = match.span("quoted" if match["quote"] else "bare")
    link, value = next(link for link in _LINKS if match[link] is not None), text[start:end]
    if _is_assignment(link, match, before):
        is_hit = is_secret(name, value, is_literal=_is_literal(link, match, name, value))
        if link == "pair" and b"\n" in match[link] and _ENVIRONMENT_ENTRY.search(before):
            is_hit = bool(re.fullmatch(r"\S{6,}", value)) and not is_stand_in(value)
        is_option = link == "spaced" and re.match(r"(?:id|src|source|type|env|name)=", value)
        return (start, end) if is_hit and not is_option else None
    if _is_coincidence(link, match[link], name, before):
        return None
    if not match["quote"]:
        value = value.rstrip(".!?:*")
        end = start + len(value)
    is_stated = link == "told" and not match[link].endswith((b"= ", b"| ", b"- ", b"\n"))
    is_hit = looks_secret(name, value, is_stated=is_stated)
    if is_stated and not is_hit and not match[link].endswith(b": "):
        is_hit = is_spelled_out(name, value, match["quote"], following=text[end : end + 1])
    return (start, end) if is_hit and not is_stand_in(value) else None


def _is_coincidence(link: str, between: bytes, name: str, before: str) -> bool:
    """Tell whether what stands between a name and a value means something else here."""
    if between == b"(":
        return not re.search(r"(?:\b(?:[sS]et|[wW]ith)\w+|PASSWORD)\Z", name)
    if between.rstrip().endswith(b" |"):
        return not before.rpartition("\n")[2].startswith("|")  # a table's row, or else an operator
    return link == "element" or (between.endswith(b" to ") and not _CHANGE.search(before))


def _is_literal(link: str, match: re.Match[bytes], name: str, value: str) -> bool:
    """Tell whether an assigned value is text even if it reads as an identifier."""
    is_variable = name.rpartition(" ")[2].isupper()
    if match["quote"] or link in ("pair", "element"):
        return True
    if link == "spaced":
        return is_variable or is_odd_word(value)
    return is_variable and match[link] in (b"=", b": ", b":-")


def _is_assignment(link: str, match: re.Match[bytes], before: str) -> bool:
    """Tell whether syntax gives a name its value. Otherwise the two may be mere neighbours."""
    if link == "element":
        return bool(_LABEL.search(before))
    if link == "spaced":
        is_sql = match["quote"] == b"'" and before.lower().endswith(" password")
        is_account = is_sql and (before.endswith("PASSWORD") or _ACCOUNT_STATEMENT.search(before))
        return bool(is_account or ((match[link].isspace() or match["quote"]) and _SETTER.search(before)))
    return link in ("pair", "typed", "assigned")
