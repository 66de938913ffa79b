"""The programs that host the server, a folder each. `logs/` and `installing/` hold what they share."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hermes_mcp.hosts.installing.client import Client
    from hermes_mcp.hosts.logs.reader import ExportReader, LogReader, RecordReader

CLIENTS = (
    "claude-desktop",
    "claude-code",
    "codex",
    "cursor",
    "pi",
    "opencode",
    "openclaw",
    "cline",
    "hermes-agent",
)
"""The hosts whose folder has an `install.py`, with a `CLIENT`."""
_LOG_WRITERS = ("claude-code", "codex", "pi")
"""The hosts whose folder has a `log.py`, with a `READER`. A tool call may read their folders of logs."""
_OTHER_LOG_WRITERS = ("gemini-cli",)
"""The same, but their folders are neither searched nor open to a tool call."""
_EXPORTERS = ("chatgpt", "claude-desktop", "opencode", "sharegpt")
"""The hosts whose folder has an `export.py`, with a `READER`."""


def load_client(name: str) -> "Client":
    client: Client = import_module(f"{__name__}.{name.replace('-', '_')}.install").CLIENT
    return client


@cache
def load_log_readers() -> "tuple[LogReader, ...]":
    return tuple(_load_reader(name, "log") for name in _LOG_WRITERS)


@cache
def load_file_readers() -> "tuple[RecordReader | ExportReader, ...]":
    """Load every reader that knows a file by one of its records."""
    return (
        *(_load_reader(name, "log") for name in (*_LOG_WRITERS, *_OTHER_LOG_WRITERS)),
        *(_load_reader(name, "export") for name in _EXPORTERS),
    )


def _load_reader(name: str, module: str) -> Any:
    return import_module(f"{__name__}.{name.replace('-', '_')}.{module}").READER
