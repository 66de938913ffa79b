"""Speed, as ratios measured in one run, on histories spliced from FOLDER. It needs Linux.

The floor is one pass of tiktoken over a history's text, on one thread.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from bench.conversations import load_folder
from bench.speed_compaction import again, first, scale
from bench.speed_drafts import drafts, sessions
from bench.speed_figures import Figure
from bench.speed_histories import Histories
from bench.speed_recall import recall
from bench.speed_startup import startup

ROWS = ("first", "again", "scale", "drafts", "sessions", "startup", "recall")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(ROWS), multiple=True, help="Run just this part; repeatable.")
@click.option("--no-peers", is_flag=True, help="Skip hermes-agent, which must be installed.")
@click.option("--model", help="Also time search by meaning, with this hub name or folder.")
def main(folder: Path, only: Sequence[str], no_peers: bool, model: str | None) -> None:
    measures = {
        "first": first,
        "again": lambda histories: again(histories, with_peer=not no_peers),
        "scale": scale,
        "drafts": drafts,
        "sessions": sessions,
        "startup": lambda _: startup(),
        "recall": lambda histories: recall(histories, model),
    }
    try:
        stretches = load_folder(folder)
        click.echo("| Work | Measured | Target | Holds | Detail |\n|---|--:|--:|---|---|")
        for name in only or ROWS:
            # Each part starts afresh, so that it meets the same text when it is run alone.
            for figure in asyncio.run(measures[name](Histories(stretches))):
                click.echo(_row(figure))
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error


def _row(figure: Figure) -> str:
    measured = (
        f"{figure.value:.3g} {figure.unit}" if figure.value < 100 else f"{figure.value:,.0f} {figure.unit}"
    )
    holds = "yes" if figure.value <= figure.limit else "no"
    return f"| {figure.work} | {measured} | at most {figure.limit:g} | {holds} | {figure.detail} |"


if __name__ == "__main__":
    main()
