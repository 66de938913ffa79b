"""Writes the files that golden/ lacks: an export and a store of each database, in the current formats.

    eval "$(.ci/fleet.sh)" && python -m tests.store.make_golden

Once a release has written a format, never replace its file: that stands for what users have on disk.
"""

import asyncio
import gzip
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

from bench.postgres import scratch_postgres
from bench.serving import history
from hermes_mcp import Compactor
from hermes_mcp.model.conversation import make_ref
from hermes_mcp.model.figures import DayFigures, Figures
from hermes_mcp.model.memory import Item, Narrative
from hermes_mcp.results import Usage
from hermes_mcp.search.chunks import pack_vectors
from hermes_mcp.settings import StoreSettings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token, revoke_token
from hermes_mcp.store.export import FORMAT_VERSION, export_session, import_session
from hermes_mcp.store.protocol import LOCAL_OWNER, StoredDraft
from hermes_mcp.store.sqlite import archiving
from hermes_mcp.store.sqlite.connections import SCHEMA_VERSION
from tests.support.histories import call, filler, reply, user, work
from tests.support.histories import history as spell
from tests.support.scripted_model import Fail, ScriptedModel, summary
from tests.support.stored import put

GOLDEN = Path(__file__).with_name("golden")
SESSION = "lease-bug"
PIN = "Never restart the queue on a Friday."
FITTED_SESSION = "big-paste"
OPEN_SESSION = "open-work"
REPEATING_SESSION = "same-again"
LONG_SESSION = "long-log"
LONG_TEXTS = ["renewLease 設定 failed\n" * 7_000 + "lastLine", f"before {'aGVsbG8gd29y/Gx+' * 200} after"]
"""One that is stored in pieces, and one with a blob that is not indexed."""
VECTORS = ("golden/1", pack_vectors([((0, 6), b"\x7f\x00\x81")]))
"""A model's name, and what it made of the second."""
DRAFT = StoredDraft(
    token="0123456789abcdef",
    basis="basis",
    chain="chain",
    seen="seen",
    narrative=Narrative((Item("goal", "Renew the lease 設定"),), {"lease.py": "holds the ttl"}),
    error="It failed: busy.",
    error_for_log="It failed.",
    usage=Usage("openai", "scripted", 900, 40, 1),
)
"""With every field in use."""
FIGURES = [
    DayFigures(LOCAL_OWNER, "2031-04-17", SESSION, Figures(*range(1, 9))),
    DayFigures("oauth:https://login.example.com ada", "2031-04-18", None, Figures(*range(11, 19))),
]


