"""`missing` matches numbers and dates by value, in every format."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from tests.helpers.command import assert_one_line, run
from tests.helpers.requests import TINY, describe_with
from tests.helpers.untidy import workbook


@pytest.fixture(params=[ogive.describe, lambda *a, **k: describe_with(TINY, *a, **k)])
def read(request, tmp_path):
    def describe(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return request.param(tmp_path / "t", **options)

    return describe


def counts(column):
    return column.type, column.count, column.missing, column.strays


@pytest.mark.parametrize("code", [-999, -999.0, "-999", "-9.99e2", [1e6, np.int16(-999)]])
def test_every_spelling_of_a_number_matches(read, code):
    found = read("x\n1\n-999\n-999.0\n-9.99e+02\n-999.000\n2\n", missing=code)
    assert counts(found["x"]) == ("integer", 2, 4, 0) and not found.notes


def test_a_spelling_matches_by_the_reading_that_wins(read):
    found = read("x;y\n9.999;9.999\n2,5;2.5\n", missing=9999, by="x")
    assert (counts(found["x"]), counts(found["y"])) == (("float", 1, 1, 0), ("float", 2, 0, 0))
    assert (found["y"].max, list(found.groups)) == (9.999, ["2.5", None])


def test_typed_values_match_in_json_and_workbooks(read):
    values = [1, -999, -999.0, "-999.00", 2]
    for content in (json.dumps(values), workbook(s=[["values"], *([each] for each in values)])):
        assert counts(read(content, missing=-999)["values"]) == ("integer", 2, 3, 0)


@pytest.mark.parametrize("kind", ["parquet", "feather", "frame", "arrow"])
def test_each_type_of_a_typed_table(tmp_path, kind):
    frame = pd.DataFrame(
        {
            "integer": np.int16([1, -999, 3]),
            "single": np.float32([0.1, -999, 99.9]),
            "day": pd.to_datetime(["2024-01-01", "1900-01-01", "2024-01-03"]),
            "word": ["-999.0", "Unknown", "a"],
            "byte": np.uint8([25, 1, 2]),  # -999 would wrap to 25
        }
    )
    source = pa.table(frame) if kind == "arrow" else frame
    if kind in ("parquet", "feather"):
        source = tmp_path / "t"
        getattr(frame, f"to_{kind}")(source)
    found = ogive.describe(source, missing=[-999, 99.9, "unknown", datetime.date(1900, 1, 1)])
    assert [found[name].missing for name in found] == [1, 2, 1, 2, 0] and not found.notes


def test_hist_and_bins_leave_them_out_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"x": [1, -999, 2], "kept": [-999, 0, 0]}), "t")
    drawn = json.loads(run("hist", "t", "x", "--missing=-999", "--json").stdout)
    assert (drawn["edges"], drawn["counts"], drawn["below"]) == ([1, 2, 3], [1, 1], 0)
    run("bins", "fit", "t", "--columns", "x", "--missing=-999", "-o", "bins.json")
    run("bins", "apply", "bins.json", "t", "--missing=-999", "-o", "coded")
    assert pq.read_table("coded").to_pydict() == {"x": [0, 255, 1], "kept": [-999, 0, 0]}
    assert_one_line(run("describe", "t", "--weights", "x", "--missing=-999"), "a missing value")
