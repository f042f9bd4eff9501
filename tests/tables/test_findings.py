"""Each kind of finding, and the ordinary columns that look a little like it."""

import re

import numpy as np
import pytest

import ogive

RNG = np.random.default_rng(0)
HUNDRED = list(range(100))
NORMAL = RNG.normal(50, 10, 5000).round(1)


def findings(values):
    return ogive.describe({"x": values}).findings


def with_some(values, value, count):
    return RNG.permutation(np.append(values, [value] * count))


@pytest.mark.parametrize(
    "values, kind, evidence",
    [
        (np.arange(500), "unique", "none of its 500 values repeats, so it may be a key"),
        ([f"id{n}" for n in range(30)] + [None], "unique", "but 1 is missing"),
        (np.arange(200_000), "nearly_unique", "of its 200,000 values differ"),
        ([7] * 5, "constant", "all 5 values are 7"),
        (["a", "a", None], "constant", "all 2 values are 'a'"),
        ([np.nan] * 4, "empty", "all 4 rows"),
        ([1.5, 2.5, None, None, None], "mostly_missing", "only 2 of 5 rows"),
        (with_some(NORMAL, -9999, 100), "sentinel", "-9999 in 2.0% of its values"),
        (with_some(RNG.integers(18, 90, 900), -1, 30), "sentinel", "run from 18 to 89"),
        (with_some(NORMAL, 3.4e38, 5), "sentinel", "3.4e+38"),
        (with_some(NORMAL, 5123.4, 1), "outliers", "one outlier, 5123.4"),
        (np.append(NORMAL, NORMAL[:150] * 1000), "outliers", "in 2.9% of its values"),
        ([1234567.5] * 3, "constant", "are 1234567.5."),
        ([0.5, *HUNDRED, *[9999999.0] * 5], "sentinel", "is 9999999 in"),
        ([0.5, *HUNDRED, *[-9999999.0] * 200], "sentinel", "is -9999999 in"),
        ([1e6 + n / 100 for n in HUNDRED] + [-999] * 5, "sentinel", "1000000 to 1000000.99"),
        (HUNDRED + [-999, 999] * 10, "sentinel", "from 0 to 99, and the mean is 49.5 "),
        (HUNDRED + [-9999, -999] * 10, "sentinel", "-9999 in 8.3% and -999 in 8.3%"),
        (HUNDRED + [999] * 10 + [5000], "sentinel", "beyond, the rest run from 0 to 99, and"),
        ([1, 2, 3, 4, 5] * 40 + [98, 99] * 10, "sentinel", "from 1 to 5, and the mean is 3 "),
        ([0] * 99 + [-999] * 5, "sentinel", "-999 in 4.8%"),
        ([1, 2, 3, 4, 5] * 40 + [-999], "outliers", "one outlier, -999"),
        (HUNDRED + [1e6] + [np.inf, -np.inf] * 20, "outliers", "one outlier, 1000000"),
        (["Red", "red", "RED", "rEd"], "variants", "and 1 more spelling"),
        (["Paris"] * 5 + ["paris"] * 2 + ["Rome"], "variants", "'Paris' (5) and 'paris' (2)"),
        (["New York"] * 3 + ["NewYork"], "variants", "'NewYork' (1)"),
    ],
)
def test_a_column_gets_the_one_finding_that_explains_it(values, kind, evidence):
    (found,) = findings(values)
    assert (found.kind, found.column) == (kind, "x")
    assert evidence in found.message


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        RNG.normal(size=100_000),
        RNG.lognormal(0, 1.5, 50_000),
        with_some(RNG.normal(1000, 5, 3000), 0, 1000),
        np.append(RNG.normal(0, 1, 500), RNG.normal(100, 1, 500)),
        RNG.integers(0, 10, 1000),
        RNG.integers(-1, 30, 1000),
        RNG.choice([-1, 1], 100),
        RNG.integers(0, 2, 1000).astype(bool),
        [0] * 990 + [1] * 10,
        RNG.integers(0, 10**6, 30),
        [*range(500), 17],
        list("aAbB") * 10,
        [9.99, 19.99, 29.99, 99.99] * 10,
        [9, 19, 49, 99] * 10,
        HUNDRED + [1590, 2000] * 10,
        np.array(["1970-06-01", "1975-06-01", "1980-06-01"] * 9, "M8[D]"),
        [1.5, 2.5, None, None],
        [3],
        [],
    ],
)
def test_an_ordinary_column_has_none(values):
    assert findings(values) == []


@pytest.mark.parametrize("size", [200, 400_000])
def test_a_sentinel_comes_with_the_figures_without_it(size):
    rest = RNG.uniform(20, 120, size)
    (found,) = findings(with_some(rest, -999, size // 50))
    pattern = r"(nearly all )?the rest run from (\S+) to (\S+),"
    about, low, high = re.search(pattern, found.message).groups()
    assert bool(about) == (size > 1000)
    ends = pytest.approx([rest.min(), rest.max()], rel=0.002 if about else 1e-5)
    assert [float(low), float(high)] == ends
    mean = float(found.message.partition("the mean is ")[2].split()[0])
    assert mean == pytest.approx(rest.mean(), rel=1e-4)


def test_a_date_that_stands_for_none():
    days = np.datetime64("2024-01-01") + RNG.integers(0, 300, 500)
    (found,) = findings(with_some(days, np.datetime64("1900-01-01"), 9))
    assert found.kind == "sentinel" and "1900-01-01" in found.message


def test_findings_are_first_in_the_text_and_listed_in_the_json():
    found = ogive.describe({"fine": NORMAL, "same": np.ones(NORMAL.size)})
    message = "same is constant: all 5,000 values are 1."
    assert found.to_dict()["findings"] == [
        {"kind": "constant", "column": "same", "message": message}
    ]
    assert repr(found).index(message) < repr(found).index("fine")


def test_weight_is_not_taken_for_rows():
    halves = ogive.describe({"x": [*HUNDRED, 1e6, 2e6]}, weights=[1] * 100 + [0.5, 0.5])
    assert "outliers as far as 2000000" in halves.findings[0].message
    weightless = ogive.describe({"x": [None] * 10 + HUNDRED}, weights=[1] * 10 + [0] * 100)
    assert weightless.findings == []
