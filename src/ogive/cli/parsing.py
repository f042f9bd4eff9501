"""The class of every command, which lets no repeated option be dropped."""

import collections
import sys

import click

from ogive.formats.urls import without_secrets

_ARGUMENTS = "ogive.arguments"


class Command(click.Command):
    """An option that is declared as `multiple` accumulates. Any other takes a value only once."""

    error_status = 1

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # a line that is being completed is never refused
            return super().parse_args(ctx, args)
        typed = tuple(args)
        ctx.meta[_ARGUMENTS] = typed
        try:
            rest = super().parse_args(ctx, args)
        except click.UsageError as error:
            message = error.format_message()
            if without_secrets(message) == message:
                raise
            raise click.UsageError(without_secrets(message), ctx) from None
        _, _, occurrences = self.make_parser(ctx).parse_args(list(typed))
        for option, count in collections.Counter(occurrences).items():
            if count > 1 and isinstance(option, click.Option) and not _may_repeat(option):
                names = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} was given {count} times, and can be given only once.")
        return rest


class Gate(Command):
    """A command whose status 1 is a verdict on the data, which no error may be taken for."""

    error_status = 2

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.ClickException, click.Abort, BrokenPipeError):
            raise
        except Exception:
            sys.excepthook(*sys.exc_info())
            ctx.exit(self.error_status)


def error_status() -> int:
    """That of the command that is running."""
    command = click.get_current_context().command
    return command.error_status if isinstance(command, Command) else 1


def _may_repeat(option: click.Option) -> bool:
    """A flag with no opposite means the same each time."""
    return option.multiple or (option.is_flag and not option.secondary_opts)


def typed_arguments(context: click.Context) -> tuple[str, ...]:
    """What followed the command's name, in its order."""
    arguments: tuple[str, ...] = context.meta[_ARGUMENTS]
    return arguments
