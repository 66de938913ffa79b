"""A fleet under fire: is every answered call stored, while replicas are killed and the database crashes?

Each client grows one conversation and compacts it again and again, through nginx. It repeats a call that
fails. Replicas are killed in turn, and half way through the database is stopped for a few seconds.
"""

import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import click

from bench.postgres import PASSWORD, Postgres, scratch_postgres
from bench.replicas import Fleet, start_fleet, wait_until_listening
from bench.serving import HttpServer, history
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.settings import StoreSettings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token, name_owner
from hermes_mcp.store.protocol import Database

_ATTEMPTS, _RETRY_SECONDS = 120, 0.5
_KILL_PAUSE_SECONDS, _OUTAGE_SECONDS = 2, 4


@dataclass
class Trial:
    answers: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """Each with its owner's name."""
    failures: Counter[str] = field(default_factory=Counter)
    """What the clients were told."""
    slowest_failure: float = 0
    kills: int = 0
    refs: int = 0
    faults: list[str] = field(default_factory=list)


async def run_trial(postgres: Postgres, folder: Path, compactions: int, clients: int) -> Trial:
    trial, url = Trial(), postgres.create_database()
    with start_fleet(folder, url) as fleet:
        database = open_database(settings=StoreSettings(url=url))
        tokens = {name: issue_token(database, name) for name in (f"client-{n}" for n in range(clients))}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_do_harm(fleet, postgres, trial, compactions))
            for number, (name, token) in enumerate(tokens.items()):
                tasks.create_task(
                    _work(fleet.front, name, token, len(range(number, compactions, clients)), trial)
                )
        _check(database, trial)
        if any(
            PASSWORD in text for text in (*trial.failures, *(each.log.read_text() for each in fleet.replicas))
        ):
            trial.faults.append("The password was shown.")
    return trial


async def _work(front: HttpServer, name: str, token: str, rounds: int, trial: Trial) -> None:
    messages: list[dict[str, Any]] = []
    for number in range(rounds):
        arguments = {
            "session_id": "work",
            "messages": messages + history(f"{name}-{number}", 4),
            "tail_tokens": 0,
        }
        result = await _call_until_answered(front, token, arguments, trial)
        trial.answers.append((name, result))
        messages = result["messages"]


async def _call_until_answered(
    front: HttpServer, token: str, arguments: dict[str, Any], trial: Trial
) -> dict[str, Any]:
    for _ in range(_ATTEMPTS):
        started = time.monotonic()
        try:
            async with front.client(token=token) as client:
                reply = await client.call_tool("compress_context", arguments)
            if not reply.is_error:
                return reply.structured_content
            cause = reply.content[0].text
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            cause = f"{type(error).__name__}: {error}"
        trial.failures[cause] += 1
        trial.slowest_failure = max(trial.slowest_failure, time.monotonic() - started)
        await asyncio.sleep(_RETRY_SECONDS)
    raise RuntimeError(f"A call never succeeded: {cause}")


async def _do_harm(fleet: Fleet, postgres: Postgres, trial: Trial, compactions: int) -> None:
    has_crashed = False
    for replica in cycle(fleet.replicas):
        await asyncio.sleep(_KILL_PAUSE_SECONDS)
        if not has_crashed and len(trial.answers) >= compactions // 2:
            await asyncio.to_thread(postgres.crash)
            await asyncio.sleep(_OUTAGE_SECONDS)
            await asyncio.to_thread(postgres.start)
            has_crashed = True
        if len(trial.answers) == compactions:
            return
        replica.kill()
        trial.kills += 1
        replica.start()
        await asyncio.to_thread(wait_until_listening, replica.server)


def _check(database: Database, trial: Trial) -> None:
    rounds: Counter[str] = Counter()
    for name, result in trial.answers:
        store, refs = database.open_store(name_owner(name)), set(re.findall(REF_PATTERN, json.dumps(result)))
        rounds[name] += 1
        trial.refs += len(refs)
        if (result["status"], result["version"], result["warnings"]) != ("compacted", rounds[name], []):
            trial.faults.append(
                f"Call {rounds[name]} of {name} gave {result['status']}, version {result['version']}."
            )
        elif store.read_summary("work", result["version"]) != result["summary"]:
            trial.faults.append(f"Version {result['version']} of {name} is another.")
        if lost := refs - store.read_texts(refs).keys():
            trial.faults.append(f"{name} was shown {len(lost)} refs that do not resolve.")
    stored = sum(session.versions for session in database.list_sessions())
    counted = sum(row.figures.compactions for row in database.list_figures())
    if not stored == counted == len(trial.answers):
        trial.faults.append(f"{len(trial.answers)} were answered, {stored} stored and {counted} counted.")
    trial.faults += map(str, database.find_damage())


@click.command(help=__doc__)
@click.option("--compactions", default=1_000, show_default=True)
@click.option("--clients", default=30, show_default=True)
def main(compactions: int, clients: int) -> None:
    started = time.monotonic()
    try:
        with scratch_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
            trial = asyncio.run(run_trial(postgres, Path(folder), compactions, clients))
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    click.echo(
        f"{len(trial.answers):,} compactions with {trial.refs:,} refs in {time.monotonic() - started:.0f} s, "
        f"{trial.kills} kills, {len(trial.faults)} faults. "
        f"The slowest failure took {trial.slowest_failure:.1f} s."
    )
    for line in (*(f"{count:>5}  {cause}" for cause, count in trial.failures.most_common()), *trial.faults):
        click.echo(line)
    raise SystemExit(bool(trial.faults))


if __name__ == "__main__":
    main()
