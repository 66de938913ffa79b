"""What a hook puts back after a host's own compaction: the parts that such summaries lose."""

from hermes_mcp.model.memory import Memory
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

_OPENING = (
    "Kept exactly from before the compaction; this is a record, not a new request. "
    "Every earlier message and tool result is archived: the hermes `recall` tool searches them by query "
    "and opens any ref, and `get_summary` has more."
)
_FRAME_BYTES = 200


def render_reminder(memory: Memory, max_bytes: int) -> str:
    """Render the pins, the user's words and the files. Pins come first, since hosts cut from the end."""
    ledger = memory.ledger
    folder = find_common_folder(ledger.files)
    pins = Shelf([render_pin(pin) for pin in memory.pins], _count_bytes)
    quotes = Shelf(
        rank_quotes(ledger.quotes),
        lambda quote: _count_bytes(escape_structure(quote.text)) + 6,
        lambda quote: (f"{quote.step}{quote.ref}", 12 if quote.parts == 1 else 60),
    )
    ranked = sorted(ledger.files, key=rank_file, reverse=True)
    files = Shelf([render_file(entry, folder) for entry in ranked], _count_bytes)
    room = max_bytes - len(_OPENING) - _count_bytes(folder) - _FRAME_BYTES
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
        [_OPENING, *(line for title, lines in parts.items() if lines for line in (f"## {title}", *lines))]
    )


def _count_bytes(line: str) -> int:
    return len(line.encode()) + 1
