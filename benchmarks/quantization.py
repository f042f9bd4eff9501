"""Whole models in INT8: ogive's defaults beside onnxruntime's static and dynamic quantization.

Exports are kept in the folder that OGIVE_MODELS names, or in ~/.cache/ogive-benchmarks.
OGIVE_SUBJECTS, a list with commas, picks some of the models.
"""

import contextlib
import functools
import io
import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from benchmarks import models
from benchmarks.harness import best_times, heading, row, verdict
from benchmarks.processes import measure
from ogive.onnx import graph, layers, quantize

OURS = "ogive"
OUR_STATIC = "ogive, --method mse"
DYNAMIC = "Dynamic"
# The peer for each model, and the most that ogive may have of its error, size and time.
TARGETS = dict.fromkeys(
    ["MiniLM-L6", "e5-small-v2", "BERT-NER", "DINOv2-small"], (DYNAMIC, (0.7, 1.05, 1.1))
) | dict.fromkeys(["ResNet-18", "ResNet-50"], (OUR_STATIC, (1, 1, 1)))
MOST_MAKING = 5
# For the models that also meet onnxruntime's static methods: the least cosine, and the least
# fraction of the weights and of the work.
STATIC_TARGETS = {"MiniLM-L6": (0.990, 0.6, 0), "ResNet-18": (0.9988, 0, 0.95)}
STATIC_METHODS = ["MinMax", "Percentile", "Entropy"]
WEIGHTS = {"per_channel": True, "reduce_range": True}


class Reader(quantization.CalibrationDataReader):
    """A batch at a time, since the histogram methods cannot take several shapes at once."""

    def __init__(self, batches):
        self.batches, self.left = batches, iter(batches)

    def __len__(self):
        return len(self.batches)

    def set_range(self, start_index, end_index):
        self.left = iter(self.batches[start_index:end_index])

    def get_next(self):
        return next(self.left, None)


def static(source: Path, target: Path, subject, method: str, nodes=None) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        quantization.quantize_static(
            source,
            target,
            Reader(subject.given),
            calibrate_method=quantization.CalibrationMethod[method],
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=nodes and [node.name for node in nodes],
            op_types_to_quantize=nodes and sorted({node.op_type for node in nodes}),
            extra_options={
                "CalibStridedMinMax": 1,
                "OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"] if nodes else [],
            },
            **WEIGHTS,
        )


