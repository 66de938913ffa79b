"""What lets a host really compact: a plugin or hooks, installed beside the server's entry."""

from typing import Protocol

from hermes_mcp.hosts.changes import Change
from hermes_mcp.hosts.extensions import claude_code, codex, hermes_agent
from hermes_mcp.hosts.launch import Launch


class _Extension(Protocol):
    ADVICE: str

    def install_changes(self, launch: Launch) -> list[Change]: ...
    def uninstall_changes(self) -> list[Change]: ...
    def problems(self) -> list[str]: ...


_EXTENSIONS: dict[str, _Extension] = {
    "claude-code": claude_code,
    "codex": codex,
    "hermes-agent": hermes_agent,
}


def install_changes(client: str, launch: Launch) -> list[Change]:
    return _EXTENSIONS[client].install_changes(launch) if client in _EXTENSIONS else []


def uninstall_changes(client: str) -> list[Change]:
    return _EXTENSIONS[client].uninstall_changes() if client in _EXTENSIONS else []


def advice(client: str) -> str:
    """What to tell the user after installing."""
    return _EXTENSIONS[client].ADVICE if client in _EXTENSIONS else ""


def problems(client: str) -> list[str]:
    """Why the extension would not work, each with its remedy."""
    return _EXTENSIONS[client].problems() if client in _EXTENSIONS else []
