import os
import subprocess
import sys

import numpy as np
import pytest

import ogive
from ogive import _core
from ogive.arrays import kernels
from tests.helpers.oracles import special_values

LANES = ["f4", "f8", "i4", "i8", "u8"]


def random_bits(rng, dtype, size):
    return np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype).copy()


def threshold_families(rng, dtype):
    """One family for each way of locating: even, spread, skewed, clustered, repeated, extreme."""
    for size in (0, 1, 2, 7, 18, 40, 257, 5000):
        wild = random_bits(rng, dtype, size)
        yield wild[wild == wild]
        yield np.linspace(3, 1000, size).astype(dtype)
        yield (np.linspace(3, 1000, size) + rng.random(size) * 200 / (size + 1)).astype(dtype)
        yield (rng.random(size) * 1e6).astype(dtype)
        yield np.minimum(rng.lognormal(5, 3, size), 2e9).astype(dtype)
        yield (rng.choice([0, 1e5, 1e9], size) + rng.random(size) * 50).astype(dtype)
        yield np.full(size, 4, dtype)
    special = special_values(dtype)
    yield np.repeat(special[special == special], 3)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", LANES)
def test_slots_equal_a_binary_search(isa, dtype):
    rng = np.random.default_rng(0)
    for unordered in threshold_families(rng, dtype):
        thresholds = np.sort(unordered)
        bits = thresholds.view(f"u{thresholds.itemsize}")
        values = np.concatenate(
            [
                (rng.random(3000) * 1100).astype(dtype),
                thresholds,
                (bits + 1).view(dtype),
                (bits - 1).view(dtype),
                special_values(dtype),
                random_bits(rng, dtype, 999),
            ]
        )
        for data in (values, rng.permutation(values), rng.permutation(values)[:77]):
            slots = np.searchsorted(thresholds, data, "right") + (data != data)
            size = thresholds.size + 2
            weights = rng.integers(1, 2**40, data.size)
            assert (kernels.count_slots(data, thresholds) == np.bincount(slots, None, size)).all()
            assert (
                kernels.count_slots(data, thresholds, weights) == np.bincount(slots, weights, size)
            ).all()
            wanted = rng.random(size) < 0.5
            assert (kernels.in_slots(data, thresholds, wanted) == wanted[slots]).all()
            for width in ("u1", "u2", "i4", "i8")[size > 250 :]:
                found = np.empty(data.size, width)
                kernels.find_slots(data, thresholds, 251, found)
                assert (found == np.where(data == data, slots, 251)).all()
            outer = rng.integers(-1, 3, data.size).astype("i4")
            sums = kernels.count_grid([(data, thresholds)], outer, 3, weights).ravel()
            cells = (outer * size + slots)[outer >= 0]
            assert (sums == np.bincount(cells, weights[outer >= 0], 3 * size)).all()
            odd = (slots % 2 == 1) & (data == data)
            kept, masses = kernels.keep_odd_slots(data, thresholds, weights)
            assert (kept.tobytes(), masses.tolist()) == (data[odd].tobytes(), weights[odd].tolist())


@pytest.mark.parametrize("dtype", LANES)
def test_values_outside_a_range_at_every_length(isa, dtype):
    rng = np.random.default_rng(5)
    for size in range(1, 300):
        values = random_bits(rng, dtype, size)
        ends = np.sort(rng.choice(values, 2))
        expected = np.flatnonzero((values < ends[0]) | (values > ends[1]))
        assert kernels.find_outside(values, ends).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", LANES)
def test_extremes_at_every_length(isa, dtype):
    rng = np.random.default_rng(1)
    for size in range(1, 200):
        values = random_bits(rng, dtype, size)
        if values.dtype.kind == "f":
            values[rng.random(size) < 0.1] = np.nan
            values[rng.integers(size)] = 1
        known = values[values == values]
        assert kernels.extremes(values) == (known.min(), known.max(), size - known.size)


