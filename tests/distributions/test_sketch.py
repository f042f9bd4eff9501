import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive import QuantileSketch
from ogive.distributions import blocks
from ogive.distributions.summary import AT, BELOW, UP_TO, Summary
from tests.helpers.oracles import DTYPES, check_tails, exact_list, true_rank_error, values_of

SIZE = 400_000


def closing_in(rng):
    ordered = np.arange(SIZE, 0, -1.0)
    return np.where(np.arange(SIZE) % 2, ordered, -ordered)


def in_step_with_the_sample(rng):
    return np.where(np.arange(SIZE) % 11, rng.normal(size=SIZE), np.arange(SIZE) + 1e6)


DATA = {
    "normal": lambda rng: rng.normal(size=SIZE).astype("f4"),
    "sorted": lambda rng: np.sort(rng.normal(size=SIZE)),
    "reversed": lambda rng: np.arange(SIZE)[::-1] + 2**62,
    "tied": lambda rng: np.where(
        rng.random(SIZE) < 0.7, rng.integers(0, 9, SIZE), rng.random(SIZE)
    ),
    "heavy-tailed": lambda rng: rng.standard_cauchy(SIZE) ** 3,
    "clustered": lambda rng: rng.choice([-1e9, 1, 1e6], SIZE) * (1 + 1e-9 * rng.random(SIZE)),
    "closing in": closing_in,
    "periodic": in_step_with_the_sample,
}
WEIGHTS = {
    "none": lambda rng: None,
    "twelve orders": lambda rng: 10 ** rng.uniform(-6, 6, SIZE),
    "falling": lambda rng: np.logspace(6, -6, SIZE),
    "rising": lambda rng: np.logspace(-6, 6, SIZE),
    "spikes": lambda rng: np.where(rng.random(SIZE) < 1e-4, 10**12, 1),
}


def parts(values, weights, count):
    masses = [None] * count if weights is None else np.array_split(weights, count)
    return zip(np.array_split(values, count), masses, strict=True)


def at_once(values, weights):
    return QuantileSketch().update(values, weights)


def in_small_batches(values, weights):
    sketch = QuantileSketch()
    for part in parts(values, weights, 400):
        sketch.update(*part)
    return sketch


def as_a_chain(values, weights):
    return sum((at_once(*part) for part in parts(values, weights, 70)), QuantileSketch())


def as_a_tree(values, weights):
    level = [at_once(*part) for part in parts(values, weights, 64)]
    while len(level) > 1:
        level = [a + b for a, b in zip(level[::2], level[1::2], strict=True)]
    return level[0]


@pytest.mark.slow
@pytest.mark.parametrize("weighing", WEIGHTS)
@pytest.mark.parametrize("kind", DATA)
def test_both_bounds_hold_and_the_sketch_stays_small(kind, weighing):
    rng = np.random.default_rng(0)
    values, weights = DATA[kind](rng), WEIGHTS[weighing](rng)
    builds = (at_once, in_small_batches, as_a_chain, as_a_tree)
    sketches = [build(values, weights) for build in builds]
    for sketch in sketches:
        assert true_rank_error(sketch, values, weights) <= sketch.rank_error <= 0.001
        assert len(sketch.to_bytes()) < 1_000_000
    check_tails(sketches, values, weights)


@pytest.mark.parametrize("epsilon", [0.9, 0.3, 0.05, 1e-4, 1e-300])
@pytest.mark.parametrize("weighted", [False, True])
def test_any_epsilon(isa, epsilon, weighted):
    rng = np.random.default_rng(1)
    values = np.round(rng.lognormal(size=90_000), 4)
    weights = rng.integers(1, 99, values.size) if weighted else None
    sketch = QuantileSketch(epsilon)
    for part in parts(values, weights, 3):
        sketch.update(*part)
    assert true_rank_error(sketch, values, weights) <= sketch.rank_error + 1e-15
    assert sketch.rank_error <= epsilon
    check_tails([sketch], values, weights)


