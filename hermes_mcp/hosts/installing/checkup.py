"""What `doctor` checks. A fault's text says how to fix it."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import TextContent

from hermes_mcp.embedding.embedder import find_embedder
from hermes_mcp.errors import HermesError
from hermes_mcp.hosts import CLIENTS, load_client
from hermes_mcp.hosts.installing.client import STATE_VARIABLES, Launch, Permission, make_launch
from hermes_mcp.hosts.installing.config_file import ConfigFile
from hermes_mcp.hosts.installing.registration import find_our_launch
from hermes_mcp.settings import SearchSettings, find_config_path, find_misspelt_variables, load_settings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import describe_session
from hermes_mcp.store.protocol import Damage
from hermes_mcp.summarizers.llm import check_summarizer
from hermes_mcp.summarizers.llm.endpoint import Endpoint, choose_endpoint
from hermes_mcp.text.redaction import redact

_SHOWN_CHARS = 500
_SHOWN_DAMAGE = 50
_REMEDIES = {
    "original": "It is mended when a call that summarizes or prunes is sent the same text again.",
    "pruning": "It is ignored, and the session's next compaction replaces it.",
    "draft": "It is ignored, and goes when a model next writes the session's summary.",
}
_VERSION_REMEDY = "The next compaction builds on what is left of it and of the versions before."


@dataclass(frozen=True)
class Finding:
    """One line of `doctor`'s report."""

    level: Literal["ok", "note", "fault"]
    subject: str
    text: str


@dataclass(frozen=True)
class _Registered:
    path: Path
    launch: Launch
    is_enabled: bool


async def run_checks() -> AsyncIterator[Finding]:
    endpoint = None
    try:
        settings = load_settings()
    except HermesError as error:
        yield Finding("fault", "settings", str(error))
    else:
        path, endpoint = find_config_path(), choose_endpoint(settings.summarizer)
        yield Finding(
            "ok", "settings", str(path) if path.exists() else f"no file at {path}, and none is needed"
        )
        for wrong, right in find_misspelt_variables().items():
            yield Finding("note", "settings", f"{wrong} is ignored. The setting is {right}.")
        try:
            yield Finding("ok", "summarizer", await check_summarizer(settings.summarizer))
        except HermesError as error:
            yield Finding("fault", "summarizer", str(error))
        if settings.compaction.instant:
            yield Finding("note", "summarizer", "compaction.instant is on, so compaction asks no model.")
        for finding in _check_search(settings.search):
            yield finding
    for finding in _check_store():
        yield finding
    found_any = False
    for name in CLIENTS:
        async for finding in _check_client(name, endpoint):
            found_any = True
            yield finding
    if not found_any:
        yield Finding("note", "clients", "The server is registered in none. See `hermes-mcp install --help`.")


def _check_search(settings: SearchSettings) -> Iterator[Finding]:
    """Start the embedding model, which downloads it if need be."""
    embedder = find_embedder(settings)
    if embedder is None:
        why = "The extra `semantic` adds meaning." if settings.by_meaning else "search.by_meaning is off."
        yield Finding("ok", "search", f"By words. {why}")
        return
    status = embedder.prepare(None)
    if status.state == "downloading":
        yield Finding("note", "search", f"Downloading {settings.model}, once.")
        status = embedder.prepare(None, awaits_download=True)
    if status.state == "ready":
        yield Finding("ok", "search", f"By words, and by meaning with {settings.model}.")
    else:
        remedy = "`recall` searches by words until you mend that or change search.model."
        yield Finding(
            "fault", "search", f"Cannot use {settings.model}: {status.detail.rstrip('.')}. {remedy}"
        )


