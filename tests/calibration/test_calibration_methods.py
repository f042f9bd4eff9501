"""Each search against a slow, obvious one, and `mse` against every rival on the true error."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import ogive
from ogive.calibration import Calibrator, select_range
from ogive.calibration.methods import CAFFE2, NAMES, TENSORFLOW

HISTOGRAM_METHODS = [name for name in NAMES if name != "average_min_max"]


def histograms(count, most_bins=20):
    """Small ones of every kind: lopsided, one-signed, with gaps, with a spike."""
    rng = np.random.default_rng(count)
    for _ in range(count):
        size = rng.integers(2, most_bins)
        counts = np.rint(rng.lognormal(3, 2, size) * np.hanning(size + 2)[1:-1])
        counts *= rng.random(size) < 0.8
        counts[[0, -1]] += 1
        yield counts, (np.arange(size + 1) - rng.uniform(-0.4, 1.4) * size) * rng.uniform(0.1, 3)


def true_error(values, scale, zero, bits):
    values = values.astype("f8")
    return np.mean(
        ((np.clip(np.rint(values / scale) + zero, 0, 2**bits - 1) - zero) * scale - values) ** 2
    )


def assert_is_best(chosen, errors):
    """`errors` has each candidate's, by its ends."""
    (found,) = (error for ends, error in errors.items() if np.allclose(ends, chosen[:2], 1e-9))
    assert found <= min(errors.values()) * (1 + 1e-8) + 1e-10


