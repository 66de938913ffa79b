"""Which logs a tool call may read, and which one is the caller's."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.transcripts.base import HostLog, expanded, id_at
from hermes_mcp.transcripts.hosts import HOSTS

_WAIT_SECONDS = 3.0
_POLL_SECONDS = 0.1


def permitted_path(transcript: str, folders: Sequence[str]) -> Path:
    """The real path of a file below the hosts' log folders or `folders`. All else gets the same refusal."""
    roots = dict.fromkeys(root for host in HOSTS for root in host.roots(folders))
    with suppress(OSError, ValueError, RuntimeError):  # a name too long, a null byte, a loop of links
        path = expanded(transcript).resolve()
        if any(path.is_relative_to(root.resolve()) for root in roots) and path.is_file():
            return path
    raise InputError(
        f"`transcript` must be a file below one of these folders: {', '.join(map(str, roots))}. "
        "Correct the path, add its folder to the setting transcripts.folders, or pass `notes` instead."
    )


def find_calling_log(meta: Mapping[str, Any], folders: Sequence[str]) -> HostLog | None:
    """The log of the conversation that sent this `_meta`. Blocks while the host has yet to write the call."""
    host = next((host for host in HOSTS if host.meta_key and id_at(meta, host.meta_key)), None)
    if host is None:
        return None
    roots = host.roots(folders)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (log := host.find(meta[host.meta_key], roots)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return log
