import json

import boost_histogram as bh
import numpy as np
import pytest
import uhi.io.json
import uhi.schema
from numpy.testing import assert_allclose, assert_array_equal
from uhi.typing.plottable import PlottableAxisGeneric, PlottableHistogram

import ogive

VALUES = np.append(np.random.default_rng(0).normal(size=500), [np.nan, np.inf, -np.inf])
WEIGHTS = [None, np.arange(VALUES.size) % 5, np.linspace(0.1, 3, VALUES.size)]
MAKERS = [
    lambda **options: ogive.Histogram(8, (-2, 2), **options),
    lambda **options: ogive.Histogram(7, (-0.3, 1.1), clamp=True, **options),
    lambda **options: ogive.Histogram([-np.inf, -1, 0.3, np.inf], **options),
    lambda **options: ogive.Histogram([-1, 0, 2], **options),
    lambda **options: ogive.DynamicHistogram(20, **options),
    lambda **options: ogive.LogHistogram(0.5, **options),
]


@pytest.fixture(params=[(m, w, v) for m in MAKERS for w in WEIGHTS for v in (False, True)])
def filled(request):
    make, weights, variances = request.param
    return make(variances=variances).update(VALUES, weights)


def through_json(histogram):
    text = json.dumps(histogram, default=uhi.io.json.default)
    uhi.schema.validate({"histogram": json.loads(text)})
    return json.loads(text, object_hook=uhi.io.json.object_hook)


def assert_same_bins(found, expected):
    assert list(found.axes[0]) == list(expected.axes[0])
    assert_array_equal(found.values(), expected.values())
    assert_array_equal(found.variances(), expected.variances())


def test_the_plotting_protocol(filled):
    (axis,), (counts, edges) = filled.axes, filled.to_numpy()
    assert isinstance(filled, PlottableHistogram)
    assert isinstance(axis, PlottableAxisGeneric)
    assert (filled.kind, axis.traits.circular, axis.traits.discrete) == ("COUNT", False, False)
    assert (len(axis), axis[0], axis[-1]) == (counts.size, tuple(edges[:2]), tuple(edges[-2:]))
    assert axis == filled.axes[0] != ogive.Histogram(1, (0, 9)).axes[0]
    assert_array_equal(filled.values(), counts, strict=True)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_error_bars_are_boosts(weights):
    ours = ogive.Histogram(32, (-8, 8), variances=True).update(VALUES, weights)
    theirs = bh.Histogram(bh.axis.Regular(32, -8, 8), storage=bh.storage.Weight())
    theirs.fill(VALUES, weight=weights)
    assert_allclose(ours.values(), theirs.values())
    assert_allclose(ours.variances(), theirs.variances())
    assert_allclose(ours.counts(), theirs.values() ** 2 / np.maximum(theirs.variances(), 1e-9))
    unkept = ogive.Histogram(4, (0, 1)).update(VALUES, weights)
    assert (unkept.counts() is None) == (weights is not None)


def test_saving_and_reading_back(filled):
    back = type(filled)._from_uhi_(through_json(filled))
    assert_same_bins(back, filled)
    assert (back.nan_count, back.total_weight) == (1, pytest.approx(filled.total_weight))
    if not back._clamp:
        assert (back.min, back.max) == (-np.inf, np.inf)
    assert ogive.from_bytes(back.to_bytes()).to_bytes() == back.to_bytes()
    if isinstance(filled, ogive.Histogram):
        assert (back.underflow, back.overflow) == (filled.underflow, filled.overflow)
        assert_array_equal((back + filled).values(), 2 * filled.values())


def test_to_boost_and_back(filled):
    theirs = bh.Histogram(filled)
    assert_same_bins(theirs, filled)
    assert_array_equal(theirs.values(flow=True), filled.values(flow=True))
    assert_array_equal(theirs.variances(flow=True), filled.variances(flow=True))
    assert theirs.values(flow=True).sum() == pytest.approx(filled.total_weight)
    assert_same_bins(ogive.Histogram.from_uhi(theirs), filled)
    assert_array_equal(bh.Histogram._from_uhi_(through_json(filled)).values(), filled.values())


