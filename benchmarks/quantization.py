"""Whole models in INT8: ogive's defaults beside onnxruntime's static and dynamic quantization."""

import contextlib
import io
import logging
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

# The least cosine, and the least share of the weights and of the work.
TARGETS = {"MiniLM-L6": (0.990, 0.6, 0), "ResNet-18": (0.9988, 0, 0.95)}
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
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def compare(name: str, subject: models.Subject, folder: Path) -> None:
    paths, seconds = {"Float": subject.path}, {}

    def make(label, job):
        paths[label], start = folder / f"{len(paths)}.onnx", time.perf_counter()
        result = job(paths[label])
        seconds[label] = time.perf_counter() - start
        return result

    result = make("ogive", lambda path: quantize(subject.path, subject.given, path))
    make(
        "ogive, min_max", lambda path: quantize(subject.path, subject.given, path, method="min_max")
    )
    if result.cosine < 0.98:
        make(
            "ogive, min_cosine=0.99",
            lambda path: quantize(subject.path, subject.given, path, min_cosine=0.99),
        )
    # onnxruntime gets the converted and folded model too, and the activations that follow a Conv.
    prepared, source = graph.load(subject.path)[0], folder / "prepared.onnx"
    onnx.save(prepared.model, source)
    chosen = [layer for layer in layers.find_layers(prepared) if layer.name in result.quantized]
    nodes = [node for layer in chosen for node in (layer.node, *layer.followers)]
    same = [f"Static {method}, the same nodes" for method in STATIC_METHODS]
    for label, method in zip(same, STATIC_METHODS, strict=True):
        make(label, lambda path, method=method: static(source, path, subject, method, nodes))
    make("Static MinMax, every node", lambda path: static(source, path, subject, "MinMax"))
    make("Dynamic", lambda path: quantization.quantize_dynamic(source, path, **WEIGHTS))

    sessions = {label: session_of(path) for label, path in paths.items()}
    found = {label: embeddings(session, subject) for label, session in sessions.items()}
    cosines = {label: (each * found["Float"]).sum(axis=1).mean() for label, each in found.items()}
    jobs = {label: lambda s=s: s.run(None, subject.unseen[0]) for label, s in sessions.items()}
    latencies = best_times(jobs, rounds=5)
    heading(name, "Model", "Cosine", "MB", "ms a batch", "Seconds to make")
    for label, path in paths.items():
        made = f"{seconds[label]:.0f}" if label in seconds else ""
        size = path.stat().st_size / 1e6
        row(label, f"{cosines[label]:.5f}", f"{size:.1f}", f"{latencies[label] * 1e3:.0f}", made)
    figures = cosines["ogive"], result.weight_share, result.work_share
    print(
        f"\nogive left {len(result.left_out)} nodes in float, quantized {figures[1]:.1%} of the "
        f"weights and {figures[2]:.1%} of the work, and reported a cosine of {result.cosine:.5f}."
    )
    if name in TARGETS:
        is_best = figures[0] >= max(cosines[label] for label in same)
        reached = all(np.greater_equal(figures, TARGETS[name]))
        print(verdict(f"Targets {TARGETS[name]}", reached), verdict("and the best static", is_best))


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
    for name, build in models.SUBJECTS.items():
        with tempfile.TemporaryDirectory() as folder:
            subject = build(Path(folder))
            compare(name, subject, Path(folder))
            if name == "MiniLM-L6":
                peak_memory(subject, Path(folder))
