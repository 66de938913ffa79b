"""The day on which each step was said, so that "tomorrow" keeps its meaning."""

import re
from collections.abc import Iterable

from hermes_mcp.model.conversation import Passage, Step
from hermes_mcp.text.language import find_cues

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(\d{{4}}[-/]\d\d[-/]\d\d|\d\d?\.? (?:de )?[^\W\d]{{3,10}}\.?,? (?:de )?\d{{4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?[/.]\d\d?[/.]\d{{4}}"
    r"|\d{4}年\d\d?月\d\d?日)"
)
_LEADS = (
    "oday is", "oday's date", "oday’s date", "urrent date", "urrent Date", "urrent_date", "urrent time",
    "urrent Time", "urrent_time", "Conversation started", "echa actual", "Data atual", "Date actuelle",
    "ktuelles Datum", "eutiges Datum", "今日の日付", "現在の日", "当前日期", "当前时间",
    "eute ist", "oy es", "oje é", "ggi è", "ate du jour", "ous sommes le", "егодня", "今日は", "今天是",
)  # fmt: skip
_TOLD = re.compile(rf"(?:{'|'.join(_LEADS)})[^\d]{{0,30}}?{_DATE}")
_STAMP = re.compile(rf"[\[(][^\[\]()\n]{{0,40}}?{_DATE}[^\[\]()\n]{{0,30}}[\])]")
_SEARCHED_CHARS = 50_000
_SAID_ON = " (said on "


def find_told_date(text: str) -> str:
    """Find the date that a host or a system prompt gives as today's."""
    text = text[:_SEARCHED_CHARS]
    found = _TOLD.findall(text) if any(map(text.__contains__, _LEADS)) else []  # the sieve is much faster
    return found[-1] if found else ""


def _find_date(passage: Passage) -> str:
    """Find the date of a message in the user's role, or a stamp that opens any. A tool's text gives none."""
    stamp = _STAMP.match(passage.typed or passage.text) if passage.kind in ("user", "assistant") else None
    if stamp or passage.kind not in ("user", "host"):
        return stamp[1] if stamp else ""
    is_all_typed = passage.typed == passage.text and len(passage.text) > 1_000  # perhaps a paste
    return "" if is_all_typed else find_told_date(passage.text)


def date_steps(steps: Iterable[tuple[int, Step]], date: str) -> dict[int, str]:
    """Give each step the last date that was told, starting from `date`."""
    dates = {}
    for number, step in steps:
        date = dates[number] = next(filter(None, map(_find_date, step.passages)), date)
    return dates


def add_date(text: str, date: str) -> str:
    """Add the date to words that count from it."""
    needs_date = date and date not in text and _SAID_ON not in text and "relative_time" in find_cues(text)
    return f"{text}{_SAID_ON}{date})" if needs_date else text
