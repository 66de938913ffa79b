"""One session as a JSON document that another store can take in whole."""

import json
import time
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from hermes_mcp.arguments import SessionId
from hermes_mcp.errors import InputError
from hermes_mcp.model.conversation import Original, make_ref
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.store import archive
from hermes_mcp.store.database import Database
from hermes_mcp.store.records import from_json, pack_version, to_json, unpack, unpack_memory
from hermes_mcp.store.store import existing_key, session_key

FORMAT_VERSION = 1


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _StoredVersion(_Strict):
    header: Version
    created_at: float
    summary: str
    memory: Memory


class _Export(_Strict):
    format: Literal["hermes-mcp-session"]
    format_version: int
    session_id: SessionId
    goal: str
    created_at: float
    pruning: Pruning | None
    versions: list[_StoredVersion]
    originals: list[Original]


def export_session(database: Database, owner: str, session_id: str) -> str:
    with database.reading() as connection:
        key = existing_key(connection, owner, session_id)
        goal, created_at, pruning = connection.execute(
            "SELECT goal, created_at, pruning FROM sessions WHERE id = ?", [key]
        ).fetchone()
        versions = connection.execute(
            "SELECT header, created_at, summary, memory FROM versions WHERE session = ? ORDER BY number",
            [key],
        ).fetchall()
        originals = connection.execute(
            """SELECT ref, body, tokens, iif(searchable, kind, 'media'), source, step
            FROM appearances JOIN originals ON id = original WHERE session = ? ORDER BY step, id""",
            [key],
        ).fetchall()
    return _Export(
        format="hermes-mcp-session",
        format_version=FORMAT_VERSION,
        session_id=session_id,
        goal=goal,
        created_at=created_at,
        pruning=from_json(Pruning, pruning) if pruning else None,
        versions=[
            _StoredVersion(
                header=from_json(Version, header),
                created_at=made,
                summary=(text := unpack(summary)),
                memory=unpack_memory(memory, text),
            )
            for header, made, summary, memory in versions
        ],
        originals=[Original(ref, unpack(body), *rest) for ref, body, *rest in originals],
    ).model_dump_json(indent=1, exclude_defaults=True)


def import_session(database: Database, owner: str, document: bytes) -> str:
    """Store an export under its own id, which its summaries' markers name, and return that."""
    export = _parsed(document)
    originals = archive.prepare(export.originals)
    versions = [
        (
            each.header.number,
            to_json(each.header),
            each.created_at,
            *pack_version(each.summary, each.memory),
        )
        for each in export.versions
    ]
    pruning = to_json(export.pruning) if export.pruning else None
    with database.writing() as connection:
        if session_key(connection, owner, export.session_id) is not None:
            raise InputError(f"Session {export.session_id!r} exists. To replace it, delete it first.")
        connection.execute(
            """INSERT INTO sessions (owner, name, goal, pruning, created_at, updated_at)
            VALUES (?, ?, ?, ?, ?, ?)""",
            [owner, export.session_id, export.goal, pruning, export.created_at, time.time()],
        )
        key = existing_key(connection, owner, export.session_id)
        connection.executemany(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", [(key, *row) for row in versions]
        )
        archive.add(connection, owner, key, originals)
    return export.session_id


def _parsed(document: bytes) -> _Export:
    try:
        values = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The export is not JSON: {error}.") from None
    if not isinstance(values, dict) or values.get("format") != "hermes-mcp-session":
        raise InputError("This is not a file that `hermes-mcp sessions export` wrote.")
    if (found := values.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"The export has format version {found!r}, not {FORMAT_VERSION}. Upgrade hermes-mcp."
        )
    try:
        export = _Export.model_validate_json(json.dumps(values))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "its text"
        raise InputError(f"The export is damaged at {where}: {problem['msg']}.") from None
    _check_consistency(export)
    return export


def _check_consistency(export: _Export) -> None:
    if export.session_id == "*":
        raise InputError('The id is "*", which means every session.')
    if export.pruning and not 0 <= (export.pruning.version or 0) <= len(export.versions):
        raise InputError("The export is damaged: its pruning names a version that is missing.")
    for number, version in enumerate(export.versions, 1):
        if version.header.number != number or not 0 <= (version.header.parent or 0) < number:
            raise InputError(f"The export is damaged: version {number} is missing or out of order.")
    for original in export.originals:
        if not (0 <= original.tokens < 2**32 and 0 <= original.step < 2**32):
            raise InputError(f"The export is damaged: {original.ref!r} has an impossible size or step.")
        # Sessions share originals by ref, so a changed text would stand in for the true one everywhere.
        if original.ref != make_ref(original.text):
            raise InputError(f"The export is damaged: the text of {original.ref!r} was changed.")
