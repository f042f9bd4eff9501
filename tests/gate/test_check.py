"""`ogive.check` passes ordinary tables, and names the column and the check of each fault."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ogive
from ogive.tables.sampling import surprise
from tests.gate.tables import day, found, in_rows
from tests.helpers.paths import FLIGHTS, ROOT

DAYS = 16


def saved(table, **options):
    return ogive.from_bytes(ogive.describe(table, **options).to_bytes())


@pytest.fixture(scope="module")
def history():
    return [saved(day(n, 600 if n % 7 == 5 else 1000 + n)) for n in range(DAYS)]


@pytest.fixture(scope="module")
def baseline():
    return saved(day(0, 5000, seed=1))


FAULTS = {
    "sentinel": ("price", "range", lambda t: in_rows(t, "price", 50, lambda _: -9999)),
    "one sentinel": ("weight", "range", lambda t: in_rows(t, "weight", 5000, lambda _: -9999)),
    "negative": ("price", "range", lambda t: in_rows(t, "price", 50, lambda _: -1)),
    "some scaled": ("price", "range", lambda t: in_rows(t, "price", 33, lambda x: x * 1000)),
    "shifted": ("weight", "shape", lambda t: t.assign(weight=t.weight + 3)),
    "default": ("weight", "frequency", lambda t: in_rows(t, "weight", 10, lambda _: 50)),
    "infinite": ("weight", "infinite", lambda t: in_rows(t, "weight", 50, lambda _: np.inf)),
    "nulls": ("city", "missing", lambda t: in_rows(t, "city", 50, lambda _: None)),
    "new label": ("city", "categories", lambda t: in_rows(t, "city", 50, lambda _: "Molde")),
    "label gone": ("city", "categories", lambda t: t.replace({"Bodø": "Oslo"})),
    "swapped": ("city", "frequency", lambda t: t.replace({"Bergen": "Oslo", "Oslo": "Bergen"})),
    "new code": ("stars", "categories", lambda t: in_rows(t, "stars", 50, lambda _: 6)),
    "relabelled": ("buyer", "categories", lambda t: t.assign(buyer=t.buyer.str.upper())),
    "constant": ("is_gift", "constant", lambda t: t.assign(is_gift=False)),
    "repeats": ("id", "unique", lambda t: in_rows(t, "id", 50, lambda x: x + 1)),
    "truncated": ("token", "length", lambda t: t.assign(token=t.token.str[:12])),
    "epoch": ("time", "range", lambda t: in_rows(t, "time", 50, lambda _: pd.Timestamp(0))),
    "type": ("price", "type", lambda t: t.assign(price="about " + t.price.astype(str))),
    "gone": ("stars", "columns", lambda t: t.drop(columns="stars")),
    "added": ("extra", "columns", lambda t: t.assign(extra=1)),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_own_column_and_no_other(fault, history, baseline):
    column, check, change = FAULTS[fault]
    faulty = ogive.describe(change(day(DAYS, seed=1)))
    for against in (baseline, history[-3:], history):
        assert found(ogive.check(faulty, against)) == [(column, check)]


@pytest.mark.parametrize("periods", [1, 2, 3, 8, DAYS])
def test_ordinary_days_pass_though_times_and_ids_move_on(periods, history):
    past = [saved(day(n, seed=1)) for n in range(periods)] if periods < 8 else history[-periods:]
    for seed in range(1, 5):
        result = ogive.check(day(DAYS, seed=seed), past)
        assert result.passed and result and result.periods == periods, result


@pytest.mark.parametrize("rows", [20, 200, 2000])
def test_random_samples_pass_both_ways(rows):
    flights = pd.read_csv(FLIGHTS)
    whole = saved(flights)
    for seed in range(5):
        sample = ogive.describe(flights.sample(rows, random_state=seed))
        assert found(ogive.check(sample, whole)) == found(ogive.check(whole, sample)) == []


def test_a_real_change_that_is_small_passes():
    rng = np.random.default_rng(0)
    before, after = rng.normal(0, 1, 200_000), rng.normal(0.05, 1, 200_000)
    assert stats.ks_2samp(before, after).pvalue < 1e-20
    assert ogive.check({"x": after}, {"x": before}).passed


def test_surprise_is_half_the_g_statistic():
    table = [[30, 170], [50, 950]]
    statistic = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")[0]
    assert surprise(0.15, 200, 0.05, 1000) == pytest.approx(statistic / 2)


def test_rows_are_judged_only_by_a_history(history, baseline):
    few = day(DAYS, 10, seed=1)
    assert ogive.check(few, baseline).passed
    assert [each.message for each in ogive.check(few, history).failures] == [
        "the number of rows is 10; it was 600 to 1,015 in the last 16 periods"
    ]
    assert ogive.check(day(DAYS, 600), history).passed
    assert found(ogive.check(day(DAYS, 2000), history)) == [(None, "rows")]


def test_doubled_rows_show_against_one_baseline(baseline):
    assert found(ogive.check(pd.concat([day(1, seed=1)] * 2), baseline)) == [(None, "duplicates")]


def test_times_that_stand_still(history):
    again = day(DAYS).assign(time=day(DAYS - 1).time)
    for past in (history, history[::-1], history[-2:]):
        assert ("time", "stale") in found(ogive.check(again, past))


def test_a_column_that_goes_missing_without_its_companion(history):
    new = day(DAYS, seed=1)
    both = in_rows(in_rows(new, "sent", 10, lambda _: np.nan), "packed", 10, lambda _: np.nan)
    assert ogive.check(both, history).passed
    assert found(ogive.check(both.assign(packed=new.packed), history)) == [("sent", "missing")]


def test_one_bad_night_does_not_hide_the_next(history):
    def broken(number):
        return in_rows(day(number, 100), "price", 20, lambda _: -9999)

    result = ogive.check(broken(DAYS + 1), [*history, broken(DAYS)])
    assert found(result) == [(None, "rows"), ("price", "range")]
    assert all("all but one of the last 17" in each.message for each in result.failures)


def test_the_message_says_what_moved():
    past = [{"air_time": np.arange(20 + n, 270 + n).repeat(2)} for n in range(5)]
    new = np.arange(22, 272).repeat(2)
    new[:10] = -9999
    (failure,) = ogive.check({"air_time": new}, past[::-1]).failures
    assert failure.message == (
        "air_time: the minimum is -9999 in 2% of rows; it was 20 to 24 in the last 5 periods"
    )


@pytest.mark.parametrize("rows", [15_000, 100_000])
def test_more_labels_than_a_summary_lists(rows):
    def labels(prefix, seed):
        numbers = np.random.default_rng(seed).integers(0, 5000, rows)
        return saved({"label": np.strings.add(prefix, numbers.astype(str))})

    before = labels("a", 0)
    assert ogive.check(labels("a", 1), before).passed
    assert found(ogive.check(labels("b", 1), before)) == [("label", "categories")]


class TestGroups:
    @staticmethod
    def broken():
        new = day(3, 2000, seed=1)
        return new.assign(weight=new.weight + 5 * (new.city == "Bodø"))

    def test_a_fault_in_one_group_shows_only_there(self):
        past = [day(n, 2000, seed=1) for n in range(3)]
        assert ogive.check(self.broken(), past).passed
        for result in (
            ogive.check(self.broken(), past, by="city"),
            ogive.check(self.broken(), [saved(each, by="city") for each in past]),
        ):
            (failure,) = result.failures
            assert (failure.column, failure.group) == ("weight", {"city": "Bodø"})
            assert failure.message.endswith("(where city is 'Bodø')")

    def test_groups_that_cannot_be_checked_are_pointed_out(self, baseline):
        result = ogive.check(self.broken(), baseline, by="city")
        assert "groups could not be checked" in result.notes[0]

    def test_a_key_that_is_gone_is_a_failure(self):
        result = ogive.check(day(1, seed=1).drop(columns="city"), saved(day(0, seed=1), by="city"))
        assert found(result) == [("city", "columns")]

    def test_a_combination_that_is_gone(self):
        new = day(1, 2000, seed=1).query("not (city == 'Bodø' and is_gift)")
        result = ogive.check(new, day(0, 2000, seed=1), by=["city", "is_gift"])
        assert [(each.check, each.group) for each in result.failures] == [
            ("groups", {"city": "Bodø", "is_gift": "true"})
        ]


def test_weighted_samples_pass_and_a_change_in_the_weights_shows():
    def table(seed, favoured=1):
        rows = day(0, 3000, seed)[["city", "price", "buyer"]]
        weights = np.random.default_rng(seed).exponential(size=3000)
        return rows.assign(w=weights * np.where(rows.city == "Bodø", favoured, 1))

    before = saved(table(1), weights="w")
    assert all(ogive.check(table(seed), before).passed for seed in range(2, 10))
    assert found(ogive.check(table(2, favoured=4), before)) == [("city", "frequency")]


def test_a_list_of_records_or_of_numbers_is_one_baseline():
    records = day(0, 50).to_dict("records")
    assert ogive.check(records, records).periods == ogive.check([1, 2], [1, 2]).periods == 1
    assert ogive.check({"x": [1]}, [{"x": [1]}, {"x": [1]}]).periods == 2


@pytest.mark.parametrize("empty", [[], {}, pd.DataFrame(), day(0).head(0)])
def test_an_empty_table_fails_and_is_no_baseline(empty, baseline):
    assert found(ogive.check(empty, baseline)) == [(None, "empty")]
    with pytest.raises(ogive.OgiveError):
        ogive.check(baseline, empty)


@pytest.mark.parametrize(
    "values",
    [
        np.array([-1e308, 1e308, 5e-324, 0]),
        np.array([np.inf, -np.inf]),
        np.array([2**64 - 1, 2**64 - 2, 0], np.uint64),
        np.array(["0001-01-01", "9999-12-31"], "M8[D]"),
        np.array([1, 10**18], "m8[ns]"),
        np.array([np.nan]),
        np.array([0.1, 0.7], np.float32),
    ],
    ids=lambda values: str(values.dtype),
)
def test_extreme_values(values):
    table = {"x": np.tile(values, 100)}
    plain = {"x": np.arange(400).astype(values.dtype)}
    for periods in (1, 6):
        assert ogive.check(table, [table] * periods).passed
        assert not ogive.check(table, [plain] * periods).passed
        assert ogive.check(plain, [table] * periods).columns == ["x"]


def test_a_released_baseline_is_used_for_what_it_holds():
    path = ROOT / "tests/fixtures/format2/description.ogive"
    result = ogive.check(path, path)
    assert result.passed
    assert any("could not be fully checked" in note for note in result.notes)
    assert {each.check for each in ogive.check({"other": [1]}, path).failures} == {"columns"}