class TestTensorFlow:
    def errors(self, counts, edges, pairs, bits):
        middles, errors = (edges[:-1] + edges[1:]) / 2, {}
        for low, high in (middles[list(pair)] for pair in pairs):
            scale = (high - low) / (2**bits - 1)
            zero = round(-low / scale)
            rounded = scale * (np.clip(np.rint(middles / scale) + zero, 0, 2**bits - 1) - zero)
            errors[low, high] = counts @ (middles - rounded) ** 2
        return errors

    def walk(self, size, start):
        low = high = start
        for turn in range(size - 1):
            if low > 0 and (turn % 2 == 0 or high == size - 1):
                low -= 1
            else:
                high += 1
            yield low, high

    @pytest.mark.parametrize("bits", [2, 4, 8, 16])
    def test_mse_searches(self, bits):
        for counts, edges in histograms(15, 40):
            for method, pairs in {
                "mse_bruteforce": itertools.combinations(range(counts.size), 2),
                "mse_max_frequency": self.walk(counts.size, counts.argmax()),
                "mse_symmetric": self.walk(counts.size, counts.size // 2),
            }.items():
                chosen = select_range(counts, edges, method, bits=bits)
                assert_is_best(chosen, self.errors(counts, edges, pairs, bits))

    def test_ties_go_to_the_lowest_pair(self):
        # Midpoints 0, 1, 2, 3 and 4: every grid with a step of 1 or of 1/3 can hold the one value.
        assert select_range([0, 5, 0, 0, 0], np.arange(6) - 0.5, 4, bits=2)[:2] == (0, 1)

    @pytest.mark.parametrize(
        ("lower", "upper", "expected"),
        [(0, 100, (1.5, 4.5)), (25, 75, (2.5, 3.5)), (24.9, 75.1, (1.5, 4.5))],
    )
    def test_percentiles_on_a_bin_end(self, lower, upper, expected):
        counts = np.array([0, 1, 1, 1, 1, 0]) * (2**24 + 1)
        found = select_range(counts, range(7), 3, min_percentile=lower, max_percentile=upper)
        assert found[:2] == expected

    def test_a_calibrator_uses_the_grid_of_powers_of_two(self):
        values = np.random.default_rng(0).normal(size=20_000).round(2).astype("f4")
        width = 2 ** math.ceil(math.log2((values.max() - values.min()) / 512))
        edges = np.arange(values.min() // width, values.max() // width + 2) * width
        counts, calibrator = np.histogram(values, edges)[0], Calibrator().observe("x", values)
        for number, name in enumerate(TENSORFLOW, 1):
            assert calibrator.ranges(number) == calibrator.ranges(name)
            if number > 2:
                assert calibrator.ranges(name)["x"] == select_range(counts, edges, name)

    def test_the_grid_covers_the_top(self):
        chosen = Calibrator().observe("x", [0.5, 4.4, 4.5]).ranges("percentile", num_bins=4)
        assert chosen["x"][:2] == (0.5, 4.5)


def pieces(size, start, width, levels):
    """Each bin's overlap with each cell, as (bin, cell, from, to). The end cells are unbounded."""
    cuts = [start + Fraction(width * cell, levels) for cell in range(1, levels)]
    places = sorted({*range(size + 1), *(cut for cut in cuts if 0 < cut < size)})
    for low, high in itertools.pairwise(places):
        cell = min(max(math.floor((low - start) * levels / width), 0), levels - 1)
        yield math.floor(low), cell, float(low), float(high)


def norm(counts, start, width, levels, power):
    total = 0
    for index, cell, low, high in pieces(counts.size, start, width, levels):
        ends = [end - (start + (cell + 0.5) * width / levels) for end in (low, high)]
        first, last = (math.copysign(abs(end) ** (power + 1), end) / (power + 1) for end in ends)
        total += counts[index] * (last - first)
    return total


def divergence(counts, start, width, levels):
    first, last = max(start, 0), min(start + width, counts.size) - 1
    if first > last:
        return math.inf
    clipped, total = counts.copy(), 0
    clipped[first] += counts[:first].sum()
    clipped[last] += counts[last + 1 :].sum()
    inside = [p for p in pieces(counts.size, start, width, levels) if first <= p[0] <= last]
    for _, cell in itertools.groupby(inside, lambda piece: piece[1]):
        shares = [(index, high - low) for index, _, low, high in cell if clipped[index]]
        own, length = sum(counts[i] * f for i, f in shares), sum(f for _, f in shares)
        for index, share in shares:
            total += (
                clipped[index] * share * math.log(clipped[index] * length / own)
                if own
                else math.inf
            )
    return total / counts.sum()


class TestCaffe2:
    def windows(self, edges, symmetric, padded):
        size, width = edges.size - 1, edges[1] - edges[0]
        if symmetric:
            zero = round(-edges[0] / width)
            return [(zero - m // 2, m) for m in range(1, 2 * max(zero, size - zero) + 1)]
        first = -max(math.ceil(edges[0] / width), 0) * padded
        last = size + max(math.ceil(-edges[-1] / width), 0) * padded
        return [(a, b - a) for a, b in itertools.combinations(range(first, last + 1), 2)]

    def ends(self, edges, start, width):
        return tuple(edges[0] + np.array([start, start + width]) * (edges[1] - edges[0]))

    @pytest.mark.parametrize("method", ["l1", "l2", "kl"])
    @pytest.mark.parametrize("symmetric", [False, True])
    @pytest.mark.parametrize(("bits", "count"), [(2, 12), (3, 8), (6, 3)])
    def test_searches(self, method, symmetric, bits, count):
        for counts, edges in histograms(count):
            errors = {
                self.ends(edges, *window): divergence(counts, *window, 2**bits)
                if method == "kl"
                else norm(counts, *window, 2**bits, int(method[1]))
                for window in self.windows(edges, symmetric, method != "kl")
            }
            assert_is_best(
                select_range(counts, edges, method, bits=bits, symmetric=symmetric), errors
            )

    @pytest.mark.parametrize("symmetric", [False, True])
    @pytest.mark.parametrize("bits", [4, 8])
    def test_kl_does_not_shrink_to_the_zeros_of_a_relu(self, symmetric, bits):
        calibrator = Calibrator().observe("x", np.maximum(SAMPLES["normal"] - 0.5, 0))
        assert calibrator.ranges("kl", bits=bits, symmetric=symmetric)["x"].max > 2

    def test_l2_approx(self):
        for counts, edges in histograms(8):
            counts, edges = counts**2, edges - edges.mean()
            running, (lower, upper) = np.cumsum(counts).tolist(), (0, 1)
            first, last, least = 0, counts.size - 1, math.inf
            while lower < upper:
                left, right = first, last
                while left < last and running[left] < (lower + 1e-5) * running[-1]:
                    left += 1
                while right > first and running[right] > (upper - 1e-5) * running[-1]:
                    right -= 1
                if left - first > last - right:
                    lower, right = lower + 1e-5, last
                else:
                    upper, left = upper - 1e-5, first
                if (left, right) != (first, last):
                    if (error := norm(counts, left, right - left + 1, 8, 2)) > least:
                        break
                    first, last, least = left, right, error
            assert select_range(counts, edges, "l2_approx", bits=3)[:2] == (
                edges[first],
                edges[last + 1],
            )

    @pytest.mark.parametrize("threshold", [0.6, 0.9, 0.99])
    def test_p99(self, threshold):
        for counts, edges in histograms(30):
            shares, tail = np.cumsum(counts) / counts.sum(), (1 - threshold) / 2
            low, high = 0, counts.size - 2
            while low <= high and (shares[low] < tail or shares[high] > 1 - tail):
                low, high = low + (shares[low] < tail), high - (shares[high] > 1 - tail)
            found = select_range(counts, edges, "p99", threshold=threshold)
            assert found[:2] == (edges[low], edges[high + 2])

    @pytest.mark.parametrize("method", CAFFE2)
    @pytest.mark.parametrize("centre", [18, -18, 1e6])
    def test_a_symmetric_range_holds_one_signed_data(self, method, centre):
        values = np.random.default_rng(0).normal(centre, 1, 10_000)
        counts, edges = np.histogram(values, 256)
        assert select_range(counts, edges, method, symmetric=True).scale * 128 > abs(centre)


def samples():
    rng, size = np.random.default_rng(3), 30_000
    yield "normal", rng.normal(size=size)
    yield "student", rng.standard_t(2, size)
    yield "cauchy", rng.standard_cauchy(size)
    yield "lognormal", rng.lognormal(0, 2, size)
    yield "relu6", np.clip(rng.normal(0, 5, size), 0, 6)
    yield "pixels", rng.integers(0, 256, size) / 255
    yield "outlier", np.append(rng.normal(size=size), 3e5)
    yield "few", rng.laplace(size=200) * 1e-20


SAMPLES = dict(samples())


class TestMse:
    @pytest.mark.slow
    @pytest.mark.parametrize("name", SAMPLES)
    @pytest.mark.parametrize("bits", [4, 8])
    @pytest.mark.parametrize("symmetric", [False, True])
    def test_no_method_has_less_true_error(self, name, bits, symmetric):
        values = SAMPLES[name].astype("f4")
        calibrator, errors = Calibrator(), {}
        for batch in np.array_split(values, 4):
            calibrator.observe("x", batch)
        for method in NAMES:
            chosen = calibrator.ranges(method, bits=bits, symmetric=symmetric)["x"]
            errors[method] = true_error(values, chosen.scale, chosen.zero_point, bits)
        assert errors["mse"] <= 1.01 * min(errors.values())

    @pytest.mark.parametrize("bits", [2, 4, 8])
    @pytest.mark.parametrize("symmetric", [False, True])
    def test_against_every_scale_and_zero_point(self, bits, symmetric):
        rng, steps = np.random.default_rng(bits), 2**bits - 1
        for _ in range(4):
            # Bins of no width, so that the error on the histogram is that on the values.
            values = np.sort(rng.standard_t(1.5, 40) + rng.normal())
            counts = np.column_stack([np.ones(40), np.zeros(40)]).ravel()[:-1]
            options = {"bits": bits, "symmetric": symmetric}
            chosen = select_range(counts, values.repeat(2), "mse", **options)
            widest = select_range(counts, values.repeat(2), "min_max", **options).scale
            scales, least = np.geomspace(widest / 8, widest * 4, 5000)[:, None], math.inf
            for zero in [2 ** (bits - 1)] if symmetric else range(steps + 1):
                rounded = np.clip(np.rint(values / scales), -zero, steps - zero) * scales
                least = min(least, ((rounded - values) ** 2).mean(axis=1).min())
            assert true_error(values, *chosen[2:], bits) <= 1.003 * least

    @pytest.mark.parametrize("bits", [3, 5])
    def test_against_every_pair_of_edges(self, bits):
        for counts, edges in histograms(6):
            spread = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(200) + 0.5) / 200

            def error(chosen, counts=counts, spread=spread):
                return counts @ [true_error(row, *chosen[2:], bits) for row in spread]

            pairs = itertools.combinations(edges, 2)
            least = min(error(select_range([1], pair, "min_max", bits=bits)) for pair in pairs)
            assert error(select_range(counts, edges, "mse", bits=bits)) <= 1.005 * least

    @pytest.mark.parametrize("axis", [None, 0])
    def test_values_on_the_whole_grid_stay_exact(self, axis):
        calibrator = Calibrator().observe("x", SAMPLES["pixels"][None], channel_axis=axis)
        assert calibrator.ranges()["x"] == (0, 1, 1 / 255, 0)

    @pytest.mark.parametrize("values", [range(201), range(-100, 101)])
    def test_integers_get_a_scale_of_one(self, values):
        chosen = Calibrator().observe("x", np.tile(values, 50)).ranges()["x"]
        assert chosen.scale == pytest.approx(1, rel=1e-3)

    def test_sixteen_bits_clip_next_to_nothing(self):
        values = SAMPLES["student"]
        chosen = Calibrator().observe("x", values).ranges(bits=16)["x"]
        whole = select_range([1], [values.min(), values.max()], "min_max", bits=16)
        assert true_error(values, *chosen[2:], 16) <= 1.01 * true_error(values, *whole[2:], 16)


@pytest.mark.parametrize(
    ("ends", "options", "scale", "zero_point"),
    [
        ((-1, 4), {}, 5 / 255, 51),
        ((-1, 4), {"signed": True}, 5 / 255, -77),
        ((2, 3), {"bits": 2}, 1, 0),
        ((-6, -3), {"bits": 4}, 0.4, 15),
        ((-1, 5), {"bits": 2}, 2, 0),
        ((-8, 1), {"bits": 4, "symmetric": True}, 1, 8),
        ((-1, 14), {"bits": 4, "symmetric": True, "signed": True}, 2, 0),
        ((0, 0), {}, 0.1, 0),
        ((-1e-9, 4e-9), {}, 5e-9 / 255, 51),
        ((-1e-9, 4e-9), {"min_scale": 6.1e-5}, 6.1e-5, 51),
        ((0, 1e-44), {}, 2.0**-126, 0),
        ((-1e308, 1e308), {"bits": 2}, 1e308 / 1.5, 2),
    ],
)
def test_parameters(ends, options, scale, zero_point):
    chosen = select_range([1], ends, "min_max", **options)
    assert chosen == (*ends, pytest.approx(scale, rel=1e-12, abs=0), zero_point)


@pytest.mark.parametrize("method", NAMES)
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        [0, -0.0],
        [7] * 9,
        [-3.4e38, 3.4e38],
        [1e-45, 3e-45],
        [5e7, 5e7 + 4],
        [1e300, -1.7e308],
        [-1.79e308, 1.79e308],
        [1e-320, 0],
    ],
    ids=str,
)
def test_awkward_tensors_get_a_usable_scale(method, symmetric, values):
    calibrator = Calibrator().observe("x", values)
    options = {"symmetric": symmetric} | ({} if method == "mse" else {"num_bins": 32})
    chosen = calibrator.ranges(method, **options)["x"]
    assert 0 < chosen.scale < math.inf and 0 <= chosen.zero_point <= 255
    assert -math.inf < chosen.min <= chosen.max < math.inf
    assert not math.isnan(calibrator.diagnose(method, **options)[0].snr)


@pytest.mark.parametrize("method", HISTOGRAM_METHODS)
def test_any_histogram(method):
    values = SAMPLES["normal"]
    even = select_range(*ogive.DynamicHistogram(512).update(values).to_numpy(), method)
    uneven = select_range(*np.histogram(values, np.sinh(np.linspace(-2.2, 2.2, 400))), method)
    assert uneven.scale == pytest.approx(even.scale, rel=0.2)
    assert 0 < select_range([4], [1, 2], method).scale <= 2.1 / 255


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1], [0, 1], "best"), {}, ValueError, "no method 'best'; choose from mse, min_max"),
        (([1], [0, 1], 7), {}, ValueError, "no method 7"),
        (([1], [0, 1], 2), {}, ValueError, "each batch's extremes"),
        (([1], [0, 1], "mse"), {"bits": 1}, ValueError, "from 2 to 16"),
        (([1], [0, 1], "mse"), {"bits": 8.0}, TypeError, "bits must be an integer"),
        (([1], [0, 1], "mse"), {"num_bins": 9}, TypeError, "mse has no option 'num_bins'"),
        (([1], [0, 1], "kl"), {"num_bins": 10**6}, ValueError, "limit is 16,384"),
        (([1], [0, 1], 3), {"min_percentile": 100}, ValueError, "below max_percentile"),
        (([1], [0, 1], "p99"), {"threshold": 99}, ValueError, "between 0.5 and 1"),
        (([1], [0, 1], "l2"), {"min_scale": math.nan}, ValueError, "min_scale"),
        (([0], [0, 1], "mse"), {}, ValueError, "empty"),
        (([-1, 2], [0, 1, 2], "mse"), {}, ValueError, "counts must be from 0"),
        (([1], [0, 1, 2], "mse"), {}, ValueError, "need 2 edges"),
        (([1], [1, 0], "mse"), {}, ValueError, "increasing"),
        (([1], [0, math.inf], "mse"), {}, ValueError, "edges must be finite"),
    ],
)
def test_bad_arguments(arguments, options, error, message):
    with pytest.raises(error, match=message):
        select_range(*arguments, **options)
