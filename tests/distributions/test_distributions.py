"""What every distribution promises."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from tests.helpers.oracles import DTYPES, TIMES, dtype_of, exact_list, values_of

MAKERS = {
    "Histogram": lambda: ogive.Histogram(2000, (-4, 4)),
    "clamped": lambda: ogive.Histogram(2000, (-4, 4), clamp=True, variances=True),
    "DynamicHistogram": lambda: ogive.DynamicHistogram(4096, variances=True),
    "LogHistogram": lambda: ogive.LogHistogram(0.005, variances=True),
    "QuantileSketch": ogive.QuantileSketch,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def normal(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def test_empty(make):
    empty = make().update([]).update([np.nan]).update([1, 2], [0, 0])
    assert isinstance(empty, ogive.Distribution)
    assert (empty.count, empty.nan_count, empty.total_weight) == (0, 1, 0)
    assert np.isnan([empty.min, empty.max, empty.quantile(0.5), empty.cdf(0)]).all()
    assert empty.quantile([[0.1, 0.2]]).shape == (1, 2)
    assert "0 values" in repr(empty)


def test_totals(make):
    filled = make()
    assert filled.update([[1, np.nan], [-np.inf, 9]], [[2, 7], [1, 0]]) is filled
    filled.update(3.5).update(0.25, 4).update([np.inf, 2], 3)
    assert (filled.count, filled.nan_count, filled.total_weight) == (6, 1, 14)
    assert (filled.min, filled.max) == (-np.inf, np.inf)
    assert filled.quantile([0, 1 / 14, 0.8, 1]).tolist() == [-np.inf, -np.inf, np.inf, np.inf]
    assert filled.cdf([-np.inf, -9, 9, np.inf]).tolist() == [1 / 14, 1 / 14, 11 / 14, 1]
    assert "6 values from -inf to inf" in repr(filled) and "1 NaN" in repr(filled)


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_and_cdf_are_close_to_a_sort(isa, make, weighted):
    values = np.sort(normal(200_000))
    weights = np.exp(normal(values.size, 1) + values) if weighted else np.ones(values.size)
    order = np.random.default_rng(2).permutation(values.size)
    filled = make().update(values[order], weights[order] if weighted else None)
    truth = np.cumsum(weights) / weights.sum()
    assert np.abs(filled.cdf(values) - truth).max() < 0.002
    q = np.linspace(0, 1, 999)
    assert np.abs(truth[np.searchsorted(values, filled.quantile(q))] - q).max() < 0.002


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize(
    "kind", ["Histogram", "DynamicHistogram", "LogHistogram", "QuantileSketch"]
)
@given(data=st.data())
def test_any_values_give_exact_totals_and_monotone_answers(kind, name, data):
    values = data.draw(values_of(name))
    weights = data.draw(
        st.none()
        | st.lists(st.integers(0, 9), min_size=values.size, max_size=values.size)
        | st.lists(st.floats(0, 1e100), min_size=values.size, max_size=values.size)
    )
    edges = np.array([-5, 0, 0, 3, 70]).astype(name if name in TIMES else "f8")
    filled = ogive.Histogram(edges) if kind == "Histogram" else MAKERS[kind]()
    cut = data.draw(st.integers(0, values.size))
    filled.update(values[:cut], (weights and weights[:cut]) or None)
    filled = ogive.from_bytes(filled.to_bytes())
    filled.update(values[cut:], (weights and weights[cut:]) or None)
    filled = ogive.from_bytes(filled.to_bytes())
    numbers = exact_list(values)
    taken = [x == x and w > 0 for x, w in zip(numbers, weights or [1] * len(numbers), strict=True)]
    assert (filled.count, filled.nan_count) == (sum(taken), sum(x != x for x in numbers))
    if not any(taken):
        return
    kept = sorted(np.array(numbers, object)[taken])
    assert exact_list([filled.min, filled.max]) == [kept[0], kept[-1]]
    found = exact_list(filled.quantile(np.linspace(0, 1, 101)))
    assert found == sorted(found) and not any(map(math.isnan, found))
    assert (found[0], found[-1]) == (kept[0], kept[-1])
    shares = filled.cdf(values[taken][np.argsort(np.array(numbers, object)[taken])])
    assert (np.diff(shares) >= 0).all() and shares[0] >= 0 and shares[-1] == 1


@pytest.mark.parametrize("name", ["bool", "i1", "u2", "f2", "bfloat16", "i8", "f4"])
def test_long_runs_of_few_values_count_as_short_ones_do(make, name):
    values = np.random.default_rng(3).integers(0, 4, 300_000).astype(dtype_of(name))
    if name in ("f2", "bfloat16"):
        values[:5], values[5:8] = np.nan, np.inf
    whole, pieces = make().update(values), make()
    for piece in np.split(values, 100):
        pieces.update(piece)
    q = np.linspace(0, 1, 50)
    assert (whole.count, whole.nan_count) == (pieces.count, pieces.nan_count)
    assert np.array_equal(whole.quantile(q), pieces.quantile(q))


def test_cdf_compares_mixed_types_exactly(make):
    assert make().update([2**53 + 1]).cdf([2.0**53, 2.0**53 + 2, 1e300]).tolist() == [0, 1, 1]
    assert make().update([2.0**53 + 4]).cdf([2**53 + 3, 2**53 + 4]).tolist() == [0, 1]
    assert make().update(np.float32(0.1)).cdf([0.1, 0.10000001]).tolist() == [0, 1]
    assert make().update(np.uint64(0)).cdf([-1, -0.5, 0.5]).tolist() == [0, 0, 1]
    assert make().update(2**53 + 1).cdf([2**53 + 1, -np.inf]).tolist() == [1, 0]
    assert math.isnan(make().update(1).cdf(np.nan))


def test_merging(make):
    first, second = make().update(normal(50_000)), make().update(normal(70, 1) + 9, 2.5)
    before = first.to_bytes(), second.to_bytes()
    both = first + second
    assert (first.to_bytes(), second.to_bytes()) == before
    assert (both.count, both.total_weight) == (50_070, 50_175)
    assert (both.min, both.max) == (first.min, second.max)
    assert first.merge(second) is first and first.to_bytes() == both.to_bytes()
    assert first.merge(first).count == 100_140
    with pytest.raises(TypeError, match="other must be a"):
        first.merge([1])


def test_reading_saving_and_copying_change_nothing(make, tmp_path):
    sizes = [1, 900, 30_000, *[40] * 70, *[3000] * 7, 5]
    batches = [(normal(n, n), None if n % 3 else np.exp(normal(n))) for n in sizes]
    plain, disturbed = make(), make()
    for step, batch in enumerate(batches):
        plain.update(*batch)
        disturbed.update(*batch)
        repr(disturbed), disturbed.quantile(0.3), disturbed.cdf(0), make().merge(disturbed)
        if step % 9 == 0:
            ogive.save(disturbed, tmp_path / "state")
            disturbed = ogive.load(tmp_path / "state")
        elif step % 9 == 4:
            copy.copy(disturbed).update(99.0)
            disturbed = copy.deepcopy(pickle.loads(pickle.dumps(disturbed)))
    assert plain.to_bytes() == disturbed.to_bytes()


def test_the_callers_array_is_not_kept(make):
    values, weights = np.array([1.0, 2.0]), np.array([1.0, 1.0])
    filled = make().update(values, weights)
    before = filled.to_bytes()
    values[:] = weights[:] = 7
    assert filled.to_bytes() == before


def test_bytes_do_not_depend_on_threads(make):
    values = normal(2_300_000)
    assert len({make().update(values, values**2, threads=n).to_bytes() for n in (1, 2, 4)}) == 1


def test_concurrent_updates_lose_nothing(make):
    shared, values = make(), normal(5000)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda i: shared.update(values[: 1 + i * 25]).quantile(0.5), range(200)))
    assert shared.count == sum(1 + i * 25 for i in range(200))
    assert ogive.from_bytes(shared.to_bytes()).count == shared.count


LATE_FAULT = np.concatenate([np.ones(1_100_000), [-1]])


@pytest.mark.parametrize(
    ("values", "weights", "error", "message"),
    [
        ([1, 2], [1, -1], ValueError, "weights must be finite and not negative"),
        ([1, np.nan], [1, np.nan], ValueError, "weights must be finite"),
        ([1, None], [1, np.inf], ValueError, "weights must be finite"),
        (LATE_FAULT, LATE_FAULT, ValueError, "weights must be finite"),
        ([1, 2], [1], ValueError, "weights should have the same shape"),
        ([1], [1j], TypeError, "weights must be real"),
        ([1j], None, TypeError, "values must hold"),
        ([10**30], None, TypeError, "values must hold"),
        (np.datetime64("2020"), None, TypeError, "datetime64"),
        ([2**53 + 1], None, TypeError, "2\\*\\*53"),
        ([1], [2**63 - 2], OverflowError, "weights"),
        ([1], np.array([2**63], "u8"), OverflowError, "weights"),
        ([1, 2], [1e308, 1e308], OverflowError, "weights"),
    ],
)
def test_a_refused_update_changes_nothing(make, values, weights, error, message):
    filled = make().update([0.5, 1.5])
    before = filled.to_bytes()
    with pytest.raises(error, match=message):
        filled.update(values, weights)
    assert filled.to_bytes() == before


@pytest.mark.parametrize("q", [-0.1, 1.1, np.nan, [0.5, 2]])
def test_q_must_be_a_share(make, q):
    with pytest.raises(ValueError, match="q must be between 0 and 1"):
        make().update(1).quantile(q)


@pytest.mark.parametrize(
    ("first", "second", "dtype"),
    [
        (np.int8(-1), np.uint8(200), "i2"),
        (np.float32(0.1), 0.25, "f8"),
        (3, np.float32(3.5), "f8"),
        (-1, np.uint64(5), "i8"),
        (1, np.uint64(2**64 - 1), "u8"),
    ],
)
def test_mixed_types_convert_exactly(make, first, second, dtype):
    for a, b in ((first, second), (second, first)):
        filled = make().update(a).update(b)
        assert filled.min.dtype == dtype
        assert [filled.min.item(), filled.max.item()] == [*exact_list(first), *exact_list(second)]


def test_integers_that_share_no_type_are_refused(make):
    with pytest.raises(TypeError, match="no integer type"):
        make().update(-1).update(np.uint64(2**63))


def test_a_count_cannot_wrap(make):
    filled = make().update(1.0, 1.0)
    for _ in range(62):
        filled.merge(filled)
    with pytest.raises(OverflowError, match="number of values"):
        filled.merge(filled)
    assert filled.count == 2**62
