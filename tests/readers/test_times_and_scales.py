"""Cells that have two meanings, which the rest of their column or their file chooses between."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.infer import dates
from ogive.readers.options import Sizes
from tests.helpers.command import run
from tests.helpers.requests import TINY, describe_with


@pytest.fixture(autouse=True)
def in_2026(monkeypatch):
    monkeypatch.setattr(dates, "this_year", lambda: 2026)


def table(cells, name="x"):
    return f"{name}\tother\n" + "".join(f"{cell}\t1\n" for cell in cells)


def values_of(column):
    return column.sketch.entries()[0]


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["08:15:00", "17:40:30.25"], ["8h15min", "17h40min30.25s"], None),
        (["12:05 AM", "1:30:05 pm"], ["5min", "13h30min5s"], None),
        (["-0:00:07", "136:10:05"], ["-7s", "136h10min5s"], None),
        (["-1 days +23:00:00", "2 days, 1:00:00"], ["-1h", "49h"], None),
        (["PT45S", "PT1H30M", "P1DT0.5H"], ["45s", "90min", "24h30min"], None),
        (["45m", "1h 30m", "2h5m3s"], ["45min", "90min", "2h5min3s"], None),
        (["1:23.456"], ["83.456s"], None),
        (["8:15", "24:00"], ["8h15min", "24h"], "hours and minutes"),
        (["7:30", "40:00"], ["7h30min", "40h"], "hours and minutes"),
        (["3:05", "45:12"], ["3min5s", "45min12s"], "minutes and seconds"),
        (["19:31", "1:02:03"], ["19min31s", "1h2min3s"], "minutes and seconds"),
    ],
)
def test_times_of_day_and_durations(read, cells, expected, note):
    found = read(table(cells))
    assert list(values_of(found["x"])) == [pd.Timedelta(each).to_numpy() for each in expected]
    assert note in found.notes[0] if note else not found.notes


def test_the_date_format_says_what_two_fields_are(read):
    assert read(table(["3:05"]), date_format="%M:%S")["x"].max == np.timedelta64(185, "s")
    assert read(table(["45:00"]), date_format="%H:%M")["x"].max == np.timedelta64(45, "h")


@pytest.mark.parametrize(
    "cells",
    [
        ["16:9", "4:3"],
        ["1:5", "6:10", "11:15", "16:20"],
        ["1:12345", "2:77"],
        ["1990s", "2000s"],
        ["5m", "100m"],
        ["P1D", "P2D"],
        ["2010-11", "2011-12"],
        ["2010-11", "2011-12", "2012-13"],
        ["2024-10", "2024-11", "2024-12", "2024-13"],
        ["Jan-05", "Jan-30"],
        ["1234-05", "5678-06"],
        ["1/2000", "1/2048"],
    ],
)
def test_text_that_only_looks_like_times(read, cells):
    assert dict(read(table(cells), header=1)["x"].frequent()) == dict.fromkeys(cells, 1)


@pytest.mark.parametrize("pattern", ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%Y-%b"])
def test_months_are_their_first_days(read, pattern):
    months = pd.date_range("2011-11-01", periods=15, freq="MS")
    found = read(table(months.strftime(pattern)))
    assert list(values_of(found["x"])) == list(months.to_numpy()) and "first day" in found.notes[0]


@pytest.mark.parametrize(
    ("pattern", "first", "count", "step"),
    [
        ("%y/%m/%d", "2023-11-01", 28, "D"),
        ("%y-%m-%d", "2024-01-15", 90, "D"),
        ("%y.%m.%d", "2011-03-02", 3, "D"),
        ("%y/%m/%d %H:%M", "1998-01-01", 300, "31D"),
        ("%y/%m/%d", "2005-01-01", 200, "17D"),
        ("%y/%m/%d", "2023-11-01", 3, "MS"),
        ("%y/%m/%d", "2021-01-05", 3, "370D"),
        ("%b-%y", "2022-11-01", 20, "MS"),
        ("%d/%m/%y", "2019-01-25", 60, pd.DateOffset(months=1)),
        ("%d/%m/%y", "2023-11-01", 28, "D"),
        ("%d/%m/%y", "2001-01-13", 200, "41D"),
        ("%d.%m.%y", "2020-01-01", 48, "MS"),
        ("%d/%m/%y", "2015-12-31", 8, "YE"),
        ("%m/%d/%y", "2024-01-10", 10, "D"),
    ],
)
def test_the_order_of_dates_with_short_years(read, pattern, first, count, step):
    days = pd.date_range(first, periods=count, freq=step)
    found = read(table(days.strftime(pattern)))
    assert list(values_of(found["x"])) == list(days.to_numpy()) and "two digits" in found.notes[-1]


def test_a_year_first_is_a_guess_that_an_option_settles(read):
    content = table(["23/11/01", "23/11/28"])
    assert "ambiguous" in read(content).notes[0] and "date_format='dmy'" in read(content).notes[0]
    assert str(read(content, date_format="dmy")["x"].min) == "2001-11-23"
    assert str(read(table(["23/11/01", "2024-01-31"]), date_format="ymd")["x"].min) == "2023-11-01"


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("x", [1945, 1962, 1985, 2003]),
        ("x", [1945, 1955]),
        ("x", [1928, 1950, 1999]),
        ("date_of_birth", [1930, 2003]),
        ("DOB", [1927, 2026]),
        ("x", [2024, 2028, 2035]),
        ("x", [2027, 2040, 2055]),
        ("x", [1995, 2005, 2027]),
        ("adobe", [2030]),
        ("maturity", [2045, 2054]),
    ],
)
def test_years_of_two_digits(read, name, years):
    found = read(table([f"13-Mar-{year % 100:02}" for year in years], name), by=name)
    expected = [datetime.date(year, 3, 13) for year in years]
    assert values_of(found[name]).tolist() == expected
    assert list(found.groups) == list(map(str, expected))


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        ("0.1 12.3% 0.25 50% 1", [0.1, 0.123, 0.25, 0.5, 1], "with fractions"),
        ("1e-2 50% 1.2", [0.01, 0.5, 1.2], "with fractions"),
        ("0,25 50,5%", [0.25, 0.505], "with fractions"),
        ("0 5% 50%", [0, 5, 50], "is in percent"),
        ("0.5 25 50%", [0.5, 25, 50], "with bare numbers"),
        ("1 50%", [1, 50], "with bare numbers"),
    ],
)
def test_percentages_and_fractions_are_on_one_scale(read, cells, expected, note):
    found = read(table(cells.split()))
    assert values_of(found["x"]).tolist() == expected and note in found.notes[0]


def test_one_scale_in_merges_histograms_and_bins(read, tmp_path, monkeypatch):
    saved = ogive.from_bytes(read(table(["50%", "75%"])).to_bytes())
    assert (saved + read(table(["0.25"])))["x"].mean == 0.5
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t").write_text(table(["50%", "0.25", "75%", "0.9"]))
    shown = json.loads(run("hist", "t", "x", "--range", "0,1", "--bins", "2", "--json").stdout)
    assert shown["counts"] == [1, 3]
    run("bins", "fit", "t", "-o", "bins.json")
    run("bins", "apply", "bins.json", "t", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["x"].to_pylist() == [1, 0, 2, 3]


CONVENTIONS = {
    "a.csv": 'x,y,k\n1.5,0.5,1.5\n"1,234",2.5,2\n',
    "b.csv": "x;y;k\n2,5;1,125;1,5\n1.235;3,750;2\n",
    "c.csv": 'x,y,k\n"3,5","4,5",2\n',
}


@pytest.mark.parametrize("sizes", [Sizes(), TINY, Sizes(small_file_bytes=0)])
def test_each_file_keeps_its_decimal_separator(tmp_path, sizes):
    for name, content in CONVENTIONS.items():
        (tmp_path / name).write_text(content)
    found = describe_with(sizes, tmp_path, by="k")
    assert values_of(found["x"]).tolist() == [1.5, 2.5, 3.5, 1234, 1235]
    assert values_of(found["y"]).tolist() == [0.5, 1.125, 2.5, 3.75, 4.5]
    sums = {label: group["x"].mean * group.rows for label, group in found.groups.items()}
    assert sums == pytest.approx({"1.5": 4, "2": 2472.5})


def test_each_file_keeps_its_separator_in_a_second_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in CONVENTIONS.items():
        (tmp_path / name).write_text(content)
    shown = run("hist", "*.csv", "x", "--range", "0,2000", "--bins", "2", "--json").stdout
    assert json.loads(shown)["counts"] == [3, 2]
    run("bins", "fit", "*.csv", "-o", "bins.json")
    run("bins", "apply", "bins.json", "*.csv", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["x"].to_pylist() == [0, 3, 1, 4, 2]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("contents", "values"),
    [
        (["k;v\na;1,5\n", "k,v\na,1.125\nb,2.375\n"], [1.125, 1.5, 2.375]),
        (["k,v\na,1.5\n", "k;v\na;1.234\nb;517\n"], [1.5, 517, 1234]),
    ],
)
def test_a_file_with_another_delimiter_inherits_no_separator(tmp_path, contents, values, order):
    for name, content in zip("ab", contents[::order], strict=True):
        (tmp_path / name).write_text(content)
    assert values_of(ogive.describe(tmp_path)["v"]).tolist() == values


def test_what_a_file_inherits_gets_a_note(tmp_path):
    (tmp_path / "a").write_text("k,v\na,25/01/2024\n")
    (tmp_path / "b").write_text("k,v\na,03/04/2024\n")
    found = ogive.describe(tmp_path)
    assert str(found["v"].max) == "2024-04-03" and "as in other files" in found.notes[0]


def test_weights_in_percent_are_fractions(tmp_path):
    (tmp_path / "a").write_text("x,w\n1,50%\n")
    (tmp_path / "b").write_text("x,w\n2,0.25\n")
    assert ogive.describe(tmp_path, weights="w")["x"].total_weight == 0.75


def test_a_year_last_that_might_be_first_gets_a_note(read):
    assert "date_format='ymd'" in read(table(["15.01.22", "15.02.23"])).notes[0]
