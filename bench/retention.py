"""Needed-later retention: how many of the exact strings that an agent went on to use survive compaction.

It measures strings kept, not understanding, and calls no model.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import click

from bench.conversations import load_folder
from bench.needed_later import FIRST_CUT_TOKENS, Cut, count_tokens, find_cuts, sightings
from bench.peers import PEERS, newest_messages, run_peer
from bench.retention_storage import Storage, measure_storage
from bench.retention_trials import Trial, score, try_ours

OURS = "hermes-mcp"
BASELINE = "Newest messages"
BASELINE_BUDGETS = (8_000, 16_000, 28_000, 48_000)


@dataclass(frozen=True)
class Row:
    system: str
    setting: str
    trials: list[Trial]

    @property
    def label(self) -> str:
        return f"{self.system}, {self.setting}" if self.setting else self.system

    @property
    def retention(self) -> float:
        return mean(trial.retention for trial in self.trials)

    @property
    def tokens_after(self) -> float:
        return mean(trial.tokens_after for trial in self.trials)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--no-peers", is_flag=True, help="Skip the systems that must be installed.")
@click.option(
    "--tail",
    "tails",
    type=click.IntRange(0),
    multiple=True,
    help="A tail_tokens to try beside the default; repeatable. Default: 0, and three more with --plot.",
)
@click.option("--misses", is_flag=True, help="List the facts that we lost, and where they had occurred.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the result in this file.")
def main(folder: Path, no_peers: bool, tails: Sequence[int], misses: bool, plot: Path | None) -> None:
    tails = tails or ((0, 5_000, 10_000, 40_000) if plot else (0,))
    try:
        stretches = load_folder(folder)
        cuts = [cut for stretch in stretches for cut in find_cuts(stretch)]
        if not cuts:
            raise ValueError(
                f"No conversation in {folder} goes on calling tools past {FIRST_CUT_TOKENS:,} tokens."
            )
        others = [*_baselines(cuts), *(() if no_peers else _peers(cuts))]
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    ours = list(_ours(cuts, [None, *tails]))
    click.echo("\n".join(_table(cuts, ours + others)))
    click.echo(_storage(asyncio.run(measure_storage(stretches))))
    for row in ours if misses else ():
        click.echo("\n".join(_misses(cuts, row)))
    if plot:
        from bench.retention_plot import Point, draw  # matplotlib is an optional dependency

        points = [Point(row.system, row.setting, row.tokens_after, row.retention) for row in ours + others]
        draw(points, _describe(cuts), plot)


def _ours(cuts: list[Cut], tails: Sequence[int | None]) -> Iterator[Row]:
    for tail in tails:
        setting = "defaults" if tail is None else f"tail_tokens={tail}"
        yield Row(OURS, setting, [try_ours(cut, tail) for cut in cuts])


def _baselines(cuts: list[Cut]) -> Iterator[Row]:
    for budget in BASELINE_BUDGETS:
        trials = [score(cut, newest_messages(cut.messages, budget)) for cut in cuts]
        yield Row(BASELINE, f"{budget:,} tokens", trials)


def _peers(cuts: list[Cut]) -> Iterator[Row]:
    for peer in PEERS:
        yield Row(peer.label, "", list(map(score, cuts, run_peer(peer, [cut.messages for cut in cuts]))))


def _describe(cuts: list[Cut]) -> str:
    tokens = mean(count_tokens(cut.messages) for cut in cuts)
    facts = sum(len(cut.needed) for cut in cuts)
    return f"{len(cuts)} cuts of {tokens:,.0f} tokens on average, {facts:,} needed facts, no model"


def _table(cuts: list[Cut], rows: list[Row]) -> Iterator[str]:
    yield f"{_describe(cuts)}.\n"
    yield "| System | Retention | Tokens after | Median time | Lost facts recalled | Largest Index |"
    yield "|---|--:|--:|--:|--:|--:|"
    for row in rows:
        times = [trial.seconds for trial in row.trials if trial.seconds is not None]
        shares = [trial.index_share for trial in row.trials if trial.index_share is not None]
        cells = (
            row.label,
            f"{row.retention:.1%}",
            f"{row.tokens_after:,.0f}",
            f"{median(times) * 1000:,.0f} ms" if times else "",
            _recalled(row.trials) if row.system == OURS else "",
            f"{max(shares):.1%} of budget" if shares else "",
        )
        yield f"| {' | '.join(cells)} |"


def _recalled(trials: list[Trial]) -> str:
    lost = sum(len(trial.missed) for trial in trials)
    found = lost - sum(len(trial.not_recalled or ()) for trial in trials)
    return f"{found / lost:.1%} ({found} of {lost})" if lost else "none lost"


def _storage(storage: Storage) -> str:
    return (
        f"\nDatabase, search index included: {storage.database_bytes / storage.text_bytes:.2f} times "
        f"the {storage.text_bytes / 1e6:.1f} MB of text. "
        f"It grew by {storage.growth_when_resent:,} bytes when every history was sent again."
    )


def _misses(cuts: list[Cut], row: Row) -> Iterator[str]:
    yield f"\nLost by {row.label} (where last seen, in steps before the cut):"
    for cut, trial in zip(cuts, row.trials, strict=True):
        if trial.missed:
            yield f"\n{cut.name}: {len(trial.missed)} of {len(cut.needed)}"
        for fact in trial.missed:
            places = ", ".join(f"{kind} {steps}" for kind, steps in sightings(fact, cut.messages).items())
            yield f"  {fact}  ({places}){'  NOT RECALLED' * (fact in (trial.not_recalled or ()))}"


if __name__ == "__main__":
    main()