@given(seed=st.integers(0, 2**32), distinct=st.integers(1, 3000), gap=st.floats(0.01, 0.9))
def test_every_entry_bounds_its_true_ranks(seed, distinct, gap):
    rng = np.random.default_rng(seed)
    pieces = [rng.integers(0, distinct, rng.integers(1, 5000)) ** 2 for _ in range(3)]
    masses = [None, rng.integers(1, 1000, pieces[1].size) ** 4, None]
    both = None
    for block, weights in zip(pieces, masses, strict=True):
        part = blocks.summarise(block, weights, blocks.Budget(gap, gap, 5))
        both = part if both is None else both.merged(part)
        both = both.thinned_to(both.uniform.thinned(gap * both.uniform.weight), gap)
    values = np.concatenate(pieces)
    weights = np.concatenate([np.ones(pieces[0].size), masses[1], np.ones(pieces[2].size)])
    for summary in (both.uniform, both.finest()):
        assert summary.is_sound() and summary.widest_gap() <= gap * weights.sum()
        for value, ranks in list(zip(*summary, strict=True))[:: summary.values.size // 30 + 1]:
            assert (values == value).any()
            assert ranks[AT] <= weights[values == value].sum()
            assert ranks[UP_TO] <= weights[values <= value].sum()
            assert ranks[BELOW] >= weights[values < value].sum()


def test_a_known_merge():
    first = Summary.exact(np.array([7, 2, 7]), np.array([1.0, 4.0, 2.0]))
    second = Summary.exact(np.array([5, 7, 9]), None)
    merged = first.merged(second)
    assert merged.values.tolist() == [2, 5, 7, 9]
    assert merged.ranks.tolist() == [[4, 4, 0], [1, 5, 4], [4, 9, 5], [1, 10, 9]]
    assert merged.thinned(1.0).values.tolist() == [2, 7, 9]


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), q=st.floats(0, 1))
def test_a_small_sketch_is_the_inverted_cdf(name, data, q):
    values = data.draw(values_of(name))
    ordered = sorted(x for x in exact_list(values) if x == x)
    sketch = QuantileSketch().update(values)
    assert sketch.rank_error == 0
    if ordered:
        found = sketch.quantile(q)
        assert exact_list(found) == [ordered[max(int(np.ceil(q * len(ordered))) - 1, 0)]]
        assert found.dtype == ("f4" if name in ("f2", "bfloat16") else values.dtype)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_few_distinct_values_stay_exact_however_rare(isa, weighted):
    rng = np.random.default_rng(2)
    levels = np.sort(rng.normal(size=1000))
    values = rng.permutation(np.concatenate([levels, rng.choice(levels[::100], 1_500_000)]))
    weights = rng.integers(1, 9, values.size) if weighted else None
    for build in (at_once, in_small_batches, as_a_tree):
        sketch = build(values, weights)
        ranks = np.cumsum(np.bincount(np.searchsorted(levels, values), weights))
        assert sketch.rank_error == 0
        assert (sketch.cdf(levels) == ranks / ranks[-1]).all()


def test_small_weights_are_not_lost_beside_large_ones():
    sketch = QuantileSketch().update(np.float32([1, 2, 3]), np.float32([2**24, 1, 1]))
    assert sketch.total_weight == 2**24 + 2
    assert sketch.quantile((2**24 + 0.5) / (2**24 + 2)) == 2


def test_time_units_convert_exactly_or_are_refused():
    sketch = QuantileSketch().update(np.datetime64("2020-01-02"))
    sketch.update(np.datetime64("2020-01-01T00:00:00.000000001"))
    assert str(sketch.quantile(0.9)) == "2020-01-02T00:00:00.000000000"
    with pytest.raises(TypeError, match="exactly"):
        sketch.update(np.datetime64("9999-01-01"))
    with pytest.raises(TypeError, match="timedelta64"):
        sketch.update(np.timedelta64(1, "s"))


def test_a_finer_sketch_merges_into_a_coarser_one_only():
    values = np.random.default_rng(3).normal(size=99_000)
    coarse = QuantileSketch(0.01).merge(QuantileSketch(0.005).update(values))
    assert true_rank_error(coarse, values) <= coarse.rank_error <= 0.01
    with pytest.raises(ValueError, match="too coarse"):
        QuantileSketch(0.005).merge(coarse)


@pytest.mark.parametrize(
    ("epsilon", "error"),
    [(0, ValueError), (1, ValueError), (np.nan, ValueError), ("0.1", TypeError), (None, TypeError)],
)
def test_bad_epsilon(epsilon, error):
    with pytest.raises(error, match="epsilon must be"):
        QuantileSketch(epsilon)


@pytest.mark.parametrize("odd_one", [3, 3.5, 1e-40, 2**24 + 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_floats_that_are_nearly_all_whole_stay_as_they_are(odd_one, weighted):
    values = np.float32([*np.arange(20_000) % 90 - 40, odd_one])
    sketch = QuantileSketch().update(values, np.full(values.size, 0.5) if weighted else None)
    distinct, counts = np.unique(values, return_counts=True)
    assert (sketch.cdf(distinct) == np.cumsum(counts) / values.size).all()
    assert sketch.cuts(255).tolist() == distinct[1:].tolist()
