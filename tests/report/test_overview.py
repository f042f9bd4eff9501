"""Findings, the overview and groups in a terminal."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from rich.cells import cell_len

import ogive
from ogive.report import markdown, overview, plain, terminal
from ogive.report.screen import Screen
from ogive.report.view import DescriptionView
from tests.helpers.command import assert_one_line, run
from tests.helpers.paths import ROOT

FLIGHTS = ROOT / "examples/flights.csv"
AWKWARD = {
    "宽" * 50: ["宽" * 40] * 3,
    "a_long_name_" * 9: [2**63 - 1, -(2**63), 2**62],
    "ids": [10**9 + 1, 10**9 + 2, 10**9 + 3],
    "tiny": [-1.2345e-300, -1.23456e-200, np.inf],
    "huge": [-1.7e308, 0, 1.7e308],
    "times": np.array([1, 10**15, 10**18], "M8[ns]"),
    "moments": np.array([1, 2, 3], "M8[ps]"),
    "durations": np.array([-(10**18), -12345, 10**18], "m8[ns]"),
    "flags": [True, False, True],
    "nothing": [None] * 3,
    "\x1b[31m": ["\x1b]0;x\x07", "", "a\nb"],
}


def view_of(description):
    return DescriptionView(description, [0.5], [])


def table_of(description, width=80):
    return list(terminal.description_lines(view_of(description), Screen(width), "table"))


def line_of(lines, name):
    (line,) = [each for each in lines if each.startswith(name + " ")]
    return line


@pytest.mark.parametrize("by", [None, "flags"])
@pytest.mark.parametrize("width", [64, 80, 100, 200])
def test_each_column_takes_one_line_that_fits(width, by):
    description = ogive.describe(AWKWARD, by=by)
    lines = table_of(description, width)
    start = lines.index(line_of(lines, "column"))
    rows = lines[start + 1 : lines.index("", start)]
    assert len(rows) == len(AWKWARD) + (2 * (len(AWKWARD) - 1) if by else 0)
    assert max(map(cell_len, lines)) <= width
    assert all(line.isprintable() for line in lines)
    assert "nan" not in description._repr_html_()


def test_a_wider_terminal_shows_more():
    description = ogive.describe(AWKWARD)
    assert line_of(table_of(description), "ids").endswith("1000000001 to 1000000003")
    assert "1,000,000,001  1,000,000,002" in line_of(table_of(description, 200), "ids")


def test_the_figures_agree_with_pandas():
    frame = pd.read_csv(FLIGHTS)
    lines = run(FLIGHTS).stdout.splitlines()
    for name, values in frame.select_dtypes("number").items():
        words = line_of(lines, name).replace(",", "").split()
        ranked = np.quantile(values.dropna(), [0, 0.5, 1], method="inverted_cdf")
        assert float(words[2].strip("%")) == pytest.approx(100 * values.isna().mean(), abs=0.05)
        assert [float(word) for word in (words[3], *words[-3:])] == [values.nunique(), *ranked]
    assert "UA 17%" in line_of(lines, "carrier")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [5, 4000, 8000, 70_000])
def test_the_overview_has_the_columns_own_figures(size, weighted):
    random = np.random.default_rng(size)
    values = np.append(random.normal(size=size), [np.inf, 0.0, -0.0])
    weights = random.integers(0, 3, values.size) if weighted else None
    description = ogive.describe({"x": values}, weights=weights)
    column = description["x"]
    (row,) = overview.rows(view_of(description), 10)
    assert row.ranked == (column.min, column.quantile(0.5), column.max)
    assert row.distinct == "~" * (not column.distinct_exact) + f"{column.distinct:,}"
    assert ("~ marks an estimate" in table_of(description)[-1]) == (not column.distinct_exact)


def test_an_unknown_distinct_count_is_marked():
    lines = table_of(ogive.describe(pa.table({"x": [[1], [2]]})))
    assert line_of(lines, "x").split()[3:] == ["?", "values", "not", "kept"]


def test_more_than_six_columns_get_the_overview():
    six = {f"c{i}": [1, 2, 3, 4] for i in range(6)}
    cards = repr(ogive.describe(six))
    table = repr(ogive.describe(six | {"c6": [1, 2, 3, 4]}))
    assert cards.count("p50 2 ") == cards.count("distinct 4") == 6
    assert "p50" not in table and "min  median  max" in table
    assert all(each.endswith("the median of 1, 2, 3, 4 is 2, not 2.5.") for each in (cards, table))


def test_cards_have_the_figures_that_suit_each_type():
    shown = repr(ogive.describe({"n": [0, 0, 5], "t": ["a", "bcd", "a"], "b": [True, False, True]}))
    assert "distinct 2  zeros 2  commonest 0 (2)" in shown
    assert "distinct 2  length 1 to 3  mean length 1.67" in shown
    assert "true 67%" in shown


def test_a_kind_that_many_columns_have_is_told_once():
    description = ogive.describe({f"c{i}": [1, 1] for i in range(300)} | {"e": [None, None]})
    assert repr(description).splitlines()[2:5] == [
        "! 300 columns are constant: c0, c1, c2, c3, c4, c5 and 294 more.",
        "! e is empty: it is missing in all 2 rows.",
        "",
    ]
    findings = description.to_dict()["findings"]
    assert len(findings) == 301 and list(findings[0]) == ["kind", "column", "message"]


@pytest.mark.parametrize("layout", ["table", "cards"])
def test_groups_share_an_axis(layout):
    table = {"g": ["low"] * 50 + ["high"] * 50, "x": range(100), "t": list("aaab" * 10 + "b" * 60)}
    view = view_of(ogive.describe(table, by="g", columns=["x", "t"]))
    lines = list(terminal.description_lines(view, Screen(), layout))
    low, high = ([each for each in lines if each.startswith(f"  {g} ")] for g in ("low", "high"))
    assert re.search("█+", low[0]).end() == re.search("█+", high[0]).start()
    assert low[1].endswith("b  40%  a  60%") and high[1].endswith("b 100%  a   0%")


def test_a_value_that_a_group_conceals_still_counts_there():
    description = ogive.describe({"g": list("xxyy"), "t": list("aaab")}, by="g").concealed()
    row = list(overview.rows(view_of(description), 10))[1]
    assert [group.commonest for group in row.groups] == [[("a", 1)], [("a", 0.5)]]


def test_only_the_largest_of_very_many_groups_are_drawn():
    keys = [*range(1000), 777, 777]
    shown = repr(ogive.describe({"g": keys, "x": keys}, by="g"))
    assert len(shown.splitlines()) < 70
    assert "777 (3)" in shown and "\n  777 " in shown and "the other 968" in shown


def test_labels_of_several_keys():
    inner = ogive.describe({"x": [1, 2]})

    class Grouped(ogive.Description):
        by = ("a", "b")
        groups = property(lambda self: {("p", None): inner})

        def group_rows(self):
            return {("p", None): 2}

    description = Grouped(inner._table)
    document = plain.description_dict(description, [0.5])
    assert (document["by"], document["groups"][0]["value"]) == (["a", "b"], ["p", None])
    assert "1 group by a, b" in repr(description) and "\n  p, (missing) " in repr(description)
    assert "p, (missing)" in description._repr_html_()
    assert "| p, (missing) |" in "".join(markdown.description_lines(view_of(description)))
    assert description.to_pandas()["by_a"].tolist()[1] == "p"


def test_a_file_alone_means_describe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("t.csv", "bare", "show"):
        (tmp_path / name).write_text("x\n1\n")
    expected = run("describe", "t.csv", "--json").stdout
    for words in ("t.csv --json", "--json t.csv", "*.csv --json", "bare --json", "- --json"):
        assert run(*words.split(), stdin="x\n1\n").stdout == expected
    assert run((tmp_path / "t.csv").as_uri(), "--json").stdout == expected
    assert_one_line(run("absent.csv"), "absent.csv")
    assert "Missing argument" in run("show").stderr
