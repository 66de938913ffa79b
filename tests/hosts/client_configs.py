"""Each client's config as its own documentation describes it, written down apart from the code under test."""

import json
import tomllib
from pathlib import Path

from click.testing import CliRunner

from hermes_mcp.cli import main

LINUX_PATHS = {
    "claude-desktop": ".config/Claude/claude_desktop_config.json",
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
    "opencode": ".config/opencode/opencode.json",
}
SECTIONS = dict.fromkeys(LINUX_PATHS, "mcpServers") | {"codex": "mcp_servers", "opencode": "mcp"}


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def path_of(client):
    return Path.home() / LINUX_PATHS[client]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def servers_of(client):
    parse = tomllib.loads if client == "codex" else json.loads
    return parse(path_of(client).read_text(encoding="utf-8")).get(SECTIONS[client], {})


def write_entry(client, entry):
    """For the clients that keep JSON."""
    return write(path_of(client), json.dumps({SECTIONS[client]: {"hermes": entry}}))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
