"""`ogive bins fit --target`, against pandas."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from ogive.binning.bins import Bins
from tests.helpers.command import assert_one_line, run


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(2)
    rows = 4000
    strong = rng.normal(size=rows).round(3)
    y = (rng.random(rows) < 1 / (1 + np.exp(1 - strong))).astype(float)
    y[::41] = np.nan
    frame = pd.DataFrame(
        {
            "noise": rng.integers(0, 500, rows),
            "strong": strong,
            "y": y,
            "word": rng.choice(["a", "b"], rows),
            "w": rng.integers(0, 8, rows) / 4,
        }
    )
    frame.loc[::7, "strong"] = np.nan
    return frame


def fitted(folder, *arguments, stdin=None):
    result = run("bins", "fit", *arguments, "-o", folder / "bins.json", "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def check_against_pandas(document, frame, weights=None):
    frame = frame.dropna(subset="y")
    frame = frame.assign(weight=1 if weights is None else frame[weights])
    for column in document["columns"]:
        edges = [-np.inf, *column["cuts"], np.inf]
        codes = pd.cut(frame[column["name"]], edges, right=False, labels=False).fillna(len(edges))
        table = frame.groupby([codes, "y"])["weight"].sum().unstack()
        shares = table / table.sum()
        woe = np.log(shares[1] / shares[0])
        found = pd.DataFrame([*column["bins"], column["missing_bin"]]).query("count > 0")
        assert found["count"].tolist() == table.sum(axis=1).tolist()
        assert found["events"].tolist() == table[1].tolist()
        assert found["rate"].tolist() == pytest.approx((table[1] / table.sum(axis=1)).tolist())
        assert found["woe"].tolist() == pytest.approx(woe.tolist())
        assert column["information_value"] == pytest.approx(((shares[1] - shares[0]) * woe).sum())


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "npz", "pipe"])
def test_figures_equal_those_of_pandas(frame, form, weights, tmp_path):
    path = tmp_path / f"t.{form}"
    if form == "parquet":
        frame.to_parquet(path)
    elif form == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif form == "npz":
        np.savez(path, **{name: frame[name].to_numpy() for name in frame if name != "word"})
    else:
        frame.to_csv(path, index=False)
    options = ["--exclude", "w"] if weights is None else ["--weights", weights]
    source, stdin = ("-", path.read_text()) if form == "pipe" else (path, None)
    document = fitted(tmp_path, source, "--target", "y", *options, stdin=stdin)
    assert [(each["name"], len(each["bins"])) for each in document["columns"]] == [
        ("strong", 10),
        ("noise", 10),
    ]
    unranked = [] if form == "npz" else ["Only numbers are binned and ranked, and not 'word'."]
    assert document["notes"] == ["98 rows in which 'y' is missing are left out.", *unranked]
    check_against_pandas(document, frame, weights)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["--workers", 1]])
def test_files_that_differ(frame, workers, tmp_path):
    if workers:
        pytest.importorskip("distributed")
    data = tmp_path / "data"
    data.mkdir()
    pieces = [frame[:1500], frame[1500:3000].drop(columns="noise"), frame[3000:].drop(columns="y")]
    pieces[0].to_csv(data / "0.csv", index=False, sep=";", decimal=",")
    pieces[1].to_csv(data / "1.csv", index=False)
    pieces[2].to_csv(data / "2.csv", index=False)
    document = fitted(tmp_path, data, "--target", "y", "--exclude", "w", *workers)
    check_against_pandas(document, pd.concat(pieces))


def test_rows_without_a_target_move_no_cut(tmp_path):
    text = "x,y\n1,0\n2,1\n3,0\n4,1\n" + "100,\n" * 20
    (column,) = fitted(tmp_path, "--target", "y", "--max-bins", 2, stdin=text)["columns"]
    assert column["cuts"] == [3]


def test_only_a_bin_that_lacks_a_kind_of_row_is_smoothed(tmp_path):
    text = "x,y,w\n" + "1,0,.001\n" * 3 + "2,0,.001\n" + "2,1,.001\n" * 2
    for options in (["--exclude", "w"], ["--weights", "w"]):
        (column,) = fitted(tmp_path, "--target", "y", *options, stdin=text)["columns"]
        woes = [math.log((0.5 / 2) / (3.5 / 4)), math.log((2 / 2) / (1 / 4))]
        assert [each["woe"] for each in column["bins"]] == pytest.approx(woes)
        assert column["missing_bin"] == {"count": 0, "events": 0, "rate": None, "woe": 0}


@pytest.mark.parametrize(
    ("values", "options", "event", "events"),
    [
        (("1", "1.0", "0"), [], "1", 2),
        (("True", "True", "False"), [], "true", 2),
        (("True", "True", "False"), ["--event", "False"], "false", 1),
        (("Yes", "Yes", "No"), [], "Yes", 2),
        (("good", "good", "bad"), [], "bad", 1),
        (("good", "good", "bad"), ["--event", "good"], "good", 2),
    ],
)
def test_the_event(values, options, event, events, tmp_path):
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(values))
    target = fitted(tmp_path, "--target", "y", *options, stdin=text)["target"]
    assert (target["event"], target["events"], target["count"]) == (event, events, 3)


def test_the_file_works_as_one_without_a_target(frame, tmp_path):
    path = tmp_path / "t.csv"
    frame = frame.dropna(subset="y")
    frame.to_csv(path, index=False)
    fitted(tmp_path, path, "--exclude", "y", "--max-bins", 10)
    plain = (tmp_path / "bins.json").read_text()
    document = fitted(tmp_path, path, "--target", "y")
    text = (tmp_path / "bins.json").read_text()
    assert Bins.from_json(text).to_json() == plain
    saved = json.loads(text)
    assert saved["target"] == document["target"]
    assert saved["columns"][1] == document["columns"][0]
    run("bins", "apply", tmp_path / "bins.json", path, "-o", tmp_path / "coded.parquet")
    codes = pd.read_parquet(tmp_path / "coded.parquet")["strong"]
    strong = saved["columns"][1]
    counts = [each["count"] for each in [*strong["bins"], strong["missing_bin"]]]
    assert np.bincount(codes).tolist() == counts


def test_the_terminal(tmp_path):
    text = "x,y\n1,no\n1,no\n1,yes\n2.5,no\n2.5,yes\n,no\n"
    result = run("bins", "fit", "--target", "y", "-o", tmp_path / "b.json", stdin=text)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0] == "The event is y = yes, in 2 of 6 (33.3%)"
    assert lines[-3:] == [
        "below 2.5 3 33.3% +0.000",
        "from 2.5 2 50.0% +0.693",
        "missing 1 0% -0.405",
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,0\n2,1\n3,2\n", [], "'y' must have two values, and it has 3: '0', '1', '2'"),
        ("x,y\n1,1\n2,1\n", [], "it has 1: '1'"),
        ("x,y\n1,\n2,\n", [], "it has none"),
        ("x,y\n" + "".join(f"1,{y}\n" for y in range(100)), [], "it has more than 20"),
        ("x,y\n" + "".join(f"1,{y}\n" for y in range(50_000)), [], "it has more than 20"),
        ("x,y\n1,0\n2,1\n", ["--event", "2"], "no value '2'"),
        ("x,y\n1,0\n2,1\n", ["--columns", "y"], "no column to bin but the target"),
        ("x,y,w\n1,0,1\n2,1,0\n", ["--weights", "w"], "no row in which 'y' is '1' has weight"),
        ("x,Y\n1,0\n2,1\n", [], "did you mean 'Y'"),
    ],
    ids=range(9),
)
def test_refusals(text, options, message, tmp_path):
    output = tmp_path / "b.json"
    result = run("bins", "fit", "--target", "y", "-o", output, *options, stdin=text)
    assert_one_line(result, message)
    assert not output.exists()


def test_an_event_needs_a_target(tmp_path):
    result = run("bins", "fit", "--event", "1", "-o", tmp_path / "b.json", stdin="x\n1\n")
    assert_one_line(result, "--event needs --target")
