"""`hermes-mcp compress`."""

import sys
from contextlib import nullcontext
from typing import Any

import click

from hermes_mcp.cli import options


@click.command()
@options.file
@options.conversation
@options.output
@options.as_json
@click.option(
    "--show-summary/--brief",
    default=None,
    help="Print the summary, or only the sizes.  [default: the summary for a log, an export or a pipe]",
)
@options.make_session("Store the summary under this name, or update the one that has it.")
@options.tail_tokens
@click.option("--summary-tokens", type=int, metavar="N", help="The most that the summary may take.")
@options.make_count("--target-tokens", "The most that the whole result may take.")
@options.make_count("--trigger-tokens", "Compact nothing new while the history is under this size.")
@click.option("--focus", metavar="TEXT", help="What the summary should dwell on.")
@options.make_texts("--pin", "TEXT", "Keep this verbatim in every later summary.")
@options.make_texts("--unpin", "TEXT", "Remove a pin.")
@click.option("--notes", metavar="TEXT", help="Your own hand-off, used in place of the summarizer.")
@options.make_count(
    "--base-version", "The version that --notes replaces. Without it, they add to it.", least=1
)
@options.wire_format
@options.dry_run
def compress(
    file: str,
    conversation: str | None,
    output: str | None,
    as_json: bool,
    show_summary: bool | None,
    **arguments: Any,
) -> None:
    """Replace a conversation's older turns with a summary.

    FILE is a JSON array of messages, a request body, JSON Lines, a log of Claude Code, Codex, Pi, Cline or
    Gemini CLI, an export of ChatGPT, Claude or OpenCode, or ShareGPT trajectories.
    `-` is standard input. Every original is archived, for `recall`. FILE changes only if -o names it.

    \b
    Examples:
      hermes-mcp compress history.json -o shorter.json
      hermes-mcp compress history.json --session fix-auth --tail-tokens 8000
      hermes-mcp compress session.jsonl --pin "Never push to main."
      hermes-mcp compress export.zip --conversation "Kitchen plans"
      cat request.json | hermes-mcp compress - -o - > shorter.json
    """
    from hermes_mcp import Compactor
    from hermes_mcp.cli.conversations import naming_candidates
    from hermes_mcp.cli.files import read_source
    from hermes_mcp.cli.outcome import Outlet
    from hermes_mcp.cli.progress import run_showing_progress
    from hermes_mcp.text.tokens import TokenCounter

    compactor = Compactor()
    with naming_candidates():
        # The JSON result holds the new history too.
        source = read_source(file, compactor.settings, conversation, to_rewrite=output is not None or as_json)
    is_log = source.history.is_log
    if is_log and output is not None:
        raise click.UsageError(
            "A host's log or export is summarized, not rewritten, so there is no history for -o. "
            "`hermes-mcp summary SESSION > FILE` saves the summary."
        )
    outlet = Outlet(source, output, as_json=as_json, dry_run=arguments["dry_run"])
    arguments["session_id"] = arguments["session_id"] or source.history.session_id
    with source.as_transcript() if is_log else nullcontext() as transcript:
        arguments |= {"transcript": transcript} if is_log else {"messages": source.history.messages}
        result = run_showing_progress(
            compactor, "Compacting", lambda bound: bound.compress_context(**arguments)
        )
    summary = result.summary
    if is_log and result.version and not arguments["dry_run"]:
        summary = compactor.store.read_summary(result.session_id, result.version)
    if show_summary is None:  # of a log the summary is all that is made, and a script may read it from a pipe
        show_summary = is_log or not sys.stdout.isatty()
    tokens = TokenCounter(compactor.settings.compaction.token_scale).count(summary or "")
    outlet.deliver(result, summary if show_summary else None, tokens)
