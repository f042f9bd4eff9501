"""`bucketize`, `quantile`, and histograms of pairs, slices and narrow integers, on one thread."""

import functools

import fast_histogram
import fastpercentile
import ihist
import numpy as np
import pygram11

import ogive
from benchmarks import harness
from benchmarks.harness import SIZE, check, compare, normal

try:
    import torch
except ModuleNotFoundError:  # a large download, which a run beside another NumPy can do without
    torch = None

FIVE = [0.01, 0.25, 0.5, 0.75, 0.99]
RANGE = (-5.0, 5.0)


def bucketize(name, values, count, target) -> None:
    boundaries = np.quantile(values, np.arange(1, count + 1) / (count + 1)).astype(values.dtype)
    dtype = "uint8" if count < 256 else "int32"
    ours = functools.partial(ogive.bucketize, values, boundaries, dtype=dtype, threads=1)
    peers = {"NumPy": lambda: np.searchsorted(boundaries, values, "right")}
    if torch:
        torch.set_num_threads(1)
        tensors = torch.from_numpy(values), torch.from_numpy(boundaries)
        peers["torch"] = lambda: torch.bucketize(*tensors, right=True, out_int32=True)
    check(np.array_equal(ours(), peers["NumPy"]()), "the buckets are not NumPy's")
    compare(name, values, ours, peers, target and (target, "NumPy"), rounds=3)


def quantile(name, values, target, q=FIVE, **options) -> None:
    ours = functools.partial(ogive.quantile, values, q, **options, threads=1)
    peers = {"NumPy": lambda: np.quantile(values, q, **options)}
    check(np.array_equal(ours(), peers["NumPy"]()), "the quantiles are not NumPy's")
    if "weights" not in options:
        percent = np.multiply(q, 100)
        peers["fastpercentile"] = lambda: fastpercentile.percentile(
            values, percent, **options, n_threads=1
        )
    compare(name, values, ours, peers, target and (target, "NumPy"), rounds=3)


def small_quantiles() -> None:
    harness.heading(
        "Five quantiles of fewer values, times NumPy's speed",
        "Values",
        "float32",
        "float64",
        "int64",
        "Weighted",
        "Target",
    )
    for size in (100, 300, 1000, 10**4, 30_000, 10**5, 10**6):
        weighted = {"method": "inverted_cdf", "weights": harness.weights()[:size]}
        wide, ratios = normal("f8")[:size], []
        for values, options in [
            (normal()[:size], {}),
            (wide, {}),
            ((wide * 1e9).astype("i8"), {}),
            (wide, weighted),
        ]:
            jobs = {
                "ogive": functools.partial(ogive.quantile, values, FIVE, **options, threads=1),
                "NumPy": functools.partial(np.quantile, values, FIVE, **options),
            }
            check(np.array_equal(jobs["ogive"](), jobs["NumPy"]()), "the quantiles are not NumPy's")
            times = harness.best_times(jobs)
            ratios.append(times["NumPy"] / times["ogive"])
        target = harness.verdict("1x", min(ratios) >= 1)
        harness.row(f"{size:,}", *(f"{ratio:.1f}x" for ratio in ratios), target)


def pairs(name, x, y, target) -> None:
    ours = functools.partial(ogive.histogram2d, x, y, 64, (RANGE, RANGE), threads=1)
    peers = {
        "NumPy": lambda: np.histogram2d(x, y, 64, (RANGE, RANGE)),
        "pygram11": lambda: pygram11.fix2d(x, y, 64, (RANGE, RANGE)),
        "fast-histogram": lambda: fast_histogram.histogram2d(x, y, 64, (RANGE, RANGE)),
    }
    check(np.array_equal(ours()[0], peers["NumPy"]()[0]), "the counts are not NumPy's")
    compare(name, x, ours, peers, (target, "pygram11"), rounds=3)


def narrow(name, values, target) -> None:
    bins = 256**values.itemsize
    ours = functools.partial(ogive.histogram, values, bins, (0, bins), threads=1)
    peers = {
        "bincount": lambda: np.bincount(values, minlength=bins),
        "ihist": lambda: ihist.histogram(values, parallel=False),
    }
    check(np.array_equal(ours()[0], peers["bincount"]()), "the counts are not NumPy's")
    compare(name, values, ours, peers, target)


def estimator(name, values) -> None:
    ours = functools.partial(ogive.histogram, values, name, threads=1)
    peers = {"NumPy": lambda: np.histogram(values, name)}
    check(np.array_equal(ours()[0], peers["NumPy"]()[0]), "the counts are not NumPy's")
    compare(f'`bins="{name}"`', values, ours, peers, rounds=3)


def slices() -> None:
    harness.heading(
        "64 bins for each slice",
        "Shape",
        "Axis",
        "ogive, ns a value",
        "Over flat",
        "NumPy in a loop",
        "Target",
    )
    for shape, axis in [((10_000, 1000), 0), ((10_000, 1000), 1), ((SIZE // 4, 4), 0)]:
        values = normal().reshape(shape)
        flat = functools.partial(ogive.histogram, values, 64, RANGE, threads=1)
        rows = np.moveaxis(values, axis, -1)
        jobs = {
            "flat": flat,
            "ogive": functools.partial(flat, axis=axis),
            "NumPy": lambda rows=rows: [np.histogram(row, 64, RANGE)[0] for row in rows],
        }
        check(np.array_equal(jobs["ogive"]()[0], jobs["NumPy"]()), "the counts are not NumPy's")
        times = harness.best_times(jobs)
        ratio = times["ogive"] / times["flat"]
        harness.row(
            " x ".join(f"{length:,}" for length in shape),
            axis,
            f"{times['ogive'] * 1e9 / SIZE:.2f}",
            f"{ratio:.2f}",
            f"{times['NumPy'] / times['ogive']:.0f}x",
            harness.verdict("at most 3", ratio <= 3),
        )


def run() -> None:
    pygram11.disable_omp()
    rng, values, wide = np.random.default_rng(3), normal(), normal("f8")
    lognormal = np.exp(3 * values)

    harness.comparison_heading("Bucketize, ns a value")
    bucketize("255 boundaries, to uint8", values, 255, 30)
    bucketize("Lognormal", lognormal, 255, 15)
    bucketize("float64", wide, 255, 15)
    bucketize("100,000 boundaries, to int32", values, 100_000, 5)

    harness.comparison_heading("Exact quantiles, ns a value")
    quantile("Five quantiles", values, 8)
    quantile("float64", wide, 4)
    quantile("Weighted", values, 20, method="inverted_cdf", weights=harness.weights())
    quantile("Lognormal", lognormal, None)
    quantile("Half zeros", np.maximum(values, 0), None)
    quantile("Sorted", np.sort(values), None)
    quantile("uint16", rng.integers(0, 4096, SIZE).astype("u2"), None)
    quantile("257 quantiles", values, None, np.linspace(0, 1, 257))
    for axis in (0, 1):
        quantile(f"10,000 x 1,000, axis {axis}", values.reshape(10_000, 1000), None, axis=axis)
    small_quantiles()

    harness.comparison_heading("Other histograms, ns a value")
    pairs("`histogram2d`, 64 x 64", values, rng.permutation(values), 2)
    narrow("uint8", rng.integers(0, 256, SIZE).astype("u1"), (5, "bincount"))
    estimator("auto", values)
    estimator("scott", values)
    slices()
