"""Judging a name and its value: whether the name tells of a secret, and whether the value could be one."""

import re
from functools import lru_cache
from typing import Literal

Promise = Literal["password", "key", "qualified", "faint"]
"""What a name says of its value. In this order, the value must look more and more like a secret to go."""

LONGEST_VALUE = 500
"""How much of a value is read to judge it. The patterns have the same bound."""

# Names

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def _list_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_KEY_KINDS = _list_words(
    "api access secret private auth account app client license master signing encryption subscription"
)
_SERVICES = _list_words("db database pg mysql postgres redis mongo smtp mail ftp ssh ldap admin root user")
_VARIANTS = _list_words(
    "prod production stage staging dev development test testing qa uat local live sandbox old new current "
    "previous next backup primary secondary main admin root v b base hex raw plain value string str text"
)
"""After a telling word, these say which secret it is."""
_PROPERTIES = _list_words(
    "address age algo algorithm alias arn at attempts attr audience bits bucket budget changed chars "
    "checksum class cmd color column command contract cost count created date days description digest dir "
    "directory duration enabled encoder encoding encryption endpoint env err error expiration expired "
    "expires expiry field file filename filter fingerprint fmt fn format func handler hash hashed hasher "
    "header help hint id identifier idx index issuer kind label len length lifetime limit location max "
    "message method mgr min mode ms msg name namespace output param path pattern placeholder policy port "
    "prefix price prompt pub public rate ref regex regexp region required route rule scheme scope seconds "
    "selector sha size space status stdin strategy strength suffix template threshold time timeout "
    "timestamp title ttl type updated uri url usage username validator var variable vault version view"
)
"""After a telling word, these say that the value is only about a secret."""
_OWNERS = _list_words(
    "authentication cache code host input manager model project provider service source state store user"
)
"""After a telling word, these may be either: a property of a secret, or whose it is."""
_HARMLESS_KINDS = {
    "key": _list_words("public pub publishable cache idempotency sort partition row object foreign routing"),
    "token": _list_words("page next continuation cursor"),
    "password": _list_words("no ask forgot show hide"),
    "pass": _list_words("no ask"),
}
"""Before a telling word, these say that the value is no secret."""
_TELLING_WORD = re.compile(
    r"(.*?)(passwor[dt]|passwd|passphrase|passcode|pwd?|pass|secret|token|key|credential|auth)"
    r"(?:(s)|prod|dev|test|live|old|new)?"
)

# Values that are no secret

_STAND_IN = re.compile(
    r"[$%]\{?\w+[}%]?|\$[{(].*|\$env:\w+|#?\{.*\}|<.*>|\[.*\]|%\(\w+\)s|[*x.•]+|your[_ -].*|.*\.\.\."
    r"|(?:[~.]{0,2}|\$\w+)/[\w./-]*|[a-z]:\\[\w\\. -]*"
    r"|[\w./@-]*\.(?:pem|key|p12|pfx|jks|crt|json|txt|env|ya?ml)"
    r"|.*\[redacted\].*|\w+://.*|ref:\w+|arn:aws.*|projects/.*/secrets/.*|.*(?:0-9|a-z)[^\]]{0,20}\].*"
    r"|none|null|true|false|string|secretstr|password|required|undefined|variable",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"[*&!]?[A-Za-z_]+[!?:.]?|[A-Za-z_]\w*(?:(?:[?!]?\.|::)[A-Za-z_]\w{0,30})+[!:.]?")
