"""Plans what `install` and `uninstall` change: a client's entry for the server, and its extension."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.hosts import load_client
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import FOLDER_VARIABLES, SERVER_NAME, Client, Launch, make_launch
from hermes_mcp.hosts.installing.config_file import ConfigFile, render_snippet
from hermes_mcp.settings import load_settings

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)")
_SETTING_VARIABLE = re.compile(r"HERMES_MCP_\w+__\w+")


def plan_install(name: str) -> list[Change]:
    """Plan the entry and the extension. What the user added to an earlier entry stays, variables too."""
    client, launch = load_client(name), make_launch()
    changes: list[Change] = []
    folders: dict[str, str] = {}
    for path in client.list_files():
        config = ConfigFile(path, client.syntax)
        old = config.get(client.keys)
        registered = find_our_launch(client, old)
        if old and not registered:
            raise InputError(
                f"{path} already has an entry named {SERVER_NAME!r} that does not start this server. "
                "Rename or remove it, and try again."
            )
        env = (registered.env if registered else {}) | launch.env
        config.set(
            client.keys,
            client.shape.write(old or {}, replace(launch, env=env), _list_secret_variables(client)),
        )
        changes += config.plan_changes()
        folders |= {variable: env[variable] for variable in FOLDER_VARIABLES if variable in env}
    # The extension must use the same store as the entry.
    return changes + client.extension.plan_install(replace(launch, env=folders | launch.env))


def plan_uninstall(name: str) -> list[Change]:
    client = load_client(name)
    changes = []
    for path in client.list_files():
        config = ConfigFile(path, client.syntax)
        if find_our_launch(client, config.get(client.keys)):
            config.remove(client.keys)
        changes += config.plan_changes()
    taken_back = client.permission.plan_taking_back() if client.permission else []
    return changes + taken_back + client.extension.plan_uninstall()


def preview_install(name: str) -> Iterator[tuple[Path, str]]:
    """Yield our own part of each file. The client's config is not read: it may hold secrets, or not parse."""
    client, launch = load_client(name), make_launch()
    for path in client.list_files():
        yield (
            path,
            render_snippet(
                client.syntax, client.keys, client.shape.write({}, launch, _list_secret_variables(client))
            ),
        )
    for change in client.extension.plan_install(launch):
        yield change.path, change.shown


def find_our_launch(client: Client, entry: object) -> Launch | None:
    """Find what the entry under our name starts, unless that is another program: the name is a common one."""
    launch = client.shape.read(entry) if isinstance(entry, dict) else None
    return launch if launch and launch.is_ours else None


def _list_secret_variables(client: Client) -> list[str]:
    """List the names, never the values, of the variables that the server reads and that may hold a secret."""
    if not client.shape.can_forward:
        return []
    names = {
        name for name in os.environ if _NETWORK_VARIABLE.fullmatch(name) or _SETTING_VARIABLE.fullmatch(name)
    }
    chosen = load_settings().summarizer.api_key_env
    if chosen in os.environ or re.fullmatch(r"[A-Z_][A-Z0-9_]*", chosen):  # not a key pasted there by mistake
        names.add(chosen)
    return sorted(names.union(_KEY_VARIABLES))
