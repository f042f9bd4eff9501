"""What `ogive` costs on very wide tables, very many groups and very long text."""

import tempfile
from pathlib import Path

from benchmarks import harness, shapes
from benchmarks.processes import DESCRIBE, compile_ogive, measure

IN_PYTHON = ["-c", "import sys, ogive; ogive.describe(sys.argv[1])"]


def wide_tables(folder: Path) -> None:
    path = folder / "wide.csv"
    for rows, columns in ((500, 2000), (500, 20_000), (3, 100_000)):
        shapes.measurements(rows, columns).write_csv(path)
        job = f"A CSV of {rows} rows and {columns:,} columns"
        harness.row(f"{job}, from Python", measure(*IN_PYTHON, path))
        harness.row(f"{job}, printed", measure(*DESCRIBE, path))


def many_groups(folder: Path) -> None:
    path = folder / "groups.parquet"
    for millions in (10, 100):
        shapes.write_groups(path, millions * 1_000_000)
        job = f"`--by` with 2,000 groups, on {millions} million rows of 3 floats"
        harness.row(job, measure(*DESCRIBE, path, "--by", "key"))


def long_text(folder: Path) -> None:
    path = folder / "text.parquet"
    bins = folder / "bins.json"
    shapes.write_long_text(path)
    job = "on 200,000 rows with 5 KB of dictionary-encoded text"
    harness.row(f"`--by` {job}", measure(*DESCRIBE, path, "--by", "key"))
    measure("-m", "ogive", "bins", "fit", path, "-o", bins)
    cost = measure("-m", "ogive", "bins", "apply", bins, path, "-o", folder / "codes.parquet")
    harness.row(f"`bins apply` {job}", cost)


def run() -> None:
    compile_ogive()
    harness.heading("Extreme tables", "Job", "ogive")
    for jobs in (wide_tables, many_groups, long_text):
        with tempfile.TemporaryDirectory() as folder:
            jobs(Path(folder))
