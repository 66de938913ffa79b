"""Replicas on a real PostgreSQL, behind a real nginx."""

import asyncio
import re

import pytest

from bench.fleet import run_trial
from bench.postgres import scratch_postgres
from bench.replicas import start_fleet
from bench.serving import history
from hermes_mcp.model.conversation import REF_PATTERN

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def fleet(postgres, tmp_path_factory):
    with start_fleet(tmp_path_factory.mktemp("fleet"), postgres.create_database(), 2) as running:
        yield running


async def call(server, tool, mode="auto", **arguments):
    async with server.client(mode=mode) as client:
        reply = await client.call_tool(tool, arguments)
    assert not reply.is_error, reply.content[0].text
    return reply.structured_content or reply.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_any_replica_goes_on_from_anothers_summary_and_opens_its_refs(fleet, mode):
    messages = []
    for number, server in enumerate([*(each.server for each in fleet.replicas), fleet.front], 1):
        messages += history(f"{mode}{number}", 5)
        result = await call(
            server, "compress_context", mode, session_id=mode, messages=messages, tail_tokens=0
        )
        assert (result["version"], result["parent_version"], result["warnings"]) == (
            number,
            number - 1 or None,
            [],
        )
        messages = result["messages"]
    for ref in re.findall(REF_PATTERN, result["summary"])[:4]:
        assert await call(fleet.front, "recall", mode, ref=ref)


async def test_twelve_racing_writes_through_two_replicas_make_twelve_versions(fleet):
    results = await asyncio.gather(
        *(
            call(
                fleet.replicas[number % 2].server,
                "compress_context",
                session_id="race",
                pin=[f"Rule {number}."],
            )
            for number in range(12)
        )
    )
    assert sorted(result["version"] for result in results) == list(range(1, 13))
    summary = await call(fleet.front, "get_summary", session_id="race")
    assert all(f"Rule {number}." in summary for number in range(12))


async def test_every_answered_call_outlives_killed_replicas_and_a_crash_of_the_database(tmp_path):
    with scratch_postgres() as postgres:
        trial = await run_trial(postgres, tmp_path, compactions=1_000, clients=30)
    assert (len(trial.answers), trial.faults) == (1_000, [])
    assert trial.kills and trial.refs > 1_000
    assert any("cannot read its store" in cause for cause in trial.failures)
    assert not any("has a bug" in cause for cause in trial.failures)
