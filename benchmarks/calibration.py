"""Collecting and searching, on real models' activations and one thread; and the error of `mse`."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization.calibrate import HistogramCollector
from torch.ao.quantization import HistogramObserver

from benchmarks import harness, models
from benchmarks.harness import best_times, check, heading, row, verdict
from ogive.calibration import Calibrator
from ogive.calibration.methods import NAMES
from ogive.onnx import graph, layers, runtime

Batches = list[dict[str, np.ndarray]]
# onnxruntime's entropy search takes a second for each tensor, so it gets every seventh.
SAMPLED = slice(None, None, 7)


def activations(subject: models.Subject) -> Batches:
    """The tensors that quantizing every MatMul, Gemm and Conv would round."""
    loaded, _ = graph.load(subject.path)
    names = list(dict.fromkeys(n for layer in layers.find_layers(loaded) for n in layer.tensors))
    model = runtime.with_outputs(loaded.model, names)
    session = runtime.start_session(model, runtime.session_options(None), "the model")
    return [dict(zip(names, session.run(names, batch), strict=True)) for batch in subject.given]


def by_ogive(batches: Batches) -> Calibrator:
    calibrator = Calibrator()
    for batch in batches:
        for name, tensor in batch.items():
            calibrator.observe(name, tensor, threads=1)
    return calibrator


def by_torch(batches: Batches, **settings) -> dict[str, HistogramObserver]:
    observers = {name: HistogramObserver(**settings) for name in batches[0]}
    for batch in batches:
        for name, tensor in batch.items():
            observers[name](torch.from_numpy(tensor))
    return observers


def by_onnxruntime(batches: Batches, method: str = "percentile") -> HistogramCollector:
    """With the settings of its calibrators, and 2,048 bins."""
    collector = HistogramCollector(method, True, 2048, 128, 99.999, "same")
    with contextlib.redirect_stdout(io.StringIO()):
        for batch in batches:
            collector.collect({name: [tensor] for name, tensor in batch.items()})
    return collector


def entropy_search(batches: Batches):
    """Over one batch of all the values, or the collector would add bins as the range grows."""
    whole = {name: np.concatenate([b[name] for b in batches], axis=None) for name in batches[0]}
    collector = by_onnxruntime([whole], "entropy")

    def search():
        with contextlib.redirect_stdout(io.StringIO()):
            collector.compute_collection_result()

    return search


def time_collecting(name: str, batches: Batches, targets: dict[str, int]) -> None:
    size = sum(tensor.size for batch in batches for tensor in batch.values())
    check(sum(each.count for each in by_ogive(batches).diagnose()) == size, "values were lost")
    jobs = {"ogive": by_ogive, "torch": by_torch, "onnxruntime": by_onnxruntime}
    times = best_times({key: lambda job=job: job(batches) for key, job in jobs.items()}, 4)
    ratios = {peer: times[peer] / times["ogive"] for peer in ("torch", "onnxruntime")}
    wanted = ", ".join(f"{target}x {peer}" for peer, target in targets.items())
    row(
        f"{name}, {size / 1e6:.0f} million",
        *(f"{seconds * 1e9 / size:.3g}" for seconds in times.values()),
        ", ".join(f"{ratio:.1f}x" for ratio in ratios.values()),
        verdict(wanted, all(ratios[peer] >= target for peer, target in targets.items())),
    )


def time_searching(name: str, batches: Batches) -> None:
    calibrator, observers = by_ogive(batches), by_torch(batches).values()
    some = calibrator.names[SAMPLED]
    times = best_times(
        {
            "mse": calibrator.ranges,
            "torch": lambda: [each.calculate_qparams() for each in observers],
            "kl": lambda: calibrator.ranges("kl", symmetric=True, names=some),
            "entropy": entropy_search([{key: batch[key] for key in some} for batch in batches]),
            **{m: lambda m=m: calibrator.ranges(m, names=some) for m in ("l2", "mse_bruteforce")},
            "asymmetric": lambda: calibrator.ranges("kl", names=some),
        },
        rounds=3,
    )
    each = {
        job: seconds * 1e3 / len(observers if job in ("mse", "torch") else some)
        for job, seconds in times.items()
    }
    pairs = [("mse", "torch", 1), ("kl", "entropy", 100)]
    row(
        name,
        *(f"{each[a]:.1f}; {each[b]:.1f}; {each[b] / each[a]:.1f}x" for a, b, _ in pairs),
        "; ".join(f"{each[job]:.0f}" for job in ("mse_bruteforce", "l2", "asymmetric")),
        verdict("1x, 100x", all(each[b] >= target * each[a] for a, b, target in pairs)),
    )


def true_error(values: torch.Tensor, scale: float, zero: int, bits: int) -> float:
    top = 2 ** (bits - 1)
    rounded = torch.fake_quantize_per_tensor_affine(values, scale, zero, -top, top - 1)
    return float((rounded - values).square().sum(dtype=torch.float64))


def compare_errors(name: str, batches: Batches) -> None:
    """The worst ratio, over the tensors, of the true error of `mse` to the best rival's."""
    calibrator, worst = by_ogive(batches), []
    tensors = {
        key: torch.tensor(np.concatenate([b[key] for b in batches], None)) for key in batches[0]
    }
    for bits, symmetric in [(4, False), (4, True), (8, False), (8, True)]:
        top = 2 ** (bits - 1)
        scheme = torch.per_tensor_symmetric if symmetric else torch.per_tensor_affine
        observers = by_torch(
            batches, dtype=torch.qint8, qscheme=scheme, quant_min=-top, quant_max=top - 1
        )
        ranges = [calibrator.ranges(m, bits=bits, symmetric=symmetric, signed=True) for m in NAMES]
        ratios = []
        for key, values in tensors.items():
            theirs = [part.item() for part in observers[key].calculate_qparams()]
            choices = [*(each[key][2:] for each in ranges), theirs]
            ours, *rivals = (true_error(values, *choice, bits) for choice in choices)
            ratios.append(ours / min(rivals))
        worst.append(max(ratios))
    row(
        f"{name}, {len(tensors)} tensors",
        *(f"{x:.4f}" for x in worst),
        verdict("1.01", max(worst) <= 1.01),
    )