_CONSTANT = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)+")
_WORDS = re.compile(r"[a-z]+[0-9]{0,3}(?:[_-][a-z]+[0-9]{0,3}|[_-][0-9]{1,2})*", re.IGNORECASE)
_PASSWORD_WORD = re.compile(r"pass(?:w|phrase|code)|pwd", re.IGNORECASE)
_MIXED = re.compile(r"(?=.*?[A-Za-z])(?=.*?[\d!@#$%^&*])[!-~]{6,}")
_JUMBLE = re.compile(
    r"(?=[^a-z]*+[a-z])(?=[^A-Z]*+[A-Z])"
    r"(?=\D*+\d|(?=[A-Za-z]{0,40}?[A-Z]{2})(?:[a-z]*+[A-Z]){7}|(?:[a-z]?[A-Z]){7})[\w+/=.~-]{16,}+",
    re.ASCII,
)
"""Both cases, with a digit or with more capitals than camel case has."""
_TERM = re.compile(
    r"(?:sha|md|base|utf|aes|rsa|hs|rs|es|ed|argon|pbkdf|oauth|u?int|float|(?:var)?char|x|v)"
    r"-?\d+(?:id?)?(?:[-_.].*)?"
    r"|\d+\+?-?(?:char|bit|byte|digit|day|hour|min|sec)[a-z-]*|\d+(?:[-.:/]\d+)+\w{0,9}"
    r"|#[\da-f]+|0x[\da-f]{1,40}|\d+(?:_\d+)+|\d{4}-\d\d-\d\d.*|\w+(?::[\w-]+){2,}|\w+-[a-z]+ed"
    r"|[\w./-]+\.[a-z]{1,4}(?::\d+)*|[\w.-]+@[\w-]+\.[a-z.]+|--?[a-z-]+|\w+=.*|@[a-z_./-]+|.*[(\[{].*",
    re.IGNORECASE,
)
"""Technical words that have digits or symbols, as a password would."""
_PREDICATE = re.compile(
    r"\w+(?:ed|ing|[ai]ble|ive|ly|al|ous|[ae]nt|[ao]ry|less|ful|ion|ten"
    r"|case|text|where|ever|ic|ete|ate|ect|ure|lid|s)"
    r"|non\w+|\w+self|argument|parameter|variable|password|standard|mismatch|whitespace|placeholder"
)
"""Long words that say something of a password, and are none."""


@lru_cache(maxsize=4_096)
def read_promise(name: str) -> Promise | None:
    """Read a name by its last telling word and the words around it. It may start with the word before it."""
    lead, _, own = name.replace(".", " ").replace(":", " ").rpartition(" ")
    words = [word.lower() for word in _NAME_WORD.findall(own)]
    for index in reversed(range(len(words))):
        if telling := _TELLING_WORD.fullmatch(words[index]):
            break
    else:
        return None
    joined, word, plural = telling.groups()
    kind = joined or (words[index - 1] if index else "")
    after = {word for word in words[index + 1 :] if not word.isdigit()} - _VARIANTS
    if after & _PROPERTIES:
        return None
    is_shouted = own.isupper() and index > 0 and not joined and "public" not in words
    if word == "key" and not kind:
        kind = lead.lower()
    promise = _weigh_word(word, kind, is_joined=bool(joined), is_shouted=is_shouted, is_snake=own.islower())
    if promise and (plural or (after & _OWNERS and "for" not in after)):
        return "faint"
    if after and promise and not (promise == "password" and kind in _SERVICES):
        return "qualified" if own.isupper() or word.startswith("passw") or kind in _KEY_KINDS else "faint"
    return promise


def _weigh_word(word: str, kind: str, *, is_joined: bool, is_shouted: bool, is_snake: bool) -> Promise | None:
    """Say what a telling word promises after `kind`, the word before it."""
    if kind in _HARMLESS_KINDS.get(word, ()):
        return None
    match word:
        case "key":
            return "key" if kind in _KEY_KINDS or is_shouted else None if is_joined else "faint"
        case "pass" | "pw":
            is_password = kind in _SERVICES or kind in ("store", "key", "require")
            is_suffix = kind and not is_joined and (is_shouted or is_snake)
            return "password" if is_password or is_suffix else None if is_joined else "faint"
        case "token":
            return "key"
        case "credential" | "auth":
            return "faint"
    return None if (kind, word) == ("old", "pwd") and is_joined else "password"


