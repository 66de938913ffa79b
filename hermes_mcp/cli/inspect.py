"""`hermes-mcp inspect`."""

import click

from hermes_mcp.cli import options


@click.command()
@options.file
@options.tail_tokens
def inspect(file: str, tail_tokens: int | None) -> None:
    """Draw where a conversation's tokens go, and what could be saved.

    FILE is whatever `compress` takes. No model is called and nothing is written.

    \b
    Examples:
      hermes-mcp inspect history.json
      hermes-mcp inspect session.jsonl --tail-tokens 8000
    """
    from hermes_mcp import Compactor
    from hermes_mcp.cli.files import read_source
    from hermes_mcp.cli.inspection import draw, inspection_of
    from hermes_mcp.cli.progress import run_showing_progress

    compactor = Compactor()
    source = read_source(file, compactor.settings)
    found = run_showing_progress(
        compactor, "Counting", lambda bound: inspection_of(bound, source.history, tail_tokens)
    )
    draw(source.name, found)
