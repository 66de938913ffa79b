"""Plays many conversations, and reports their failures by kind."""

import asyncio
import json
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from tests.generated.archive import ScratchStore
from tests.generated.play import Play, Tally
from tests.generated.writers import generate

_ARCHIVES = ("what_leaves", "everything")


def play_seeds(format, seeds, dump=None):
    """Play these conversations against fresh stores. With `dump`, write each one's calls to that folder."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hermes-generated-"))
        stores = [stack.enter_context(closing(ScratchStore(Path(folder, one), one))) for one in _ARCHIVES]
        return asyncio.run(_play(format, seeds, stores, dump))


async def _play(format, seeds, stores, dump):
    tally = Tally()
    for seed in seeds:
        play = Play(generate(format, seed), seed, stores[seed % len(stores)])
        tally.add(await play.run())
        if dump:
            text = json.dumps(play.calls, ensure_ascii=False, indent=1)
            (dump / f"{format}-{seed}.json").write_text(text, encoding="utf-8")
    return tally


def describe_failures(failures, examples):
    """Lines that count each kind of failure, with its first few examples."""
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.kind, failure.format].append(failure)
    lines = []
    for (kind, format), group in sorted(groups.items()):
        lines.append(f"{kind} ({format}): {len(group):,}")
        lines += [f"  --format {format} --replay {one.seed}  {one.cause}" for one in group[:examples]]
    return lines


def describe_counts(tally):
    calls = tally.statuses.total()
    shares = ", ".join(f"{status} {count / calls:.1%}" for status, count in tally.statuses.most_common())
    failed = len({(failure.format, failure.seed) for failure in tally.failures})
    return [
        f"{tally.conversations:,} conversations, of which {failed:,} failed",
        f"{calls:,} calls checked: {shares}",
    ]
