"""Starts a registered server the way that a desktop app would: with a bare PATH, in another folder."""

import asyncio
import os
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import TextContent

from hermes_mcp.hosts.launch import Launch
from hermes_mcp.text.redaction import redact

_SHOWN_CHARS = 500


async def failure_of(launch: Launch, seconds: float = 30) -> str | None:
    """Why the server did not start and read its store, or None if it did."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "stderr.txt")
        try:
            async with asyncio.timeout(seconds):
                cause = await _list_sessions(launch, log)
        except TimeoutError:
            cause = f"no answer within {seconds:g} seconds"
        except (OSError, ValueError) as error:
            cause = f"cannot run {launch.command}: {getattr(error, 'strerror', error)}"
        except ExceptionGroup:
            # The SDK says only that the connection closed. The server's last line says why.
            last_line = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
            cause = last_line or "it stopped without a message"
    return cause and redact(cause)[:_SHOWN_CHARS]


async def _list_sessions(launch: Launch, log: Path) -> str | None:
    server = StdioServerParameters(
        command=launch.command, args=launch.args, env={"PATH": os.defpath} | launch.env, cwd=log.parent
    )
    with log.open("w") as errors:
        async with Client(stdio_client(server, errors)) as client:
            result = await client.call_tool("get_summary", {"session_id": "*"})
    if not result.is_error:
        return None
    return " ".join(block.text for block in result.content if isinstance(block, TextContent))
