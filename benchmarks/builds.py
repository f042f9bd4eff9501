"""Each array kernel on each build that this machine runs, on one thread."""

import functools
from collections.abc import Iterator

import numpy as np

import ogive
from benchmarks import harness
from benchmarks.harness import Job, normal
from ogive import _core
from ogive.arrays import kernels
from ogive.calibration import Calibrator

# A block, which is what a kernel is handed. Each job is reported for this many values.
SIZE = 1 << 20
MOST_OVER_NARROWER = 1.05


def locating(dtype: str) -> Iterator[tuple[str, Job]]:
    """The kernels that find slots, with each locator."""
    values = normal("f8")[:SIZE]
    scale = 1 if dtype.startswith("float") else 10**8
    even = (np.linspace(-5, 5, 257) * scale).astype(dtype)
    uneven = np.sort(values[:257] * scale).astype(dtype)
    values = (values * scale).astype(dtype)
    on_edges = np.random.default_rng(0).choice(even, SIZE)
    count = kernels.count_slots
    yield "count_slots, even", lambda: count(values, even)
    yield "count_slots, on edges", lambda: count(on_edges, even)
    yield "count_slots, table", lambda: count(values, uneven)
    yield "count_slots, few", lambda: count(values, uneven[::50].copy())
    yield "count_slots, weighted", lambda: count(values, even, harness.weights()[:SIZE])
    if scale == 1:
        skewed, steps = np.exp(3 * values), np.exp(3 * uneven)
        yield "count_slots, table of bits", lambda: count(skewed, steps)
    slots = np.empty(SIZE, "u1")
    yield "find_slots", lambda: kernels.find_slots(values, uneven[:255], 255, slots)
    wanted = np.arange(259) % 64 == 1
    yield "flag_slots", lambda: kernels.in_slots(values, uneven, wanted)
    yield "keep_odd_slots", lambda: kernels.keep_odd_slots(values, uneven[[9, 10, 128, 129]])
    pair = [(values, even[::4].copy()), (values[::-1].copy(), even[::4].copy())]
    numbers = np.empty(SIZE, "i8")
    terms = harness.weights()[:SIZE]
    yield "find_and_sum", lambda: kernels.find_and_sum(values, even, 257, numbers, terms)
    yield "count_grid", lambda: kernels.count_grid(pair, None, 1, None)


def selecting(dtype: str) -> Iterator[tuple[str, Job]]:
    """The kernels of quantiles and sketches."""
    values = (normal("f8")[:SIZE] * 10**8).astype(dtype)
    low, high, _ = kernels.extremes(values)
    shift = 8 * values.itemsize - 14 if dtype != "int64" else 16
    rows = values.reshape(-1, 1024)
    yield "extremes", lambda: kernels.extremes(values)
    yield "count_radix", lambda: kernels.count_radix(values, low, 1 << 14, shift)
    lows, shifts = np.array([low, 0], dtype), np.full(2, shift, "u1")
    yield "split_cells", lambda: kernels.split_cells(values, lows, shifts, 12)
    ends = np.array([low / 2, high / 2]).astype(dtype)
    yield "find_outside", lambda: kernels.find_outside(values, ends)
    yield "select_ranks", lambda: kernels.select_ranks(rows, None, np.array([255, 511, 512]))
    yield "interpolate", lambda: kernels.interpolate(rows, np.array([0.25]), np.dtype("f8"))
    yield "transpose", lambda: kernels.transposed(rows)
    keep = values > 0
    yield "compress", lambda: kernels.compress(values, keep)
    codes = np.random.default_rng(0).integers(0, 4000, SIZE)
    sizes = np.bincount(codes)
    out = np.empty_like(values)
    yield "scatter", lambda: kernels.scatter(values, codes, sizes.cumsum() - sizes, out)
    yield "The sketch's kernels", lambda: ogive.QuantileSketch().update(values, threads=1)


def of_floats(dtype: str) -> Iterator[tuple[str, Job]]:
    values = normal("f8")[:SIZE].astype(dtype)
    whole = np.rint(100 * values)
    holed = np.where(values > 1.3, np.nan, values).reshape(-1, 1024)
    yield "as_whole", lambda: kernels.as_whole(whole)
    yield "pack_known", lambda: kernels.pack_known(holed)
    yield "measure", lambda: kernels.measure(values)
    yield "count_logs", lambda: ogive.LogHistogram().update(values, threads=1)


def others() -> Iterator[tuple[str, Job]]:
    values = normal()[:SIZE]
    for name in ("uint8", "uint16"):
        patterns = values.view(name)[:SIZE]
        yield f"count_patterns, {name}", functools.partial(kernels.count_patterns, patterns)
    calibrator = Calibrator()
    yield "count_floats", lambda: calibrator.observe("x", values, threads=1)
    rows = values.reshape(16, -1)
    yield "count_floats, by channel", lambda: calibrator.observe("y", rows, channel_axis=0)
    fixed = Calibrator().observe("x", values)
    yield "sum_gains, one search", lambda: fixed.ranges("mse")
    yield "find_divergences, one search", lambda: fixed.ranges("kl", symmetric=True)


def all_jobs() -> Iterator[tuple[str, Job]]:
    floats = ["float32", "float64"]
    for jobs, dtypes in [
        (locating, [*floats, "int32", "int64"]),
        (selecting, [*floats, "int64"]),
        (of_floats, floats),
    ]:
        for dtype in dtypes:
            for name, job in jobs(dtype):
                yield f"{name}, {dtype}", job
    yield from others()


def on_build(isa: str, job: Job) -> None:
    _core.use(isa)
    job()


def run() -> None:
    builds = kernels.supported_isas()
    harness.heading(
        "Kernels on each build, ns a value", "Kernel", *builds, "Over the best narrower", "Target"
    )
    for name, job in all_jobs():
        times = harness.best_times(
            {isa: functools.partial(on_build, isa, job) for isa in builds}, 5
        )
        default, *narrower = times.values()
        ratio = default / min(narrower, default=default)
        harness.row(
            name,
            *(f"{seconds * 1e9 / SIZE:.3f}" for seconds in times.values()),
            f"{ratio:.2f}",
            harness.verdict(f"at most {MOST_OVER_NARROWER}", ratio <= MOST_OVER_NARROWER),
        )
