import math
import tracemalloc
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from tests.helpers.cases import BAD_HISTOGRAMS, HISTOGRAM_CORNERS
from tests.helpers.oracles import (
    DTYPES,
    FLOATS,
    INTEGERS,
    TIMES,
    around,
    count_exactly,
    dtype_of,
    exact_list,
    special_values,
    values_of,
)

pytestmark = pytest.mark.filterwarnings("ignore:Converting input from bool")


def upcast(values):
    return values.astype("f4") if values.dtype.name in ("float16", "bfloat16") else values


def numpy_histogram(values, *arguments):
    """NumPy's answer, or None where its arithmetic goes wrong or rounds the values."""
    if values.dtype.kind in "iu" and max(map(abs, values.tolist())) > 2**53:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Converting input")
        try:
            return np.histogram(upcast(values), *arguments)
        except (RuntimeWarning, IndexError):
            return None


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data())
def test_given_edges_define_the_bins(isa, name, data):
    edge_type = (
        name if name in TIMES else data.draw(st.sampled_from([name, "f4", "f8", "i8", "u8"]))
    )
    with np.errstate(invalid="ignore"):
        edges = upcast(data.draw(values_of(edge_type)))
    edges = np.sort(edges[edges == edges])
    if edges.size < 2:
        return
    values = np.concatenate([around(edges, name), special_values(name), data.draw(values_of(name))])
    counts, returned = ogive.histogram(values, edges)
    assert counts.tolist() == count_exactly(values, edges)
    assert counts.dtype == np.int64
    assert returned.dtype == edges.dtype and (returned == edges).all()
    if edges.dtype == values.dtype:
        assert (counts == np.histogram(values[values == values], edges)[0]).all()


@pytest.mark.parametrize("name", ["bool", *INTEGERS, *FLOATS])
@given(
    low=st.one_of(st.floats(-1e6, 1e6), st.integers(-200, 200), st.floats(-1e30, 1e30)),
    width=st.one_of(st.floats(1e-3, 1e6), st.integers(1, 500), st.floats(0, 1e30)),
    bins=st.one_of(st.integers(1, 20), st.sampled_from([49, 256, 1000])),
    scalar=st.sampled_from([lambda x: x, np.float32, np.float64]),
)
def test_equal_bins_match_numpy_on_and_beside_every_edge(isa, name, low, width, bins, scalar):
    bounds = scalar(low), scalar(low + width)
    probe = np.zeros(1, dtype_of(name))
    try:
        expected = numpy_histogram(probe, bins, bounds)
    except ValueError:
        with pytest.raises(ValueError, match="Too many bins"):
            ogive.histogram(probe, bins, bounds)
        return
    if expected is None:
        return
    values = np.concatenate([around(expected[1], name), special_values(name)])
    counts, edges = ogive.histogram(values, bins, bounds)
    assert edges.dtype == expected[1].dtype and (edges == expected[1]).all()
    assert counts.tolist() == count_exactly(values, edges)
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        common = np.promote_types(upcast(values).dtype, "f8")
        assert (counts == np.histogram(upcast(values).astype(common), edges)[0]).all()


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), bins=st.integers(1, 300))
def test_an_inferred_range_holds_every_finite_value(isa, name, data, bins):
    values = data.draw(values_of(name))
    finite = values[[math.isfinite(x) for x in exact_list(values)]]
    try:
        counts, edges = ogive.histogram(values, bins, nan_policy="omit")
    except ValueError as error:
        assert "Too many bins" in str(error)
        with pytest.raises(ValueError), np.errstate(all="ignore"):
            np.histogram(upcast(finite), bins)
        return
    assert counts.tolist() == count_exactly(values, edges)
    assert counts.sum() == finite.size
    if name not in TIMES and finite.size and (expected := numpy_histogram(finite, bins)):
        assert edges.dtype == expected[1].dtype and (edges == expected[1]).all()


