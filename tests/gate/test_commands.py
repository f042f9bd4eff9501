"""`ogive check` with its rules, and `ogive trend`."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ogive
from tests.gate.tables import day, found, in_rows
from tests.helpers.command import assert_one_line, run

DAYS = 11


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate")
    (path / "history").mkdir()
    for number in range(DAYS):
        ogive.save(ogive.describe(day(number, 500, seed=1)), path / f"history/day-{number}.ogive")
    good = day(DAYS, 500, seed=1)
    good.to_csv(path / "good.csv", index=False)
    in_rows(good, "price", 25, lambda _: -9999).to_csv(path / "bad.csv", index=False)
    return path


@pytest.fixture(autouse=True)
def in_a_folder(folder, tmp_path, monkeypatch):
    for each in folder.iterdir():
        (tmp_path / each.name).symlink_to(each)
    monkeypatch.chdir(tmp_path)


def checked(*arguments, stdin=None):
    result = run("check", *arguments, "--json", stdin=stdin)
    document = json.loads(result.stdout)
    assert result.exit_code == (0 if document["passed"] else 1)
    return document


def failed(*arguments, stdin=None):
    return [(f["column"], f["check"]) for f in checked(*arguments, stdin=stdin)["failures"]]


def test_every_way_to_name_a_history():
    names = sorted(map(str, Path("history").iterdir()))
    repeated = [word for name in names for word in ("--against", name)]
    expected = ogive.check("bad.csv", "history/*.ogive").to_dict()
    assert expected["periods"] == DAYS and len(expected["failures"]) == 1
    for way in (["--against", "history"], ["--against", *names], repeated):
        assert checked("bad.csv", *way) == expected
    assert failed("-", "--against", "history", stdin=Path("good.csv").read_bytes()) == []


def test_a_glob_of_folders_has_a_period_for_each():
    for number in range(3):
        Path(f"date={number}").mkdir()
        for part in range(2):
            day(number, 250, seed=part + 1).drop(columns="id").to_parquet(f"date={number}/{part}")
    document = checked("date=2", "--against", "date=*")
    assert (document["passed"], document["periods"], document["rows"]) == (True, 2, 500)
    assert "left out of the history" in document["notes"][0]


@pytest.mark.parametrize("content", ["", "\n\n", "id,price\n", "[]"])
def test_an_empty_file_fails(content):
    Path("empty").write_text(content)
    assert failed("empty", "--against", "history") == [(None, "empty")]
    assert_one_line(run("check", "good.csv", "--against", "empty"), "no rows", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good.csv", "nothing to check against"),
        ("good.csv --against absent.ogive", "absent.ogive"),
        ("good.csv --against absent/*.ogive", "No file matches"),
        ("good.csv --against cut.ogive", "cut.ogive"),
        ("good.csv --against sketch.ogive", "not a description"),
        ("absent.csv --against history", "absent.csv"),
        ("good.csv bad.csv --against history", "one table"),
        ("good.csv --against history --exclude prise", "did you mean 'price'"),
        ("good.csv --against history --by cty", "did you mean 'city'"),
        ("good.csv --against history --decimal x", "decimal"),
        ("good.csv --against history --rules absent.toml", "absent.toml"),
        ("good.csv --learn cut.ogive", "--force"),
    ],
)
def test_an_error_exits_with_two(arguments, message):
    Path("cut.ogive").write_bytes(Path("history/day-0.ogive").read_bytes()[:-9])
    ogive.save(ogive.QuantileSketch(), "sketch.ogive")
    assert_one_line(run("check", *arguments.split()), message, status=2)


def test_text_stays_text_and_files_conceal_what_is_rare():
    hostile = "<b>|\x1b[31m*"
    pd.DataFrame({hostile: ["a", "b"] * 200}).to_csv("before.csv", index=False)
    after = ["a", "b", hostile] * 100 + ["secret"]
    pd.DataFrame({hostile: after}).to_csv("after.csv", index=False)
    for command, status in [
        ("check after.csv --against before.csv", 1),
        ("trend before.csv after.csv", 0),
    ]:
        result = run(*command.split(), "--html", "page.html")
        page = Path("page.html").read_text()
        assert result.exit_code == status and "secret" in result.stdout
        assert "\x1b" not in result.stdout + page
        assert "&lt;b&gt;|" in page and "<b>|" not in page and "secret" not in page
        run(*command.split(), "--html", "page.html", "--keep-values")
        assert "secret" in Path("page.html").read_text()
    markdown = run("check", "after.csv", "--against", "before.csv", "--format", "markdown").stdout
    assert "| categories | &lt;b&gt;\\|" in markdown
    run("check", "after.csv", "--learn", "rules.toml")
    assert list(tomllib.loads(Path("rules.toml").read_text())["columns"]) == [hostile]
    assert "secret" not in Path("rules.toml").read_text()


class TestRules:
    def test_learnt_rules_pass_a_good_day_and_fail_a_bad_one(self):
        result = run("check", "--against", "history", "--exclude", "token", "--learn", "rules.toml")
        assert result.exit_code == 0
        rules = tomllib.loads(Path("rules.toml").read_text())
        assert rules["ignore"] == ["token"] and rules["rows"]["min"] < 500 < rules["rows"]["max"]
        assert rules["columns"]["city"]["allowed"] == ["Bergen", "Bodø", "Oslo"]
        assert rules["columns"]["id"] == {"type": "number", "max_missing": 0, "unique": True}
        for against in ([], ["--against", "history"]):
            assert failed("good.csv", "--rules", "rules.toml", *against) == []
            assert failed("bad.csv", "--rules", "rules.toml", *against) == [("price", "range")]

    @pytest.mark.parametrize(
        "text",
        [
            'ignore = ["pr*"]',
            'skip = ["range", "frequency", "shape"]',
            '[columns.price]\nmin = -9999\nskip = ["frequency", "shape"]',
        ],
    )
    def test_a_rule_takes_the_place_of_a_check(self, text):
        Path("rules.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        assert failed("bad.csv", "--against", "history", "--rules", "rules.toml") == []

    @pytest.mark.parametrize(
        ("values", "holds", "breaks", "check"),
        [
            ([1, 5], "max = 5", "max = 4.99", "range"),
            ([2**53 + 1], "max = 9007199254740993", "max = 9007199254740992", "range"),
            (np.float32([0.1]), "max = 0.1", "max = 0.0999", "range"),
            (np.array([90], "m8[m]"), "min = 5400", "min = 5401", "range"),
            (np.array(["2024-01-31T12"], "M8[s]"), "max = 2024-01-31", "max = 2024-01-30", "range"),
            (
                np.array(["2024-01-31T12"], "M8[s]"),
                "min = 2024-01-31T13:00:00+01:00",
                "min = 2024-01-31T13:00:00",
                "range",
            ),
            (["a", "b", "b"], 'allowed = ["a", "b"]', 'allowed = ["b"]', "categories"),
            ([1, 2], 'allowed = [1, "2"]', "allowed = [1]", "categories"),
            ([1, None], "max_missing = 0.5", "max_missing = 0.49", "missing"),
            ([1, 1], "unique = false", "unique = true", "unique"),
            ([1.5], 'type = "number"', 'type = "integer"', "type"),
        ],
    )
    def test_a_stated_rule_is_exact(self, values, holds, breaks, check):
        table = ogive.describe({"x": values}).concealed()
        for rule, failures in ((holds, []), (breaks, [("x", check)])):
            rules = tomllib.loads(f"[columns.x]\n{rule}")
            assert found(ogive.check(table, rules=rules)) == failures

    def test_row_counts(self):
        assert found(ogive.check("good.csv", rules={"rows": {"min": 501}})) == [(None, "rows")]
        assert ogive.check(day(DAYS, 100, seed=1), "history", rules={"rows": {"min": 1}}).passed

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("", "no rule here"),
            ("ignored = []", "no key 'ignored'"),
            ('ignore = ["prise"]\n[columns.id]', "no column 'prise'"),
            ('ignore = "price"', "a list"),
            ("[columns.prise]", "did you mean 'price'"),
            ("[columns.price]\nminimum = 0", "no key 'minimum'"),
            ('[columns.price]\nmin = "0"', "without quotes"),
            ("[columns.price]\nmin = 2\nmax = 1", "above max"),
            ("[columns.price]\nmax = nan", "must be a number"),
            ("[columns.price]\nmax_missing = 5", "from 0 to 1"),
            ('skip = ["empty"]', "no check 'empty'"),
            ("rows = 5", "must be a table"),
            ("[rows", "not TOML"),
        ],
    )
    def test_bad_rules(self, text, message):
        Path("rules.toml").write_text(text)
        result = run("check", "good.csv", "--rules", "rules.toml")
        assert_one_line(result, "rules.toml", message, status=2)


class TestTrend:
    def test_the_figures_are_each_periods_and_only_the_bad_one_is_odd(self):
        document = json.loads(run("trend", "history/*", "bad.csv", "--json").stdout)
        labels = [f"history/day-{number}.ogive" for number in range(DAYS)]
        assert [each["label"] for each in document["periods"]] == [*labels, "bad.csv"]
        odd = [[failure["column"] for failure in each["odd"]] for each in document["periods"]]
        assert odd == [[]] * DAYS + [["price"]]
        (price,) = (each for each in document["columns"] if each["name"] == "price")
        for number, figures in enumerate(price["periods"][:DAYS]):
            values = day(number, 500, seed=1).price
            assert figures["distinct"] == values.nunique()
            assert figures["quantiles"]["0.25"] == np.quantile(values, 0.25, method="inverted_cdf")

    def test_one_table_cut_into_days(self):
        days = [day(number, 20 if number == 2 else 300, seed=1) for number in range(9)]
        pd.concat(days).to_parquet("all.parquet", index=False)
        lines = run("trend", "all.parquet", "--by", "time:day").stdout.splitlines()
        assert lines[:6] == [
            "9 periods, from 2024-01-01 to 2024-01-09; 1 is odd",
            "",
            "(table)",
            "  rows      ██▁██████  20 to 300",
            "              ^",
            "! 2024-01-03: the number of rows is 20; it was 300 in 8 other periods",
        ]
        assert max(map(len, lines)) <= 80

    def test_one_period_is_no_trend(self):
        assert_one_line(run("trend", "good.csv"), "two periods or more")
