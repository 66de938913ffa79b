"""`hermes-mcp serve`."""

from functools import partial

import click

_HOST, _PORT = "127.0.0.1", 8000


@click.command()
@click.option(
    "--transport",
    type=click.Choice(["stdio", "http", "sse"]),
    default="stdio",
    show_default=True,
    help="http and sse are the same server, with both /mcp and /sse.",
)
@click.option(
    "--host", metavar="ADDRESS", help=f"Where to listen; beyond loopback needs a token.  [default: {_HOST}]"
)
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help=f"0 takes a free one.  [default: {_PORT}]"
)
@click.option("--owner", metavar="NAME", help="Keep this client's sessions apart from all others, on stdio.")
def serve(transport: str, host: str | None, port: int | None, owner: str | None) -> None:
    """Serve MCP to one client on stdio, or to many over HTTP.

    \b
    Examples:
      hermes-mcp serve
      hermes-mcp serve --owner customer-42
      hermes-mcp serve --transport http --port 8000
      hermes-mcp token add ada && hermes-mcp serve --transport http --host 0.0.0.0
    """
    if transport == "stdio" and (host, port) != (None, None):
        raise click.UsageError("--host and --port need --transport http.")
    if transport != "stdio" and owner is not None:
        raise click.UsageError(
            "--owner is for stdio. Over HTTP a token names the owner: see `hermes-mcp token`."
        )
    from hermes_mcp.server.process import run

    if transport == "stdio":
        from hermes_mcp.server.stdio import serve_stdio

        run(serve_stdio, owner)
    else:
        from hermes_mcp.server.http import serve_http

        run(partial(serve_http, host=host or _HOST, port=_PORT if port is None else port))
