"""`by`, and the frequent values of text, against pandas."""

import collections

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.described import assert_describes
from tests.helpers.paths import FLIGHTS
from tests.helpers.requests import describe_with

FRAME = pd.read_csv(FLIGHTS).drop(columns="time_hour")
SIZES = Sizes(block_bytes=70_000, batch_rows=1500, grouping_bytes=40_000)


@pytest.fixture(params=["csv", "parquet", "arrow", "frame", "npz"])
def source(request, tmp_path):
    frame, path = FRAME[["carrier", "origin", "dep_delay", "hour"]], tmp_path / "t.npz"
    if request.param == "npz":
        np.savez(path, **{name: np.array(frame[name].tolist()) for name in frame})
    elif request.param != "frame":
        write = {"csv": frame.to_csv, "parquet": frame.to_parquet, "arrow": frame.to_feather}
        write[request.param](path, **({"index": False} if request.param == "csv" else {}))
    return frame if request.param == "frame" else path, frame


@pytest.mark.slow
@pytest.mark.parametrize("by", ["carrier", "hour"])
def test_each_group_is_its_rows(source, by):
    found, frame = describe_with(SIZES, source[0], by=by), source[1]
    assert list(found.groups) == [str(value) for value in sorted(frame[by].unique())]
    assert_describes(found, frame)
    for value, rows in frame.groupby(by):
        group = found.groups[str(value)]
        assert (group.rows, list(group)) == (len(rows), [name for name in frame if name != by])
        assert dict(group["origin"].frequent()) == rows.origin.value_counts().to_dict()
        if len(rows) > 5:
            assert_describes(group, rows.drop(columns=by))
    assert found.to_bytes() == describe_with(SIZES, source[0], by=by, threads=1).to_bytes()


def test_weights_reach_groups_and_text(source):
    found, rows = (
        describe_with(SIZES, source[0], by="carrier", weights="hour"),
        FRAME[FRAME.carrier == "UA"],
    )
    known = rows.dropna(subset="dep_delay")
    assert found.groups["UA"]["dep_delay"].mean == pytest.approx(
        np.average(known.dep_delay, weights=known.hour)
    )
    assert (
        dict(found.groups["UA"]["origin"].frequent()) == rows.groupby("origin").hour.sum().to_dict()
    )


def test_groups_merge_and_the_missing_have_one():
    first = ogive.describe({"k": ["b", None, "b"], "x": [1, 2, 3]}, by="k")
    both = first + ogive.describe({"k": ["a", "b"], "x": [7, 9]}, by="k")
    plain = ogive.from_bytes(both.to_bytes()).to_dict()
    found = [(each["value"], each["rows"], each["columns"][0]["max"]) for each in plain["groups"]]
    assert plain["by"] == "k" and found == [("a", 1, 7), ("b", 3, 9), (None, 1, 2)]
    assert "Rows by k:  a (1)  b (3)  (missing) (1)" in repr(both)
    with pytest.raises(ValueError, match="groups are by None"):
        first.merge(ogive.describe({"k": ["a"], "x": [1]}))


def test_too_many_groups_are_refused():
    with pytest.raises(ValueError, match="more than 10,000 groups"):
        ogive.describe({"k": np.arange(10_001)}, by="k")
    with pytest.raises(ValueError, match="choose fewer columns"):
        ogive.describe(np.arange(300_000).reshape(3000, 100), by="0")


def test_frequent_values_are_exact_while_they_are_few():
    column = ogive.describe(FLIGHTS)["tailnum"]
    assert dict(column.frequent(9999)) == FRAME.tailnum.value_counts().to_dict()
    assert column.frequent_error == 0 and column.frequent(2) == [("N725MQ", 12), ("N10575", 10)]


def test_many_values_take_bounded_memory_and_keep_their_bound():
    values = np.random.default_rng(0).zipf(1.2, 400_000).astype(str)
    found, truth = ogive.describe(pa.table({"x": values})), collections.Counter(values.tolist())
    column, kept = found["x"], dict(found["x"].frequent(9999))
    assert len(kept) <= 4096 and 0 < column.frequent_error <= values.size / 4096
    assert all(
        0 <= count - kept.get(value, 0) <= column.frequent_error for value, count in truth.items()
    )
    assert "approximate" in repr(found) and not found.to_dict()["columns"][0]["frequent"]["exact"]


def test_long_values_are_cut_short_but_stay_apart():
    found = ogive.describe({"x": ["a" * 100_000 + end for end in "bbc"]})
    assert [count for _, count in found["x"].frequent()] == [2, 1] and len(found.to_bytes()) < 2000


def test_shards_that_spell_a_key_differently_share_its_group(tmp_path):
    pd.DataFrame({"g": [1, 2]}).assign(x=1).to_csv(tmp_path / "a", index=False)
    pd.DataFrame({"g": [1, None]}).assign(x=1).to_csv(tmp_path / "b", index=False)
    found = ogive.describe(tmp_path, by="g").groups
    assert {label: group.rows for label, group in found.items()} == {"1": 2, "2": 1, None: 1}
