"""`hermes-mcp hook`."""

import json
import sys
from pathlib import Path

import click


@click.command()
@click.option("--home", type=Path, metavar="FOLDER", help="Use this folder in place of HERMES_MCP_HOME.")
def hook(home: Path | None) -> None:
    """Answer a hook of Codex or Claude Code.

    `install` sets this up, and the host sends the event as JSON on stdin. PreCompact archives the
    conversation. SessionStart, after a compaction, prints the pins, the user's words and the files.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart", "source": "compact", "session_id": "ID"}' | hermes-mcp hook
    """
    import asyncio

    from hermes_mcp.hosts.extensions.events import answer, read_event

    event = read_event(sys.stdin.buffer.read())
    if output := asyncio.run(answer(event, home)):
        click.echo(json.dumps(output))
