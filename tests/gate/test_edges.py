"""Faults that resemble ordinary change, ordinary change that resembles a fault, and odd rules."""

import datetime
import tomllib

import numpy as np
import pandas as pd
import pytest

import ogive
from ogive.gate.learning import learnt_rules
from ogive.gate.profile import Period
from ogive.tables.sampling import row_worth
from tests.gate.tables import found
from tests.helpers.command import run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def learnt(*tables):
    described = [ogive.describe(each) for each in tables]
    return tomllib.loads(learnt_rules([Period(each, list(each)) for each in described], []))


@pytest.mark.parametrize(
    ("low", "high", "factor", "offset"),
    [(100, 900, 10, 0), (0, 31, 1.8, 32), (10**6, 9 * 10**6, 9.5, 0)],
)
def test_integers_in_another_unit_are_not_ids(rng, low, high, factor, offset):
    before, now = rng.integers(low, high, (2, 3000))
    converted = np.rint(now * factor + offset).astype(int)
    assert found(ogive.check({"x": converted}, {"x": before})) == [("x", "range")]


@pytest.mark.parametrize(("copies", "step"), [(1, 1), (1, 4), (3, 1)])
def test_ids_that_go_on_pass_against_one_baseline(copies, step):
    before = np.repeat(np.arange(50_000, 51_000), copies)
    now = np.repeat(np.arange(51_000, 52_000, step), copies)
    assert ogive.check({"id": now}, {"id": before}).passed


def test_row_numbers_do_not_judge_the_number_of_rows():
    before = {"row": np.arange(1000)}
    assert ogive.check({"row": np.arange(500)}, before).passed
    assert not ogive.check({"row": np.arange(1000) // 2}, before).passed


def test_doubled_rows_show_in_columns_of_few_values(rng):
    before, now = (pd.DataFrame(rng.integers(0, 8, (5000, 6)), columns=[*"abcdef"]) for _ in "12")
    assert ogive.check(now, before).passed
    assert found(ogive.check(pd.concat([now, now]), before)) == [(None, "duplicates")]


def test_text_that_is_cut_to_a_width(rng):
    def texts(lengths, width=None):
        return {"text": [rng.bytes(int(each)).hex()[:width] for each in lengths]}

    assert found(ogive.check(texts([16] * 300, 30), texts([16] * 300))) == [("text", "length")]
    lengths = 8 + rng.lognormal(3, 0.8, (20, 500))
    history = [ogive.describe(texts(each)) for each in lengths[:14]]
    assert all(ogive.check(texts(each), history).passed for each in lengths[14:])
    even = [texts([*[8] * 490, *rng.integers(200, 300, 10)], width) for width in [None] * 7 + [255]]
    assert "the longest text has 255" in ogive.check(even[-1], even[:-1]).failures[0].message


def test_a_few_heavy_weights_make_a_small_sample(rng):
    def table():
        columns = {"x": rng.normal(size=2000), "c": rng.choice([*"abc"], 2000)}
        return {**columns, "w": rng.lognormal(0, 2.5, 2000)}

    first = table()
    kish = first["w"].sum() ** 2 / (first["w"] ** 2).sum()
    assert row_worth(ogive.describe(first, weights="w")) == pytest.approx(kish / 2000)
    assert all(ogive.check(table(), table(), weights="w").passed for _ in range(10))
    assert ogive.compare(first, table(), weights="w")["x"].sampling > 1.358 / kish**0.5


@pytest.mark.parametrize("values", [np.arange(1, 201) * 1e200, 2**62 + np.arange(400) // 2 * 3])
def test_huge_numbers_pass_against_themselves_and_their_own_rules(values):
    table = {"x": values}
    assert ogive.check(table, table, rules=learnt(table)).passed


def test_a_column_with_a_rule_must_be_there_and_none_is_learnt_if_it_comes_and_goes():
    without = {"y": [1, 2] * 50}
    history = [{**without, "x": [3] * 100}, without, {**without, "x": [3] * 100}]
    rules = {"columns": {"x": {"max_missing": 0}}}
    assert found(ogive.check(without, history, rules=rules)) == [("x", "columns")]
    assert ogive.check(without, history, rules=learnt(*history)).passed


def test_a_rule_that_is_not_applied_is_noted():
    table = {"x": [5] * 30, "y": [1] * 30}
    result = ogive.check(table, exclude="x", rules={"columns": {"x": {"max": 1}}})
    assert result.notes == ["The rules for 'x' were not applied: each is left out."]


def test_text_among_numbers_is_not_an_allowed_value(tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "1\n2\n" * 500 + "oops\n")
    rules = {"columns": {"x": {"allowed": [1, 2]}}}
    assert found(ogive.check(tmp_path / "t.csv", rules=rules)) == [("x", "categories")]


def test_the_earliest_time_is_a_bound_in_any_zone():
    zone = datetime.timezone(datetime.timedelta(hours=5))
    rules = {"columns": {"x": {"min": datetime.datetime.min.replace(tzinfo=zone)}}}
    assert ogive.check({"x": np.array(["2024-01-03"], "M8[D]")}, rules=rules).passed


def test_a_table_that_is_its_own_baseline_is_noted(tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "1\n2\n" * 50)
    assert "its own only baseline" in ogive.check(tmp_path / "t.csv", tmp_path / "*.csv").notes[0]


def test_rules_are_learnt_from_the_baseline_though_the_table_is_empty(tmp_path):
    new, old, rules = (tmp_path / name for name in ("new.csv", "old.csv", "rules.toml"))
    new.touch()
    old.write_text("x\n" + "1\n2\n" * 50)
    run("check", new, "--against", old, "--learn", rules)
    assert list(tomllib.loads(rules.read_text())["columns"]) == ["x"]


def test_weighted_ids_may_always_be_new(rng):
    def table():
        return {"id": [rng.bytes(6).hex() for _ in range(500)], "w": rng.lognormal(size=500)}

    assert ogive.check(table(), table(), weights="w").passed


def test_weights_that_leave_a_tiny_sample_are_noted():
    table = {"x": list(range(100)), "w": [10**6] + [1] * 99}
    assert "a sample of only 2 rows" in ogive.check(table, table, weights="w").notes[0]