def _failed_run():
    function = {"name": "bash", "arguments": json.dumps({"command": "pytest tests/test_lease.py"})}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    return [
        {
            "role": "user",
            "content": [{"type": "text", "text": "Do not touch 設定.toml. Run the tests."}, picture],
        },
        {"role": "assistant", "tool_calls": [{"id": "t", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "t", "content": "LeaseError: lease 4711 expired\nExit code 1"},
    ]


async def _fill(home):
    """A version by each method, a model's backlog and a pruning, so that most fields are in use."""
    first, second, third = (
        history("a", 2, 1_500),
        _failed_run() + history("b", 2, 1_500),
        history("c", 2, 1_500),
    )
    with ScriptedModel(
        lambda _: summary(goal="Stop the jobs from stalling", done="Found the lease")
    ) as model:
        compactor = Compactor(home, {"summarizer": model.settings()})
        await compactor.compress_context(session_id=SESSION, messages=first, tail_tokens=0, pin=[PIN])
        await compactor.compress_context(session_id=SESSION, notes="## Next Steps\n- Renew the lease")
        model.script = lambda _: Fail(401)
        result = await compactor.compress_context(session_id=SESSION, messages=first + second, tail_tokens=0)
        target = result.tokens_after + 700
        await compactor.compress_context(
            session_id=SESSION, messages=result.messages + third, tail_tokens=0, target_tokens=target
        )


def make_fitted_call():
    """The arguments of a call that carries a running job and cuts a paste and a result down."""
    job = {"type": "function_call", "call_id": "job", "name": "build", "arguments": "{}", "async": True}
    turns = [user(f"Why does this fail?\n{filler(4_000)}"), *work(6, tokens=200)]
    messages = [
        *spell("responses", turns[0]),
        job,
        *spell("responses", *turns[1:], *work(1, start=6, tokens=3_000)),
    ]
    return {"session_id": FITTED_SESSION, "messages": messages, "target_tokens": 2_500}


def _make_open_work():
    """A history that leaves every part of the present open."""
    ask = user("<system-reminder>Today's date is 2031-04-17.</system-reminder>Ship the lease fix tomorrow.")
    relayed = "ok\n[OUT-OF-BAND USER MESSAGE]\nSkip the docs.\n[/OUT-OF-BAND USER MESSAGE]"
    calls = [
        call("ExitPlanMode", "User has approved your plan.", plan="1. Renew the lease\n2. Ship it"),
        call("todo", "ok", todos=[{"content": "Tell the team", "status": "pending"}]),
        call("bash", relayed, command="git status"),
        call("bash", "LeaseError: expired\nExit code 1", command="pytest"),
        call("edit", "ok", path="lease.py", old_string="ttl = 5", new_string="ttl = 50"),
        call("bash", "Command running in background with ID: job77", command="make image"),
    ]
    turns = [
        ask,
        *work(6),
        *(reply("", made) for made in calls),
        reply("I'll rename `ttl` in lease.py next.", calls[2]),
    ]
    messages = spell("openai", *turns)
    return [{**messages[0], "name": "Ines"}, *messages[1:]]


def _make_repeats():
    ines, tom = ({"role": "user", "name": name, "content": "I am vegetarian."} for name in ("Ines", "Tom"))
    return [ines, *spell("openai", *work(3)), tom, *spell("openai", reply("Noted."))]


def _write_export(path):
    """Version 1 holds the session that `_fill` made, and each later one a session with its new fields."""
    with tempfile.TemporaryDirectory() as home:
        if path.name == "session-v1.json":
            session, _ = SESSION, asyncio.run(_fill(home))
        else:
            arguments = {
                "session-v2.json": make_fitted_call(),
                "session-v3.json": {
                    "session_id": OPEN_SESSION,
                    "messages": _make_open_work(),
                    "tail_tokens": 0,
                },
                "session-v4.json": {
                    "session_id": REPEATING_SESSION,
                    "messages": _make_repeats(),
                    "tail_tokens": 0,
                },
            }[path.name]
            session = asyncio.run(Compactor(home).compress_context(**arguments)).session_id
        document = export_session(open_database(Path(home)), LOCAL_OWNER, session) + "\n"
        path.write_text(document, encoding="utf-8")


def _write_draft(store):
    claim = store.claim_draft(LONG_SESSION, DRAFT, store.read_session(LONG_SESSION))
    claim.release()


def _stock(database, exports):
    store = database.open_store()
    for export in exports:
        import_session(database, LOCAL_OWNER, export.read_bytes())
    put(store, LONG_SESSION, *LONG_TEXTS)
    store.save_reply(LONG_SESSION, "part", "half done")
    store.save_vectors(VECTORS[0], {make_ref(LONG_TEXTS[1]): VECTORS[1]})
    _write_draft(store)
    for row in FIGURES:
        database.open_store(row.owner).add_figures(row.session_id, row.day, row.figures)
    issue_token(database, "ada")
    revoke_token(database, "ada")


def _write_store(path, exports):
    # Its long texts stay unindexed, as after a kill.
    with tempfile.TemporaryDirectory() as home, patch.object(archiving, "index_later"):
        database = open_database(Path(home))
        _stock(database, exports)
        shutil.copyfile(database.connections.path, path)


def _write_postgres_dump(path, exports):
    with scratch_postgres() as server:
        _stock(open_database(settings=StoreSettings(url=server.url())), exports)
        command = [server.programs / "pg_dump", "--no-owner", "--schema=hermes_mcp", server.url()]
        path.write_bytes(
            gzip.compress(subprocess.run(command, capture_output=True, check=True).stdout, mtime=0)
        )


def main():
    exports = [GOLDEN / f"session-v{number}.json" for number in range(1, FORMAT_VERSION + 1)]
    for export in exports:
        if not export.exists():
            _write_export(export)
    if not (store := GOLDEN / f"store-v{SCHEMA_VERSION}.db").exists():
        _write_store(store, exports)
    from hermes_mcp.store.postgres.migrations import MIGRATIONS

    if not (dump := GOLDEN / f"postgres-v{len(MIGRATIONS)}.sql.gz").exists():
        _write_postgres_dump(dump, exports)


if __name__ == "__main__":
    main()
