"""Rewrites embedding tables, and products with a matrix of weights, to work on integers.

onnxruntime's quantizers cannot smooth an input, correct a bias or scale each row of a table.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ogive.arrays.dtypes import Array
from ogive.calibration.grid import Grid
from ogive.onnx.channels import Channels
from ogive.onnx.graph import Graph, all_nodes, is_standard, unused_name
from ogive.onnx.layers import Layer, channel_axis, merges_with_add
from ogive.onnx.weights import rounded_rows

# A table is only read, so no sum of its codes can saturate.
_LARGEST_TABLE_CODE = 127


@dataclasses.dataclass(frozen=True)
class Rounding:
    """How to round the layers. Without a `grid`, the model finds each range as it runs."""

    largest_code: int
    channels: Mapping[str, Channels]
    factors: Mapping[str, Array]
    grid: Grid | None


def rewrite(
    model: onnx.ModelProto, graph: Graph, layers: list[Layer], tables: list[str], rounding: Rounding
) -> None:
    """Change `model`, which is a copy of the graph's, in which other layers may be quantized."""
    writer = _Writer(model.graph, graph, rounding)
    by_name = {layer.name: layer for layer in layers}
    for node in model.graph.node:
        if node.name in by_name:
            writer.product(node, by_name[node.name])
        elif is_standard(node, "Gather") and node.input[0] in tables:
            writer.lookup(node)
        else:
            writer.keep(node)
    del model.graph.node[:]
    model.graph.node.extend(writer.nodes)
    _drop_unused(model.graph)


