"""Groups by several columns and by periods, against pandas."""

import json
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest

import ogive
from tests.helpers.command import assert_one_line, run

PATTERNS = {
    "hour": "%Y-%m-%dT%H",
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "year": "%Y",
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rows = 6000
    # Around the start of 1970, and of two years whose first days are in the week of another.
    starts = np.array(["1969-12-28", "2015-12-29", "2018-12-29"], "M8[s]")
    times = rng.choice(starts, rows) + rng.integers(0, 6 * 86400, rows).astype("m8[s]")
    times[::97] = np.datetime64("NaT")
    return pd.DataFrame(
        {
            "a": rng.choice(["p", "q, r", None], rows),
            "b": rng.choice([2, 10, 1], rows),
            "t": times,
            "x": rng.integers(0, 1000, rows),
            "w": rng.integers(1, 4, rows),
        }
    )


def written(frame, form, folder):
    path = folder / f"t.{form}"
    if form == "csv":
        frame.to_csv(path, index=False)
    elif form == "parquet":
        frame.to_parquet(path)
    elif form == "jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    elif form == "sqlite":
        database = sqlite3.connect(path)
        frame.to_sql("t", database, index=False)
        database.close()
    else:
        return frame
    return path


def expected(frame, *keys):
    """Each group's rows and largest x."""
    found = {}
    for labels, rows in frame.groupby(list(keys), dropna=False):
        label = tuple(None if pd.isna(each) else str(each) for each in labels)
        found[label if len(keys) > 1 else label[0]] = (len(rows), rows["x"].max())
    return found


def figures(described):
    return {label: (each.rows, each["x"].max) for label, each in described.groups.items()}


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "sqlite", "frame"])
def test_several_keys_in_every_format(frame, form, tmp_path):
    described = ogive.describe(written(frame, form, tmp_path), by=["a", "b", "t:year"])
    oracle = expected(frame, "a", "b", frame["t"].dt.strftime("%Y"))
    assert described.by == ("a", "b", "t:year")
    assert figures(described) == oracle
    assert list(described.groups["p", "2", "2016"]) == ["t", "x", "w"]


def test_groups_are_ordered_key_by_key(frame):
    labels = list(ogive.describe(frame, by=("a", "b"), columns="x").groups)
    assert labels == [(a, b) for a in ("p", "q, r", None) for b in ("1", "2", "10")]


def test_a_list_of_one_key_is_that_key(frame):
    described = ogive.describe(frame, by=["b"])
    assert described.to_bytes() == ogive.describe(frame, by="b").to_bytes()
    assert (described.by, list(described.groups)) == ("b", ["1", "2", "10"])


def test_arrays_and_folders_make_keys(frame, tmp_path):
    for a, rows in frame.dropna(subset="a").groupby("a"):
        (tmp_path / f"a={a}").mkdir()
        np.savez(tmp_path / f"a={a}" / "t.npz", **{n: rows[n].to_numpy() for n in "bwx"})
    described = ogive.describe(tmp_path, by=["b", "a", "w"])
    assert figures(described) == expected(frame.dropna(subset="a"), "b", "a", "w")


def test_weights(frame):
    groups = ogive.describe(frame, by=["b", "t:year"], weights="w").groups
    rows = frame[(frame["b"] == 10) & (frame["t"].dt.year == 2019)]
    mean = np.average(rows["x"], weights=rows["w"])
    assert groups["10", "2019"]["x"].mean == pytest.approx(mean)