@pytest.mark.parametrize("name", ["bool", *INTEGERS, *FLOATS])
@pytest.mark.parametrize("swapped", [False, True])
def test_long_input_of_every_type_matches_numpy(isa, name, swapped):
    values = (np.random.default_rng(0).random(1_100_000) * 120 - 0.9).clip(0).astype(dtype_of(name))
    expected = np.histogram(upcast(values), 37)
    if swapped:
        values = values.astype(values.dtype.newbyteorder())
    counts, edges = ogive.histogram(values, 37)
    assert (counts == expected[0]).all() and (edges == expected[1]).all()


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::2],
        lambda a: a[:, 1:, ::-3],
        lambda a: a.transpose(1, 2, 0)[5:],
        lambda a: np.broadcast_to(a[0, 0], (3, 700, 1001)),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1),
    ],
)
def test_any_layout_keeps_values_and_weights_together(view):
    rng = np.random.default_rng(1)
    values = view(rng.normal(size=(3, 900, 1001)))
    weights = rng.integers(0, 9, values.shape)
    expected = np.histogram(values, 20, (-2, 2), weights=weights)[0]
    assert (ogive.histogram(values, 20, (-2, 2), weights=weights)[0] == expected).all()


@pytest.mark.parametrize("name", ["i4", "i8", "u8", "m8[ns]"])
@pytest.mark.parametrize("end", [0, -1])
def test_many_integers_in_a_narrow_range_at_the_types_limits(isa, name, end):
    limit, inwards = exact_list(special_values(name)[[end]])[0], 1 if end == 0 else -1
    lane = "i8" if name in TIMES else name
    values = np.array([limit + inwards * (n % 300) for n in range(9000)], lane).view(name)
    values = np.concatenate([values, special_values(name)])
    for edges in (np.sort(values[[0, 7, 100]]), np.sort(values[[5, 7, 100]])):
        assert ogive.histogram(values, edges)[0].tolist() == count_exactly(values, edges)


def test_awkward_input_is_not_copied_whole():
    values = np.ones((3000, 8000), ">f2")[:, ::2]
    tracemalloc.start()
    counts, _ = ogive.histogram(values, 4, weights=values, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts.sum() == values.size
    assert peak < values.size * 2


@pytest.mark.parametrize(
    ("given_type", "result_type"),
    [("bool", "i8"), ("u1", "i8"), ("i4", "i8"), ("u4", "i8"), ("u8", "u8"), ("f2", "f4"),
     ("bfloat16", "f4"), ("f4", "f4"), (">f8", "f8")],
)  # fmt: skip
def test_weights_give_the_stated_dtype(isa, given_type, result_type):
    rng = np.random.default_rng(2)
    values, weights = rng.normal(size=3000), rng.integers(0, 4, 3000).astype(dtype_of(given_type))
    counts, edges = ogive.histogram(values, 9, weights=weights)
    assert counts.dtype == result_type
    assert counts.tolist() == count_exactly(values, edges, exact_list(weights))


def test_float_weights_are_summed_in_float64_and_rounded_once():
    weights = np.array([2**24, 1, 1, 1, 1], "f4")
    assert ogive.histogram(np.zeros(5), 1, weights=weights)[0].tolist() == [2**24 + 4]
    assert ogive.histogram([0, 1], [0, 1, 2], weights=[1e30, 1e-9])[0].tolist() == [1e30, 1e-9]


def test_integer_weights_are_exact_until_they_overflow():
    big = 2**62
    assert ogive.histogram([0, 0, 0], 1, weights=[big, big, 1 - big])[0].tolist() == [big + 1]
    assert ogive.histogram([0, 5, 5], 1, (0, 1), weights=[big] * 3)[0].tolist() == [big]
    unsigned = np.array([2**63, 2**63 - 1], "u8")
    assert ogive.histogram([0, 0], 1, weights=unsigned)[0].tolist() == [2**64 - 1]
    for weights in ([big, big], [-big * 2, -1], unsigned + np.uint64(1)):
        with pytest.raises(OverflowError, match="weights"):
            ogive.histogram([0, 0], 1, weights=weights)


def test_weighted_sums_do_not_depend_on_threads():
    rng = np.random.default_rng(3)
    values, weights = rng.normal(size=(2, 3_300_000))
    sums = {ogive.histogram(values, 50, weights=weights, threads=n)[0].tobytes() for n in (1, 2, 5)}
    assert len(sums) == 1


@pytest.mark.parametrize("bins", [13, [-3, -1, 0, 0.5, 4], np.array([-100, 0, 100], "i1")])
@pytest.mark.parametrize("weighted", [False, True])
def test_density_matches_numpy(bins, weighted):
    rng = np.random.default_rng(4)
    values, weights = rng.normal(size=999), rng.random(999) if weighted else None
    found, edges = ogive.histogram(values, bins, density=True, weights=weights)
    expected = np.histogram(values, edges.astype(float), density=True, weights=weights)[0]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_range_wider_than_the_type_does_not_overflow(dtype):
    top = np.finfo(dtype).max
    counts, edges = ogive.histogram(np.array([-top, 1, top], dtype), 4)
    assert counts.tolist() == [1, 0, 1, 1]
    assert edges[[0, 2, 4]].tolist() == [-top, 0, top]
    density, _ = ogive.histogram(np.array([-top, top], dtype), 1, density=True)
    assert density[0] == pytest.approx(0.5 / float(top), rel=1e-6, abs=0)


def test_a_range_of_large_integers_holds_its_ends():
    values = 1_700_000_000_000_000_001 + np.arange(5) * 10**9
    for bounds in (values[0], values[-1]), (int(values[0]) - 2, int(values[-1])):
        assert ogive.histogram(values, 4, bounds)[0].sum() == 5
        assert ogive.Histogram(4, bounds).update(values).to_numpy()[0].sum() == 5
    assert ogive.histogram([2**53 + 3], 2, (2**53 + 3, 2**60))[0].tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "f8", np.longdouble])
