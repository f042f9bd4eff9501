"""Small calls, integers, NumPy's other names, and statistics by bin or group, on one thread."""

import functools
import os

import numpy as np
import pygram11
import scipy.stats
import torch

import ogive
from benchmarks import calibration, harness, histograms, operators
from benchmarks.harness import SIZE, check, compare, normal

THREE = [0.25, 0.5, 0.75]


def small_calls() -> None:
    """The same edges come with every call, but for the row that says otherwise."""
    pygram11.disable_omp()
    torch.set_num_threads(1)
    few = normal()[:1000]
    uneven = np.sort(normal()[1000:1257])
    harness.comparison_heading("Calls on 1,000 values, ns a value")
    histograms.equal_bins("256 equal bins", few, histograms.RANGE, (1, "pygram11"))
    histograms.equal_bins("float64", normal("f8")[:1000], histograms.RANGE, (1, "pygram11"))
    histograms.equal_bins("Range inferred", few, None, (2, "NumPy"))
    histograms.uneven_bins("256 uneven bins", few, uneven, (3, "NumPy"))
    shifts = iter(np.arange(1, 1 << 24, dtype="f4") / 2**20)
    compare(
        "256 uneven bins, new with each call",
        few,
        lambda: ogive.histogram(few, uneven + next(shifts), threads=1),
        {"NumPy": lambda: np.histogram(few, uneven + next(shifts))},
    )
    operators.bucketize("`bucketize`, 255 boundaries", few, 255, 2)
    for made in (
        ogive.Histogram(256, histograms.RANGE),
        ogive.DynamicHistogram(),
        ogive.LogHistogram(),
    ):
        compare(
            f"`{type(made).__name__}.update`",
            few,
            functools.partial(made.update, few, threads=1),
            {"`np.histogram`": lambda: np.histogram(few, 256, histograms.RANGE)},
        )


def small_batches() -> None:
    torch.set_num_threads(1)
    harness.heading(
        "Calibration, ns a value", "Values", "ogive", "torch", "onnxruntime", "Ratios", "Target"
    )
    batches = [{"x": batch} for batch in np.split(normal(), 1000)]
    calibration.time_collecting("Batches of 10,000", batches, {"torch": 10, "onnxruntime": 15})


def integers() -> None:
    pygram11.disable_omp()
    rng = np.random.default_rng(4)
    harness.comparison_heading("Integers, ns a value")
    wide = rng.integers(0, 10**9, SIZE)
    histograms.equal_bins("int64 up to 10^9", wide, (0, 10**9), (1.3, "pygram11"))
    operators.narrow("uint16", rng.integers(0, 65536, SIZE).astype("u2"), (1, "ihist"))
    operators.narrow("uint16, 12 bits used", rng.integers(0, 4096, SIZE).astype("u2"), (1, "ihist"))
    for count in (256, 4000, 10**6):
        beside_numpy(f"`bincount`, {count:,} codes", "bincount", 2, rng.integers(0, count, SIZE))
    beside_numpy("`bincount`, weighted", "bincount", None, wide % 4000, normal("f8"))


def beside_numpy(label, name, target, *arguments, **options) -> None:
    ours = functools.partial(getattr(ogive, name), *arguments, **options, threads=1)
    theirs = functools.partial(getattr(np, name), *arguments, **options)
    is_sum = name == "bincount" and len(arguments) > 1
    check(np.allclose(ours(), theirs(), 0, 1e-9 if is_sum else 0), f"{name} is not NumPy's")
    values = max(arguments, key=np.size)
    compare(label, values, ours, {"NumPy": theirs}, target and (target, "NumPy"), rounds=3)


def numpys_names() -> None:
    values = normal("f8")
    holed = np.where(harness.weights() < 0.1, np.nan, values)
    harness.comparison_heading("NumPy's other names, in float64, ns a value")
    beside_numpy("`median`", "median", None, values)
    beside_numpy("`percentile`, three", "percentile", None, values, [25, 50, 75])
    beside_numpy("`nanmedian`, a tenth NaN", "nanmedian", None, holed)
    for shape, axis in [((10_000, 1000), 0), ((10_000, 1000), 1), ((100_000, 100), 1)]:
        label = f"`nanmedian`, {shape[0]:,} x {shape[1]:,}, axis {axis}"
        beside_numpy(label, "nanmedian", 5, holed.reshape(shape), axis=axis)
    edges = np.sort(values[:256])
    beside_numpy("`digitize`, 256 edges", "digitize", None, values, edges)
    beside_numpy(
        "`searchsorted` in 100,000", "searchsorted", None, np.sort(values[:100_000]), values
    )


def binned(statistic: str, bins: int, target: float | None = None, size: int = SIZE) -> None:
    x = normal("f8")[:size]
    arguments = x, harness.weights()[:size].astype("f8"), statistic, bins
    ours = functools.partial(ogive.binned_statistic, *arguments, threads=1)
    theirs = functools.partial(scipy.stats.binned_statistic, *arguments)
    for found, expected in zip(ours(), theirs(), strict=True):
        check(np.allclose(found, expected, 1e-9, 0, equal_nan=True), "the result is not SciPy's")
    name = f"`binned_statistic`, {statistic}, {bins} bins, {size:,} values"
    compare(name, x, ours, {"SciPy": theirs}, target and (target, "SciPy"), rounds=3)


def grouped(count: int, target: float | None = None) -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars as pl

    check(pl.thread_pool_size() == 1, "polars has more than one thread")
    values = normal("f8")
    groups = np.random.default_rng(5).integers(0, count, SIZE)
    frame = pl.DataFrame({"group": groups, "x": values})
    wanted = [pl.col("x").quantile(q, "linear").alias(str(q)) for q in THREE]

    def theirs():
        return frame.group_by("group").agg(wanted)

    ours = functools.partial(ogive.grouped_quantile, values, groups, THREE, threads=1)
    expected = theirs().sort("group").drop("group").to_numpy()
    check(np.allclose(ours(), expected, 0, 1e-12), "the quantiles are not polars's")
    name = f"Three quantiles in each of {count:,} groups"
    compare(name, values, ours, {"polars": theirs}, target and (target, "polars"), rounds=3)


def by_bin_or_group() -> None:
    harness.comparison_heading("By bin or group, in float64, ns a value")
    binned("mean", 100, 15)
    binned("mean", 10, 15)
    for statistic in ("std", "max", "median"):
        binned(statistic, 100, size=SIZE // 10)
    grouped(4000, 3)
    grouped(10)
    grouped(100_000)


def run() -> None:
    small_calls()
    small_batches()
    integers()
    numpys_names()
    by_bin_or_group()
