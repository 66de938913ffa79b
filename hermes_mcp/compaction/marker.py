"""The tag around a summary, by which it is recognized when it comes back."""

import html
import re
from dataclasses import dataclass

from hermes_mcp.conversation import fingerprint

SUMMARY_OPENING = "<context_summary"

_SUMMARY = re.compile(
    r'<context_summary session="(?P<session>[^"\n]{1,1200})" version="(?P<version>\d{1,9})" digest="\w*">'
    r"(?P<body>.*)</context_summary>",
    re.DOTALL,
)
_STRUCTURE = re.compile(r"^([ \t]*)(#{2,3}[ \t])", re.MULTILINE)
_TAG = re.compile(r"<(?=\s*/?\s*context_summary)", re.IGNORECASE)
_OTHER_LINE_BREAKS = re.compile(r"[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029](?=[ \t]*#)")


@dataclass(frozen=True)
class Marker:
    session_id: str
    version: int
    digest: str
    """Of the body as it came back, so that an edited summary is not taken for the stored one."""
    body: str


def digest_of(body: str) -> str:
    return fingerprint(*body.split())[:8]


def wrapped(body: str, session_id: str, version: int) -> str:
    attributes = f'session="{html.escape(session_id)}" version="{version}" digest="{digest_of(body)}"'
    return f"{SUMMARY_OPENING} {attributes}>\n{body}\n</context_summary>"


def read_marker(text: str) -> Marker | None:
    found = _SUMMARY.fullmatch(text)
    if not found:
        return None
    return Marker(
        html.unescape(found["session"]), int(found["version"]), digest_of(found["body"]), found["body"]
    )


def inert(text: str) -> str:
    """Quoted text can neither close the summary nor open a section of it."""
    if "#" in text:
        text = _STRUCTURE.sub(r"\1\\\2", _OTHER_LINE_BREAKS.sub("\n", text))
    return _TAG.sub("&lt;", text)
