"""What `doctor` checks. A fault's text says how to mend it."""

import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hermes_mcp.errors import HermesError
from hermes_mcp.hosts import extensions
from hermes_mcp.hosts.clients import CLIENTS
from hermes_mcp.hosts.config_file import ConfigFile
from hermes_mcp.hosts.launch import STATE_VARIABLES, Launch, current_launch
from hermes_mcp.hosts.registration import our_launch
from hermes_mcp.hosts.trial import failure_of
from hermes_mcp.settings import find_config_path, find_database_path, load_settings
from hermes_mcp.store import open_database
from hermes_mcp.summarizers.llm import check_summarizer
from hermes_mcp.summarizers.llm.endpoint import Endpoint, choose_endpoint


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "fault"]
    subject: str
    text: str


@dataclass(frozen=True)
class _Registered:
    path: Path
    launch: Launch
    is_enabled: bool


async def findings() -> AsyncIterator[Finding]:
    endpoint = None
    try:
        summarizer = load_settings().summarizer
    except HermesError as error:
        yield Finding("fault", "settings", str(error))
    else:
        path, endpoint = find_config_path(), choose_endpoint(summarizer)
        yield Finding(
            "ok", "settings", str(path) if path.exists() else f"no file at {path}, and none is needed"
        )
        try:
            yield Finding("ok", "summarizer", await check_summarizer(summarizer))
        except HermesError as error:
            yield Finding("fault", "summarizer", str(error))
    yield _check_store()
    found_any = False
    for name in CLIENTS:
        async for finding in _check_client(name, endpoint):
            found_any = True
            yield finding
    if not found_any:
        yield Finding("note", "clients", "The server is registered in none. See `hermes-mcp install --help`.")


def _check_store() -> Finding:
    try:
        open_database().check()
    except HermesError as error:
        return Finding("fault", "store", str(error))
    return Finding("ok", "store", str(find_database_path()))


async def _check_client(name: str, endpoint: Endpoint | None) -> AsyncIterator[Finding]:
    try:
        entries = list(_registered(name))
        problems = extensions.problems(name) if entries else []
    except HermesError as error:
        yield Finding("fault", name, str(error))
        return
    for entry in entries:
        if cause := await failure_of(entry.launch):
            remedy = f"Mend that, or run `hermes-mcp install {name}` to register this installation."
            yield Finding("fault", name, f"The entry in {entry.path} fails: {cause.rstrip('.')}. {remedy}")
        else:
            yield Finding("ok", name, f"The entry in {entry.path} starts the server.")
        for note in _notes(name, entry, endpoint):
            yield Finding("note", name, note)
    for problem in problems:
        yield Finding("fault", name, problem)


def _registered(name: str) -> Iterator[_Registered]:
    client = CLIENTS[name]
    entries = {path: ConfigFile(path, client.syntax).get(client.keys) for path in client.files()}
    entries |= {path: ConfigFile(path, "json").get([]) for path in client.plugin_entries()}
    for path, entry in entries.items():
        if launch := our_launch(client, entry):
            names = client.shape.forwarded(entry)
            env = {key: value for key, value in os.environ.items() if key in names} | launch.env
            yield _Registered(path, replace(launch, env=env), client.shape.is_enabled(entry))


def _notes(name: str, entry: _Registered, endpoint: Endpoint | None) -> Iterator[str]:
    """What may be on purpose, but would make the server act otherwise there than in this shell."""
    client, there, here = CLIENTS[name], entry.launch.env, current_launch().env
    if not entry.is_enabled:
        yield f"The entry is switched off. Switch it on in {client.title} to use it."
    if moved := [variable for variable in STATE_VARIABLES if there.get(variable) != here.get(variable)]:
        yield f"The entry and this shell differ in {', '.join(moved)}, so each may have its own store."
    if endpoint and endpoint.key and not client.passes_environment and endpoint.key_variable not in there:
        remedy = (
            f"Run `hermes-mcp install {name}` again."
            if client.shape.can_forward
            else "To use the model there, add it to the entry's `env`."
        )
        yield f"{client.title} may not pass {endpoint.key_variable} on to the server. {remedy}"
