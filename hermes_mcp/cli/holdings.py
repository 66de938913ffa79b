"""What `hermes-mcp sessions list` and `show` print."""

from collections.abc import Sequence

from rich.text import Text

from hermes_mcp.cli.drawing import SUMMARY_STYLES, show_text
from hermes_mcp.cli.terminal import console, local_time, printable_line, write_exactly
from hermes_mcp.store.access import get_token_name
from hermes_mcp.store.protocol import OwnedSession, Store


def show_holdings(holdings: Sequence[OwnedSession]) -> None:
    """In a pipe, tab-separated: id, owner, versions, originals, time of the last change, goal."""
    screen = console()
    if not holdings:
        console(stderr=True).print("No sessions.")
    for held in holdings:
        name, goal, owner = (
            printable_line(held.session_id),
            printable_line(held.goal),
            get_token_name(held.owner),
        )
        changed = local_time(held.updated_at)
        if screen.is_terminal:
            facts = f"  {changed}, versions: {held.versions:,}, originals: {held.originals:,}"
            screen.print(Text.assemble((name, "bold cyan"), f" of {owner}" if owner else "", (facts, "dim")))
            screen.print(f"  {goal or '(no goal recorded)'}", no_wrap=True, overflow="ellipsis")
        else:
            write_exactly(f"{name}\t{owner or '-'}\t{held.versions}\t{held.originals}\t{changed}\t{goal}\n")


def show_session(store: Store, session_id: str) -> None:
    session = store.read_session(session_id)
    lines = [f"Session: {printable_line(session_id)}", f"Originals: {len(session.refs):,}"]
    for version in session.versions:
        origin = f"on version {version.parent}" if version.parent else "from the start"
        lines.append(
            f"Version {version.number}: {origin}, to step {version.steps}, {version.method or 'pins'}"
        )
    if session.versions:
        lines += ["", store.read_summary(session_id, len(session.versions))]
    show_text("\n".join(lines), SUMMARY_STYLES)
