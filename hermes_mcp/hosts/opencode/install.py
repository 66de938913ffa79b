"""OpenCode keeps its servers under `mcp`, with the command as one list."""

from collections.abc import Sequence
from pathlib import Path

from hermes_mcp.hosts.installing.client import Client, Entry, Launch, Shape, find_xdg_config, parse_launch


class OpenCodeShape(Shape):
    """OpenCode's entry."""

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        environment = {"environment": launch.env} if launch.env else {}
        return old | {"type": "local", "command": [launch.command, *launch.args]} | environment

    def read(self, entry: Entry) -> Launch | None:
        match entry.get("command"):
            case [command, *args]:
                return parse_launch(command, args, entry.get("environment", {}))
        return None


def _list_places() -> list[Path]:
    folder = find_xdg_config() / "opencode"  # on macOS and Windows too
    return [folder / "opencode.json", folder / "opencode.jsonc"]


CLIENT = Client("OpenCode", _list_places, OpenCodeShape(), "jsonc", "mcp", passes_environment=True)
