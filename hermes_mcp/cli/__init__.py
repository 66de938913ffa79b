"""The `hermes-mcp` command. Each subcommand is the module of its name, imported only when it is needed."""

import logging
from importlib import import_module
from typing import Any

import click

from hermes_mcp.cli.terminal import escape
from hermes_mcp.errors import HermesError

_COMMANDS = (
    "compress",
    "prune",
    "inspect",
    "summary",
    "recall",
    "sessions",
    "stats",
    "store",
    "install",
    "uninstall",
    "doctor",
    "serve",
    "token",
    "hook",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # it may quote an argument
            raise click.UsageError(escape(error.format_message()), error.ctx) from None
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (HermesError, OSError) as error:
            raise click.ClickException(escape(str(error))) from None


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="hermes-context-mcp", prog_name="hermes-mcp")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Compact an agent's context and keep every original. With no command, serve MCP on stdio.

    \b
    Examples:
      hermes-mcp install claude-code
      hermes-mcp compress history.json -o shorter.json
      hermes-mcp recall "why did the migration fail?"
    """
    # A command prints its result's warnings itself, so Python's last-resort handler would repeat them.
    logging.getLogger("hermes_mcp").addHandler(logging.NullHandler())
    if ctx.invoked_subcommand is None:
        from hermes_mcp.cli.serve import serve

        ctx.invoke(serve)
