"""`ogive.histogram` on one thread."""

import functools

import boost_histogram as bh
import fast_histogram
import numpy as np
import pygram11
import torch

import ogive
from benchmarks import harness
from benchmarks.harness import SIZE, Job, check, normal

BINS, RANGE = 256, (-5.0, 5.0)


def checked(values, bins, bounds=None, weights=None) -> Job:
    job = functools.partial(ogive.histogram, values, bins, bounds, weights=weights, threads=1)
    counts, edges = job()
    exact_weights = None if weights is None else weights.astype("f8")
    expected, numpy_edges = np.histogram(values, bins, bounds, weights=exact_weights)
    check(np.array_equal(edges, numpy_edges), "the edges are not NumPy's")
    check(np.allclose(counts, expected, 0 if weights is None else 1e-6, 0), "the counts differ")
    return job


def equal_bin_peers(values, bounds, weights=None) -> dict[str, Job]:
    def limits():
        return bounds or (float(values.min()), float(values.max()))

    def boost():
        return bh.Histogram(bh.axis.Regular(BINS, *limits())).fill(values, weight=weights)

    peers = {
        "NumPy": lambda: np.histogram(values, BINS, bounds, weights=weights),
        "pygram11": lambda: pygram11.fix1d(values, BINS, limits(), weights=weights),
        "fast-histogram": lambda: fast_histogram.histogram1d(values, BINS, limits(), weights),
        "boost": boost,
    }
    if values.dtype.kind == "f":
        tensor = torch.from_numpy(values)
        masses = None if weights is None else torch.from_numpy(weights)
        peers["torch"] = lambda: torch.histogram(tensor, BINS, range=bounds, weight=masses)
    return peers


def equal_bins(name, values, bounds, target, weights=None) -> None:
    ours = checked(values, BINS, bounds, weights)
    harness.compare(name, values, ours, equal_bin_peers(values, bounds, weights), target)


def uneven_bins(name, values, edges, target) -> None:
    peers = {"NumPy": lambda: np.histogram(values, edges)}
    harness.compare(name, values, checked(values, edges), peers, target)


def run() -> None:
    torch.set_num_threads(1)
    pygram11.disable_omp()
    rng, values = np.random.default_rng(2), normal()
    uneven = np.sort(rng.normal(size=BINS + 1)).astype("f4")

    harness.comparison_heading("Histograms, ns a value")
    equal_bins("256 equal bins", values, RANGE, (2.5, "pygram11"))
    equal_bins("float64", normal("f8"), RANGE, (1.5, "pygram11"))
    equal_bins("Range inferred", values, None, (8, "NumPy"))
    equal_bins("Weighted", values, RANGE, (1.5, "pygram11"), harness.weights())
    equal_bins("int64 up to 1,000", rng.integers(0, 1000, SIZE), (0, 1000), None)
    uneven_bins("256 uneven bins", values, uneven, (4, "NumPy"))
    uneven_bins("Uneven, sorted data", np.sort(values), uneven, None)

    harness.heading(
        "Awkward data, time over that of normal data", "Data", "Equal", "Uneven", "Target"
    )
    even = np.histogram_bin_edges(values, BINS, RANGE)
    awkward = {
        "Constant": lambda _: np.zeros(SIZE, "f4"),
        "Sorted": lambda _: np.sort(values),
        "Half zeros": lambda _: np.maximum(values, 0),
        "All on edges": lambda edges: rng.choice(edges, SIZE),
    }
    for name, make in awkward.items():
        ratios = []
        for edges, bins in ((even, (BINS, RANGE)), (uneven, (uneven,))):
            jobs = {"normal": checked(values, *bins), name: checked(make(edges), *bins)}
            times = harness.best_times(jobs)
            ratios.append(times[name] / times["normal"])
        target = harness.verdict("at most 2", max(ratios) <= 2)
        harness.row(name, *(f"{ratio:.2f}" for ratio in ratios), target)
