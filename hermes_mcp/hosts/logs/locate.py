"""Which logs a tool call may read, and which one is the caller's."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.hosts import load_log_readers
from hermes_mcp.hosts.logs.reader import HostLog, expand_home, get_id

_WAIT_SECONDS = 3.0
_POLL_SECONDS = 0.1


def resolve_permitted_path(transcript: str, folders: Sequence[str]) -> Path:
    """Return the real path of a file below the hosts' log folders or `folders`.

    All else gets the same refusal.
    """
    roots = dict.fromkeys(root for host in load_log_readers() for root in host.list_roots(folders))
    with suppress(OSError, ValueError, RuntimeError):  # a name too long, a null byte, a loop of links
        path = expand_home(transcript).resolve()
        if any(path.is_relative_to(root.resolve()) for root in roots) and path.is_file():
            return path
    raise InputError(
        f"`transcript` must be a file below one of these folders: {', '.join(map(str, roots))}. "
        "Correct the path, add its folder to the setting transcripts.folders, or pass `notes` instead."
    )


def find_calling_log(meta: Mapping[str, Any], folders: Sequence[str]) -> HostLog | None:
    """Find the log of the conversation that sent this `_meta`.

    Blocks while the host has yet to write the call.
    """
    host = next((host for host in load_log_readers() if host.meta_key and get_id(meta, host.meta_key)), None)
    if host is None:
        return None
    roots = host.list_roots(folders)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (log := host.find(meta[host.meta_key], roots)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return log
