"""Types whose stored values are not what they mean: decimals, periods and infinite dates."""

import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import ogive
from ogive.cli.commands import app

BIG = 2**53 + 1
ROUNDED = "Column 'x' has numbers of more than 15 digits, which are rounded to float64."


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    return result.stdout


def decimals(values, kind):
    return pa.array([None if value is None else Decimal(value) for value in values], kind)


def write_arrow(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path


def row_by_row(table):
    """A Parquet file for each row, so that each is a block of its own."""
    for row in range(len(table)):
        pq.write_table(table.slice(row, 1), f"row{row}.parquet")
    return "row*.parquet"


def in_every_form(table):
    pq.write_table(table, "whole.parquet")
    files = ["whole.parquet", row_by_row(table), write_arrow(table, "whole.arrow")]
    return [*files, table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)]


@pytest.mark.parametrize(
    ("kind", "values", "expected", "is_rounded"),
    [
        (pa.decimal128(20, 0), [BIG, None, 2**64 - 1], int, False),
        (pa.decimal128(20, 0), [-BIG, None, 5], int, False),
        (pa.decimal128(38, 10), [BIG, None, 1], int, False),
        (pa.decimal128(38, 10), [2**64 - 1, None, 1], int, False),
        (pa.decimal128(38, 2), ["1.00", None, "200.00"], float, False),
        (pa.decimal128(38, 2), [2**53 - 1, None, "0.25"], float, False),
        (pa.decimal128(38, 18), [1, None, "0.1"], float, False),
        (pa.decimal128(10, 2), [1, None, 2], float, False),
        (pa.decimal128(38, 2), [BIG, None, "0.25"], float, True),
        (pa.decimal128(38, 18), [1, None, "0.100000000000000001"], float, True),
        (pa.decimal128(20, 0), [-1, None, 2**63 + 1], float, True),
        (pa.decimal128(38, 0), [BIG, None, 10**30 + 1], float, True),
    ],
)
def test_decimals_have_one_type_however_they_come(kind, values, expected, is_rounded):
    table = pa.table({"x": decimals(values, kind)})
    numbers = sorted(expected(Decimal(value)) for value in values if value is not None)
    histograms = []
    for source in [*in_every_form(table), table.to_pandas()]:
        described = ogive.describe(source)
        column = described["x"]
        assert column.type == {int: "integer", float: "float"}[expected]
        assert [column.min.item(), column.max.item(), column.missing] == [*numbers, 1]
        assert described.notes == ([ROUNDED] if is_rounded else [])
        histograms.append(described.to_dict()["columns"][0]["histogram"])
        assert ogive.from_bytes(described.to_bytes()).to_dict() == described.to_dict()
    assert all(histogram == histograms[0] for histogram in histograms)


@pytest.mark.parametrize(
    ("width", "precision", "scale", "value"),
    [
        (32, 9, 0, -7),
        (32, 9, -3, 5000),
        (64, 18, 2, BIG),
        (64, 18, -2, BIG * 100),
        (128, 20, 0, BIG),
        (128, 20, 0, 2**64 - 1),
        (128, 38, 4, -(2**63)),
        (256, 76, 0, BIG),
        (256, 76, 40, 2**63 + 1),
    ],
)
def test_integers_stay_exact_in_every_width_of_decimal(width, precision, scale, value):
    if not hasattr(pa, f"decimal{width}"):
        pytest.skip("this pyarrow has no such width")
    column = decimals([None, value], getattr(pa, f"decimal{width}")(precision, scale))
    for each in (column, pa.DictionaryArray.from_arrays(pa.array([None, 1]), column)):
        described = ogive.describe({"x": each})["x"].max
        sketched = ogive.QuantileSketch().update(each).max
        selected = ogive.quantile(each, 0.5, method="lower", nan_policy="omit")
        assert [repr(x.item()) for x in (described, sketched, selected)] == [repr(value)] * 3


def test_integers_beyond_64_bits_are_not_rounded_silently():
    column = decimals([BIG, 10**30 + 1], pa.decimal128(38, 0))
    assert ogive.quantile(column, 1, method="lower") == 10**30 + 1
    with pytest.raises(TypeError, match="at most 64 bits"):
        ogive.QuantileSketch().update(column)
    assert ogive.describe(pl.Series("x", [BIG, 10**30], pl.Int128)).notes == [ROUNDED]


