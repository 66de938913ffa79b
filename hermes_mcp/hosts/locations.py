"""Where each client may keep its list of servers. The first place is the one to create."""

import os
import sys
from pathlib import Path

from hermes_mcp.hosts.launch import folder_from


def claude_desktop() -> list[Path]:
    folders = [_application_data()]
    if sys.platform == "win32":
        # The Store build reads a private copy of the roaming folder, and the real one where that has no file.
        packages = (folder_from("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "Packages"
        folders[:0] = [package / "LocalCache" / "Roaming" for package in sorted(packages.glob("Claude_*"))]
    return [folder / "Claude" / "claude_desktop_config.json" for folder in folders]


def claude_code() -> list[Path]:
    return [(folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"]


def codex() -> list[Path]:
    return [codex_home() / "config.toml"]


def codex_home() -> Path:
    return folder_from("CODEX_HOME") or Path.home() / ".codex"


def cursor() -> list[Path]:
    return [Path.home() / ".cursor" / "mcp.json"]


def cline() -> list[Path]:
    shared = folder_from("CLINE_DATA_DIR") or (folder_from("CLINE_DIR") or Path.home() / ".cline") / "data"
    older = _application_data() / "Code" / "User" / "globalStorage" / "saoudrizwan.claude-dev"
    name = Path("settings", "cline_mcp_settings.json")
    return [folder_from("CLINE_MCP_SETTINGS_PATH") or shared / name, older / name]


def opencode() -> list[Path]:
    folder = _xdg_config() / "opencode"  # on macOS and Windows too
    return [folder / "opencode.json", folder / "opencode.jsonc"]


def hermes_agent_plugin() -> list[Path]:
    return [hermes_agent_home() / "plugins" / "hermes-mcp" / "launch.json"]


def hermes_agent_home() -> Path:
    local = folder_from("LOCALAPPDATA") if os.name == "nt" else None
    return folder_from("HERMES_HOME") or (local / "hermes" if local else Path.home() / ".hermes")


def _application_data() -> Path:
    if sys.platform == "win32":
        return folder_from("APPDATA") or Path.home() / "AppData" / "Roaming"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return _xdg_config()


def _xdg_config() -> Path:
    return folder_from("XDG_CONFIG_HOME") or Path.home() / ".config"