def test_edges_that_no_dtype_holds(dtype):
    values, weights = np.array([1, 2, 2], dtype), np.uint8([200] * 3)
    edges = [-np.inf, 1, 2 + Fraction(1, 10**30), 10**400]
    if dtype is np.longdouble:
        edges = [-1, 1, 3, 4]
    assert ogive.histogram(values, edges, weights=weights)[0].tolist() == [0, 600, 0]


@pytest.mark.parametrize(("top", "weight"), [(1e-10, 1e300), (1e300, 1e-300)])
def test_density_with_extreme_weights(top, weight):
    found, _ = ogive.histogram([0, top], 2, weights=[weight] * 2, density=True)
    assert found == pytest.approx(1 / top, rel=1e-12, abs=0)


def test_a_missing_value_needs_no_weight():
    counts, _ = ogive.histogram([1, None, 3], 2, weights=[5, None, 7], nan_policy="omit")
    assert counts.tolist() == [5, 7]


def test_times_compare_exactly_across_units():
    values = np.array(["2020-01-01T00:00:00", "2020-01-01T00:00:01", "9999-01-01", "NaT"], "M8[s]")
    edges = np.array(["2020-01-01", "2020-01-01T00:00:00.5", "2262-01-01"], "M8[ns]")
    assert ogive.histogram(values, edges)[0].tolist() == [1, 1]
    months = np.array(["2020-01", "2020-02", "2020-03"], "M8[M]")
    assert ogive.histogram(values, months)[0].tolist() == [2, 0]
    days = np.array(["2020-01-02", "2020-02-02", "2020-03-01"], "M8[D]")
    assert ogive.histogram(months, days)[0].tolist() == [1, 1]
    counts, found = ogive.histogram(np.arange(11).astype("m8[s]"), 4)
    assert counts.tolist() == [3, 2, 3, 3]
    assert found.astype(int).tolist() == [0, 3, 5, 8, 10]


@pytest.mark.parametrize(
    ("values", "options"),
    HISTOGRAM_CORNERS,
)
def test_corner_cases_match_numpy(values, options):
    found, expected = ogive.histogram(values, **options), np.histogram(values, **options)
    for mine, theirs in zip(found, expected, strict=True):
        assert mine.dtype == theirs.dtype and np.array_equal(mine, theirs)


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    BAD_HISTOGRAMS,
)
def test_bad_input_names_its_cause(values, options, error, message):
    with pytest.raises(error, match=message):
        ogive.histogram(values, **options)


def test_what_goes_to_numpy_is_summed_bin_by_bin():
    values = np.array([0, 1, 2], np.longdouble)
    assert ogive.histogram(values, 3, weights=[1e20, 1, 1])[0].tolist() == [1e20, 1, 1]
    assert ogive.histogram([0, 1, 2], 3, weights=[1e20j, 1j, 1j])[0].tolist() == [1e20j, 1j, 1j]
    assert ogive.histogram([2**60 + 1, 0.5], 2)[0].tolist() == [1, 1]
    assert ogive.histogram2d([2**60 + 1, 0.5], [1, 2], 1)[0].tolist() == [[2]]


@pytest.mark.parametrize("weight", [1e308, 5e-324])
def test_a_density_does_not_depend_on_the_scale_of_the_weights(weight):
    assert ogive.histogram([0, 6], 2, weights=[weight] * 2, density=True)[0].tolist() == [1 / 6] * 2
