"""Checks that the lower bounds in pyproject.toml are true: `python tests/oldest.py FOLDER`.

It makes an environment in FOLDER with the required packages at exactly those bounds, and a copy of
the ogive that is built already. Each command must print there what it prints here.
"""

import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import ogive
from ogive import _core

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = [
    "--version",
    "describe flights.csv --by origin --save flights.ogive --html flights.html",
    "describe flights.csv.gz --json",
    "describe flights.jsonl --json",
    "describe flights.parquet --json",
    "describe flights.arrow --json",
    "describe flights.xlsx --json",
    "hist flights.parquet dep_delay",
    "compare flights.ogive flights.parquet",
    "bins fit flights.csv -o bins.json",
    "bins apply bins.json flights.csv -o coded.parquet",
    "describe coded.parquet --json",
    "trace training.json.gz",
]
# Click words these itself, so only the exit status is fixed.
USAGE = {"describe --help": 0, "hist": 2, "bins fit flights.csv": 2, "describe --threads many": 2}


def pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in project["dependencies"]:
        if not re.match(r"[\w.-]+>=", requirement):
            sys.exit(f"{requirement} does not begin with a lower bound")
        yield requirement.replace(">=", "==", 1)


def make_environment(folder):
    """Returns its Python."""
    venv.create(folder, clear=True, symlinks=True)
    python = folder / "bin/python"
    install = ["install", "--quiet", "--only-binary", ":all:", *pins()]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    package = Path(sysconfig.get_path("platlib", "venv", {"platbase": folder})) / "ogive"
    shutil.copytree(Path(ogive.__file__).parent, package)
    shutil.copy(_core.__file__, package)
    return python


def write_inputs(folder):
    folder.mkdir()
    for name in ("flights.csv", "training.json.gz"):
        shutil.copy(ROOT / "examples" / name, folder)
    text = (folder / "flights.csv").read_text()
    (folder / "flights.csv.gz").write_bytes(gzip.compress(text.encode()))
    table = pyarrow.csv.read_csv(folder / "flights.csv")
    pq.write_table(table, folder / "flights.parquet")
    with pa.ipc.new_file(folder / "flights.arrow", table.schema) as writer:
        writer.write_table(table)
    lines = (json.dumps(row, default=str) + "\n" for row in table.to_pylist())
    (folder / "flights.jsonl").write_text("".join(lines))
    workbook = openpyxl.Workbook()
    for row in csv.reader(text.splitlines()[:200]):
        workbook.active.append([int(cell) if cell.isdecimal() else cell for cell in row])
    workbook.save(folder / "flights.xlsx")


def run(python, command, folder):
    return subprocess.run(
        [python, "-I", "-m", "ogive", *command.split()],
        cwd=folder,
        env=os.environ | {"COLUMNS": "100"},
        capture_output=True,
        text=True,
    )


def printed(process):
    return process.stdout + process.stderr


def differences(oldest, here, there):
    """A report for each command that does not do at the lower bounds what it should."""
    for command in COMMANDS:
        expected = run(sys.executable, command, here)
        found = run(oldest, command, there)
        if found.returncode != 0 or printed(found) != printed(expected):
            yield f"ogive {command}\n{printed(found)}\nWith the packages here:\n{printed(expected)}"
    for command, status in USAGE.items():
        found = run(oldest, command, there)
        if found.returncode != status or not printed(found).startswith("Usage: "):
            yield f"ogive {command}\n{printed(found)}"


def main():
    oldest = make_environment(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(scratch, "here")
        there = Path(scratch, "there")
        write_inputs(here)
        shutil.copytree(here, there)
        failures = list(differences(oldest, here, there))
    for failure in failures:
        print("FAILED:", failure)
    total = len(COMMANDS) + len(USAGE)
    print(f"{total - len(failures)} of {total} commands pass with", ", ".join(pins()))
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