def session_of(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


def embeddings(session, subject) -> np.ndarray:
    found = np.concatenate([subject.embed(session.run(None, b)[0], b) for b in subject.unseen])
    found = found.astype(np.float64)
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def static_peers(subject: models.Subject, quantized: list[str], source: Path) -> dict:
    """onnxruntime also gets the activations that follow a Conv."""
    prepared = graph.load(subject.path)[0]
    chosen = [layer for layer in layers.find_layers(prepared) if layer.name in quantized]
    nodes = [node for layer in chosen for node in (layer.node, *layer.followers)]
    job = functools.partial(static, source, subject=subject)
    jobs = {
        f"Static {method}, the same nodes": functools.partial(job, method=method, nodes=nodes)
        for method in STATIC_METHODS
    }
    return jobs | {"Static MinMax, every node": functools.partial(job, method="MinMax")}


def compare(name: str, subject: models.Subject, folder: Path) -> None:
    paths = {"Float": subject.path}
    seconds = {}

    def make(label, job):
        paths[label] = folder / f"{len(paths)}.onnx"
        start = time.perf_counter()
        result = job(paths[label])
        seconds[label] = time.perf_counter() - start
        return result

    ours = functools.partial(quantize, subject.path, subject.given)
    # onnxruntime gets the converted and folded model too, except with its default options.
    source = folder / "prepared.onnx"
    onnx.save(graph.load(subject.path)[0].model, source)
    dynamic = quantization.quantize_dynamic
    result = make(OURS, ours)
    static_result = make(OUR_STATIC, functools.partial(ours, method="mse", min_fidelity=0))
    make(DYNAMIC, functools.partial(dynamic, source, **WEIGHTS))
    if not name.startswith("ResNet"):
        make("Dynamic, its default options", functools.partial(dynamic, subject.path))
    if name in STATIC_TARGETS:
        for label, job in static_peers(subject, static_result.quantized, source).items():
            make(label, job)

    sessions = {label: session_of(path) for label, path in paths.items()}
    found = {label: embeddings(session, subject) for label, session in sessions.items()}
    cosines = {label: (each * found["Float"]).sum(axis=1).mean() for label, each in found.items()}
    sizes = {label: path.stat().st_size for label, path in paths.items()}
    jobs = {label: lambda s=s: s.run(None, subject.unseen[0]) for label, s in sessions.items()}
    latencies = best_times(jobs, rounds=3)
    peer, limits = TARGETS.get(name, (DYNAMIC, None))
    if paths[OURS].read_bytes() == paths[peer].read_bytes():
        latencies[OURS] = latencies[peer] = min(latencies[OURS], latencies[peer])
    else:
        closer = best_times({label: jobs[label] for label in (OURS, peer)}, rounds=7)
        latencies |= {label: min(closer[label], latencies[label]) for label in closer}

    heading(name, "Model", "Cosine", "MB", "ms a batch", "Seconds to make")
    for label in paths:
        made = f"{seconds[label]:.1f}" if label in seconds else ""
        latency = f"{latencies[label] * 1e3:.0f}"
        row(label, f"{cosines[label]:.5f}", f"{sizes[label] / 1e6:.1f}", latency, made)
    print(
        f"\nogive chose {result.recipe!r}, quantized {result.weight_share:.1%} of the weights and "
        f"{result.work_share:.1%} of the work, and reported a fidelity of {result.fidelity:.4f}."
    )
    errors = {label: 1 - cosine for label, cosine in cosines.items()}
    ratios = [each[OURS] / each[peer] for each in (errors, sizes, latencies)]
    print(
        "Beside {!r}: {:.2f} of the error, {:.3f} of the size, {:.2f} of the time.".format(
            peer, *ratios
        )
    )
    if limits:
        print(verdict(f"At most {limits}", all(np.less_equal(ratios, limits))))
    making = seconds[OURS] / seconds[OUR_STATIC]
    print(f"The search takes {making:.1f} times as long as one static model.")
    print(verdict(f"At most {MOST_MAKING}", making <= MOST_MAKING))
    if name in STATIC_TARGETS:
        figures = cosines[OURS], result.weight_share, result.work_share
        reached = all(np.greater_equal(figures, STATIC_TARGETS[name]))
        best_static = max(cosines[label] for label in paths if label.endswith("the same nodes"))
        print(verdict(f"At least {STATIC_TARGETS[name]} in cosine, weights and work", reached))
        print(verdict("No worse than the best static method", cosines[OURS] >= best_static))


def peak_memory(subject: models.Subject, folder: Path) -> None:
    heading("`ogive calibrate` on MiniLM-L6", "Batches", "Seconds", "Peak MB", "Target")
    peaks = []
    for times in (1, 10):
        data = folder / f"batches{times}"
        data.mkdir()
        for index, batch in enumerate(subject.given * times):
            np.savez(data / f"{index:04}.npz", **batch)
        command = (
            "-m",
            "ogive",
            "calibrate",
            subject.path,
            "--data",
            data,
            "-o",
            folder / "out.onnx",
        )
        seconds, peak = measure(*command)
        peaks.append(peak)
        target = verdict("+10%", peak <= 1.1 * peaks[0]) if times > 1 else ""
        row(len(subject.given) * times, f"{seconds:.0f}", f"{peak:.0f}", target)


def run() -> None:
    logging.disable(logging.WARNING)
    exports = Path(os.environ.get("OGIVE_MODELS", Path.home() / ".cache/ogive-benchmarks"))
    exports.mkdir(parents=True, exist_ok=True)
    for name in os.environ.get("OGIVE_SUBJECTS", ",".join(models.SUBJECTS)).split(","):
        subject = models.SUBJECTS[name](exports)
        with tempfile.TemporaryDirectory() as folder:
            compare(name, subject, Path(folder))
            if name == "MiniLM-L6":
                peak_memory(subject, Path(folder))
