"""Compares a quantized model with the float one, on batches that calibration did not see."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np
import onnx

from ogive.onnx.batches import Batch
from ogive.onnx.graph import Graph, is_standard, unused_name
from ogive.onnx.layers import Layer
from ogive.onnx.runtime import session_options, start_session, with_outputs
from ogive.onnx.scoring import Expected, Score

# The first batch is run again for its time: so often, or until so many seconds have gone.
_MOST_TIMED_RUNS = 5
_TIMING_SECONDS = 0.5


class Measurement(NamedTuple):
    """A score for each output that has one, and the least time of the first batch."""

    scores: dict[str, Score]
    seconds: float | None


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


class Reference:
    """The float model's outputs, time and multiplications, for the held-out batches."""

    def __init__(
        self, graph: Graph, layers: list[Layer], batches: list[Batch], threads: int | None
    ) -> None:
        self._batches = batches
        self._threads = threads
        self._names = [output.name for output in graph.model.graph.output]
        self._inner = _scores_behind_labels(graph)
        self._names += self._inner
        self._expected: dict[str, Expected] = {}
        self.work = {layer.name: 0 for layer in layers}
        self.seconds: float | None = None
        if not batches:
            return
        self._count_work(graph, layers)
        outputs, self.seconds = self._run(graph.model, "the model")
        logits = _logits(graph, layers)
        for name, values in outputs.items():
            if all(map(_is_floats, values)):
                self._expected[name] = Expected(
                    batches, values, name in logits or name in self._inner
                )

    @property
    def can_score(self) -> bool:
        return any(each.count for each in self._expected.values())

    def _count_work(self, graph: Graph, layers: list[Layer]) -> None:
        operands = {layer.name: [*layer.node.input[:2], layer.node.output[0]] for layer in layers}
        shapes = {
            name: unused_name(f"{name}_shape", graph.names)
            for names in operands.values()
            for name in names
        }
        model = with_outputs(graph.model, list(shapes.values()))
        model.graph.node.extend(onnx.helper.make_node("Shape", [a], [b]) for a, b in shapes.items())
        session = start_session(model, session_options(self._threads), "the model")
        for batch in self._batches:
            found = dict(zip(shapes, batch.run(session, list(shapes.values())), strict=True))
            for layer in layers:
                self.work[layer.name] += layer.work(
                    *(found[name].tolist() for name in operands[layer.name])
                )

    def _run(self, model: onnx.ModelProto, what: str) -> tuple[dict[str, list[Any]], float]:
        """Each output's value for each batch, and the time."""
        if self._inner:
            model = with_outputs(model, self._inner)
        session = start_session(model, session_options(self._threads), what)
        first, *others = self._batches
        times: list[float] = []
        while len(times) < _MOST_TIMED_RUNS and sum(times) < _TIMING_SECONDS:
            start = time.perf_counter()
            results = [first.run(session, self._names)]
            times.append(time.perf_counter() - start)
        results += [batch.run(session, self._names) for batch in others]
        outputs = {name: [each[i] for each in results] for i, name in enumerate(self._names)}
        return outputs, min(times)

    def measure(self, model: onnx.ModelProto) -> Measurement:
        """Scores each output of floats with a finite value other than zero, in either model."""
        if not self._batches:
            start_session(model, session_options(self._threads), "the quantized model")
            return Measurement({}, None)
        outputs, seconds = self._run(model, "the quantized model")
        scores = {name: each.score(outputs[name]) for name, each in self._expected.items()}
        return Measurement({name: score for name, score in scores.items() if score}, seconds)


def _scores_behind_labels(graph: Graph) -> list[str]:
    """A model that gives out no floats is judged by what its ArgMax nodes choose from."""
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    if any(graph.types[name] in floats for name in graph.outputs):
        return []
    scores = (node.input[0] for node in graph.model.graph.node if is_standard(node, "ArgMax"))
    return list(dict.fromkeys(name for name in scores if graph.types.get(name) in floats))


def _logits(graph: Graph, layers: list[Layer]) -> set[str]:
    """The outputs that are named as logits, or come from a softmax or straight from a layer."""
    found = {name for name in graph.outputs if "logit" in name.lower()}
    products = {layer.node.output[0] for layer in layers if layer.is_linear}
    for node in graph.model.graph.node:
        is_biased = is_standard(node, "Add") and {*node.input} - graph.constants.keys() <= products
        if is_biased or is_standard(node, "Softmax", "LogSoftmax"):
            found.update(node.output)
    return found | products
