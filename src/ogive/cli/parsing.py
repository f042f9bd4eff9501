"""The class of every command, which lets no repeated option be dropped."""

import collections
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

_ARGUMENTS = "ogive.arguments"


class Command(TyperCommand):
    """An option that is declared as a list accumulates. Any other takes a value only once."""

    # The context is click's in some versions of typer, and a private class of its own in others.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = ctx.meta[_ARGUMENTS] = tuple(args)
        rest = super().parse_args(ctx, args)
        _, _, occurrences = self.make_parser(ctx).parse_args(list(typed))
        for option, count in collections.Counter(occurrences).items():
            if count > 1 and isinstance(option, TyperOption) and not _may_repeat(option):
                names = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} was given {count} times, and can be given only once.")
        return rest


def _may_repeat(option: TyperOption) -> bool:
    """A flag with no opposite means the same each time."""
    return option.multiple or (option.is_flag and not option.secondary_opts)


def typed_arguments(context: typer.Context) -> tuple[str, ...]:
    """What followed the command's name, in its order."""
    arguments: tuple[str, ...] = context.meta[_ARGUMENTS]
    return arguments
