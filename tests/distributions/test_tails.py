"""The sketch's bound near the ends, and `quantile_bounds`. test_sketch.py tries more data."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import ogive
from ogive import QuantileSketch, binning
from ogive.cli.commands import app
from ogive.dask import hosted_state
from ogive.formats import container
from tests.helpers.oracles import SortedRanks, check_bounds, check_tails
from tests.helpers.paths import FIXTURES

FAR_AND_NEAR = np.array([0, 1e-6, 1e-4, 0.01, 0.5, 0.99, 0.9999, 0.999999, 1])


def without_tails(sketch):
    """The sketch as format 2 saves it."""
    kind, fields = container.unpack(sketch.to_bytes())
    del fields["body"]["tails"]
    return ogive.from_bytes(container.pack(kind, fields, version=2))


def test_describe_gives_the_far_tail_and_not_the_maximum(tmp_path):
    values = np.random.default_rng(0).lognormal(0, 2, 2_000_000)
    np.save(tmp_path / "values.npy", values)
    arguments = ["describe", str(tmp_path / "values.npy"), "--quantiles", "0.0001,0.9999", "--json"]
    (column,) = json.loads(CliRunner().invoke(app, arguments).stdout)["columns"]
    ordered = np.sort(values)
    for key, place in (("0.0001", 199), ("0.9999", -201)):
        assert ordered[place - 20] <= column["quantiles"][key] <= ordered[place + 20]
        lower, upper = column["quantile_bounds"][key]
        assert ordered[place - 45] <= lower <= ordered[place] <= upper <= ordered[place + 45]


@pytest.mark.parametrize("size", [5000, 70_000, 1_200_000])
@pytest.mark.parametrize("weight", [None, 3, 0.1])
def test_the_few_least_and_greatest_are_exact(isa, size, weight):
    values = np.random.default_rng(1).standard_cauchy(size)
    sketch = QuantileSketch().update(values, weight)
    places = np.array([0, 1, 2, 3, 4, size - 5, size - 4, size - 3, size - 2, size - 1])
    q = (places + 0.5) / size
    for found in (sketch.quantile(q), *sketch.quantile_bounds(q)):
        assert (found == np.sort(values)[places]).all()


def random_part(rng):
    size = int(2 ** rng.uniform(0, 17))
    values = rng.standard_cauchy(size) * 10 ** rng.uniform(-1, 3) + rng.normal() * 100
    kind = rng.integers(5)
    if kind == 0:
        values = np.round(values)
    elif kind == 1:
        values[rng.random(size) < rng.choice([0.3, 0.9, 0.999])] = values[0]
    elif kind == 2:
        values = np.sort(values)
    elif kind == 3:
        values[: rng.integers(3)] = rng.choice([-np.inf, np.inf])
    weights = [None, 10 ** rng.uniform(-6, 6, size), np.logspace(3, -9, size)][rng.integers(3)]
    return values, weights


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), epsilon=st.sampled_from([0.3, 0.01, 0.001]))
def test_any_tree_of_unlike_parts(seed, epsilon):
    rng = np.random.default_rng(seed)
    parts = [random_part(rng) for _ in range(rng.integers(1, 12))]
    sketches = [QuantileSketch(epsilon).update(*part) for part in parts]
    while len(sketches) > 1:
        first = sketches.pop(rng.integers(len(sketches)))
        second = sketches.pop(rng.integers(len(sketches)))
        merged = first + second
        assert (ogive.from_bytes(first.to_bytes()) + second).to_bytes() == merged.to_bytes()
        sketches.append(merged)
    values = np.concatenate([values for values, _ in parts])
    weights = np.concatenate([np.ones(v.size) if w is None else w for v, w in parts])
    check_tails(sketches, values, weights)


def test_a_deep_tree_stays_right_and_small():
    values = np.random.default_rng(2).standard_cauchy((256, 5000))
    level = [QuantileSketch().update(row) for row in values]
    while len(level) > 1:
        level = [a + b for a, b in zip(level[::2], level[1::2], strict=True)]
    check_tails(level, values.ravel())
    assert len(level[0].to_bytes()) < 1.3 * len(without_tails(level[0]).to_bytes())


def test_tails_survive_a_change_of_type():
    integers = np.random.default_rng(3).integers(2**55, 2**62, 300_000)
    floats = np.float32([0.5, 1e30])
    column = (ogive.describe({"x": integers}) + ogive.describe({"x": floats}))["x"]
    check_tails([column.sketch], np.concatenate([integers.astype("f8"), floats]))
    narrow = (integers >> 32).astype("i4")
    check_tails([QuantileSketch().update(narrow).update(0.5)], np.append(narrow, 0.5))


def test_bounds_have_the_shape_and_type_of_the_quantiles():
    days = QuantileSketch().update(np.array([3, 1, 2, 4], "M8[D]"))
    lower, upper = days.quantile_bounds([[0, 0.5], [0.51, 1]])
    assert lower.dtype == upper.dtype == "M8[D]"
    assert lower.astype(int).tolist() == upper.astype(int).tolist() == [[1, 2], [3, 4]]
    assert QuantileSketch().update([2**63 + 1]).quantile_bounds(0.5) == (2**63 + 1, 2**63 + 1)
    assert np.isnan(QuantileSketch().quantile_bounds([0.1, 0.2])).all()
    assert np.isnan(ogive.describe({"text": ["a"]})["text"].quantile_bounds(0.5)).all()
    with pytest.raises(ValueError, match="q must"):
        days.quantile_bounds(1.5)


def test_bounds_allow_for_the_rounding_of_float_weights():
    # Whether eight of these weights reach 0.8 of their total is a matter of rounding.
    sketch = QuantileSketch().update(np.arange(10), 0.1)
    assert sketch.quantile_bounds(0.8) == (7, 8)
    assert sketch.quantile_bounds(0.75) == (7, 7)


@pytest.mark.parametrize("version", [1, 2])
def test_a_sketch_saved_without_tails_shows_its_weaker_bounds(version):
    values = np.append(np.arange(20_000), [-7, 3])
    ranks = SortedRanks(values, np.append(np.ones(20_000), [2, 3]))
    old, new = (ogive.load(FIXTURES / f"format{n}" / "sketch.ogive") for n in (version, 3))
    for sketch in (old, new, ogive.from_bytes(old.to_bytes()), old + old, old + new):
        check_bounds(sketch, ranks, FAR_AND_NEAR)
    assert new.quantile_bounds(0.9999) == (19_997, 19_997)
    lower, upper = old.quantile_bounds(0.9999)
    assert lower < 19_990 and upper == 19_999


def test_a_description_saved_without_tails_prints_bounds_for_a_far_quantile(tmp_path):
    def without(fields):
        if isinstance(fields, dict):
            return {key: without(value) for key, value in fields.items() if key != "tails"}
        return [without(each) for each in fields] if isinstance(fields, list) else fields

    def printed(data):
        (tmp_path / "saved.ogive").write_bytes(data)
        arguments = ["show", str(tmp_path / "saved.ogive"), "--quantiles", "0.5,0.9999"]
        text = CliRunner().invoke(app, arguments).stdout.replace(",", "")
        found = re.search(r"p50 (.*?)\s\s+p99.99 (.*?)\s\s+max", text)
        return [[int(number) for number in shown.split(" to ")] for shown in found.groups()]

    values = np.random.default_rng(0).permutation(1_000_000) + 1
    data = ogive.describe({"x": values}).to_bytes()
    assert [len(shown) for shown in printed(data)] == [1, 1]
    kind, fields = container.unpack(data)
    median, (low, high) = printed(container.pack(kind, without(fields)))
    assert len(median) == 1
    assert low <= 999_900 <= high


def test_new_data_outweighs_an_old_sketch_and_the_result_stays_small():
    rows = np.random.default_rng(4).normal(size=(101, 30_000))
    sketch = without_tails(QuantileSketch().update(rows[0]))
    fresh = QuantileSketch().update(rows[0])
    for row in rows[1:]:
        sketch = ogive.from_bytes(sketch.update(row).to_bytes())
        fresh.update(row)
    ranks = SortedRanks(rows.ravel())
    check_bounds(sketch, ranks, FAR_AND_NEAR)
    assert 0.9e-4 <= ranks.fraction_above(sketch.quantile(0.9999), "right") <= 1.1e-4
    assert len(sketch.to_bytes()) <= len(fresh.to_bytes())


class TestWhatIsCutFromASketch:
    """The expected values are those of the release that wrote format 2."""

    values = (np.arange(200_000) * 7919 % 200_003).astype("f4") ** 2
    weights = np.arange(200_000) % 7 + 1

    @pytest.mark.parametrize(
        ("epsilon", "generate_quantiles", "roots"),
        [
            (0.01, False, [0, 34115, 67487, 100933, 134343, 167745, 200002]),
            (0.01, True, [0, 33369, 66751, 100169, 133585, 166984, 200002]),
            (0.001, False, [0, 33333, 66640, 99993, 133371, 166757, 200002]),
            (0.001, True, [0, 33333, 66640, 99993, 133297, 166681, 200002]),
        ],
    )
    def test_accumulators_keep_their_boundaries(self, epsilon, generate_quantiles, roots):
        accumulator = binning.QuantileAccumulator(epsilon, 6, generate_quantiles=generate_quantiles)
        parts = zip(np.split(self.values, 8), np.split(self.weights, 8), strict=True)
        for index, (values, weights) in enumerate(parts):
            if index % 2:
                (summary,) = binning.make_quantile_summaries([values], weights, epsilon / 2)
            else:
                summary = QuantileSketch(epsilon).update(values)
            accumulator.add_summary(0, summary)
        accumulator.flush(0, 1)
        assert np.sqrt(accumulator.get_buckets(1)[1]).round().tolist() == roots

    def test_cuts_are_the_same(self):
        cuts = QuantileSketch().update(self.values).cuts(5)
        assert np.sqrt(cuts).round().tolist() == [40058, 80041, 120083, 160097]

    def test_a_part_has_the_digest_that_checkpoints_hold(self):
        summary = QuantileSketch().update(self.values).to_bytes()
        assert hosted_state._digest("x", summary) == "94175f8062a76f30"

    def test_an_accumulators_summaries_have_tails_too(self):
        (summary,) = binning.make_quantile_summaries([self.values], self.weights, 0.01)
        accumulator = binning.QuantileAccumulator(0.01, 6)
        accumulator.add_summary(0, summary)
        check_tails([summary, accumulator.flush_summary(0, 1)], self.values, self.weights)
