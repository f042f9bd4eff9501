"""The list of commands, and the options that come before one."""

import importlib
import os
import re
from typing import Any

import click

from ogive._support.version import VERSION

# In the order of the help. Each is defined, under its own name, by the module of that name.
_COMMANDS = (
    *("describe", "hist", "compare", "check", "trend", "calibrate"),
    *("sizes", "trace", "merge", "show", "bins"),
)
_OWN_OPTIONS = ("-h", "--help", "--version", "--")
_INTERRUPTED = 130  # a shell's status for SIGINT


class _LazyGroup(click.Group):
    """Imports a command when it is asked for, so that none pays for the imports of another."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"ogive.cli.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and _is_for_describe(args[0]):
            args = ["describe", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            # Click suggests only commands that were added to the group.
            raise click.NoSuchCommand(
                error.command_name, possibilities=_COMMANDS, ctx=ctx
            ) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)  # click would exit with 1, as for an error


def _is_for_describe(word: str) -> bool:
    """Whether it is an option or could name a table. Any other word is a mistyped command."""
    if word in _COMMANDS or word in _OWN_OPTIONS:
        return False
    return word.startswith("-") or bool(re.search(r"[./\\*?[]", word)) or os.path.lexists(word)


@click.group("ogive", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="ogive %(version)s", help="Print the version.")
def app() -> None:
    """Show how values are distributed, for data of any size, in one pass.

    `ogive FILE` is short for `ogive describe FILE`.
    """
