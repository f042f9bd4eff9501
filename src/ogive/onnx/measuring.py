"""Compares a quantized model with the float one, on batches that calibration did not see."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np
import onnx

from ogive.arrays.dtypes import Array
from ogive.calibration.diagnosis import decibels
from ogive.calibration.masks import is_all_masks, without_masks
from ogive.calibration.observed import Observed
from ogive.calibration.reading import take_in_tensor
from ogive.onnx.batches import Batch
from ogive.onnx.graph import Graph, unused_name
from ogive.onnx.layers import Layer
from ogive.onnx.runtime import session_options, start_session, with_outputs


class Score(NamedTuple):
    """The cosine, and the signal-to-noise ratio in decibels, over all of one output's values."""

    cosine: float
    snr: float


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


class Reference:
    """The float model's outputs, and each layer's multiplications, for the held-out batches."""

    def __init__(
        self, graph: Graph, layers: list[Layer], batches: list[Batch], threads: int | None
    ) -> None:
        self._batches = batches
        self._threads = threads
        self._names = [output.name for output in graph.model.graph.output]
        operands = {layer.name: [*layer.node.input[:2], layer.node.output[0]] for layer in layers}
        shapes = {
            name: unused_name(f"{name}_shape", graph.names)
            for names in operands.values()
            for name in names
        }
        model = with_outputs(graph.model, list(shapes.values()))
        model.graph.node.extend(onnx.helper.make_node("Shape", [a], [b]) for a, b in shapes.items())
        session = batches and start_session(model, session_options(threads), "the model")
        self._expected = []
        self.work = dict.fromkeys(operands, 0)
        for batch in batches:
            results = batch.run(session, [*self._names, *shapes.values()])
            self._expected.append(results[: len(self._names)])
            found = dict(zip(shapes, results[len(self._names) :], strict=True))
            for layer in layers:
                self.work[layer.name] += layer.work(
                    *(found[n].tolist() for n in operands[layer.name])
                )

    def scores(self, model: onnx.ModelProto) -> dict[str, Score]:
        """For each output of floats that has a finite value other than zero, in either model."""
        session = start_session(model, session_options(self._threads), "the quantized model")
        sums: dict[str, Array] = {}
        for batch, expected in zip(self._batches, self._expected, strict=True):
            found = batch.run(session, self._names)
            for name, wanted, got in zip(self._names, expected, found, strict=True):
                if _is_floats(wanted) and (products := _products(wanted, got)) is not None:
                    sums[name] = sums.get(name, 0) + products
        return {name: _score(*each.tolist()) for name, each in sums.items() if each.any()}


def _usable(values: Array) -> Array | None:
    """Where the values are finite and not masks, which would drown all the rest."""
    observed = Observed(axis=None, channels=1)
    observed.observe(take_in_tensor(values, "an output"), axis=None, threads=1)
    if not observed.batches[0] or is_all_masks(cells := observed.cells(0)):
        return None
    reach = without_masks(cells).reach
    usable: Array = np.abs(values.astype(np.float64)) <= min(2 * reach, sys.float_info.max)
    return usable


def _products(wanted: Array, got: Array) -> Array | None:
    """The sums of wanted**2, got**2, their product, and their difference squared."""
    if (usable := _usable(wanted)) is None:
        return None
    if got.shape != wanted.shape or not np.isfinite(got[usable]).all():
        return np.full(4, math.nan)
    first = wanted[usable].astype(np.float64)
    second = got[usable].astype(np.float64)
    error = first - second
    pairs = (first, first), (second, second), (first, second), (error, error)
    return np.array([np.sum(a * b) for a, b in pairs])


def _score(signal: float, power: float, product: float, noise: float) -> Score:
    """An output that lost its shape or its finite values has nothing in common with the float's."""
    if not math.isfinite(noise):
        return Score(0.0, -math.inf)
    cosine = product / (math.sqrt(signal) * math.sqrt(power)) if signal and power else 0.0
    return Score(min(cosine, 1.0), decibels(signal, noise))
