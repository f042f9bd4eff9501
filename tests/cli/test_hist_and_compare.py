"""`ogive hist` against NumPy, and `ogive compare` against SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from tests.helpers.command import assert_one_line, run
from tests.helpers.paths import FLIGHTS

FRAME = pd.read_csv(FLIGHTS)
DELAYS = FRAME.dep_delay.dropna()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(*arguments, stdin=None):
    result = run(*arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


class TestHist:
    @pytest.mark.parametrize(
        ("options", "edges"),
        [
            (["--bins", 7], np.linspace(-18, 420, 8)),
            (["--bins", 4, "--range=-10,10"], [-10, -5, 0, 5, 10]),
            (["--bins", 5, "--log"], np.geomspace(1, 420, 6)),
            (["--bins", 2, "--log", "--range", "1:100"], [1, 10, 100]),
            ([], np.arange(-18, 439, 19)),
        ],
    )
    def test_counts_are_numpys(self, options, edges):
        run("describe", FLIGHTS, "--save", "saved")
        for source in (FLIGHTS, "saved"):
            plain = found("hist", source, "dep_delay", *options)
            assert plain["edges"] == pytest.approx(edges) and plain["missing"] == 92
            assert plain["counts"] == np.histogram(DELAYS, plain["edges"])[0].tolist()
            assert [plain["below"], plain["above"]] == [
                sum(edges[0] > DELAYS),
                sum(edges[-1] < DELAYS),
            ]

    def test_weights_times_text_and_a_pipe(self):
        weighted = found("hist", FLIGHTS, "distance", "--bins", 3, "--weights", "hour")
        assert weighted["counts"] == np.histogram(FRAME.distance, 3, weights=FRAME.hour)[0].tolist()
        halves = found("hist", FLIGHTS, "time_hour", "--bins=2", "--range=2013-01-01,2013-01-31")
        assert halves["counts"][0] == sum(FRAME.time_hour < "2013-01-16")
        top = found("hist", FLIGHTS, "origin", "--bins", 1)["frequent"]["values"]
        assert top == [{"value": "EWR", "count": sum(FRAME.origin == "EWR")}]
        piped = found("hist", "-", stdin="3\n5\noops\n5\n")
        assert (piped["counts"], piped["strays"]) == ([1, 0, 2], 1)

    @pytest.mark.parametrize("cells", ["0.3\n0.30000000000000004", "-1e20\n-1e20"])
    def test_a_range_too_narrow_to_cut(self, cells):
        assert found("hist", "-", stdin=f"x\n{cells}\n")["counts"] == [2]

    def test_the_picture(self):
        lines = run(
            "hist", "-", "--bins=2", "--range=0,2", stdin="x\n0\n1\n2\n9\n"
        ).stdout.splitlines()
        assert [line.rstrip("█▌") for line in lines[1:]] == [
            "  0 to 1  1 ",
            "  1 to 2  2 ",
            "  above   1 ",
        ]
        assert len(lines[2]) == 80 and lines[1].count("█") == 34

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ([], "name a column"),
            (["nothing"], "no column 'nothing'"),
            (["hour", "--range", "9,1"], "--range takes"),
            (["hour", "--bins", 0], "--bins must be positive"),
            (["hour", "--log", "--range", "0,9"], "above zero"),
            (["origin", "--log"], "is text"),
        ],
    )
    def test_bad_arguments(self, arguments, message):
        assert_one_line(run("hist", FLIGHTS, *arguments), message)


class TestCompare:
    @pytest.fixture
    def frames(self):
        rng, frames = np.random.default_rng(0), []
        for name, size, shift in (("a", 60_000, 0), ("b", 40_000, 1)):
            frame = pd.DataFrame(
                {
                    "same": rng.integers(0, 9, size),
                    "moved": rng.normal(shift / 2, 1, size),
                    "holes": np.where(rng.random(size) < shift / 10, np.nan, rng.random(size)),
                    "word": rng.choice(["x", "y"], size, p=[0.5 + shift / 20, 0.5 - shift / 20]),
                }
            )
            frame.to_parquet(name)
            frames.append(frame)
        return frames

    def test_the_bounds_hold_and_the_worst_is_first(self, frames):
        run("describe", "a", "--save", "saved")
        columns = {each["name"]: each for each in found("compare", "saved", "b")["columns"]}
        assert list(columns) == ["moved", "holes", "word", "same"]
        for name in ("moved", "holes", "same"):
            true = ks_2samp(*(frame[name].dropna() for frame in frames)).statistic
            low, high = columns[name]["ks_bounds"]
            assert low - 1e-12 <= true <= high + 1e-12 and high - low <= 0.004 * (name != "same")
        cuts = np.quantile(frames[0].moved, np.arange(1, 10) / 10)
        before, after = (np.bincount(np.searchsorted(cuts, f.moved)) / len(f) for f in frames)
        assert columns["moved"]["psi"] == pytest.approx(
            sum((after - before) * np.log(after / before)), 0.02
        )
        assert columns["holes"]["missing_change"] == frames[1].holes.isna().mean()
        shares = [(frame.word == "x").mean() for frame in frames]
        assert columns["word"]["total_variation"] == pytest.approx(shares[1] - shares[0])

    @pytest.mark.parametrize(
        ("options", "status"),
        [
            (["0.25"], 0),
            (["0.15"], 1),
            (["0.08", "--columns", "holes"], 1),
            (["0.08", "--columns", "same"], 0),
        ],
    )
    def test_the_exit_status(self, frames, options, status):
        result = run("compare", "a", "b", "--fail-above", *options)
        assert (result.exit_code, "moved by more" in result.stderr) == (status, bool(status))
        assert "worst first" in result.stdout and max(map(len, result.stdout.splitlines())) <= 80

    def test_columns_that_went_or_changed_type(self, tmp_path):
        (tmp_path / "a").write_text("t,n,gone,kind,void\n2020-01-01,1,1,1,1\n2020-01-02,2,1,1,1\n")
        other = "t;n;kind;void\n2020-01-01 12:00;1,5;a;\n"
        columns = found("compare", "a", "-", stdin=other)["columns"]
        assert {each["name"]: each["problem"] or each["ks"] for each in columns} == {
            "gone": "only in a",
            "kind": "integer became text",
            "void": "no values in -",
            "t": 0.5,
            "n": 0.5,
        }

    def test_a_reversal_has_one_index_either_way(self, tmp_path):
        for name, ones in (("a", 95), ("b", 5)):
            (tmp_path / name).write_text("x\n" + "1\n" * ones + "0\n" * (100 - ones))
        for pair in ("ab", "ba"):
            assert found("compare", *pair)["columns"][0]["psi"] == pytest.approx(1.8 * np.log(19))

    def test_values_too_many_to_compare_are_pointed_out(self):
        for name in "ab":
            pd.DataFrame({"id": [f"{name}{n}" for n in range(5000)]}).to_parquet(name)
        plain = found("compare", "a", "b")
        assert plain["columns"][0]["total_variation_bounds"] == [0, 1]
        assert plain["columns"][0]["total_variation"] == pytest.approx(1, abs=0.02)
        assert "too many" in plain["notes"][0]
