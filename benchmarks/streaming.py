"""`DynamicHistogram` and `QuantileSketch` on one thread."""

import functools

import datasketches
import numpy as np
import torch
import xgboost
from torch.ao.quantization import HistogramObserver

import ogive
from benchmarks import harness
from benchmarks.harness import Job, check, normal


def fill(make, batches, weights=None):
    distribution = make()
    for batch in batches:
        distribution.update(batch, weights, threads=1)
    return distribution


def checked_sketch(batches, weights=None) -> Job:
    job = functools.partial(fill, ogive.QuantileSketch, batches, weights)
    sketch, values = job(), np.concatenate(batches)
    order = np.argsort(values)
    ordered = values[order]
    masses = np.ones(values.size) if weights is None else weights[order]
    ranks = np.concatenate([[0], np.cumsum(masses, dtype="f8")])
    q = np.linspace(0, 1, 10_001)
    found = sketch.quantile(q)
    below, up_to = (
        ranks[np.searchsorted(ordered, found, s)] / ranks[-1] for s in ("left", "right")
    )
    error = max((below - q).max(), (q - up_to).max())
    check(error <= sketch.rank_error + 1e-15 <= 0.001, "the sketch breaks its bound")
    return job


def against_kll(name, values, target, batch=None) -> None:
    batches = [values] if batch is None else list(values.reshape(-1, batch))
    kind = (
        datasketches.kll_floats_sketch if values.dtype == "f4" else datasketches.kll_doubles_sketch
    )

    def kll():
        sketch = kind(200)
        for each in batches:
            sketch.update(each)

    harness.compare(name, values, checked_sketch(batches), {"KLL": kll}, (target, "KLL"))


def run() -> None:
    torch.set_num_threads(1)
    values, weights = normal(), harness.weights()
    harness.comparison_heading("Streaming, ns a value")

    batches = np.split(values, 10)
    dynamic = functools.partial(fill, ogive.DynamicHistogram, batches)
    counts, edges = dynamic().to_numpy()
    check(np.array_equal(counts, np.histogram(values, edges)[0]), "the counts are not NumPy's")

    def observe():
        observer = HistogramObserver(bins=2048)
        for batch in batches:
            observer(torch.from_numpy(batch))

    peer = "HistogramObserver"
    harness.compare("DynamicHistogram, ten batches", values, dynamic, {peer: observe}, (10, peer))

    against_kll("QuantileSketch", values, 10)
    against_kll("float64", normal("f8"), 4)
    against_kll("Lognormal", np.exp(3 * values), 4)
    against_kll("1e6 + noise, float32", 1e6 + values, 4)
    against_kll("1e6 + noise, float64", 1e6 + normal("f8"), 4)
    against_kll("Few-valued", np.round(3 * values), 4)
    against_kll("90% zeros", np.where(values > 1.28, values, 0), 4)
    against_kll("Batches of 1,000", values, 1, batch=1000)

    def matrix():
        return xgboost.QuantileDMatrix(values[:, None], weight=weights, nthread=1)

    ours = checked_sketch([values], weights)
    harness.compare("Weighted", values, ours, {"XGBoost": matrix}, (50, "XGBoost"), rounds=3)
