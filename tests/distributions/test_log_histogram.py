"""`LogHistogram`, against exact powers, a sort and OpenTelemetry's SDK."""

import bisect
import collections
import math
from decimal import Context
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View

import ogive
from ogive import LogHistogram
from ogive.distributions import log_scale
from ogive.formats import container
from tests.helpers.oracles import DTYPES, exact_list, values_of

LARGEST, TINY = np.finfo(float).max, np.finfo(float).smallest_normal


def at_scale(scale, **options):
    return LogHistogram(log_scale.width(scale), **options)


def exact_index(x, scale):
    """The least `i` with `abs(x) <= 2 ** (i / 2 ** scale)`, in whole numbers."""
    top, bottom = (n ** (1 << max(scale, 0)) for n in abs(x).as_integer_ratio())
    index = (top - 1).bit_length() - (bottom.bit_length() - 1)
    return -(-index // (1 << max(-scale, 0)))


def indices(histogram):
    """The weight by sign and Prometheus's index."""
    body = histogram._state.body
    bias = log_scale.bias(body.scale)
    return {
        (int(np.sign(key)), abs(key) - bias if key else 0): weight
        for key, weight in zip(body.keys.tolist(), body.cells.weights.tolist(), strict=True)
    }


def exact_indices(values, scale):
    found = collections.Counter()
    for x, times in collections.Counter(values).items():
        found[(x > 0) - (x < 0), exact_index(x, scale) if x else 0] += times
    return found


def by_edges(values, edges):
    """The documented rule: closed on the side away from zero, with zero in a bin of its own."""
    edges, counts = edges.tolist(), [0] * (edges.size - 1)
    for x in values:
        if x == 0:
            counts[max(np.signbit(edges).sum() - 1, 0)] += 1
        else:
            counts[(bisect.bisect_right if x < 0 else bisect.bisect_left)(edges, x) - 1] += 1
    return counts


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scale", [0, 1, 4, 7])
@pytest.mark.parametrize("repeats", [1, 300])
def test_every_edge_and_its_neighbours_is_on_the_exact_side(isa, dtype, scale, repeats):
    powers = np.exp2(np.arange(-(1 << scale), (1 << scale) + 1) / (1 << scale)).astype(dtype)
    bits = powers.view(f"i{powers.itemsize}")
    values = np.concatenate([(bits + step).view(dtype) for step in range(-2, 3)])
    values = np.concatenate([values, -values, np.array([0, -0.0], dtype)])
    expected = {key: n * repeats for key, n in exact_indices(values.tolist(), scale).items()}
    assert indices(at_scale(scale).update(np.tile(values, repeats))) == expected


def test_the_finest_edges_are_the_exact_powers_rounded_down(isa):
    context, scale = Context(prec=60), log_scale.FINEST
    chosen = np.random.default_rng(0).integers(0, 1 << scale, 300).tolist()
    roots = [int(context.power(2, context.add(52, context.divide(j, 1 << scale)))) for j in chosen]
    assert log_scale.roots(scale)[chosen].tolist() == roots
    assert log_scale.roots(scale)[:: 1 << 9].tolist() == log_scale.roots(8).tolist()
    edges = log_scale.roots(scale) / 2**52
    found = LogHistogram(1e-5).update(np.concatenate([edges, np.nextafter(edges, 2)]))
    assert found.scale == scale
    assert found.values().tolist() == [1, *[2] * (edges.size - 1), 1]


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), scale=st.integers(0, 3))
def test_the_edges_define_the_bins_and_quantiles_keep_the_bound(name, data, scale):
    values = data.draw(values_of(name))
    most = data.draw(st.none() | st.integers(7, 50))
    filled = at_scale(scale, max_buckets=most).update(values)
    finite = [x for x in exact_list(values) if math.isfinite(x)]
    if not finite:
        return
    counts, edges = filled.to_numpy()
    assert counts.tolist() == by_edges(finite, edges)
    assert counts.size <= (most or math.inf)
    if values.dtype.kind not in "iumM":
        assert indices(filled) == exact_indices(finite, filled.scale)
    ordered = sorted(x for x in exact_list(values) if x == x)
    shares = (np.arange(len(ordered)) + 0.5) / len(ordered)
    for found, truth in zip(exact_list(filled.quantile(shares)), ordered, strict=True):
        if found != truth and filled.relative_error < math.inf:
            error = abs(Fraction(found) / Fraction(truth) - 1)
            assert error <= filled.relative_error


def hard_blocks():
    rng = np.random.default_rng(1)
    usual = rng.lognormal(size=150_000)

    def spoiled(*extra, dtype="f8"):
        return np.concatenate([usual[:1001], extra, usual[1001:]]).astype(dtype)

    return {
        "usual": usual,
        "signed": rng.normal(size=200_003).astype("f4"),
        "half zeros": np.maximum(rng.normal(size=200_001), 0),
        "one negative": spoiled(-1.5),
        "minus zero": spoiled(-0.0),
        "one small": spoiled(1e-30, dtype="f4"),
        "one large": spoiled(1e30, dtype="f4"),
        "the limits": spoiled(TINY, LARGEST, -LARGEST),
        "subnormal": spoiled(5e-324, -3e-310),
        "subnormal float32": spoiled(1e-45, -3e-40, dtype="f4"),
        "all subnormal": usual * 1e-315,
        "not finite": spoiled(np.nan, np.inf, -np.inf),
        "zeros": np.zeros(100_000),
        "integers": (usual * 1e6).astype("i8") - 10**6,
    }