def heavy_tails() -> Batches:
    rng, size = np.random.default_rng(0), 250_000
    draws = {
        "student 2": lambda: rng.standard_t(2, size),
        "student 4": lambda: rng.standard_t(4, size),
        "cauchy": lambda: rng.standard_cauchy(size),
        "laplace": lambda: rng.laplace(size=size),
        "lognormal": lambda: rng.lognormal(0, 2, size),
        "pareto": lambda: rng.pareto(1.5, size),
    }
    return [{name: draw().astype("f4") for name, draw in draws.items()} for _ in range(4)]


def run() -> None:
    warnings.simplefilter("ignore", DeprecationWarning)
    with tempfile.TemporaryDirectory() as folder:
        real = {
            n: activations(models.SUBJECTS[n](Path(folder))) for n in ("MiniLM-L6", "ResNet-18")
        }
    torch.set_num_threads(1)
    normal = [{"x": batch} for batch in np.split(harness.normal(), 10)]
    heading("Collecting, ns a value", "Values", "ogive", "torch", "onnxruntime", "Ratios", "Target")
    for name, batches in (real | {"Normal": normal}).items():
        time_collecting(name, batches, {"torch": 10, "onnxruntime": 10})
    columns = "mse; torch's", "Symmetric kl; onnxruntime's", "mse_bruteforce; l2; asymmetric kl"
    heading("Searching, ms a tensor", "Values", *columns, "Target")
    for name, batches in (real | {"Normal": normal}).items():
        time_searching(name, batches)
    columns = "4 bits", "4, symmetric", "8 bits", "8, symmetric"
    heading("The error of mse, over the best rival's", "Values", *columns, "Target")
    for name, batches in {
        **{n: each[:2] for n, each in real.items()},
        "Heavy tails": heavy_tails(),
    }.items():
        compare_errors(name, batches)
