"""Does the store lose an answered call when processes contend for it, or are killed? Needs a POSIX system.

python -m bench.durability [--processes 16] [--compactions 1000] [--kills 200] [--drafts]
"""

import argparse
import asyncio
import itertools
import multiprocessing
import os
import random
import re
import signal
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

import hermes_mcp.store.sqlite.migrations  # noqa: F401  (so that no child spends its short life importing it)
from bench.serving import environment, history
from hermes_mcp import Compactor, HermesError
from hermes_mcp.model.conversation import REF_PATTERN, make_ref
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from hermes_mcp.store.protocol import Phrase
from hermes_mcp.text.tokens import get_encoding
from tests.support.counting import tokens_of
from tests.support.scripted_model import summary

_FORK = multiprocessing.get_context("fork")
_KILLS_PER_STORE = 20
_LONGEST_LIFE_SECONDS = 0.8
_SHARED_EVERY = 4
_MODEL_SECONDS = 0.03
_phase: ContextVar[str] = ContextVar("phase")
"""Which call has asked the model."""
_TURNS, _RESULT_CHARS = 6, 6_000
"""So much that indexing is left for later."""


@dataclass(frozen=True)
class Answer:
    session_id: str
    version: int
    summary: str
    refs: frozenset[str]
    word: str
    """One that only this call's results have."""
    was_drafted: bool


def contend(home: Path, processes: int, compactions: int, drafts: bool) -> list[str]:
    """All start at once on a store that does not exist. Every fourth call goes to one shared session."""
    calls = [
        ("shared" if n % _SHARED_EVERY == 0 else f"own-{n % (5 * processes)}", f"c{n}")
        for n in range(compactions)
    ]
    random.Random(0).shuffle(calls)
    start, began = _FORK.Barrier(processes), time.perf_counter()
    workers = [_start_worker(home, calls[n::processes], start, drafts) for n in range(processes)]
    outcomes = list(_received([pipe for _, pipe in workers]))
    seconds = time.perf_counter() - began
    for process, _ in workers:
        process.join()
    faults = _faults(home, outcomes)
    versions = {(each.session_id, each.version) for each in outcomes if isinstance(each, Answer)}
    if len(versions) != compactions:
        faults.append(f"{compactions} calls made {len(versions)} distinct versions")
    made = f"{len(versions):,} versions in {seconds:.0f} s{_describe_drafts(outcomes, drafts)}"
    print(f"{processes} processes, {made}: {len(faults)} faults")
    return faults


def kill(folder: Path, kills: int, drafts: bool) -> list[str]:
    """The store is checked after each kill, and replaced now and then, so that kills meet its creation."""
    chance, faults, answered, mid_write, mid_draft = random.Random(0), [], [], 0, 0
    outcomes: list[Answer | str] = []
    for trial in range(kills):
        home = folder / str(trial // _KILLS_PER_STORE)
        if trial % _KILLS_PER_STORE == 0:
            outcomes = []
        calls = ((f"session-{n % 3}", f"k{trial}x{n}") for n in itertools.count())
        locks = set(home.glob("*.draft-*"))
        process, pipe = _start_worker(home, calls, _FORK.Barrier(1), drafts)
        time.sleep(chance.uniform(0, _LONGEST_LIFE_SECONDS))
        os.kill(process.pid, signal.SIGSTOP)
        mid_write += _is_being_written(find_database_path(home))
        mid_draft += len(set(home.glob("*.draft-*")) - locks)
        process.kill()
        process.join()
        received = list(_received([pipe]))
        answered += received
        outcomes += received
        faults += _faults(home, outcomes)
    inside = f"{mid_write} inside a write" + f", {mid_draft} during a draft" * drafts
    calls = f"{len(answered):,} answered calls{_describe_drafts(answered, drafts)}"
    print(f"{kills} kills ({inside}), {calls}: {len(faults)} faults")
    return faults


def _describe_drafts(outcomes: list[Answer | str], drafts: bool) -> str:
    return (
        f", {sum(isinstance(each, Answer) and each.was_drafted for each in outcomes):,} from drafts" * drafts
    )


def _start_worker(
    home: Path, calls: Iterable[tuple[str, str]], start, drafts: bool
) -> tuple[multiprocessing.Process, Connection]:
    receiving, sending = _FORK.Pipe(duplex=False)
    process = _FORK.Process(target=lambda: asyncio.run(_work(home, calls, start, sending, drafts)))
    process.start()
    sending.close()
    return process, receiving


async def _work(home: Path, calls: Iterable[tuple[str, str]], start, pipe: Connection, drafts: bool) -> None:
    os.environ.clear()
    os.environ.update(environment(home, {"summarizer.prepare_at": "0.5"}))

    async def write(system: str, prompt: str, max_tokens: int) -> str:
        await asyncio.sleep(_MODEL_SECONDS)
        return summary(decisions=f"Written {_phase.get()}")

    compactor = Compactor(summarizer=write if drafts else None)
    start.wait()
    for session_id, label in calls:
        messages = history(label, _TURNS, _RESULT_CHARS)
        arguments = {"session_id": session_id, "tail_tokens": 0, "summary_tokens": 1_000}
        try:
            if drafts:
                arguments["trigger_tokens"] = tokens_of(messages)
                _phase.set(f"ahead of {label}.")
                await compactor.compress_context(messages=messages[:-4], **arguments)
                _phase.set("late")
            result = await compactor.compress_context(messages=messages, **arguments)
        except HermesError as error:
            pipe.send(str(error))
        else:
            refs, was_drafted = (
                frozenset(re.findall(REF_PATTERN, str(result.messages))),
                f"ahead of {label}." in result.summary,
            )
            pipe.send(Answer(session_id, result.version, result.summary, refs, f"{label}-0", was_drafted))


def _received(pipes: list[Connection]) -> Iterator[Answer | str]:
    while pipes:
        for pipe in wait(pipes):
            try:
                yield pipe.recv()
            except (EOFError, OSError):
                pipes.remove(pipe)
                pipe.close()


def _is_being_written(path: Path) -> bool:
    if not path.exists():
        return False
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as probe:
        probe.execute("BEGIN IMMEDIATE")
        return False
    return True


def _faults(home: Path, outcomes: list[Answer | str]) -> list[str]:
    database = open_database(home)
    store = database.open_store()
    faults = [each for each in outcomes if isinstance(each, str)]
    try:
        database.check()
        for answer in (each for each in outcomes if isinstance(each, Answer)):
            if store.read_summary(answer.session_id, answer.version) != answer.summary:
                faults.append(f"{answer.session_id} has another version {answer.version}")
            if not answer.refs or answer.refs != set(map(make_ref, store.read_texts(answer.refs).values())):
                faults.append(f"{answer.session_id} lacks originals of version {answer.version}")
            if not all(store.find_holders([Phrase(answer.word)], answer.session_id).values()):
                faults.append(f"{answer.session_id} cannot search originals of version {answer.version}")
    except HermesError as error:
        faults.append(str(error))
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=16)
    parser.add_argument("--compactions", type=int, default=1_000, help="of all processes together")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--drafts", action="store_true", help="come near a trigger first, with a quick model")
    options = parser.parse_args()
    get_encoding()  # loaded once, before the forks
    with tempfile.TemporaryDirectory() as folder:
        faults = contend(Path(folder, "contended"), options.processes, options.compactions, options.drafts)
        faults += kill(Path(folder), options.kills, options.drafts)
    if faults:
        sys.exit("\n".join(dict.fromkeys(faults)))


if __name__ == "__main__":
    main()
