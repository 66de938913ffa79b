"""What a call costs a replica and PostgreSQL, and how `recall` does among very many sessions.

Histories are spliced from the conversations in FOLDER. It reads /proc, so it needs Linux.
"""

import asyncio
import os
import random
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import click

from bench.conversations import load_folder
from bench.postgres import Postgres, scratch_postgres
from bench.product import open_compactor
from bench.serving import http_server
from bench.speed_figures import seconds
from bench.speed_histories import Histories
from bench.speed_recall import FEW_SESSIONS, LONG_SESSION_TOKENS, SESSION_TOKENS, make_queries
from bench.tables import table
from hermes_mcp import Compactor
from hermes_mcp.settings import StoreSettings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token

_CALLS, _CALL_TOKENS, _TURN_TOKENS = 30, 100_000, 1_000
_UNCACHED = "A turn below the trigger"

Call = tuple[str, dict[str, Any]]


def _read_cpu_seconds(root: int) -> float:
    """Add up the CPU time of a process and of its children, living and dead."""
    children = Path(f"/proc/{root}/task/{root}/children").read_text().split()
    ticks = 0
    for process in (root, *children):
        with suppress(OSError):
            ticks += sum(
                map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15])
            )
    return ticks / os.sysconf("SC_CLK_TCK")


def _make_turns(histories: Histories, session_id: str) -> list[Call]:
    messages, turns = histories.take(_CALL_TOKENS), []
    for _ in range(_CALLS + 1):
        messages = messages + histories.take(_TURN_TOKENS)
        arguments = {"session_id": session_id, "messages": messages, "trigger_tokens": 10 * _CALL_TOKENS}
        turns.append(("compress_context", arguments))
    return turns


async def _measure_calls(postgres: Postgres, home: Path, histories: Histories) -> str:
    url = postgres.create_database()
    token = issue_token(open_database(settings=StoreSettings(url=url)), "bench")
    sessions = {f"s{number}": histories.take(_CALL_TOKENS) for number in range(_CALLS)}
    work: dict[str, list[Call]] = {
        _UNCACHED: _make_turns(histories, "uncached"),
        "The same with the history in the cache": _make_turns(histories, "cached"),
        "A first compaction": [
            ("compress_context", {"session_id": name, "messages": messages})
            for name, messages in sessions.items()
        ],
        "`recall` by words": [
            ("recall", {"session_id": name, "query": query})
            for name, messages in sessions.items()
            for query in make_queries(messages, random.Random(name))
        ],
        "`get_summary`": [("get_summary", {"session_id": name}) for name in sessions] * 5,
    }
    rows = []
    for name, (first, *calls) in work.items():
        with http_server(
            home, {"store.url": url} | ({"limits.cache_mb": "0"} if name == _UNCACHED else {})
        ) as server:
            async with server.client(token=token) as client:
                await client.call_tool(*first)
                processes = server.process.pid, postgres.process.pid
                before, started = list(map(_read_cpu_seconds, processes)), time.perf_counter()
                for call in calls:
                    if (reply := await client.call_tool(*call)).is_error:
                        raise ValueError(reply.content[0].text)
                spent = [_read_cpu_seconds(each) - was for each, was in zip(processes, before, strict=True)]
                spent.append(time.perf_counter() - started)
        rows.append((name, *(f"{1000 * each / len(calls):.0f} ms" for each in spent)))
    return table(
        (f"Call, with {_CALL_TOKENS:,} tokens", "Replica's CPU", "PostgreSQL's CPU", "Answered in"), rows
    )


async def _measure_recall(postgres: Postgres, home: Path, histories: Histories, count: int) -> str:
    url = postgres.create_database()
    many, few = (open_compactor(home, url=each) for each in (url, postgres.create_database()))
    queries = []
    for number in range(count):
        session, messages = f"session-{number}", histories.take(SESSION_TOKENS)
        await many.compress_context(session_id=session, messages=messages, tail_tokens=0)
        if number % max(1, count // FEW_SESSIONS) == 0:
            await few.compress_context(session_id=session, messages=messages, tail_tokens=0)
            queries += [(session, query) for query in make_queries(messages, random.Random(number))]
    [(size,)] = postgres.run("SELECT pg_database_size(current_database())", url)
    long = histories.take(LONG_SESSION_TOKENS)
    for compactor in (many, few):
        await compactor.compress_context(session_id="long", messages=long, tail_tokens=0)
    scopes = {
        "In one session": queries,
        f"In one of {LONG_SESSION_TOKENS:,} tokens": [
            ("long", query) for seed in range(_CALLS) for query in make_queries(long, random.Random(seed))
        ],
        "In all sessions": [("*", query) for _, query in queries],
    }
    rows = []
    for name, asked in scopes.items():
        slow, fast = await _time_recall(many, asked), await _time_recall(few, asked)
        times = (f"{1000 * each:.0f} ms" for each in (median(slow), quantiles(slow, n=20)[-1]))
        rows.append((name, *times, f"{median(slow) / median(fast):.1f}"))
    header = (f"`recall`, {count:,} stored", "Median", "95th percentile", f"Against {FEW_SESSIONS} stored")
    counted = open_database(settings=StoreSettings(url=url)).open_store().measure_bytes()
    sizes = f"The database has {size / 2**20:,.0f} MB, and a quota counts {counted / 2**20:,.0f}."
    return f"{table(header, rows)}\n\n{sizes}"


async def _time_recall(compactor: Compactor, queries: Iterable[tuple[str, str]]) -> list[float]:
    return [await seconds(compactor.recall(query=query, session_id=session)) for session, query in queries]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sessions", default=10_000, show_default=True, help="How many to store for `recall`.")
def main(folder: Path, sessions: int) -> None:
    try:
        histories = Histories(load_folder(folder))
        with scratch_postgres() as postgres, tempfile.TemporaryDirectory() as home:
            click.echo(asyncio.run(_measure_calls(postgres, Path(home), histories)) + "\n")
            click.echo(asyncio.run(_measure_recall(postgres, Path(home), histories, sessions)))
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
