"""Handing over what `compress` or `prune` made: the new history, the summary and the figures."""

import json
import shlex
from dataclasses import replace

import click
from rich.console import Console

from hermes_mcp.cli.drawing import SUMMARY_STYLES, draw_sizes, show_text
from hermes_mcp.cli.files import STANDARD_STREAM, Source, check_writable, write_file
from hermes_mcp.cli.terminal import escape_line, open_console, warn, write_exactly
from hermes_mcp.results import CompactionResult, Reason

_REASONS: dict[Reason, str] = {
    "below_trigger": "it is under --trigger-tokens",
    "within_target": "it is already within --target-tokens",
    "already_compacted": "nothing is new since it was compacted",
    "nothing_to_compact": "too little lies before the newest turns, which are kept (see --tail-tokens)",
    "not_smaller": "a summary would be no smaller than what it replaces",
    "nothing_to_prune": "no long result lies before the newest turns, which are kept (see --tail-tokens)",
    "below_min_saving": "the saving would be under --min-saving-tokens",
}
_AUTHORS = {"model": "written by a model", "notes": "from notes", "extractive": "extracted without a model"}


class Outlet:
    """Where a command's result goes.

    Made before the work starts, so that an output that cannot be written costs and stores nothing.
    """

    def __init__(self, source: Source, output: str | None, *, as_json: bool, dry_run: bool) -> None:
        self._history, self._output, self._as_json, self._dry_run = source.history, output, as_json, dry_run
        if output is None:
            return
        if dry_run:
            raise click.UsageError("--dry-run writes nothing, so it cannot be used with -o.")
        if source.history.is_log and source.is_stored_at(output):
            raise click.UsageError("Only its host may rewrite a log. Give -o another file.")
        if output != STANDARD_STREAM:
            check_writable(output)
        elif as_json:
            raise click.UsageError("--json and `-o -` would both write to standard output. Choose one.")

    def deliver(self, result: CompactionResult, summary: str | None = None, summary_tokens: int = 0) -> None:
        result = replace(result, warnings=list(dict.fromkeys([*self._history.warnings, *result.warnings])))
        # The file comes first: a reader such as `head` may close the pipe at any moment.
        if self._output is not None:
            assert result.messages is not None
            _write(self._output, self._history.dump(result.messages))
        if self._as_json:
            click.echo(json.dumps(result.to_dict(), indent=2))
        elif self._output == STANDARD_STREAM:
            self._show_figures(open_console(stderr=True), result, summary_tokens)
        else:
            if summary:
                show_text(f"{summary}\n", SUMMARY_STYLES)
            self._show_figures(open_console(), result, summary_tokens)
            if summary_tokens and not (summary or self._dry_run or result.reason):
                hint = f"Read the summary: hermes-mcp summary {shlex.quote(result.session_id)}"
                open_console().print(escape_line(hint), style="dim", soft_wrap=True)
        for warning in result.warnings:
            warn(warning.message)

    def _show_figures(self, screen: Console, result: CompactionResult, summary_tokens: int) -> None:
        screen.print(_write_headline(result, self._dry_run), style="bold", soft_wrap=True)
        before = result.tokens_before
        if result.status == "saved" and self._history.is_log:
            screen.print(draw_sizes(("Log", before), [("Summary", summary_tokens)] if summary_tokens else []))
        elif not result.reason:
            screen.print(draw_sizes(("Before", before), [("After", result.tokens_after or before)]))
        if usage := result.usage:
            cost = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
            screen.print(f"Summarizer: {escape_line(usage.model)}, {cost}.", soft_wrap=True)
        for line in self._list_hints(result):
            screen.print(escape_line(line), style="dim", soft_wrap=True)

    def _list_hints(self, result: CompactionResult) -> list[str]:
        if self._dry_run:
            stand_in = " No model was called, so a new summary is only an extractive stand-in."
            return [
                "This was a dry run: nothing was stored." + (stand_in if result.method == "model" else "")
            ]
        lines = []
        if self._output not in (None, STANDARD_STREAM):
            lines.append(f"Wrote {self._output}.")
        if self._history.is_log and result.version and result.status != "pruned":
            lines.append(
                f'To go on in a new chat, say: Call get_summary with session_id "{result.session_id}" '
                "and continue that work. Use recall for details."
            )
        if result.reason:
            return lines
        if self._output is None and not self._history.is_log:
            lines.append("To keep the new history, add -o FILE.")
        return [
            *lines,
            f"Search the originals: hermes-mcp recall --session {shlex.quote(result.session_id)} WORDS",
        ]


def _write(output: str, text: str) -> None:
    if output == STANDARD_STREAM:
        write_exactly(text)
    else:
        write_file(output, text)


def _write_headline(result: CompactionResult, dry_run: bool) -> str:
    if result.reason:
        return f"Unchanged at {result.tokens_before:,} tokens: {_REASONS[result.reason]}."
    facts = [f"session {escape_line(result.session_id)}"]
    if result.version:
        facts.append(f"version {result.version}")
    if result.method:
        facts.append(_AUTHORS[result.method])
    done = "saved a summary" if result.status == "saved" else result.status
    return f"{f'Would have {done}' if dry_run else done.capitalize()}: {', '.join(facts)}."
