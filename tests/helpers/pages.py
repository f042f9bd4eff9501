"""Runs the examples of a page of the docs: `python pages.py PAGE`. It needs only ogive."""

import contextlib
import doctest
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

from ogive.cli.commands import app


def run_examples(page):
    """In the current folder. A command may fail only if `$ echo $?` then shows its status."""
    text = page.read_text(encoding="utf-8")
    names = {}
    attempted = 0
    for kind, block in re.findall(r"```(console|pycon)\n(.*?)```", text, re.S):
        if kind == "console":
            run_commands(block)
            continue
        examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
        results = doctest.DocTestRunner().run(examples, clear_globs=False)
        assert not results.failed
        names = examples.globs
        attempted += results.attempted
    assert attempted == text.count("\n>>> ")


def run_commands(block):
    pattern = r"^\$ ogive (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?"
    for command, shown, status in re.findall(pattern, block, re.M):
        arguments, hidden, _ = command.partition(" > /dev/null")
        result = CliRunner().invoke(app, shlex.split(arguments))
        printed = "" if hidden else result.stdout
        assert (result.exit_code, printed) == (int(status or 0), shown), result.output


if __name__ == "__main__":
    os.environ["COLUMNS"] = "80"
    page = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_examples(page)
    print(f"The examples of {page.name} ran as written.")