def _check_store() -> Iterator[Finding]:
    try:
        database = open_database()
        database.check()
        damage = database.find_damage()
    except HermesError as error:
        yield Finding("fault", "store", str(error))
        return
    if not damage:
        yield Finding("ok", "store", database.location)
        return
    for each in damage[:_SHOWN_DAMAGE]:
        yield Finding("fault", "store", _describe_damage(each))
    unnamed = len(damage) - _SHOWN_DAMAGE
    yield Finding(
        "fault",
        "store",
        f"{f'{unnamed:,} more records are damaged. ' if unnamed > 0 else ''}"
        f"The rest of {database.location} is sound. To get back what is damaged, restore a backup. "
        "To be rid of it, run `hermes-mcp sessions export`, `delete` and `import` on its session.",
    )


def _describe_damage(damage: Damage) -> str:
    session = describe_session(damage.owner, damage.session_id)
    return f"In {session}, {damage} is damaged. {_REMEDIES.get(damage.part, _VERSION_REMEDY)}"


async def _check_client(name: str, endpoint: Endpoint | None) -> AsyncIterator[Finding]:
    client = load_client(name)
    try:
        entries = list(_find_entries(name))
        problems = client.extension.find_problems() if entries else []
        on_permission = _check_permission(name, client.permission) if entries and client.permission else []
    except HermesError as error:
        yield Finding("fault", name, str(error))
        return
    for entry in entries:
        if cause := await try_launch(entry.launch):
            remedy = f"Mend that, or run `hermes-mcp install {name}` to register this installation."
            yield Finding("fault", name, f"The entry in {entry.path} fails: {cause.rstrip('.')}. {remedy}")
        else:
            yield Finding("ok", name, f"The entry in {entry.path} starts the server.")
        for note in _list_notes(name, entry, endpoint):
            yield Finding("note", name, note)
    for note in on_permission:
        yield Finding("note", name, note)
    for problem in problems:
        yield Finding("fault", name, problem)


def _check_permission(name: str, permission: Permission) -> list[str]:
    remedy = f"`hermes-mcp install {name} --allow-tools` allows them."
    missing = f"Your user settings do not allow our tools, so it may ask each time. {remedy}"
    return permission.find_overrides() + ([] if permission.is_given() else [missing])


def _find_entries(name: str) -> Iterator[_Registered]:
    client = load_client(name)
    entries = {path: ConfigFile(path, client.syntax).get(client.keys) for path in client.list_files()}
    entries |= {path: ConfigFile(path, "json").get([]) for path in client.extension.list_entries()}
    for path, entry in entries.items():
        if launch := find_our_launch(client, entry):
            names = client.shape.list_forwarded(entry)
            env = {key: value for key, value in os.environ.items() if key in names} | launch.env
            yield _Registered(path, replace(launch, env=env), client.shape.is_enabled(entry))


def _list_notes(name: str, entry: _Registered, endpoint: Endpoint | None) -> Iterator[str]:
    """List what may be on purpose, but would make the server act otherwise there than in this shell."""
    client, there, here = load_client(name), entry.launch.env, make_launch().env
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


async def try_launch(launch: Launch, seconds: float = 30) -> str | None:
    """Start a server as a desktop app would, with a bare PATH. Return why it failed, or None."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "stderr.txt")
        try:
            async with asyncio.timeout(seconds):
                cause = await _list_sessions(launch, log)
        except TimeoutError:
            cause = f"no answer within {seconds:g} seconds"
        except (OSError, ValueError) as error:
            cause = f"cannot run {launch.command}: {getattr(error, 'strerror', error)}"
        except ExceptionGroup:
            # The SDK says only that the connection closed. The server's last line says why.
            last_line = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
            cause = last_line or "it stopped without a message"
    return cause and redact(cause)[:_SHOWN_CHARS]


async def _list_sessions(launch: Launch, log: Path) -> str | None:
    server = StdioServerParameters(
        command=launch.command, args=launch.args, env={"PATH": os.defpath} | launch.env, cwd=log.parent
    )
    with log.open("w") as errors:
        async with Client(stdio_client(server, errors)) as client:
            result = await client.call_tool("get_summary", {"session_id": "*"})
    if not result.is_error:
        return None
    return " ".join(block.text for block in result.content if isinstance(block, TextContent))