def test_groups_of_decimals_do_not_depend_on_the_blocks():
    keys = [1, 10**30, 10**30 + 1]
    table = pa.table(
        {
            "key": decimals(keys, pa.decimal128(38, 0)),
            "x": decimals([BIG, "0.5", 2], pa.decimal128(38, 2)),
        }
    )
    for source in (table, row_by_row(table)):
        groups = ogive.describe(source, by="key").groups
        assert {label: group["x"].type for label, group in groups.items()} == {
            str(key): "float" for key in keys
        }


def test_later_passes_read_decimals_as_the_first_did():
    table = pa.table({"x": decimals(["0.5", 2**53, BIG, 2**60], pa.decimal128(38, 2))})
    rows = row_by_row(table)
    assert json.loads(run(f"hist {rows} --bins 2 --json"))["counts"] == [3, 1]
    run(f"bins fit {rows} -o bins.json")
    run(f"bins apply bins.json {rows} -o coded.parquet")
    assert pq.read_table("coded.parquet")["x"].to_pylist() == [0, 1, 1, 2]


MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
FREQUENCIES = [
    *(f"{unit}-{month}" for unit in "YQ" for month in MONTHS),
    *(f"W-{day}" for day in ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")),
    *("M", "2M", "B", "D", "3D", "h", "min", "15min", "s", "ms", "us", "ns"),
]


@pytest.fixture
def periods():
    days = ["1931-05-07 03:04:05.006007008", None, "2024-02-29 23:59:59.999999999"]
    return pd.DataFrame({name: pd.DatetimeIndex(days).to_period(name) for name in FREQUENCIES})


def starts(periods):
    return {name: list(column.dropna().dt.start_time) for name, column in periods.items()}


BUSINESS_DAYS_ARE_DEPRECATED = pytest.mark.filterwarnings("ignore:Period.*(B|BDay):FutureWarning")


@BUSINESS_DAYS_ARE_DEPRECATED
def test_a_period_is_its_start(periods):
    table = pa.table(periods)
    for source in (periods, table, periods.astype("category"), write_arrow(table, "t.arrow")):
        described = ogive.describe(source)
        found = {name: [described[name].min, described[name].max] for name in described}
        assert {name: list(map(pd.Timestamp, ends)) for name, ends in found.items()} == starts(
            periods
        )
        assert "Column 'M' is period[M], and each period is read as its start." in described.notes
    sketch = ogive.QuantileSketch().update(periods["M"])
    assert (sketch.max, sketch.nan_count) == (np.datetime64("2024-02-01"), 1)


@BUSINESS_DAYS_ARE_DEPRECATED
def test_extension_types_read_the_same_where_pandas_has_not_registered_them(periods):
    table = pa.table(periods.assign(span=pd.interval_range(0, 3)))
    table = table.append_column("inner", pa.StructArray.from_arrays([table["M"].chunk(0)], ["m"]))
    pq.write_table(table, "t.parquet")
    script = """
import json, sys, ogive, pyarrow as pa
with pa.ipc.open_file("t.arrow") as file:
    sources = ["t.parquet", "t.arrow", file.read_all()]
print(json.dumps([ogive.describe(source).to_dict()["columns"] for source in sources]))
assert "pandas" not in sys.modules
"""
    registered = ogive.describe(write_arrow(table, "t.arrow")).to_dict()["columns"]
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert json.loads(printed.stdout) == [registered, registered, registered[: table.num_columns]]
    found = {column["name"]: column.get("max") for column in registered}
    names = ["M", "inner.m", "span", "span.right"]
    assert [found[name] for name in names] == ["2024-02-01", "2024-02-01", None, 3]


def extended(values, name, settings=""):
    metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": settings}
    return pa.table([values], pa.schema([pa.field("x", values.type, metadata=metadata)]))


@pytest.mark.parametrize(
    ("frequency", "ordinal", "start"),
    [("A-DEC", 54, "2024-01-01"), ("H", 25, "1970-01-02T01"), ("5T", 5, "1970-01-01T00:05")],
)
def test_periods_under_the_names_of_older_pandas(frequency, ordinal, start):
    table = extended(pa.array([ordinal]), "pandas.period", json.dumps({"freq": frequency}))
    assert ogive.describe(table)["x"].min == np.datetime64(start)


def test_periods_that_only_the_notes_of_pandas_mark_can_be_drawn_and_binned():
    frame = pd.DataFrame({"x": pd.period_range("2024-01", periods=3, freq="M")})
    pq.write_table(pa.table({"x": [648, 649, 650]}, metadata=pa.table(frame).schema.metadata), "t")
    assert json.loads(run("hist t --json"))["edges"][0] == "2024-01-01"
    run("bins fit t --columns x -o bins.json")
    run("bins apply bins.json t -o coded.parquet")
    assert pq.read_table("coded.parquet")["x"].to_pylist() == [0, 1, 2]


def test_periods_that_cannot_be_read_are_an_error():
    for ordinal, frequency, cause in [(1, "X", "frequency 'X'"), (2**30, "Y", "too far")]:
        table = extended(pa.array([ordinal]), "pandas.period", json.dumps({"freq": frequency}))
        with pytest.raises(ValueError, match=cause):
            ogive.describe(write_arrow(table, "t"))


def test_the_storage_of_an_unknown_extension_is_not_taken_for_numbers():
    table = extended(pa.array([7, None]), "example.address")
    for source in (table, write_arrow(table, "t")):
        described = ogive.describe(source)
        assert (described["x"].type, described["x"].count, described["x"].missing) == ("text", 1, 1)
        assert "example.address" in described.notes[0]
    with pytest.raises(TypeError, match=r"example\.address"):
        ogive.QuantileSketch().update(table)
    flags = ogive.describe(extended(pa.array([0, 2], pa.int8()), "arrow.bool8"))["x"]
    assert (flags.type, flags.mean) == ("boolean", 0.5)


def with_infinities(kind):
    """As DuckDB writes them: the greatest integer of the type's width, and its negative."""
    integers = pa.int32() if kind == pa.date32() else pa.int64()
    infinity = 2 ** (integers.bit_width - 1) - 1
    return pa.array([infinity, 10_000, None, -infinity, 30_000, infinity], integers).view(kind)


TIME_TYPES = [
    pa.date32(),
    *(pa.timestamp(unit, zone) for unit in ("s", "ms", "us", "ns") for zone in (None, "UTC")),
]


@pytest.mark.parametrize("kind", TIME_TYPES, ids=str)
def test_infinite_dates_are_strays(kind):
    table = pa.table({"x": with_infinities(kind)})
    unit = getattr(kind, "unit", "D")
    # Neither Parquet nor polars has seconds.
    sources = [table, write_arrow(table, "t")] if unit == "s" else in_every_form(table)
    if unit != "D":
        ticks = table["x"].chunk(0).view(pa.int64()).fill_null(-(2**63)).to_numpy()
        sources += [
            pd.DataFrame({"x": ticks.view(f"M8[{unit}]")}),
            {"x": ticks.view(f"M8[{unit}]")},
        ]
    for source in sources:
        described = ogive.describe(source)
        column = described["x"]
        assert (column.type, column.count, column.missing, column.strays) == ("datetime", 2, 1, 3)
        expected = np.array([10_000, 20_000, 30_000], f"M8[{unit}]")
        assert [column.min, column.mean, column.max] == list(expected)
        assert column.std == np.timedelta64(round(np.std([10_000, 30_000], ddof=1)), unit)
        assert column.histogram.count == 2
        assert "'x' has 3 dates that are infinity or -infinity" in described.notes[-1]
    sketch = ogive.QuantileSketch().update(table["x"])
    assert (sketch.count, sketch.nan_count, sketch.max) == (2, 4, expected[-1])


def test_infinite_dates_in_groups_histograms_and_codes():
    columns = {"x": with_infinities(pa.date32()), "k": list("aabbbc"), "w": [0, 1, 1, 1, 1, 1]}
    pq.write_table(pa.table(columns), "t")
    groups = ogive.describe("t", by="k", weights="w").groups
    found = [(g["x"].count, g["x"].missing, g["x"].strays) for g in groups.values()]
    assert found == [(1, 0, 1), (1, 1, 1), (0, 0, 1)]
    drawn = json.loads(run("hist t x --json"))
    assert (sum(drawn["counts"]), drawn["below"], drawn["above"], drawn["strays"]) == (2, 0, 0, 3)
    run("bins fit t --columns x -o bins.json")
    run("bins apply bins.json t -o coded.parquet")
    assert pq.read_table("coded.parquet")["x"].to_pylist() == [255, 0, 255, 255, 1, 255]
