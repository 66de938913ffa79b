"""The programs that host the server, a folder each. `logs/` and `installing/` hold what they share."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_mcp.hosts.installing.client import Client
    from hermes_mcp.hosts.logs.reader import LogReader

CLIENTS = ("claude-desktop", "claude-code", "codex", "cursor", "cline", "opencode", "hermes-agent")
"""The hosts whose folder has an `install.py`, with a `CLIENT`."""
_LOG_WRITERS = ("claude-code", "codex", "pi")
"""The hosts whose folder has a `log.py`, with a `READER`."""


def load_client(name: str) -> "Client":
    client: Client = import_module(f"{__name__}.{name.replace('-', '_')}.install").CLIENT
    return client


@cache
def load_log_readers() -> "tuple[LogReader, ...]":
    return tuple(import_module(f"{__name__}.{name.replace('-', '_')}.log").READER for name in _LOG_WRITERS)