def is_secret(name: str, value: str, *, is_literal: bool) -> bool:
    """Tell whether a value that was assigned to a name is a secret, and not code or a stand-in."""
    promise = read_promise(name)
    if promise == "password":
        fits = " " not in value or "phrase" in name.lower() or bool(re.search(r"\d", value))
    elif promise == "key":
        fits = _looks_random(value) or _looks_generated(value)
    else:
        fits = bool(promise) and looks_secret(name, value)
    is_code = (
        fits
        and not is_literal
        and _IDENTIFIER.fullmatch(value)
        and ("." in value or not _looks_generated(value))
    )
    return fits and not is_code and not is_stand_in(value)


def looks_secret(name: str, value: str, *, is_stated: bool = False) -> bool:
    """Tell whether a value could hardly be anything but the secret that a name near it speaks of.

    `is_stated` means that a sentence equates the two.
    """
    promise = read_promise(name)
    if _looks_generated(value):
        return True
    if promise == "faint":
        return False
    if not is_stated and not name.isupper() and re.fullmatch(r"[\da-f]{7,12}|[\da-f]{40}", value):
        return False  # a commit
    is_password = _PASSWORD_WORD.search(name)
    if is_stated and promise == "password":
        fits = bool(_MIXED.fullmatch(value) or (value.isdigit() and len(value) >= 6))
        if not is_password:  # "secret" also means an entry in a vault
            fits = fits and not _is_made_of_words(value) and not re.search(r"[a-z][_/-][a-z]", value)
    elif is_password:
        fits = bool(_MIXED.fullmatch(value)) and not re.fullmatch(r"[A-Za-z]+(?:[_/-][a-z\d]+)+", value)
    else:
        fits = _looks_random(value) and not (re.fullmatch(r"(?:\w+-)?\d+", value) or _is_made_of_words(value))
    return fits and not _TERM.fullmatch(value) and not ("." in value and _IDENTIFIER.fullmatch(value))


def is_stand_in(value: str) -> bool:
    return len(value) <= LONGEST_VALUE and bool(_STAND_IN.fullmatch(value) or _CONSTANT.fullmatch(value))


def is_odd_word(value: str) -> bool:
    """Tell whether letters alone are unlikely to be the next word of a sentence."""
    return bool(re.fullmatch(r"[a-z]{8,}|[a-z]{4,}(?:-[a-z]{4,}){2,}", value)) and not _PREDICATE.fullmatch(
        value
    )


def _is_made_of_words(value: str) -> bool:
    """Tell whether most of a value is in pronounceable runs, as in an identifier or a path."""
    runs = re.findall(r"[A-Z]?[a-z]{3,}|(?<![A-Za-z\d])[A-Z]{3,}(?![A-Za-z\d])", value)
    words = [run for run in runs if not re.search(r"(?i)[^aeiouy]{4}|^[^aeiouy]+$", run)]
    has_joints = bool(re.search(r"[_./-]|[a-z]{2}[A-Z][a-z]{2}", value))
    return has_joints and len(words) > 1 and sum(map(len, words)) >= 0.65 * sum(map(str.isalnum, value))


def _looks_generated(value: str) -> bool:
    """Tell whether a value is a long jumble. Digests and UUIDs, which have one case, are not."""
    if not _JUMBLE.fullmatch(value) or re.match(r"(?:toolu|call|msg|req|pk)_", value):
        return False
    sample = value[:100]
    return len(sample) < 4 * len(_NAME_WORD.findall(sample)) and not _is_made_of_words(sample)


def _looks_random(value: str) -> bool:
    if len(value) < 8 or not re.fullmatch(r"[!-~]+", value) or re.fullmatch(r"[a-z_]+=\d{1,6}", value):
        return False
    has_digits = bool(re.search(r"\d", value))
    return has_digits and (len(value) >= 20 or not _WORDS.fullmatch(value) or value[-3:].isdigit())


def is_spelled_out(name: str, value: str, quote: bytes | None, following: str) -> bool:
    """Tell whether a sentence gives a password of plain words: in quotes, or as its odd last word."""
    if read_promise(name) != "password":
        return False
    if quote in (b'"', b"'"):
        return is_secret(name, value, is_literal=True)
    return bool(_PASSWORD_WORD.search(name)) and following in ".,!\n\r" and is_odd_word(value)
