"""The short paths give what the general ones do, which a subclass of the array takes."""

import numpy as np
import pytest

import ogive
from ogive.arrays import small
from ogive.calibration import Calibrator
from tests.helpers.oracles import special_values

DTYPES = ["i1", "u2", "i4", "i8", "u8", "float16", "float32", "float64"]


class General(np.ndarray):
    pass


def outcome(call, values, *arguments, **options):
    try:
        found = call(values, *arguments, **options)
    except ogive.OgiveError as error:
        return type(error), str(error)
    parts = found if isinstance(found, tuple) else [found]
    return [(type(x), x.dtype, x.shape, x.strides, x.flags.writeable, x.tobytes()) for x in parts]


def arrays_of(dtype):
    usual = np.random.default_rng(0).gamma(2, 9, 600).astype(dtype)
    matrix = usual.reshape(20, 30)
    return [usual, usual[::-3], matrix, matrix.T, usual[0, ...], special_values(dtype)]


EDGES = [
    np.array([0, 1, 1, 7, 90]),
    np.linspace(-3, 70, 300),
    np.geomspace(0.1, 100, 40, dtype="f4"),
    np.array([-np.inf, 5, np.inf]),
    np.array([0, 2**64 - 1], "u8"),
    np.array([3, 2.0]),
    np.array([0, np.nan]),
]
RANGES = [None, (0, 50), [0.1, 50.3], (np.float64(0.1), 50.3), (3, 3), (-1, 0.0), (-1, -0.0)]
RANGES += [(2, 1), (0, np.inf), (0, 2**63 + 1), (0, 10**400), (1, 1 + 1e-9), (0, 1, 2), (0, "1")]


@pytest.mark.parametrize("dtype", DTYPES)
def test_histograms(isa, dtype):
    plans = [(edges,) for edges in EDGES] + [(n, ends) for n in (0, 1, 37) for ends in RANGES]
    for values in arrays_of(dtype):
        for plan in plans:
            expected = outcome(ogive.histogram, values.view(General), *plan)
            assert outcome(ogive.histogram, values, *plan) == expected, plan


@pytest.mark.parametrize("dtype", DTYPES)
def test_buckets(isa, dtype):
    choices = [{}, {"side": "left", "dtype": np.int64}, {"dtype": "uint8"}, {"dtype": float}]
    for values in arrays_of(dtype):
        for edges in EDGES:
            for options in [*choices, {"side": "up"}, {"threads": 0}]:
                expected = outcome(ogive.bucketize, values.view(General), edges, **options)
                assert outcome(ogive.bucketize, values, edges, **options) == expected


def test_the_usual_calls_take_the_short_path():
    values = np.arange(1000.0)
    for plan in [(256, (0, 9)), (256, None), (values[:9], None)]:
        assert small.histogram(values, *plan, None) is not None
    assert small.buckets(values, values[:9], "right", "int32", 1) is not None


def test_changing_edges_that_were_given_or_returned_changes_nothing_that_is_kept():
    values, edges = np.arange(10.0), np.array([0.0, 5, 10])
    ogive.histogram(values, edges)[1][:] = 0
    assert ogive.histogram(values, edges)[1].tolist() == [0, 5, 10]
    edges[1] = 2
    assert ogive.histogram(values, edges)[0].tolist() == [2, 8]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: ogive.Histogram(20, (0, 50), variances=True),
        ogive.DynamicHistogram,
        ogive.LogHistogram,
        ogive.QuantileSketch,
    ],
)
def test_updates(make, dtype):
    short, general = make(), make()
    for values in arrays_of(dtype) * 2:
        assert short.update(values).to_bytes() == general.update(values.view(General)).to_bytes()


def test_observing(isa):
    rng = np.random.default_rng(1)
    batches = [rng.normal(size=size).astype("f4") for size in (1, 255, 256, 257, 10_000, 700)]
    batches += [np.maximum(batches[-1], 0).reshape(7, -1), np.full(3, np.nan, "f4")]
    short, general = Calibrator(), Calibrator()
    for batch in [*batches, special_values("float32"), *batches]:
        short.observe("x", batch)
        assert short.to_bytes() == general.observe("x", batch.view(General)).to_bytes()
    with pytest.raises(ValueError, match="along axis 0, and now per tensor"):
        short.observe("y", batches[0], channel_axis=0).observe("y", batches[0])
