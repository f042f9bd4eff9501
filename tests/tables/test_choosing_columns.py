"""Patterns, `exclude`, and suggestions for mistyped names."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.protocols import Schema
from ogive.tables.request import Request
from tests.helpers.command import assert_one_line, run

NAMES = ["dep_time", "arr_delay", "dep_delay", "a*b", "axb", "x1", "x2"]
FRAME = pd.DataFrame({name: [1, 2, 4] for name in NAMES})


@pytest.fixture(params=["csv", "parquet", "jsonl", "frame"])
def source(request, tmp_path):
    path = tmp_path / f"t.{request.param}"
    if request.param == "csv":
        FRAME.to_csv(path, index=False)
    elif request.param == "parquet":
        FRAME.to_parquet(path)
    elif request.param == "jsonl":
        FRAME.to_json(path, orient="records", lines=True)
    else:
        return FRAME
    return path


@pytest.mark.parametrize(
    ("columns", "exclude", "chosen"),
    [
        ("*_delay", None, ["arr_delay", "dep_delay"]),
        (["x2", "x?", "dep_t*"], None, ["x2", "x1", "dep_time"]),
        ("a*b", None, ["a*b"]),
        ("a?b", None, ["a*b", "axb"]),
        (None, ["*_*", "x[12]"], ["a*b", "axb"]),
        (None, ["a*b", "*_*"], ["axb", "x1", "x2"]),
        ("dep*", "dep_time", ["dep_delay"]),
        (["x1", "x2"], ["x1", "axb"], ["x2"]),
        (None, [], NAMES),
    ],
)
def test_choices(source, columns, exclude, chosen):
    described = ogive.describe(source, columns=columns, exclude=exclude)
    assert {name: described[name].count for name in described} == dict.fromkeys(chosen, 3)
    assert list(described) == chosen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": "z*"}, r"no column matches 'z\*'"),
        ({"exclude": "z?"}, r"no column matches 'z\?'"),
        ({"exclude": "*"}, "every column is excluded"),
        ({"columns": "x1", "exclude": "x*"}, "every column is excluded"),
        ({"exclude": "nothing"}, "there is no column 'nothing'; there are 'dep_time'"),
        *(
            ({argument: "dep_dealy"}, "no column 'dep_dealy'.*; did you mean 'dep_delay'\\? There")
            for argument in ("columns", "exclude", "by", "weights")
        ),
        ({"types": {"DEP_TIME": "text"}}, "did you mean 'dep_time'"),
    ],
)
def test_refusals(source, arguments, message):
    with pytest.raises(ValueError, match=message):
        ogive.describe(source, **arguments)


def test_a_description_suggests_a_column():
    with pytest.raises(KeyError, match="did you mean 'arr_delay'"):
        ogive.describe(FRAME)["arrdelay"]


def test_excluded_columns_still_weigh_and_group(source):
    described = ogive.describe(source, exclude="x?", weights="x1", by="x2")
    assert "x1" not in list(described)
    assert described.groups["4"]["axb"].total_weight == 4


def test_excluded_columns_are_not_read():
    request = Request(exclude=["x*", "s"])
    assert request.selection(Schema(("x1", "y", "s"), ("s.a", "s.b[]"))).needed == ["y"]
    assert request.selection(Schema((), is_open=True)).among(["x1", "y"]) == ["y"]


def test_brackets_in_the_name_of_a_list(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"scores": [[1, 2], [3]], "id": [1, 2]}), path)
    assert ogive.describe(path, columns="scores[]")["scores[]"].count == 3
    assert list(ogive.describe(path, exclude="scores")) == ["id"]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_name_that_only_a_later_file_has(form, tmp_path):
    for place, rows in enumerate([FRAME[["x1", "axb"]], FRAME[["x1", "a*b", "x2"]]]):
        if form == "csv":
            rows.to_csv(tmp_path / f"{place}.csv", index=False)
        else:
            rows.to_json(tmp_path / f"{place}.jsonl", orient="records", lines=True)
    described = ogive.describe(tmp_path, exclude="a*b")
    assert {name: described[name].count for name in described} == {"x1": 6, "axb": 3, "x2": 3}
    assert list(ogive.describe(tmp_path, columns="a*b")) == ["a*b"]
    late = ogive.describe(tmp_path, columns="x[2-9]")
    assert (late.rows, late["x2"].count, late["x2"].missing) == (6, 3, 3)


def test_a_pipe_cannot_be_read_again_for_a_late_name():
    records = '{"axb": 1}\n{"a*b": 2}\n'
    assert_one_line(run("describe", "--exclude", "a*b", stdin=records), "write 'a[*]b'")
    document = json.loads(run("describe", "--exclude", "a[*]b", "--json", stdin=records).stdout)
    assert [column["name"] for column in document["columns"]] == ["axb"]


@pytest.mark.parametrize("is_saved", [False, True])
def test_compare_needs_a_match_on_only_one_side(is_saved, tmp_path):
    first = tmp_path / "a.csv"
    second = tmp_path / "b.csv"
    FRAME.to_csv(first, index=False)
    FRAME.drop(columns=["x1", "x2"]).to_csv(second, index=False)
    if is_saved:
        ogive.save(ogive.describe(first), first := tmp_path / "a.ogive")

    def compared(*options):
        document = json.loads(run("compare", first, second, "--json", *options).stdout)
        return [column["name"] for column in document["columns"]]

    assert compared("--exclude", "x1,x2,*_*") == ["a*b", "axb"]
    assert compared("--columns", "x*") == ["x1", "x2"]
    assert_one_line(
        run("compare", first, second, "--exclude", "z*"), "no column in either", status=2
    )
    assert_one_line(
        run("compare", first, second, "--exclude", "dep_tme"), "mean 'dep_time'", status=2
    )


def test_bins_take_the_numbers_that_match(tmp_path):
    path = tmp_path / "t.csv"
    FRAME.assign(dep_port=["p", "q", "r"]).to_csv(path, index=False)
    options = ["--columns", "dep_*,x?", "--exclude", "x2", "--json"]
    document = json.loads(run("bins", "fit", path, "-o", tmp_path / "b.json", *options).stdout)
    assert [column["name"] for column in document["columns"]] == ["dep_time", "dep_delay", "x1"]
