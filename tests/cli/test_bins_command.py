import json
import os
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from ogive.binning.bins import Bins
from ogive.readers.options import ReadOptions, Sizes
from ogive.readers.paths import expand
from ogive.sklearn import QuantileBinner
from ogive.tables.coding import code_files
from tests.helpers.command import run
from tests.helpers.paths import FLIGHTS


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    with open(name, "wb") as file:
        file.write(text if isinstance(text, bytes) else text.encode())
    return name


def read(name):
    with open(name) as file:
        return file.read()


def fit_and_apply(*paths, options=(), stdin=None):
    for arguments in (
        ["fit", *options, "-o", "bins.json"],
        ["apply", "bins.json", "-o", "coded.parquet"],
    ):
        result = run("bins", *arguments, *paths, stdin=stdin)
        assert result.exit_code == 0, result.stderr
    return pq.read_table("coded.parquet")


def test_the_command_and_the_transformer_agree():
    coded = fit_and_apply(FLIGHTS, options=["--max-bins", 32, "--weights", "distance"]).to_pandas()
    frame = pd.read_csv(FLIGHTS)
    numbers = frame.select_dtypes("number").drop(columns="distance")
    codes = QuantileBinner(32).fit_transform(numbers, sample_weight=frame["distance"])
    assert list(coded) == list(frame)
    np.testing.assert_array_equal(coded[list(numbers)], codes, strict=True)
    np.testing.assert_array_equal(
        QuantileBinner.from_json(read("bins.json")).transform(numbers), codes
    )
    assert coded[["carrier", "distance"]].equals(frame[["carrier", "distance"]])


def test_other_csv_columns_are_numbers_only_if_no_cell_loses_by_it():
    rows = ["1,7,7,7,7,7,NA,NA,7"] * 9000 + [
        "NA,-8,0.5,007,12345678901234567890,NA,Peru,,0.1234567890123456789"
    ]
    text = "\n".join(["x,whole,mixed,zip,id,holed,country,blank,precise", *rows])
    coded = fit_and_apply(options=["--columns", "x"], stdin=text)
    options = ReadOptions(sizes=Sizes(block_bytes=640))
    bins = Bins.from_json(read("bins.json"))
    code_files(bins, expand([write("t.csv", text)]), options, "blocks", None, lambda *_: None)
    assert pq.read_table("blocks").equals(coded)
    assert coded.slice(8999).to_pydict() == {
        "x": [0, 255],
        "whole": [7, -8],
        "mixed": [7.0, 0.5],
        "zip": ["7", "007"],
        "id": ["7", "12345678901234567890"],
        "holed": [7, None],
        "country": ["NA", "Peru"],
        "blank": ["NA", None],
        "precise": ["7", "0.1234567890123456789"],
    }


@pytest.mark.parametrize("save", [pq.write_table, pa.feather.write_feather])
def test_other_typed_columns_pass_through_unchanged(save):
    frame = pd.DataFrame(
        {
            "x": pd.array([2**60, None, 2**60 + 1], "Int64"),
            "tags": [["a"], [], None],
            "kind": pd.Categorical(["b", "a", "b"]),
            "when": pd.date_range("2020", periods=3, tz="Asia/Tokyo"),
            "flag": [True, False, True],
        },
        index=pd.Index(["p", "q", "r"], name="key"),
    )
    save(pa.Table.from_pandas(frame), "table")
    expected = pa.Table.from_pandas(frame).to_pandas().assign(x=np.uint8([0, 255, 1]))
    pd.testing.assert_frame_equal(fit_and_apply("table").to_pandas(), expected)


def test_numpy_files_and_wide_codes():
    np.savez(
        "table.npz", m=np.asfortranarray(np.arange(600.0).reshape(300, 2)), s=np.array(["é"] * 300)
    )
    coded = fit_and_apply("table.npz", options=["--max-bins", 300])
    assert (coded["m[1]"].type, coded["m[1]"].to_pylist()) == (pa.uint16(), list(range(300)))
    assert coded["s"].to_pylist() == ["é"] * 300


def test_several_files_are_one_table_in_any_column_order():
    pq.write_table(pa.table({"n": [1.5], "x": [10]}), "a.parquet")
    paths = (
        "a.parquet",
        write("b.csv", "x,n\n30,2\n"),
        write("c.csv", "n,x\n"),
        write("d.csv", "n,x\n4,\n"),
    )
    coded = fit_and_apply(*paths, options=["--columns", "x"])
    assert coded.to_pydict() == {"n": [1.5, 2, 4], "x": [0, 1, 255]}


def test_times_and_floats_are_exact_in_the_json():
    text = "t,f\n2020-01-01T00:00:00.000001,0.30000000000000004\n2020-01-01T00:00:00,0.3\nNA,inf\n"
    coded = fit_and_apply(write("a.csv", text), options=["--columns", "t,f"])
    assert coded.to_pydict() == {"t": [1, 0, 255], "f": [1, 0, 2]}
    cuts = [column["cuts"] for column in json.loads(read("bins.json"))["columns"]]
    assert cuts == [["2020-01-01T00:00:00.000001"], [0.1 + 0.2, "Infinity"]]