@pytest.mark.parametrize("name", hard_blocks())
def test_long_blocks_count_as_their_sorted_keys_do(isa, name):
    values = hard_blocks()[name]
    finite = values[np.isfinite(values)]
    keys, counts = np.unique(log_scale.keys_of(finite, 6), return_counts=True)
    for weights in (None, np.ones(values.size, "f4")):
        filled = at_scale(6).update(values, weights)
        body = filled._state.body
        assert np.array_equal(body.keys, keys) and np.array_equal(body.cells.weights, counts)
        assert (filled.min, filled.max) == (np.nanmin(values), np.nanmax(values))
        assert filled.count + filled.nan_count == values.size
        slack = float(np.abs(finite).max()) * 1e-10
        assert body.sum == pytest.approx(math.fsum(finite.tolist()), abs=slack)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
@pytest.mark.parametrize("place", [1001, -1, -20])
def test_one_odd_weight_in_a_long_block_is_noticed(isa, dtype, place):
    rng = np.random.default_rng(2)
    values = rng.normal(size=200_077).astype("f4")
    weights = (rng.integers(1, 64, values.size) / 8).astype(dtype)
    values[place] = 7
    for odd in (0.5, 0.0, -0.0):
        weights[place] = odd
        filled, kept = at_scale(3).update(values, weights), weights > 0
        keys, places = np.unique(log_scale.keys_of(values[kept], 3), return_inverse=True)
        body = filled._state.body
        assert np.array_equal(body.keys, keys)
        assert np.array_equal(body.cells.weights, np.bincount(places, weights[kept]))
        assert (filled.count, filled.max) == (kept.sum(), values[kept].max())
        assert filled.total_weight == weights.sum(dtype=float)
        assert filled.sum == pytest.approx(math.fsum(values.astype(float) * weights), abs=1e-7)
    for value, odd in [(7, -1e-4), (7, np.nan), (7, np.inf), (0, np.inf), (0, -np.inf)]:
        values[place], weights[place] = value, odd
        with pytest.raises(ValueError, match="finite and not negative"):
            filled.update(values, weights)
    weights[place] = 1
    with pytest.raises(ValueError, match="missing"):
        filled.update(values, np.ma.MaskedArray(weights, values == 0))
    with pytest.raises(OverflowError, match="add up to more"):
        filled.update(values * 1e-10, np.full(values.size, 1e304))
    assert filled._state.body is body


@pytest.mark.parametrize("odd", [5, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, -(2**63)])
def test_one_large_integer_in_a_long_block_is_not_rounded(odd):
    values = np.random.default_rng(3).integers(-(2**52), 2**52, 100_000)
    values[1001] = odd
    filled = at_scale(1).update(values)
    assert indices(filled) == exact_indices(values.tolist(), 1)
    assert (filled.min, filled.max, filled.max.dtype) == (values.min(), values.max(), np.int64)
    assert ogive.from_bytes(filled.to_bytes()).to_bytes() == filled.to_bytes()


def test_large_integers_compare_exactly_with_the_edges():
    edge = int(at_scale(1).update(2**62 + 5).edges[-1])
    for sign in (1, -1):
        values = sign * np.array([2**62, 2**62 + 1, edge, edge + 1])
        assert at_scale(1).update(values).values().tolist() == [1, 2, 1]


@pytest.mark.parametrize(("scale", "most"), [(0, 5000), (3, 5000), (7, 5000), (10, 160), (4, 3)])
def test_counts_equal_those_of_the_opentelemetry_sdk(scale, most):
    rng = np.random.default_rng(2)
    values = np.concatenate([rng.lognormal(-3, 2, 3000), np.exp2(np.arange(-9, 5))])
    reader = InMemoryMetricReader()
    aggregation = ExponentialBucketHistogramAggregation(max_size=most, max_scale=scale)
    views = [View(instrument_name="*", aggregation=aggregation)]
    provider = MeterProvider([reader], views=views, shutdown_on_exit=False)
    instrument = provider.get_meter("test").create_histogram("latency")
    for value in values.tolist():
        instrument.record(value)
    (metric,) = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    (theirs,) = metric.data.data_points
    ours = at_scale(scale, max_buckets=most).update(values)
    buckets = enumerate(theirs.positive.bucket_counts, theirs.positive.offset + 1)
    assert ours.scale == theirs.scale
    assert indices(ours) == {(1, index): count for index, count in buckets if count}
    assert indices(ogive.metrics.from_otlp(theirs)) == indices(ours)
    assert ours.sum == pytest.approx(theirs.sum)


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=30),
    st.none() | st.integers(2, 400),
    st.randoms(),
)
def test_order_batches_and_merges_change_no_bin(values, most, random):
    whole = at_scale(2, max_buckets=most).update(values)
    random.shuffle(values)
    parts = [at_scale(2, max_buckets=most).update(x) for x in values]
    while len(parts) > 1:
        parts.insert(random.randrange(len(parts) - 1), parts.pop() + parts.pop())
    assert parts[0].scale == whole.scale
    assert all(map(np.array_equal, parts[0].to_numpy(), whole.to_numpy()))


