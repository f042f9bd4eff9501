"""Running the command, and checking its errors."""

import sys

from typer.testing import CliRunner

from ogive.cli.commands import app

COMMAND = [sys.executable, "-m", "ogive"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def assert_one_line(result, *words):
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert all(word in line for word in words), line
