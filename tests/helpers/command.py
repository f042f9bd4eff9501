"""Running the command, and checking its errors."""

import sys

import click
from click.testing import CliRunner

from ogive.cli.commands import app

COMMAND = [sys.executable, "-m", "ogive"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def commands(group=app, path=()):
    """Every command, with the words that lead to it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def assert_one_line(result, *words, status=1):
    assert (result.exit_code, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert all(word in line for word in words), line
