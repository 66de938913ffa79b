"""Keep keys and passwords out of what a summarizer is sent and what a summary says.

This is best effort: a secret is known by its shape or by the name that it is given. Every pattern that
scans the whole text starts with a literal, the one search that `re` does at the speed of `str.find`; case
is ignored by scanning a lower-case copy. Quantifiers are possessive or bounded, so the time is linear.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermes_mcp.model.conversation import Call, Passage, Step

REDACTED = "[redacted]"

Span = tuple[int, int]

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
    re.compile(lead, re.ASCII)
    for lead in (r"_[\w-]{16,}+", r"-[\w-]{14,}+", r"A[IKS][Iz][\w-]{17,}+", r"eyJ[\w.-]{20,}+")
]
"""Every known shape holds one of these within its first `_LEAD_OFFSET` characters."""
_LEAD_OFFSET = 6

_PRIVATE_KEY = re.compile(
    rb"-----begin [a-z0-9 ]{0,20}private key(?: block)?-----"
    rb"(?:((?:[^-]++|-(?!----))++)(?=-----end)|((?:(?:[\s>+-]|\\[nr])*+[a-z0-9+/=]{20,}+)++))"
)
_BASE64 = re.compile(rb"[a-z0-9+/]{16}")
_POSITIONS = {
    "password in a URL": rb"://[^\s/:@\"']{0,100}+:(?![0-9]+[/?\"',])([^\s/\"']{1,200})@",
    "token as a URL's user": rb"://([a-z0-9_-]{32,200}+)@",
    "Authorization header": (
        rb"authorization\\?[\"']?\]? ?[:=,] ?\\?[\"']?(?:basic|bearer|token|bot|apikey) ([\w.~+/=|:-]{8,}+)"
    ),
    "bearer token": rb"bearer (?=[a-z_.-]{0,40}+[0-9])([\w.~+/=|-]{16,}+)",
    "curl --user": rb"curl [^\n]{0,200}?(?:-u|--user) [\"']?[\w.@-]{1,100}+:([^\s\"']++)",
    "mysql -p": rb"mysql\w{0,5} (?:[^\n]{0,200}? )?-p(?!\d+\b)([^\s\"']{4,100}+)",
    "Kubernetes env": rb"name: \w{0,40}(?:password|secret|token|_key)\s{1,40}value: [\"']?([^\s\"']{6,}+)",
    "cookie header": rb"cookie: ?[\w.-]{1,60}+=([^\n\"'\\]{12,}+)",
    "signed URL": rb"sig(?<=[?&-]sig)(?:nature)?=([\w%+/-]{20,}+)",
    "webhook": rb"://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)",
}
_AFTER_SCHEME = re.compile(b"://(?:%s)" % b"|".join(p[3:] for p in _POSITIONS.values() if p[:3] == b"://"))
_POSITIONED = [_AFTER_SCHEME, *(re.compile(p) for p in _POSITIONS.values() if p[:3] != b"://")]

_VALUE = (
    rb"(?P<sign>\\?[\"'`*]{0,2}\]?(?:: ?str)?[ \t]{0,20}+(?::=|=>|[:=])\*{0,2}[ \t]{0,20}+| is | |>)"
    rb"(?:\\?(?P<quote>[\"'`])(?P<quoted>(?:(?!(?P=quote))[^\n\\]|\\(?![\"'`\n])){4,500}+)\\?(?P=quote)"
    rb"|[\"']?(?=(?P<bare>(?:[^\s\"'`,;&<>(){}\[\]\\]|&(?!\w{1,40}=)){6,500}+)(?![(\[]))[^\s=:]*+)"
)
_NAMED = [
    re.compile(word + _VALUE)
    for word in (rb"key(?:_base)?", rb"token", rb"secret", rb"pass(?:word|wd|phrase)?", rb"pwd")
]
_NAME = re.compile(r"[\w-]*\Z", re.ASCII)
_PASSWORD_NAME = re.compile(r"(?:password|passwd|passphrase|[_-]pass|(?<!old)pwd|secret)\Z")
_KEY_NAME = re.compile(
    r"(?:(?:api|access|secret|private|auth|account|app|client|license|master|signing|encryption|subscription)"
    r"[_-]?key(?:_base)?|(?<!page)(?<!page_)(?<!next)(?<!next_)token)\Z"
)
_STAND_IN = re.compile(
    r"[$%]\{?\w+[}%]?|\$[{(].*|\{.*\}|<.*>|\[.*\]|%\(\w+\)s|[*x.•]+|your[_ -].*|.*\.\.\.|[~.]{0,2}/[\w./-]*"
    r"|.*\[redacted\].*|\w+://.*|ref:\w+|none|null|true|false|string|password|required|undefined",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"[*&!]?[A-Za-z_]+[!?:.]?|[A-Za-z_]\w*(?:(?:[?!]?\.|::)[A-Za-z_]\w{0,30})+[!:.]?")
_CONSTANT = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)+")
_WORDS = re.compile(r"[a-z]+[0-9]{0,3}(?:[_-][a-z]+[0-9]{0,3}|[_-][0-9]{1,2})*", re.IGNORECASE)


def redact(text: str) -> str:
    """Replace each secret. Returns `text` itself if it holds none."""
    return _replace(text, _find_secrets(text))


def redact_step(step: Step) -> Step:
    """Redact a step's passages.

    Refs stay as they are, since they name the exact originals. Returns `step` itself if it is clean.
    """
    passages = tuple(map(_redact_passage, step.passages))
    is_clean = all(new is old for new, old in zip(passages, step.passages, strict=True))
    return step if is_clean else replace(step, passages=passages)


def _redact_passage(passage: Passage) -> Passage:
    text = redact(passage.text)
    typed = text if passage.typed == passage.text else redact(passage.typed)
    if isinstance(passage, Call):
        # The text holds every field, so a clean one leaves only what a field's name gives away.
        fields = {
            key: _redact_field(key, value if text is passage.text else redact(value))
            for key, value in passage.fields.items()
        }
        if fields != passage.fields:
            for key, value in passage.fields.items():
                text = text.replace(f"{key}: {value}", f"{key}: {fields[key]}")
            return replace(passage, text=text, fields=fields, wire=redact(passage.wire))
    is_clean = text is passage.text and typed == passage.typed
    return passage if is_clean else replace(passage, text=text, typed=typed)


def _redact_field(key: str, value: str) -> str:
    name = key.rpartition(".")[2]
    return REDACTED if 4 <= len(value) <= 500 and _is_secret(name, ":", value, quoted=True) else value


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
    for match in _PRIVATE_KEY.finditer(folded):
        if _BASE64.search(folded, *match.span(match.lastindex or 0)):
            yield match.span(match.lastindex or 0)
    for pattern in _POSITIONED:
        for match in pattern.finditer(folded):
            start, end = match.span(match.lastindex or 0)
            if not _STAND_IN.fullmatch(text, start, end) and not _CONSTANT.fullmatch(text, start, end):
                yield start, end
    for pattern in _NAMED:
        yield from _find_named_values(text, pattern.finditer(folded))


def _find_known_keys(text: str) -> Iterator[Span]:
    for pattern in _LEADS:
        for lead in pattern.finditer(text):
            for match in _KNOWN.finditer(text, max(0, lead.start() - _LEAD_OFFSET), lead.end()):
                yield match.span()


def _find_named_values(text: str, matches: Iterator[re.Match[bytes]]) -> Iterator[Span]:
    for match in matches:
        sign, name_end = match["sign"].decode(), match.start("sign")
        if sign == " " and text.find("--", max(0, name_end - 30), name_end) < 0:
            continue
        found = _NAME.search(text, max(0, name_end - 40), name_end)
        name = found[0] if found else ""
        start, end = match.span("quoted" if match["quote"] else "bare")
        is_assignment = sign != " " or name.startswith("--")
        if is_assignment and _is_secret(name, sign, text[start:end], quoted=bool(match["quote"])):
            yield start, end


def _is_secret(name: str, sign: str, value: str, *, quoted: bool) -> bool:
    """Tell whether a value that was given this name is a literal secret, and not code or a stand-in."""
    lowered = name.lower()
    if _PASSWORD_NAME.search(lowered):
        is_environment = name.isupper() and sign in ("=", ": ")
        is_code = not (quoted or is_environment) and _IDENTIFIER.fullmatch(value)
        is_prose = " " in value and "phrase" not in lowered and not re.search(r"\d", value)
        is_literal = not is_code and not is_prose
    elif _KEY_NAME.search(lowered) or (name.endswith("_KEY") and "PUBLIC" not in name):
        is_literal = _looks_random(value) and (quoted or not _IDENTIFIER.fullmatch(value))
    else:
        return False
    return is_literal and not _STAND_IN.fullmatch(value) and not _CONSTANT.fullmatch(value)


def _looks_random(value: str) -> bool:
    if len(value) < 8 or not re.fullmatch(r"[!-~]+", value) or re.fullmatch(r"[a-z_]+=\d{1,6}", value):
        return False
    has_digits = bool(re.search(r"\d", value))
    return has_digits and (len(value) >= 20 or not _WORDS.fullmatch(value) or value[-3:].isdigit())