@pytest.mark.parametrize(
    "axis",
    [
        bh.axis.Regular(4, -1, 1),
        bh.axis.Regular(4, -1, 1, underflow=False),
        bh.axis.Regular(3, 0.1, 5, transform=bh.axis.transform.log),
        bh.axis.Variable([0, 0.1, 2], overflow=False),
    ],
)
@pytest.mark.parametrize("storage", [bh.storage.Double, bh.storage.Int64, bh.storage.Weight])
def test_from_boost(axis, storage):
    theirs = bh.Histogram(axis, storage=storage()).fill(VALUES[:500])
    for source in (theirs, uhi.io.to_sparse(theirs._to_uhi_())):
        ours = ogive.Histogram.from_uhi(source)
        assert_same_bins(ours, theirs)
        assert ours.count == ours.total_weight == theirs.values(flow=True).sum()
        assert ours.update(0.5).count == theirs.values(flow=True).sum() + 1


def test_equal_bins_are_regular_where_that_keeps_their_edges():
    assert bh.Histogram(ogive.Histogram(8, (0, 2))).axes[0] == bh.axis.Regular(8, 0, 2)
    ours, theirs = ogive.Histogram(10, (0, 1)), bh.Histogram(bh.axis.Regular(10, 0, 1))
    assert ours.edges[3] != theirs.axes[0].edges[3]
    assert_same_bins(bh.Histogram._from_uhi_(through_json(ours)), ours)
    assert_same_bins(ogive.Histogram.from_uhi(theirs), theirs)


@pytest.mark.parametrize(
    ("edges", "values"),
    [
        (np.array([3, 5, 9], "M8[D]"), np.array([1, 4 * 86400 * 10**9], "M8[ns]")),
        ([0, 1e18, 2e18], [-1, 17 * 10**17 + 1]),
        ([0, 10, 2**60], [-0.5, 20]),
        (np.array([1, 2, 2**63], "u8"), np.uint8([0, 7])),
    ],
)
def test_our_own_extremes_come_back(edges, values):
    ours = ogive.Histogram(edges).update(values)
    back = ogive.from_bytes(ogive.Histogram.from_uhi(through_json(ours)).to_bytes())
    assert_array_equal(back.edges, edges)
    assert (repr(back.min), repr(back.max)) == (repr(ours.min), repr(ours.max))
    assert (back + ours).values(flow=True).tolist() == (2 * ours.values(flow=True)).tolist()


def test_extremes_that_no_longer_suit_the_counts_are_ignored():
    saved = ogive.Histogram(2, (0, 4)).update([0.5])._to_uhi_()
    saved["storage"]["values"][2] += 1
    assert ogive.Histogram.from_uhi(saved).max == 4


def test_empty_histograms():
    for empty in (ogive.Histogram(3, (0, 1)), ogive.DynamicHistogram()):
        assert_same_bins(ogive.Histogram.from_uhi(through_json(empty)), empty)
        assert_same_bins(bh.Histogram(empty), empty)


def test_what_cannot_travel_is_refused():
    with pytest.raises(ValueError, match="zero width"):
        ogive.Histogram([0, 1, 1, 2])._to_uhi_()
    with pytest.raises(ValueError, match="would round"):
        bh.Histogram(ogive.Histogram([0, 2**53 + 1]))
    axis = bh.axis.Regular(2, 0, 1)
    good = bh.Histogram(axis)._to_uhi_()
    for source, error, message in [
        ([1, 2], TypeError, "UHI histogram"),
        ({}, ValueError, "lacks the key"),
        (good | {"uhi_schema": 2}, ValueError, "schema is 2"),
        (good | {"storage": {"type": "int", "values": [1, 2]}}, ValueError, "4 cells"),
        (good | {"storage": {"type": "int", "values": [1], "index": [[4]]}}, ValueError, "index"),
        (bh.Histogram(axis, axis), ValueError, "2 axes"),
        (bh.Histogram(bh.axis.StrCategory(["a"])), ValueError, "category_str"),
        (bh.Histogram(bh.axis.Regular(2, 0, 1, circular=True)), ValueError, "circular"),
        (bh.Histogram(axis, storage=bh.storage.Mean()), ValueError, "mean"),
        (bh.Histogram(axis).fill(0, weight=-1), ValueError, "not negative"),
        (
            bh.Histogram(axis, storage=bh.storage.Weight()).fill([0, 0], weight=[1, -1]),
            ValueError,
            "cancel",
        ),
        (bh.Histogram(bh.axis.Regular(2, 4, 0)), ValueError, "does not rise"),
    ]:
        with pytest.raises(error, match=message):
            ogive.Histogram.from_uhi(source)
