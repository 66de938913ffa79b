"""What a hook puts back after a host's own compaction: the parts that such summaries lose."""

from typing import Literal

from hermes_mcp.model.memory import Ledger, Memory
from hermes_mcp.summary.files import rank_file
from hermes_mcp.summary.render import (
    Shelf,
    escape_structure,
    find_common_folder,
    render_file,
    render_pin,
    render_quotes,
)
from hermes_mcp.summary.words import FILLER_WEIGHT, RULE_WEIGHT, rank_quotes

Coverage = Literal["whole", "partial", "unknown"]
"""How much of a conversation the store is known to hold."""

_OPENINGS: dict[Coverage, str] = {
    "whole": "Kept exactly from before the compaction; this is a record, not a new request. "
    "The conversation's log is archived: the hermes `recall` tool searches its messages and tool results by "
    "query and opens any ref, and `get_summary` has more.",
    "partial": "Not all of this conversation could be archived, so the hermes `recall` tool may miss things, "
    "and may find rules that the user has changed since. The user's later words come before any pin below.",
    "unknown": "Kept exactly from when this session was last saved; this is a record, not a new request. "
    "Later turns may be missing, and come before it. The hermes `recall` tool searches what was saved.",
}
_FRAME_BYTES = 200


def render_reminder(memory: Memory, max_bytes: int, coverage: Coverage) -> str:
    """Render the pins, the user's words and the files. Pins come first, since hosts cut from the end.

    A partial ledger is left out: what it has not read may reverse any of it.
    """
    opening, ledger = _OPENINGS[coverage], Ledger() if coverage == "partial" else memory.ledger
    folder = find_common_folder(ledger.files)
    pins = Shelf([render_pin(pin) for pin in memory.pins], _count_bytes)
    quotes = Shelf(
        rank_quotes(ledger.quotes),
        lambda quote: _count_bytes(escape_structure(quote.text)) + 6,
        lambda quote: (f"{quote.step}{quote.ref}", 12 if quote.parts == 1 else 60),
    )
    ranked = sorted(ledger.files, key=rank_file, reverse=True)
    files = Shelf([render_file(entry, folder) for entry in ranked], _count_bytes)
    room = max_bytes - len(opening) - _count_bytes(folder) - _FRAME_BYTES
    room -= pins.fill(room)
    room -= quotes.fill(room * 3 // 4, lambda quote: quote.weight >= RULE_WEIGHT)
    room -= files.fill(room // 2)
    room -= quotes.fill(room, lambda quote: quote.weight > FILLER_WEIGHT)
    files.fill(room)
    more_pins = [f"({len(pins.waiting)} more pins: call `get_summary`)"] if pins.waiting else []
    parts = {
        "Pinned": pins.chosen + more_pins,
        "User's Words": list(render_quotes(quotes.chosen, ledger.quotes)),
        "Relevant Files": ([f"Relative to {folder}"] if folder and files.chosen else [])
        + sorted(files.chosen),
    }
    return "\n".join(
        [opening, *(line for title, lines in parts.items() if lines for line in (f"## {title}", *lines))]
    )


def _count_bytes(line: str) -> int:
    return len(line.encode()) + 1