@pytest.mark.parametrize("dtype", LANES)
@pytest.mark.parametrize("weighted", [False, True])
def test_radix_counts_order_all_values_by_their_leading_bits(isa, dtype, weighted):
    rng = np.random.default_rng(2)
    values = random_bits(rng, dtype, 5001)
    values = np.sort(values[np.isfinite(values)])
    width = 8 * values.itemsize
    if values.dtype.kind == "f":
        sizes = np.abs(values).view(f"i{values.itemsize}").tolist()
        keys = [-size - 1 if x < 0 else size for size, x in zip(sizes, values, strict=True)]
    else:
        keys = values.tolist()
    slots = [(key - keys[0]) >> (width - 6) for key in keys]
    weights = rng.integers(0, 99, values.size).astype("f4") if weighted else None
    found = kernels.count_radix(values, values[0].item(), 40, width - 6, weights)
    assert (found == np.bincount(slots, weights, 64)[:40]).all()


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_every_pattern_is_counted_at_every_length(isa, dtype):
    values = random_bits(np.random.default_rng(4), dtype, 9000)
    for size in (*range(20), 9000):
        expected = np.bincount(values[:size], minlength=256**values.itemsize)
        assert (kernels.count_patterns(values[:size]) == expected).all()


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
def test_split_cells_find_their_extremes(isa, dtype):
    values = np.random.default_rng(5).choice(np.r_[10:26, 100:164], 500).astype(dtype)
    lows, shifts = np.array([10, 100], dtype), np.array([2, 4], "u1")
    cells, sizes, least, greatest = kernels.split_cells(values, lows, shifts, 2)
    assert (cells == np.where(values < 100, (values - 10) // 4, 4 + (values - 100) // 16)).all()
    assert (sizes == np.bincount(cells)).all()
    assert least.tolist() == [values[cells == cell].min() for cell in range(8)]
    assert greatest.tolist() == [values[cells == cell].max() for cell in range(8)]


@pytest.mark.parametrize("dtype", ["f4", ">f8", "M8[s]", "u2"])
def test_transposing(isa, dtype):
    matrix = np.arange(203 * 21).astype(dtype).reshape(203, 21)
    for view in (
        matrix,
        matrix[:3, 2:4],
        matrix[::2, 1:],
        matrix[::-1],
        matrix[:, ::2],
        matrix[:1],
    ):
        found = kernels.transposed(view)
        assert found.flags.c_contiguous
        np.testing.assert_array_equal(found, view.T, strict=True)


def test_every_build_gives_the_same_bytes():
    rng = np.random.default_rng(3)
    values = np.concatenate([rng.normal(size=300_000), [0.0, -0.0] * 99])
    weights = 10 ** rng.uniform(-6, 6, values.size)
    results = set()
    try:
        for isa in kernels.supported_isas():
            _core.use(isa)
            made = [
                ogive.Histogram(99, (-3, 3)),
                ogive.DynamicHistogram(),
                ogive.LogHistogram(),
                ogive.QuantileSketch(),
            ]
            results.add(tuple(each.update(values, weights).to_bytes() for each in made))
    finally:
        _core.use(kernels.ISA)
    assert len(results) == 1


@pytest.mark.parametrize(("setting", "warns"), [("baseline", False), ("sse9", True)])
def test_the_environment_chooses_the_build(setting, warns):
    code = "from ogive.arrays import kernels; print(kernels.ISA)"
    environment = os.environ | {"OGIVE_ISA": setting}
    run = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "baseline"
    assert ("OGIVE_ISA is 'sse9'" in run.stderr) == warns


def test_buffers_that_do_not_fit_are_refused():
    values, thresholds = np.zeros(4), np.zeros(2)
    for arguments in [
        (values, thresholds, None, np.zeros(3, "i8")),
        (values, thresholds.astype("f4"), None, np.zeros(4, "i8")),
        (values, thresholds, np.zeros(3), np.zeros(4)),
        (values, thresholds, np.zeros(4), np.zeros(4, "i8")),
        (values.astype("i2"), thresholds.astype("i2"), None, np.zeros(4, "i8")),
    ]:
        with pytest.raises(ValueError, match=r"dtype|size"):
            _core.count_slots(*arguments)
