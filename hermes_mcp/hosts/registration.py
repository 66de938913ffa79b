"""Plans what `install` and `uninstall` change: a client's entry for the server, and its extension."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.hosts import extensions
from hermes_mcp.hosts.changes import Change
from hermes_mcp.hosts.clients import CLIENTS, Client
from hermes_mcp.hosts.config_file import ConfigFile, snippet
from hermes_mcp.hosts.launch import FOLDER_VARIABLES, SERVER_NAME, Launch, current_launch
from hermes_mcp.settings import load_settings

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)")
_SETTING_VARIABLE = re.compile(r"HERMES_MCP_\w+__\w+")


def install_changes(name: str) -> list[Change]:
    """Whatever the user added to an earlier entry stays, its variables too."""
    client, launch = CLIENTS[name], current_launch()
    changes: list[Change] = []
    folders: dict[str, str] = {}
    for path in client.files():
        config = ConfigFile(path, client.syntax)
        old = config.get(client.keys)
        registered = our_launch(client, old)
        if old and not registered:
            raise InputError(
                f"{path} already has an entry named {SERVER_NAME!r} that does not start this server. "
                "Rename or remove it, and try again."
            )
        env = (registered.env if registered else {}) | launch.env
        config.set(client.keys, client.shape.write(old or {}, replace(launch, env=env), _forwarded(client)))
        changes += config.changes()
        folders |= {variable: env[variable] for variable in FOLDER_VARIABLES if variable in env}
    # The extension must use the same store as the entry.
    return changes + extensions.install_changes(name, replace(launch, env=folders | launch.env))


def uninstall_changes(name: str) -> list[Change]:
    client = CLIENTS[name]
    changes = []
    for path in client.files():
        config = ConfigFile(path, client.syntax)
        if our_launch(client, config.get(client.keys)):
            config.remove(client.keys)
        changes += config.changes()
    return changes + extensions.uninstall_changes(name)


def previews(name: str) -> Iterator[tuple[Path, str]]:
    """Our own part of each file. The client's config is not read: it may hold secrets, or not parse."""
    client, launch = CLIENTS[name], current_launch()
    for path in client.files():
        yield path, snippet(client.syntax, client.keys, client.shape.write({}, launch, _forwarded(client)))
    for change in extensions.install_changes(name, launch):
        yield change.path, change.shown


def our_launch(client: Client, entry: object) -> Launch | None:
    """What the entry under our name starts, unless that is another program: the name is a common one."""
    launch = client.shape.read(entry) if isinstance(entry, dict) else None
    return launch if launch and launch.is_ours else None


def _forwarded(client: Client) -> list[str]:
    """The names, never the values, of the variables that the server reads and that may hold a secret."""
    if not client.shape.can_forward:
        return []
    names = {
        name for name in os.environ if _NETWORK_VARIABLE.fullmatch(name) or _SETTING_VARIABLE.fullmatch(name)
    }
    chosen = load_settings().summarizer.api_key_env
    if chosen in os.environ or re.fullmatch(r"[A-Z_][A-Z0-9_]*", chosen):  # not a key pasted there by mistake
        names.add(chosen)
    return sorted(names.union(_KEY_VARIABLES))