class _Writer:
    def __init__(self, target: onnx.GraphProto, graph: Graph, rounding: Rounding) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._target = target
        self._graph = graph
        self._rounding = rounding
        self._taken = graph.names | {each.name for each in target.initializer}
        self._taken |= {name for node in all_nodes(target) for name in (node.name, *node.output)}
        self._inputs: dict[str, list[str]] = {}
        self._matrices: dict[tuple[str, int, str | None], list[str]] = {}
        self._tables: dict[str, list[str]] = {}
        self._adders: dict[str, onnx.NodeProto] = {}

    def _name(self, wanted: str) -> str:
        name = unused_name(wanted, self._taken)
        self._taken.add(name)
        return name

    def _constant(self, wanted: str, values: Array) -> str:
        name = self._name(wanted)
        self._target.initializer.append(onnx.numpy_helper.from_array(values, name))
        return name

    def _add(self, kind: str, inputs: list[str], wanted: str, **attributes: Any) -> str:
        name = self._name(wanted)
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def keep(self, node: onnx.NodeProto) -> None:
        if adder := self._adders.get(node.name):
            node.op_type = adder.op_type
            node.input[:] = adder.input
        self.nodes.append(node)

    def lookup(self, node: onnx.NodeProto) -> None:
        """Only the rows that are looked up go back to floats."""
        table, indices = node.input
        if table not in self._tables:
            values = onnx.numpy_helper.to_array(self._graph.constants[table])
            codes, scales = rounded_rows(values, _LARGEST_TABLE_CODE)
            self._tables[table] = [
                self._constant(f"{table}_codes", codes),
                self._constant(f"{table}_scales", scales[:, None]),
            ]
        rows, row_scales = (
            self._add("Gather", [part, indices], f"{part}_rows") for part in self._tables[table]
        )
        floats = self._add("Cast", [rows], f"{rows}_float", to=onnx.TensorProto.FLOAT)
        self.nodes.append(
            onnx.helper.make_node("Mul", [floats, row_scales], node.output, node.name)
        )

    def product(self, node: onnx.NodeProto, layer: Layer) -> None:
        coded = self._coded(node.input[0], layer.inputs[0])
        weights, shift = self._matrix(layer)
        bias, adder = self._bias(layer)
        if self._rounding.grid is None:
            result = self._dynamic_product(node.name, coded, weights)
        else:
            result = self._static_product(node.name, coded, weights)
        if bias is not None:
            kind = "Add"
            bias = (bias - shift).astype(np.float32)
            is_fixed = self._rounding.grid is not None
            if is_fixed and (adder is None or merges_with_add(self._graph, layer)):
                # An Add would take the MatMul back to floats.
                kind = "Sub"
                bias = -bias
            # onnxruntime adds a bias within the integer kernel only if it is the second input.
            offsets = self._constant(f"{node.name}_bias", bias)
            if adder is None:
                self._add(kind, [result, offsets], f"{node.name}_biased")
            else:
                self._adders[adder.name] = onnx.helper.make_node(
                    kind, [node.output[0], offsets], [], adder.name
                )
        self.nodes[-1].output[0] = node.output[0]

    def _dynamic_product(self, name: str, coded: list[str], weights: list[str]) -> str:
        """onnxruntime fuses these four nodes into one."""
        codes, scale, zero = coded
        sums = self._add("MatMulInteger", [codes, weights[0], zero, weights[2]], f"{name}_sums")
        self.nodes[-1].name = name
        floats = self._add("Cast", [sums], f"{name}_float", to=onnx.TensorProto.FLOAT)
        scales = self._add("Mul", [scale, weights[1]], f"{name}_scales")
        return self._add("Mul", [floats, scales], f"{name}_product")

    def _static_product(self, name: str, coded: list[str], weights: list[str]) -> str:
        first = self._add("DequantizeLinear", coded, f"{name}_input")
        second = self._add("DequantizeLinear", weights, f"{name}_weights", axis=1)
        result = self._add("MatMul", [first, second], f"{name}_product")
        self.nodes[-1].name = name
        return result

    def _coded(self, tensor: str, observed_as: str) -> list[str]:
        """The names of an input's codes, scale and zero point. Other nodes keep the floats."""
        if tensor in self._inputs:
            return self._inputs[tensor]
        source = tensor
        factors = self._rounding.factors.get(observed_as)
        if factors is not None:
            inverses = self._constant(f"{tensor}_smoothing", 1 / factors)
            source = self._add("Mul", [tensor, inverses], f"{tensor}_smooth")
        if (grid := self._rounding.grid) is None:
            coded = [self._name(f"{tensor}_{part}") for part in ("codes", "step", "zero")]
            node = onnx.helper.make_node("DynamicQuantizeLinear", [source], coded, coded[0])
            self.nodes.append(node)
        else:
            chosen = grid.fit(*self._rounding.channels[observed_as].extremes(factors))
            dtype = np.int8 if grid.symmetric else np.uint8
            scale = self._constant(f"{tensor}_step", np.array(chosen.scale, np.float32))
            zero = self._constant(f"{tensor}_zero", np.array(chosen.zero_point, dtype))
            codes = self._add("QuantizeLinear", [source, scale, zero], f"{tensor}_codes")
            coded = [codes, scale, zero]
        self._inputs[tensor] = coded
        return coded

    def _matrix(self, layer: Layer) -> tuple[list[str], Array]:
        """The names of the codes, scales and zero points, and how far each output's mean moves."""
        (tensor,) = layer.inputs
        factors = self._rounding.factors.get(tensor)
        matrix = layer.matrix if factors is None else layer.matrix * factors[:, None]
        codes, scales = rounded_rows(matrix.T, self._rounding.largest_code)
        shift = np.zeros(scales.size)
        if channels := self._rounding.channels.get(tensor):
            means = channels.means if factors is None else channels.means / factors
            shift = np.einsum("i,ij->j", means, codes.T * scales - matrix)
        # Layers that share weights go on sharing them, unless their inputs are smoothed apart.
        name = layer.node.input[1]
        key = name, channel_axis(layer.node), None if factors is None else tensor
        if key not in self._matrices:
            zeros = np.zeros(() if self._rounding.grid is None else scales.shape, np.int8)
            self._matrices[key] = [
                self._constant(f"{name}_codes", codes.T),
                self._constant(f"{name}_scales", scales),
                self._constant(f"{name}_zeros", zeros),
            ]
        return self._matrices[key], shift

    def _bias(self, layer: Layer) -> tuple[Array | None, onnx.NodeProto | None]:
        """A Gemm's bias, or that of the Add after a MatMul, with the Add."""
        constants = self._graph.constants
        if name := [*layer.node.input, ""][2]:
            return onnx.numpy_helper.to_array(constants[name]), None
        adder = self._graph.sole_consumer(layer.node.output[0])
        if adder is None or layer.node.output[0] in self._graph.read_by_subgraphs:
            return None, None
        for name in adder.input if is_standard(adder, "Add") else []:
            if name in constants and list(constants[name].dims) == [layer.output_width]:
                return onnx.numpy_helper.to_array(constants[name]), adder
        return None, None


def _drop_unused(graph: onnx.GraphProto) -> None:
    """Take out the float weights that nothing reads now, and the shapes, which can be inferred."""
    used = {name for node in all_nodes(graph) for name in node.input}
    used |= {each.name for each in graph.output}
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in used:
            del graph.initializer[place]
    del graph.value_info[:]
