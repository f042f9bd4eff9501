"""`ogive.compare`, and what sampling alone gives, against SciPy and against shuffling."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ogive
from tests.gate.tables import day
from tests.helpers.command import assert_one_line, run
from tests.helpers.paths import FLIGHTS


def variation(first, second):
    before, after = (pd.Series(side).value_counts(normalize=True) for side in (first, second))
    return before.sub(after, fill_value=0).abs().sum() / 2


def labels(numbers):
    return {"x": np.strings.add("v", numbers.astype(str))}


def test_sampling_is_kolmogorovs_critical_value():
    shift = ogive.compare({"x": np.arange(300)}, {"x": np.arange(600)})["x"]
    assert shift.sampling == pytest.approx(stats.kstwobign.ppf(0.95) / 200**0.5, rel=1e-3)
    assert shift.excess == pytest.approx(0.5 - shift.sampling)


@pytest.mark.parametrize("values", [2, 30, 1000])
def test_shuffling_seldom_exceeds_the_sampling_of_text(values):
    rng = np.random.default_rng(values)
    pool = rng.zipf(1.2, 1200) % values
    shuffled = [variation(*np.split(rng.permutation(pool), [200])) for _ in range(100)]
    sampling = ogive.compare(labels(pool[:200]), labels(pool[200:]))["x"].sampling
    assert np.quantile(shuffled, 0.95) <= sampling <= np.quantile(shuffled, 0.95) + 0.06


@pytest.mark.parametrize("rows", [50, 200, 2000])
def test_a_sample_of_the_baseline_does_not_fail(rows, tmp_path):
    pd.read_csv(FLIGHTS).sample(rows, random_state=0).to_csv(tmp_path / "some.csv", index=False)
    assert run("compare", FLIGHTS, tmp_path / "some.csv", "--fail-above", 0.1).exit_code == 0


@pytest.mark.parametrize("replaced", [0, 0.5, 1])
@pytest.mark.parametrize("spread", ["even", "zipf"])
def test_very_many_labels_get_an_estimate(spread, replaced):
    rng = np.random.default_rng(0)
    shape = (2, 100_000)
    first, second = rng.integers(0, 5000, shape) if spread == "even" else rng.zipf(1.2, shape)
    second = np.where(second % 10 < 10 * replaced, -second - 1, second)
    sides = [ogive.from_bytes(ogive.describe(labels(each)).to_bytes()) for each in (first, second)]
    shift = ogive.compare(*sides)["x"]
    true = variation(first, second)
    assert shift.bounds[0] <= true <= shift.bounds[1]
    assert shift.distance == pytest.approx(true, abs=0.13)
    assert shift.excess > 0.25 if replaced else shift.excess < 0.05


def test_groups_and_the_figures_before_and_after(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after = (day(0, 3000, seed)[["city", "weight"]] for seed in (1, 2))
    after = after.assign(weight=after.weight + 5 * (after.city == "Bodø"))
    before.to_parquet("a")
    after.to_parquet("b")
    assert run("compare", "a", "b", "--fail-above", 0.1).exit_code == 0
    result = run("compare", "a", "b", "--fail-above", 0.1, "--by", "city", "--json")
    document = json.loads(result.stdout)
    assert result.exit_code == 1 and document == ogive.compare("a", "b", by="city").to_dict()
    (weight,) = next(each for each in document["groups"] if each["value"] == "Bodø")["columns"]
    sides = [side.weight[side.city == "Bodø"] for side in (before, after)]
    assert weight["ks"] == pytest.approx(stats.ks_2samp(*sides).statistic)
    assert [weight[key]["mean"] for key in ("before", "after")] == pytest.approx(
        [side.mean() for side in sides]
    )
    run("describe", "a", "--save", "saved")
    assert_one_line(run("compare", "saved", "b", "--by", "city"), "groups by 'city'", status=2)
    assert_one_line(run("compare", "a", "absent"), "absent", status=2)
