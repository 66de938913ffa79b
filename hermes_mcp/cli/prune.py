"""`hermes-mcp prune`."""

from typing import Any

import click

from hermes_mcp.cli import options


@click.command()
@options.file
@options.conversation
@options.output
@options.as_json
@options.make_session("Archive the originals under this name.")
@options.tail_tokens
@options.make_texts("--keep-tools", "TOOL", "Never prune this tool's results.")
@options.make_count("--min-saving-tokens", "Change nothing unless at least this much is saved.")
@click.option("--prune-arguments", is_flag=True, help="Also shorten long arguments of old calls.")
@options.wire_format
@options.dry_run
def prune(file: str, conversation: str | None, output: str | None, as_json: bool, **arguments: Any) -> None:
    """Replace old tool results with one-line stubs. No model is called.

    FILE is whatever `compress` takes. Each stub has a ref, for `recall`. FILE changes only if -o names it.

    \b
    Examples:
      hermes-mcp prune history.json -o shorter.json
      hermes-mcp prune history.json --tail-tokens 8000 --keep-tools Read
      hermes-mcp prune history.json --dry-run --json
    """
    from hermes_mcp import Compactor
    from hermes_mcp.cli.conversations import naming_candidates
    from hermes_mcp.cli.files import read_source
    from hermes_mcp.cli.outcome import Outlet
    from hermes_mcp.cli.progress import run_showing_progress

    compactor = Compactor()
    with naming_candidates():
        source = read_source(file, compactor.settings, conversation, to_rewrite=True)
    outlet = Outlet(source, output, as_json=as_json, dry_run=arguments["dry_run"])
    history = source.history
    arguments["format"] = arguments["format"] or history.format
    arguments["session_id"] = arguments["session_id"] or history.session_id
    result = run_showing_progress(
        compactor, "Pruning", lambda bound: bound.prune_tool_outputs(messages=history.messages, **arguments)
    )
    outlet.deliver(result)
