"""`ogive describe` on tables of many shapes, as a whole process on every core."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks import harness
from benchmarks.processes import DESCRIBE, best_costs, compile_ogive, measure
from benchmarks.shapes import SHAPES, Shape

# How polars and DuckDB are told what ogive finds out for itself.
POLARS_OPTIONS = {
    "flights.csv": {"null_values": "NA"},
    "flights.csv.gz": {"null_values": "NA"},
    "european.csv": {"separator": ";", "decimal_comma": True},
}
DUCKDB_OPTIONS = {
    "flights.csv": ", nullstr='NA'",
    "flights.csv.gz": ", nullstr='NA'",
    "european.csv": ", delim=';', decimal_separator=','",
}


def format_of(path: Path) -> str:
    if path.is_dir() or path.suffix == ".parquet":
        return "parquet"
    return "ndjson" if path.suffix == ".jsonl" else "csv"


def peers_of(path: Path) -> dict[str, str]:
    """The program of each."""
    source = str(path / "*.parquet" if path.is_dir() else path)
    kind = format_of(path)
    arguments = f"{source!r}, **{POLARS_OPTIONS.get(path.name, {})!r}"
    query = f"SUMMARIZE FROM read_{kind}(?{DUCKDB_OPTIONS.get(path.name, '')})"
    peers = {"DuckDB": f"import duckdb; duckdb.execute({query!r}, [{source!r}]).fetchall()"}
    if path.name == "wide.csv":  # on which polars is far slower, and its lazy form takes 10 GB
        return peers | {"pandas": f"import pandas; pandas.read_csv({source!r}).describe()"}
    return peers | {
        "polars": f"import polars; polars.read_{kind}({arguments}).describe()",
        "lazy polars": f"import polars; polars.scan_{kind}({arguments}).describe()",
    }


def check_against_polars(path: Path) -> None:
    printed = subprocess.check_output([sys.executable, *DESCRIBE, path, "--json"])
    read = getattr(pl, f"read_{format_of(path)}")
    frame = read(path, **POLARS_OPTIONS.get(path.name, {}))
    columns = json.loads(printed)["columns"]
    harness.check([column["name"] for column in columns] == frame.columns, f"{path.name}'s names")
    for column in columns:
        series = frame[column["name"]]
        if series.dtype == pl.String:
            series = series.replace("", None)  # a quoted empty cell is missing too
        right = (column["count"], column["missing"]) == (series.count(), series.null_count())
        if series.dtype.is_numeric():
            low, high = column["quantile_bounds"]["0.5"]
            right &= (column["min"], column["max"]) == (series.min(), series.max())
            right &= math.isclose(column["mean"], series.mean(), abs_tol=1e-9)
            right &= low <= series.quantile(0.5, "lower") <= high
        harness.check(right, f"{column['name']} of {path.name} is not as polars finds it")


def compare(shape: Shape) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / shape.name
        shape.write(path, 1)
        check_against_polars(path)
        commands = {name: ["-c", program] for name, program in peers_of(path).items()}
        costs = best_costs({"ogive": [*DESCRIBE, path], **commands}, rounds=5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / shape.name
        shape.write(path, 10)
        large = measure(*DESCRIBE, path)
    ours = costs.pop("ogive")
    fastest = min(costs, key=costs.get)
    harness.row(
        f"`{shape.name}`",
        shape.about,
        ours,
        f"{fastest} {costs[fastest]}",
        f"{costs[fastest].seconds / ours.seconds:.2f}x",
        large,
    )


def run() -> None:
    compile_ogive()
    columns = ("ogive", "Fastest peer", "Ratio", "ogive at ten times the rows")
    harness.heading("Describing a table", "File", "What it holds", *columns)
    for shape in SHAPES:
        compare(shape)