def test_different_scales_merge_exactly_at_the_coarser():
    first, second = np.random.default_rng(3).normal(size=(2, 5000))
    expected = indices(at_scale(2).update([first, second]))
    fine, coarse = at_scale(9).update(first), at_scale(2).update(second)
    for both in (fine + coarse, coarse + fine):
        assert indices(both) == expected and both.relative_error == coarse.relative_error
        assert ogive.from_bytes(both.to_bytes()).update(1.0).scale == 2
    assert (fine + at_scale(0) + at_scale(0).update(0.0)).scale == 9


@pytest.mark.parametrize("asked", [1, 0.1, 0.01, 0.001, 1e-5])
def test_the_scale_is_the_coarsest_that_keeps_the_bound(asked):
    made = LogHistogram(asked)
    assert made.relative_error <= asked < 2**2.0 ** (1 - made.scale) - 1
    assert made.relative_error == pytest.approx(2**2.0**-made.scale - 1)
    assert LogHistogram(made.relative_error).scale == made.scale


def test_an_outlier_costs_one_bucket():
    filled = LogHistogram(1e-5).update([1e-300, 1.0, -1e300, -1e-300, 1e300])
    assert len(filled.to_bytes()) < 1000 and filled.quantile(0.7) == pytest.approx(1, rel=1e-5)
    with pytest.raises(ValueError, match="max_buckets"):
        filled.to_numpy()
    assert LogHistogram(max_buckets=100).merge(filled).values().sum() == 5


def test_the_sum():
    filled = LogHistogram().update([0.5, np.nan, 1.5])
    assert (filled.count, filled.sum, filled.nan_count) == (2, 2, 1)
    assert filled.update([4, -1], [0.5, 3]).sum == 1
    assert filled.update(np.inf).sum == np.inf and math.isnan(filled.update(-np.inf).sum)
    assert repr(LogHistogram().sum) == "0.0"
    assert LogHistogram().update([2.0**1023, -(2.0**1023)] * 99 + [2.0**1000]).sum == 2.0**1000
    assert LogHistogram().update([2.0**999, -(2.0**999)], [2.0**40 + 1, 2.0**40]).sum == 2.0**999
    assert LogHistogram().update(np.full(2**24 + 1, 1, "f4")).sum == 2**24 + 1


def test_weights_and_variances():
    filled = at_scale(0, variances=True).update([-3, 0, 3, 4], [2, 1, 3, 0.5]).update(3.5)
    assert filled.edges.tolist() == [-4, -2, 2, 4]
    assert filled.values().tolist() == [2, 1, 4.5]
    assert filled.variances().tolist() == [4, 1, 10.25]


@pytest.mark.parametrize("dtype", ["i8", "f4", "m8[ms]"])
def test_values_on_edges_stay_in_their_bins_through_uhi(dtype):
    copied = ogive.Histogram.from_uhi(LogHistogram().update(np.array([0, 1, 1, 1, 100], dtype)))
    assert copied.quantile([0.3, 0.9]) == pytest.approx([1, 100], rel=0.01)


def test_durations_are_counted_in_their_unit():
    filled = LogHistogram().update(np.array([1500, 20], "m8[ms]")).update(np.timedelta64(3, "s"))
    assert filled.quantile([0.2, 1]).tolist() == np.array([20, 3000], "m8[ms]").tolist()
    assert filled.sum == 4520
    with pytest.raises(TypeError, match="one unit"):
        filled.update(np.timedelta64(3, "us"))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"relative_error": 0}, ValueError),
        ({"relative_error": 2}, ValueError),
        ({"relative_error": np.nan}, ValueError),
        ({"relative_error": "1%"}, TypeError),
        ({"max_buckets": 1}, ValueError),
        ({"max_buckets": 9.5}, TypeError),
    ],
)
def test_bad_settings_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        LogHistogram(**options)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: {"keys": body["keys"][::-1]},
        lambda body: {"keys": body["keys"] + 1},
        lambda body: {"keys": body["keys"] + [0, 1, 0]},
        lambda body: {"scale": 8},
        lambda body: {"weights": np.array([2, 0, 1])},
    ],
)
def test_saved_buckets_are_checked(change):
    kind, fields = container.unpack(LogHistogram().update([1, 2, 900]).to_bytes())
    fields["body"] |= change(fields["body"])
    with pytest.raises(ValueError, match="corrupted"):
        ogive.from_bytes(container.pack(kind, fields))