def test_a_stray_is_reported_and_coded_as_missing():
    result = run("bins", "fit", write("a.csv", "x,[b]y\n1,1\n2,2\n?,3\n"), "-o", "bins.json")
    assert result.stdout.splitlines()[2].split() == ["[b]y", "3", "0", "exact"]
    applied = run("bins", "apply", "bins.json", "a.csv", "-o", "coded.parquet")
    assert all("'?' on line 4" in each.stderr for each in (result, applied))
    assert pq.read_table("coded.parquet")["x"].to_pylist() == [0, 1, 255]


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("fit bad.csv --weights w", "x,w\n1,-1\n", "column 'w': weights must be finite"),
        ("fit bad.csv --weights w", "x,w\n1,0\n", "no values"),
        ("fit bad.csv --columns x", "x\n1\nah\nhm\n", "column 'x' is text"),
        ("fit bad.csv", "x\na\n", "no numeric column"),
        ("fit good.csv --max-bins 0", "", "max_bins must be positive"),
        ("apply bins.json good.csv bad.csv", "y,z\n1,1\n", "bad.csv: it has no column in common"),
        ("apply bins.json bad.csv", "y,w\n1,1\n", "bad.csv: there is no column 'x'"),
        (
            "apply bins.json good.csv bad.csv",
            "x,w\nhm,1\nah,2\noh,3\n",
            "bad.csv: column 'x': .*'hm'",
        ),
        ("apply bins.json bad.csv", "x,w\n2020-01-01,1\n", "column 'x': .*cannot be compared"),
        ("apply bins.json bad.csv", "x,w\n1,1\n2", "line 3"),
        (
            "apply bins.json bad.csv --encoding utf-8",
            b"x,w,s\n" + b"1,1,a\n" * 20_000 + b"1,1,\xff\n",
            "is not utf-8",
        ),
        ("apply bad.csv good.csv", "x,w\n1,1\n", "bad.csv: this is not JSON"),
        ("apply none.json good.csv", "", "none.json: No such file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_failure_is_one_line_and_leaves_the_output(arguments, text, message):
    fit_and_apply(write("good.csv", "x,w\n1,1\n"))
    write("bad.csv", text), write("output", "before")
    names = sorted(os.listdir())
    result = run("bins", *arguments.split(), "-o", "output", "--force")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert re.search(message, result.stderr)
    assert (read("output"), sorted(os.listdir())) == ("before", names)


def test_the_output_is_never_an_input_or_misnamed():
    fit_and_apply(write("a.csv", "x\n1\n"))
    for arguments, message in [
        ("fit a.csv -o a.csv", "being read"),
        ("apply bins.json coded.parquet -o coded.parquet", "being read"),
        ("apply bins.json a.csv -o b.csv", "Parquet"),
        ("apply bins.json a.csv -o none/b.parquet", "no such folder"),
    ]:
        assert message in run("bins", *arguments.split()).stderr


def test_an_empty_column_is_not_binned_unless_it_is_named():
    assert fit_and_apply(write("a.csv", "x,remarks\n1,\n")).to_pydict() == {
        "x": [0],
        "remarks": [None],
    }
    assert fit_and_apply("a.csv", options=["--columns", "x,remarks"])["remarks"].to_pylist() == [
        255
    ]


def test_pandas_index_periods_and_categories_survive():
    frames = [
        pd.DataFrame(
            {
                "x": 1.5,
                "kind": pd.Categorical([f"{name}{i}" for i in range(100)]),
                "month": pd.period_range("2020", periods=100, freq="M"),
            },
            index=np.arange(100) ** 2,
        )
        for name in "ab"
    ]
    frames[0].to_parquet("a.parquet"), frames[1].to_parquet("b.parquet")
    found, expected = fit_and_apply("a.parquet", "b.parquet").to_pandas(), pd.concat(frames)
    assert found.index.equals(expected.index)
    assert found.to_dict("list") == expected.assign(x=0).to_dict("list")


def test_polars_categories_survive():
    pl.DataFrame({"x": [1, 2], "c": pl.Series(["a", "b"], dtype=pl.Categorical)}).write_ipc(
        "a.arrow"
    )
    assert fit_and_apply("a.arrow").to_pydict() == {"x": [0, 1], "c": ["a", "b"]}


@pytest.mark.parametrize(
    ("first", "second", "mixes"),
    [
        (pa.array([0.5]), pa.array([float("nan")], "f4"), True),
        (pa.array(["a"]), pa.array(["b"], "large_string"), True),
        (pa.array([1]), pa.array([0.5]), False),
        (pa.array(["a"]), pa.array([1.0]), False),
        (pa.array([1], pa.timestamp("us")), pa.array([5]), False),
        (pa.array([1], pa.timestamp("us")), pa.array([5], pa.timestamp("us", "UTC")), False),
    ],
)
def test_a_later_files_column_converts_only_if_it_keeps_its_meaning(first, second, mixes):
    for name, column in (("a.parquet", first), ("b.parquet", second)):
        pq.write_table(pa.table({"x": [1], "c": column}), name)
    fit_and_apply("a.parquet", options=["--columns", "x"])
    result = run("bins", "apply", "bins.json", "a.parquet", "b.parquet", "-o", "both.parquet")
    assert (result.exit_code, "b.parquet: column 'c'" in result.stderr) == (1 - mixes, not mixes)


def test_numpy_units_and_text_that_arrow_lacks():
    times = np.array([1, 2, "NaT"], "M8[10s]")
    np.savez("a.npz", x=times, hours=np.array([1, 2, 3], "m8[h]"), text=["a\0b", "", "c"])
    coded = fit_and_apply("a.npz", options=["--columns", "x"])
    assert (coded["x"].to_pylist(), coded["text"][0].as_py()) == ([0, 1, 255], "a\0b")
    assert coded["hours"][2].as_py().total_seconds() == 3 * 3600
