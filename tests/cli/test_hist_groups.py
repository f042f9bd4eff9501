"""`ogive hist --by`, against NumPy and pandas."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.helpers.command import assert_one_line, run


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    rows = 5000
    frame = pd.DataFrame(
        {
            "g": rng.choice(["p", "q", None], rows, p=[0.7, 0.2, 0.1]),
            "t": np.datetime64("2020-01-01") + rng.integers(0, 91, rows).astype("m8[D]"),
            "x": rng.normal(size=rows).round(1),
            "n": rng.integers(0, 100, rows),
            "word": rng.choice(list("abcde"), rows, p=[0.5, 0.3, 0.1, 0.07, 0.03]),
            "w": rng.integers(0, 4, rows) / 2,
        }
    )
    frame.loc[::50, "x"] = np.nan
    return frame


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hist")
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    return folder


def drawn(*arguments, stdin=None):
    result = run("hist", *arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def rows_of(frame, label):
    return frame[frame["g"].isna() if label is None else frame["g"] == label]


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("x", ["--range=-1,1", "--bins", 10]),
        ("x", ["--weights", "w"]),
        ("n", []),
        ("n", ["--log"]),
    ],
)
def test_counts_are_exact(frame, folder, file, column, options):
    document = drawn(folder / file, column, "--by", "g", *options)
    edges = document["edges"]
    assert [group["value"] for group in document["groups"]] == ["p", "q", None]
    for group in document["groups"]:
        rows = rows_of(frame, group["value"])
        values = rows[column]
        weights = rows["w"] if "--weights" in options else pd.Series(1, rows.index)
        assert group["counts"] == np.histogram(values, edges, weights=weights)[0].tolist()
        assert group["below"] == weights[values < edges[0]].sum()
        assert group["above"] == weights[values > edges[-1]].sum()
        assert (group["rows"], group["missing"]) == (len(rows), values.isna().sum())
    whole = drawn(folder / file, column, *options)
    assert {key: document[key] for key in whole} == whole


def test_times_by_their_own_period_from_a_pipe(frame, folder):
    text = (folder / "t.csv").read_text()
    document = drawn("-", "t", "--by", "g", "--by", "t:month", "--bins", 3, stdin=text)
    assert document["by"] == ["g", "t:month"]
    edges = pd.to_datetime(document["edges"]).to_numpy("M8[s]").astype(int)
    assert len(document["groups"]) == 9
    for group in document["groups"]:
        label, month = group["value"]
        times = rows_of(frame, label)["t"]
        seconds = times[times.dt.strftime("%Y-%m") == month].to_numpy("M8[s]").astype(int)
        assert group["counts"] == np.histogram(seconds, edges)[0].tolist()
        assert group["above"] == 0


def test_each_file_spells_its_keys_in_its_own_way(tmp_path):
    (tmp_path / "1.csv").write_text("t,x\n01/02/2020,1\n13/02/2020,2\n")
    (tmp_path / "2.csv").write_text("t,x\n01/02/2020,1\n02/13/2020,2\n")
    (tmp_path / "3.csv").write_text("x\n2\n")
    groups = drawn(tmp_path, "x", "--by", "t:month")["groups"]
    counts = {group["value"]: group["counts"] for group in groups}
    assert counts == {"2020-01": [1, 0], "2020-02": [1, 2], None: [0, 1]}


def test_text_has_the_commonest_values_of_the_whole_column(frame, folder):
    document = drawn(folder / "t.csv", "word", "--by", "g", "--bins", 3)
    assert [each["value"] for each in document["frequent"]["values"]] == ["a", "b", "c"]
    for group in document["groups"]:
        counts = rows_of(frame, group["value"])["word"].value_counts()
        assert (group["counts"], group["error"]) == (counts[["a", "b", "c"]].tolist(), 0)


def test_a_saved_result(frame, folder, tmp_path):
    saved = tmp_path / "t.ogive"
    assert run("describe", folder / "t.csv", "--by", "g", "--save", saved).exit_code == 0
    document = drawn(saved, "n", "--by", "g")
    for group in document["groups"]:
        counts, _ = np.histogram(rows_of(frame, group["value"])["n"], document["edges"])
        assert np.abs(group["counts"] - counts).max() <= group["error"] < 10
    assert "groups" not in drawn(saved, "n")
    assert_one_line(run("hist", saved, "n", "--by", "word"), "is grouped by 'g'")


@pytest.mark.parametrize("values", [(1, 2), ("a", "b")])
def test_bars_share_one_scale(values):
    low, high = values
    text = "g,x\n" + f"p,{low}\n" * 40 + f"p,{high}\n" * 10 + f"q,{high}\n" * 10 + "r,\n"
    lines = run("hist", "-", "x", "--by", "g", stdin=text).stdout.splitlines()
    assert [line for line in lines if line.startswith("g ")] == [
        "g = p: 50 values",
        "g = q: 10 values",
        "g = r: 0 values, 1 missing",
    ]
    tall, short, none, same = (line.count("█") for line in lines if line.startswith("  "))
    assert (short, none, same) == (tall // 4, 0, tall // 4)
    assert short > 5


def test_refusals(folder):
    path = folder / "t.csv"
    assert_one_line(run("hist", path, "n", "--by", "n"), "makes the groups")
    assert_one_line(run("hist", path, "wrod", "--by", "g"), "did you mean 'word'")
    many = ["--by", "t", "--by", "g", "--bins", 10_000]
    assert_one_line(run("hist", path, "x", *many), "choose fewer bins")
