"""The audit: how much of a summary is true, and how much is of no use?

Each conversation is summarized with no model at two cuts in mid-task, and whole in five rounds. One prompt
holds the conversation and those summaries, and asks for a label on each chosen entry. It goes to the
configured model, or through files with --exchange.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import get_args

import click

from bench.asking_files import Exchange
from bench.asking_model import ConfiguredModel
from bench.audit_entries import SECTIONS
from bench.audit_tasks import Audited, Judgement, Label, audit_task
from bench.conversations import Stretch, load_folder
from bench.needed_later import count_tokens
from bench.question_sets import find_stretch
from bench.tables import percent, table

MIN_TOKENS = 40_000


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--conversation",
    "names",
    metavar="NAME",
    multiple=True,
    help=f"One to audit, such as talk#1; repeatable. Default: all of {MIN_TOKENS:,} tokens or more.",
)
@click.option(
    "--exchange",
    type=click.Path(file_okay=False, path_type=Path),
    help="Call no model: write the prompts to this folder, and read the answers from it.",
)
@click.option("--misses", is_flag=True, help="List each entry that is not true, and the parts of no use.")
def main(folder: Path, names: Sequence[str], exchange: Path | None, misses: bool) -> None:
    try:
        answerer = Exchange(exchange) if exchange else ConfiguredModel()
        answers = answerer.answer([audit_task(stretch) for stretch in _choose(folder, names)])
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    audits = [audited for answer in answers for audited in answer]
    click.echo(f"{_by_summary(audits)}\n\n{_by_section(audits)}")
    for line in _misses(audits) if misses else ():
        click.echo(line)


def _choose(folder: Path, names: Sequence[str]) -> list[Stretch]:
    stretches = load_folder(folder)
    if names:
        return [find_stretch(stretches, name) for name in dict.fromkeys(names)]
    if long := [stretch for stretch in stretches if count_tokens(stretch.messages) >= MIN_TOKENS]:
        return long
    raise ValueError(f"No conversation in {folder} has {MIN_TOKENS:,} tokens. Name one with --conversation.")


def _by_summary(audits: Sequence[Audited]) -> str:
    groups = [
        *((audited.subject.name, [audited]) for audited in audits),
        ("All in mid-task", [audited for audited in audits if audited.subject.is_mid_task]),
        ("All after five rounds", [audited for audited in audits if not audited.subject.is_mid_task]),
        ("Total", list(audits)),
    ]
    header = (
        "Summary",
        "Entries",
        "True",
        "False claims of action",
        "Next action told",
        "Of no use",
        "Tokens",
    )
    return table(header, [_summary_row(name, group) for name, group in groups if group])


def _summary_row(name: str, audits: Sequence[Audited]) -> Sequence[object]:
    judgements = [judgement for audited in audits for _, judgement in audited.judged]
    told = [bool(audited.verdict.next_action_told) for audited in audits if audited.subject.is_mid_task]
    return (
        name,
        len(judgements),
        _share_true(judgements),
        sum(judgement.false_action for judgement in judgements),
        f"{sum(told)} of {len(told)}" if told else "",
        percent([audited.verdict.no_use_percent / 100 for audited in audits]),
        f"{mean(audited.subject.tokens for audited in audits):,.0f}",
    )


def _by_section(audits: Sequence[Audited]) -> str:
    judged = [pair for audited in audits for pair in audited.judged]
    groups = {name: [judgement for entry, judgement in judged if entry.section == name] for name in SECTIONS}
    groups["Total"] = [judgement for _, judgement in judged]
    labels = get_args(Label)
    rows = [
        (
            name,
            len(group),
            *(sum(one.label == label for one in group) for label in labels),
            _share_true(group),
        )
        for name, group in groups.items()
    ]
    return table(("Section", "Entries", *map(str.capitalize, labels), "Share true"), rows)


def _share_true(judgements: Sequence[Judgement]) -> str:
    return percent([judgement.label == "true" for judgement in judgements])


def _misses(audits: Sequence[Audited]) -> Iterator[str]:
    for audited in audits:
        verdict = audited.verdict
        yield f"\n{audited.subject.name}\n  Of no use ({verdict.no_use_percent}%): {verdict.no_use_parts}"
        for entry, judgement in audited.judged:
            if judgement.label != "true":
                flag = ", claims an action that did not happen" * judgement.false_action
                yield f"  {entry.id}, {entry.section}: {entry.text}"
                yield f"    {judgement.label}{flag}: {judgement.reason}"


if __name__ == "__main__":
    main()