def test_each_key_is_typed_from_all_rows(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("k,c,x\n1.0,US,1\n1,US,2\n1.50,NA,3\n,GB,4\n")
    assert figures(ogive.describe(path, by=["k", "c"])) == {
        ("1", "US"): (2, 2),
        ("1.5", "NA"): (1, 3),
        (None, "GB"): (1, 4),
    }
    as_text = ogive.describe(path, by=["c", "k"], types={"k": "text"}, columns="x")
    assert ("US", "1.0") in list(as_text.groups)


def test_a_file_may_lack_a_key(tmp_path):
    (tmp_path / "1.csv").write_text("a,t,x\np,2020-01-05,1\n")
    (tmp_path / "2.csv").write_text("a,x\np,2\n")
    (tmp_path / "3.csv").write_text("x\n3\n")
    described = ogive.describe(tmp_path, by=["a", "t:month"], columns="x")
    assert figures(described) == {
        ("p", "2020-01"): (1, 1),
        ("p", None): (1, 2),
        (None, None): (1, 3),
    }
    assert any("lack 't'" in note for note in described.notes)


@pytest.mark.parametrize("by", [["a", "t:week"], "t:week"])
def test_saved_results_merge(frame, by, tmp_path):
    halves = [
        ogive.describe(written(rows, form, tmp_path), by=by, columns="x")
        for rows, form in ((frame[:2500], "csv"), (frame[2500:], "parquet"))
    ]
    merged = ogive.from_bytes(halves[0].to_bytes()) + pickle.loads(pickle.dumps(halves[1]))
    weeks = frame["t"].dt.strftime(PATTERNS["week"])
    oracle = expected(frame, weeks) if by == "t:week" else expected(frame, "a", weeks)
    assert figures(ogive.from_bytes(merged.to_bytes())) == oracle
    with pytest.raises(ValueError, match="the groups are by 't:day', not"):
        merged.merge(ogive.describe(frame, by="t:day", columns="x"))


def test_a_dask_frame(frame):
    dd = pytest.importorskip("dask.dataframe")
    lazy = dd.from_pandas(frame, npartitions=3)
    described = ogive.describe(lazy, by=["b", "t:month"], exclude=["[atw]"])
    assert list(described) == ["b", "x"]
    assert figures(described) == expected(frame, "b", frame["t"].dt.strftime("%Y-%m"))


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("period", PATTERNS)
def test_periods(frame, period, form, tmp_path):
    path = written(frame, form, tmp_path)
    described = ogive.describe(path, by=f"t:{period}", columns="x")
    oracle = expected(frame, frame["t"].dt.strftime(PATTERNS[period]))
    assert list(figures(described).items()) == list(oracle.items())


def test_the_times_are_described_in_each_period(frame):
    group = ogive.describe(frame, by="t:month").groups["2016-01"]
    assert group["t"].min == frame["t"][frame["t"] >= "2016-01-01"].min()


def test_more_times_than_there_may_be_groups(tmp_path):
    times = pd.Series(pd.date_range("2020-01-01", periods=50_000, freq="61s"))
    frame = pd.DataFrame({"t": times, "x": np.arange(times.size)})
    described = ogive.describe(written(frame, "csv", tmp_path), by="t:day")
    assert figures(described) == expected(frame, times.dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%y"])
def test_the_last_row_settles_the_order_of_day_and_month(spelling, tmp_path):
    days = pd.Series(pd.date_range("2020-01-01", "2020-12-13"))
    days = pd.concat([days[days.dt.day <= 12], days[-1:]])
    frame = pd.DataFrame({"t": days.dt.strftime(spelling), "x": np.arange(days.size)})
    described = ogive.describe(written(frame, "csv", tmp_path), by="t:month", columns="x")
    assert figures(described) == expected(frame, days.dt.strftime("%Y-%m"))


def test_each_file_keeps_its_order_of_day_and_month(tmp_path):
    (tmp_path / "1.csv").write_text("t,x\n01/02/2020,1\n13/02/2020,2\n")
    (tmp_path / "2.csv").write_text("t,x\n01/02/2020,3\n02/13/2020,4\n")
    described = ogive.describe(tmp_path, by="t:month", columns="x")
    assert figures(described) == {"2020-01": (1, 3), "2020-02": (3, 4)}


def test_a_stray_time_has_no_period_and_is_noted(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("t,x\n" + "2020-01-05,1\n" * 50 + "soon,2\n")
    described = ogive.describe(path, by="t:year", columns="x")
    assert figures(described) == {"2020": (50, 1), None: (1, 2)}
    assert any("soon" in note for note in described.notes)


def test_a_column_that_has_the_name_wins(tmp_path):
    assert list(ogive.describe({"t:day": [5], "t": [6]}, by="t:day").groups) == ["5"]
    (tmp_path / "1.jsonl").write_text('{"t": "2020-01-01", "x": 1}\n')
    (tmp_path / "2.jsonl").write_text('{"t": "2020-01-01", "x": 2, "t:day": "Monday"}\n')
    described = ogive.describe(tmp_path, by="t:day")
    assert figures(ogive.from_bytes(described.to_bytes())) == {"Monday": (1, 2), None: (1, 1)}


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("b:day", "column 'b' is no datetime"),
        ("a:year", "column 'a' is no datetime"),
        ("t:quarter", "'quarter' is no period to group 't' by; there are hour, day"),
        ("u:day", "there is no column 'u'"),
        (["a", "a"], "by 'a' twice"),
    ],
)
def test_refusals(frame, form, by, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        ogive.describe(written(frame[:50], form, tmp_path), by=by, columns="x")


def test_the_limit_counts_combinations():
    numbers = np.arange(250 * 250)
    with pytest.raises(ValueError, match="more than 10,000 groups"):
        ogive.describe({"a": numbers % 250, "b": numbers // 250}, by=["a", "b"])


def test_a_limit_reached_by_unsettled_dates_names_its_remedy(tmp_path):
    path = tmp_path / "t.csv"
    rows = [f"{k},{d}/{m}/2020\n" for k in range(300) for d in range(1, 13) for m in range(1, 13)]
    path.write_text("k,t\n" + "".join(rows))
    with pytest.raises(ValueError, match="either order; --date-format"):
        ogive.describe(path, by=["k", "t:month"], columns="k")
    settled = ogive.describe(path, by=["k", "t:month"], columns="k", date_format="dmy")
    assert len(settled.groups) == 300 * 12


def test_the_command(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('"a,b",c,x\np,,1\n')
    document = json.loads(run("describe", path, "--by", "a,b", "--by", "c", "--json").stdout)
    assert document["by"] == ["a,b", "c"]
    assert [group["value"] for group in document["groups"]] == [["p", None]]
    assert document == ogive.describe(path, by=["a,b", "c"]).to_dict()
    assert_one_line(run("describe", path, "--by", "x:day"), "no datetime")
