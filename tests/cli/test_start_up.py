"""A command imports only what it needs."""

import os
import subprocess
import sys

import pytest

from tests.helpers.command import commands, run

LIST_MODULES = """
import atexit, sys
from ogive.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
OTHER_COMMANDS = {f"ogive.cli.{path[0]}" for path, _ in commands()} - {"ogive.cli.describe"}
OTHER_PACKAGES = {f"ogive.{name}" for name in ("binning", "calibration", "dask", "metrics", "onnx")}


@pytest.mark.parametrize("colour", ["", "1"])
def test_describe_loads_no_other_command_and_no_slow_package(colour, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("x,name\n" + "".join(f"{i**3},n{i % 3}\n" for i in range(5000)))
    done = subprocess.run(
        [sys.executable, "-c", LIST_MODULES, "describe", table],
        env=os.environ | {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": colour},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    loaded = set(done.stderr.split())
    assert "█" in done.stdout
    assert ("\x1b[" in done.stdout) == bool(colour)
    assert "ogive.cli.describe" in loaded
    assert not loaded & {*OTHER_COMMANDS, *OTHER_PACKAGES, "jinja2", "pydantic", "rich", "typer"}


def test_the_help_lists_every_command():
    _, listing = run("--help").stdout.split("Commands:\n")
    names = " ".join(line.split()[0] for line in listing.splitlines())
    assert names == "describe hist compare check trend calibrate sizes trace merge show bins"


def test_a_mistyped_command_gets_a_suggestion():
    result = run("descrbe")
    assert result.exit_code == 2
    assert "Did you mean 'describe'?" in result.stderr
