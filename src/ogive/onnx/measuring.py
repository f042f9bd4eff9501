"""Compares a quantized model with the float one, on batches that calibration did not see."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np
import onnx

from ogive.onnx.batches import Batch
from ogive.onnx.graph import Graph, is_standard, nested_inputs, unused_name
from ogive.onnx.layers import Layer
from ogive.onnx.runtime import session_options, start_session, with_outputs
from ogive.onnx.scoring import Expected, Score

# The first batch is run again for its time: so often, or until so many seconds have gone.
_MOST_TIMED_RUNS = 5
_TIMING_SECONDS = 0.5
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_MOST_AXES_OF_TEXT = 3


class Measurement(NamedTuple):
    """A score for each output that has one, and the least time of the first batch."""

    scores: dict[str, Score]
    seconds: float | None


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


class Reference:
    """The float model's outputs, time and multiplications, for the held-out batches.

    The `spare` batches are run through the float model alone, to show how its outputs vary.
    `stand_ins` has the tensors by which each output that is not floats is judged.
    """

    def __init__(
        self,
        graph: Graph,
        layers: list[Layer],
        batches: list[Batch],
        spare: list[Batch],
        threads: int | None,
    ) -> None:
        self._batches = batches
        self._threads = threads
        self._names = [output.name for output in graph.model.graph.output]
        self.stand_ins = _scores_behind_labels(graph, layers)
        behind = (name for names in self.stand_ins.values() for name in names)
        self._inner = [name for name in dict.fromkeys(behind) if name not in graph.outputs]
        self._names += self._inner
        self._expected: dict[str, Expected] = {}
        self.work = {layer.name: 0 for layer in layers}
        self.seconds: float | None = None
        if not batches:
            return
        self._count_work(graph, layers)
        outputs, self.seconds = self._run(graph.model, batches + spare, "the model")
        axes = _class_axes(graph, layers)
        for name, values in outputs.items():
            if all(map(_is_floats, values)):
                self._expected[name] = Expected(
                    batches + spare, values, len(batches), axes.get(name)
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

    def _run(
        self, model: onnx.ModelProto, batches: list[Batch], what: str
    ) -> tuple[dict[str, list[Any]], float]:
        """Each output's value for each batch, and the time."""
        if self._inner:
            model = with_outputs(model, self._inner)
        session = start_session(model, session_options(self._threads), what)
        first, *others = batches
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
        outputs, seconds = self._run(model, self._batches, "the quantized model")
        scores = {name: each.score(outputs[name]) for name, each in self._expected.items()}
        return Measurement({name: score for name, score in scores.items() if score}, seconds)


def _scores_behind_labels(graph: Graph, layers: list[Layer]) -> dict[str, list[str]]:
    """For each output that is not floats, such as labels, the last floats on the way to it.

    Only those that a layer affects are given. A shape is the same however the floats are rounded.
    """
    affected = {layer.node.output[0] for layer in layers}
    behind: dict[str, list[str]] = {}
    for node in graph.model.graph.node:
        given = [name for name in [*node.input, *nested_inputs(node)] if name in affected]
        if not given or is_standard(node, "Shape", "Size"):
            continue
        affected.update(node.output)
        floats = [name for name in given if graph.types.get(name) in _FLOATS]
        floats += [name for each in given for name in behind.get(each, [])]
        for name in node.output:
            if graph.types.get(name) not in _FLOATS:
                behind[name] = list(dict.fromkeys(floats))
    return {x.name: behind[x.name] for x in graph.model.graph.output if behind.get(x.name)}


def _class_axes(graph: Graph, layers: list[Layer]) -> dict[str, int]:
    """The axis that runs over classes, for the tensors that look like logits or probabilities."""
    # In an image's logits the name does not tell which axis that is.
    named = (name for name in graph.outputs if "logit" in name.lower())
    axes = {name: -1 for name in named if len(graph.shapes[name]) <= _MOST_AXES_OF_TEXT}
    products = {layer.node.output[0] for layer in layers if layer.is_linear}
    axes |= dict.fromkeys(products, -1)
    for node in graph.model.graph.node:
        default = 0 if is_standard(node, "ArgMax") else -1
        axis = next((each.i for each in node.attribute if each.name == "axis"), default)
        if is_standard(node, "Add") and {*node.input} - graph.constants.keys() <= products:
            axes[node.output[0]] = -1
        elif is_standard(node, "Softmax", "LogSoftmax"):
            axes[node.output[0]] = axis
        elif is_standard(node, "ArgMax", "TopK"):
            axes[node.input[0]] = axis
    return axes
