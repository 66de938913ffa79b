"""One session as a JSON document that another store can take in whole."""

import json
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from hermes_mcp.arguments import SessionId
from hermes_mcp.errors import InputError
from hermes_mcp.model.conversation import Original, Repeat, make_ref
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.protocol import Damage, Database, DumpedVersion, SessionDump

FORMAT_VERSION = 4
"""Version 2 adds a layout's caps and carried steps, 3 a memory's present, speakers, dates and relayed words,
and 4 repeats. A session is written in the oldest version that holds all of it."""


class _Export(BaseModel):
    """A `SessionDump` as it is written, behind the name and version of its format."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal["hermes-mcp-session"]
    format_version: int
    session_id: SessionId
    goal: str
    created_at: float
    pruning: Pruning | None
    versions: list[DumpedVersion]
    originals: list[Original]
    repeats: list[Repeat] = []


def export_session(
    database: Database, owner: str, session_id: str, report: Callable[[Damage], None] = lambda _: None
) -> str:
    """Write all that can be read of a session, and `report` each record that cannot."""
    dump = database.dump_session(owner, session_id)
    for damage in dump.damage:
        report(damage)
    fields = {name: value for name, value in vars(dump).items() if name != "damage"}
    export = _Export(format="hermes-mcp-session", format_version=_choose_version(dump), **fields)
    return export.model_dump_json(indent=1, exclude_defaults=True)


def _choose_version(dump: SessionDump) -> int:
    if dump.repeats:
        return 4
    if any(_needs_version_3(version.memory) for version in dump.versions):
        return 3
    coverages = [version.header.coverage for version in dump.versions if version.header.coverage]
    edges = [record.edge for record in (*coverages, dump.pruning) if record]
    is_new = any(edge.caps for edge in edges) or any(coverage.carried for coverage in coverages)
    return 2 if is_new else 1


def _needs_version_3(memory: Memory) -> bool:
    ledger, backlog = memory.ledger, memory.backlog
    outlines = (*memory.tail, *(backlog.steps if backlog else ()))
    return bool(
        memory.narrative.present
        or (backlog and backlog.narrative.present)
        or ledger.relayed
        or ledger.date
        or any(quote.speaker or quote.date for quote in ledger.quotes)
        or any(passage.speaker for outline in outlines for passage in outline.passages)
    )


def import_session(database: Database, owner: str, document: bytes) -> str:
    """Store an export under its own id, which its summaries' markers name, and return that."""
    export = _parse(document)
    dump = SessionDump(
        export.session_id,
        export.goal,
        export.created_at,
        export.pruning,
        export.versions,
        export.originals,
        export.repeats,
    )
    if not database.restore_session(owner, dump):
        raise InputError(f"Session {export.session_id!r} exists. To replace it, delete it first.")
    return export.session_id


def _parse(document: bytes) -> _Export:
    try:
        values = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The export is not JSON: {error}.") from None
    if not isinstance(values, dict) or values.get("format") != "hermes-mcp-session":
        raise InputError("This is not a file that `hermes-mcp sessions export` wrote.")
    if (found := values.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"The export has format version {found!r}, not 1 to {FORMAT_VERSION}. Upgrade hermes-mcp."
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
    refs = {original.ref for original in export.originals}
    for repeat in export.repeats:
        if repeat.ref not in refs or not 0 <= repeat.step < 2**32:
            raise InputError(f"The export is damaged: a repeat of {repeat.ref!r} has no original or no step.")
