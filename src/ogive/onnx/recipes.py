"""The ways to quantize a model that are worth trying, and the model that each gives."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
from collections.abc import Container, Iterator, Mapping

import numpy as np
import onnx

from ogive.arrays.dtypes import Array
from ogive.calibration.grid import Grid
from ogive.onnx import choosing
from ogive.onnx.channels import Channels
from ogive.onnx.graph import Graph, is_standard
from ogive.onnx.layers import KINDS, Layer, find_tables
from ogive.onnx.ranging import Ranges
from ogive.onnx.rewriting import Rounding, rewrite
from ogive.onnx.runtime import copy_of
from ogive.onnx.smoothing import smoothing_factors
from ogive.onnx.weights import largest_code
from ogive.onnx.writing import dynamic_model, names_when_dynamic, quantized_model

# Layers with less than this of the work and of the weights cost little time or space in float.
_MINOR_WORK = 0.025
_MINOR_WEIGHTS = 0.0125
_ATTENTION = "it has no weights, and would gain little time for its error"
_MINOR_CONV = "the model's Convs are too small to be worth their error"
_NOT_BY_ONNXRUNTIME = "onnxruntime's dynamic quantization leaves it"


class Linear(enum.Enum):
    """What rounds the inputs of the linear layers."""

    CALIBRATED = "the method's range, as for any other layer"
    FIXED = "the extremes seen, after any smoothing"
    DYNAMIC = "each batch's own extremes"
    ONNXRUNTIME = "onnxruntime's dynamic quantization, of the whole model"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """`left_out` has the reason for each layer that is not among `layers`."""

    name: str
    ranges: Ranges
    layers: list[Layer]
    left_out: dict[str, str]
    linear: Linear = Linear.CALIBRATED
    is_smoothed: bool = False
    tables: list[str] = dataclasses.field(default_factory=list)

    @property
    def tensors(self) -> list[str]:
        """Those that are rounded. A dynamic Conv gives out floats."""
        if self.linear is Linear.ONNXRUNTIME:
            return list(dict.fromkeys(name for layer in self.layers for name in layer.inputs))
        return list(dict.fromkeys(name for layer in self.layers for name in layer.tensors))

    def only(self, kept: Container[Layer | str], reason: str) -> Recipe:
        """With only these of its layers and tables."""
        return dataclasses.replace(
            self,
            layers=[layer for layer in self.layers if layer in kept],
            left_out=self.left_out | {x.name: reason for x in self.layers if x not in kept},
            tables=[table for table in self.tables if table in kept],
        )


@dataclasses.dataclass(frozen=True)
class Workshop:
    """All that is known of a model, from which recipes are drawn up and built.

    `ruled_out` has the layers that stay in float whatever the statistics say, `excluded` those of
    them that the caller named, and `work` each layer's multiplications.
    """

    graph: Graph
    layers: list[Layer]
    ruled_out: dict[str, str]
    excluded: list[str]
    work: Mapping[str, int]
    channels: Mapping[str, Channels]
    grid: Grid
    reduce_range: bool
    min_snr: float | None

    @functools.cached_property
    def _open(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.name not in self.ruled_out]

    @functools.cached_property
    def weight_snrs(self) -> dict[str, float]:
        return {each.name: each.weight_snr(largest_code(self.reduce_range)) for each in self._open}

    @functools.cached_property
    def _factors(self) -> dict[str, Array]:
        """The layers that read one tensor share its factors, so they are weighed together."""
        readers: dict[str, list[Layer]] = {}
        for layer in self._open:
            if layer.is_linear and not math.isnan(self.weight_snrs[layer.name]):
                readers.setdefault(layer.inputs[0], []).append(layer)
        found = {}
        for name in readers.keys() & self.channels.keys():
            weights = np.hstack([layer.matrix for layer in readers[name]])
            factors = smoothing_factors(
                self.channels[name], weights, largest_code(self.reduce_range)
            )
            if factors is not None:
                found[name] = factors
        return found

    def _has_little_work(self, some: list[Layer]) -> bool:
        return sum(self.work[layer.name] for layer in some) <= _MINOR_WORK * sum(self.work.values())

    @functools.cached_property
    def has_major_convs(self) -> bool:
        """A vision transformer's one Conv, which cuts the image into patches, is minor."""
        convs = [layer for layer in self._open if layer.is_conv]
        weights = sum(layer.weight_count for layer in convs)
        all_weights = sum(layer.weight_count for layer in self.layers)
        return not self._has_little_work(convs) or weights > _MINOR_WEIGHTS * all_weights

    def _without(self, name: str, ranges: Ranges, reasons: Mapping[str, str | None]) -> Recipe:
        left_out = self.ruled_out | {name: why for name, why in reasons.items() if why}
        layers = [layer for layer in self.layers if layer.name not in left_out]
        return Recipe(name, ranges, layers, left_out)

    def _objection(self, layer: Layer, ranges: Ranges, min_snr: float | None) -> str | None:
        return choosing.objection(layer, ranges.diagnoses, self.weight_snrs[layer.name], min_snr)

    def static(self, ranges: Ranges) -> Recipe:
        """Every layer that the statistics allow, with the ranges of one method."""
        reasons = {each.name: self._objection(each, ranges, self.min_snr) for each in self._open}
        return self._without(f"static {ranges.method}", ranges, reasons)

    def for_linear_layers(self, ranges: Ranges, static: bool) -> Iterator[Recipe]:
        """The recipes for a model whose linear layers or tables matter, such as a transformer."""
        tables = [] if static else find_tables(self.graph, self.layers)
        linear = [layer for layer in self._open if layer.is_linear]
        is_static_enough = set(linear) <= set(self.static(ranges).layers)
        if is_static_enough and not tables and self._has_little_work(linear):
            return
        kind = Linear.FIXED if static else Linear.DYNAMIC
        if static and not self.channels:
            return
        name = "static" if static else "dynamic"
        for is_smoothed in [False, True] if self._factors else [False]:
            reasons = self._reasons(ranges, kind, self._factors if is_smoothed else {})
            recipe = self._without(
                f"{'smoothed' if is_smoothed else 'unsmoothed'} {name}", ranges, reasons
            )
            yield dataclasses.replace(recipe, linear=kind, is_smoothed=is_smoothed, tables=tables)

    def _reasons(
        self, ranges: Ranges, kind: Linear, factors: Mapping[str, Array]
    ) -> dict[str, str | None]:
        reasons: dict[str, str | None] = {}
        for layer in self._open:
            if layer.weight is None:
                reason: str | None = _ATTENTION
            elif layer.is_conv and not self.has_major_convs:
                reason = _MINOR_CONV
            elif not layer.is_linear:
                reason = self._objection(layer, ranges, self.min_snr)
            else:
                # The diagnosis is of another range, so only its masks and infinities count.
                reason = self._objection(layer, ranges, -math.inf)
                if reason is None and kind is Linear.FIXED:
                    (tensor,) = layer.inputs
                    reason = choosing.range_objection(
                        self.channels[tensor], factors.get(tensor), self.grid
                    )
            reasons[layer.name] = reason
        return reasons

    def by_onnxruntime(self, ranges: Ranges) -> Recipe:
        """Which layers it takes is known only once it is built."""
        return Recipe("onnxruntime dynamic", ranges, self.layers, {}, Linear.ONNXRUNTIME)

    def build(self, recipe: Recipe) -> tuple[onnx.ModelProto, Recipe]:
        """The model, and the recipe as it turned out."""
        if recipe.linear is Linear.ONNXRUNTIME:
            model = dynamic_model(self.graph, self.excluded, self.reduce_range)
            floats = {node.name for node in model.graph.node if is_standard(node, *KINDS)}
            kept = [x for x in recipe.layers if not floats & names_when_dynamic(x.name)]
            recipe = recipe.only(kept, _NOT_BY_ONNXRUNTIME)
            reasons = {name: self.ruled_out.get(name, why) for name, why in recipe.left_out.items()}
            return model, dataclasses.replace(recipe, left_out=reasons)

        rewritten = [x for x in recipe.layers if x.is_linear and recipe.linear != Linear.CALIBRATED]
        if others := [layer for layer in recipe.layers if layer not in rewritten]:
            model = quantized_model(
                self.graph, others, recipe.ranges.chosen, self.grid.symmetric, self.reduce_range
            )
        else:
            model = copy_of(self.graph.model)
        if rewritten or recipe.tables:
            rounding = Rounding(
                largest_code(self.reduce_range),
                self.channels,
                self._factors if recipe.is_smoothed else {},
                self.grid if recipe.linear is Linear.FIXED else None,
            )
            rewrite(model, self.graph, rewritten, recipe.tables, rounding)
        return model, recipe
