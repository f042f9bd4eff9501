"""Finds the MatMul, Gemm and Conv nodes, and the tensors that quantizing each would round."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
import onnx

from ogive.arrays.dtypes import Array
from ogive.onnx.graph import Graph, is_standard
from ogive.onnx.weights import weight_snr

KINDS = ("MatMul", "Gemm", "Conv", "ConvTranspose")
FLOAT16 = "it is float16"
# A smaller table saves too little to be worth any error.
_LEAST_TABLE = 16_384
_LEAST_TABLE_WIDTH = 8
_UNBOUNDED = (-math.inf, math.inf)


@dataclasses.dataclass(frozen=True, eq=False)
class Layer:
    """A node that does the model's work, and why it must stay in float, if it must.

    An integer MatMul or Gemm can give out floats, but an integer Conv cannot. `followers` are the
    Relu, Clip and MaxPool nodes after a Conv. They commute with rounding, so the Conv's output
    takes the range of the last one's, which lies within `bounds`.
    """

    node: onnx.NodeProto
    inputs: tuple[str, ...]
    weight: onnx.TensorProto | None
    followers: tuple[onnx.NodeProto, ...] = ()
    bounds: tuple[float, float] = _UNBOUNDED
    obstacle: str | None = None

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def outputs(self) -> list[str]:
        """The tensors that share the range of the last of them."""
        return [n.output[0] for n in (self.node, *self.followers) if self.node.op_type == "Conv"]

    @property
    def tensors(self) -> list[str]:
        """Those that need a range."""
        return [*self.inputs, *self.outputs[-1:]]

    @property
    def weight_count(self) -> int:
        return math.prod(self.weight.dims) if self.weight else 0

    @property
    def is_conv(self) -> bool:
        return self.node.op_type == "Conv"

    @property
    def is_linear(self) -> bool:
        """Whether it multiplies the last axis of its input by a constant matrix."""
        is_product = self.node.op_type in ("MatMul", "Gemm") and not _setting(self.node, "transA")
        return is_product and self.weight is not None and not self.obstacle

    @property
    def matrix(self) -> Array:
        """A linear layer's weights, with a row for each input channel."""
        assert self.weight is not None
        values: Array = onnx.numpy_helper.to_array(self.weight)
        return values if channel_axis(self.node) else values.T

    @property
    def output_width(self) -> int:
        assert self.weight is not None
        return int(self.weight.dims[channel_axis(self.node)])

    def work(self, first: list[int], second: list[int], result: list[int]) -> int:
        """Multiplications, given the shapes of the first two inputs and of the output."""
        if self.node.op_type == "Conv":
            return math.prod(result) * math.prod(second[1:])
        if self.node.op_type == "ConvTranspose":
            return math.prod(first) * math.prod(second[1:])
        return math.prod(result) * first[0 if _setting(self.node, "transA") else -1]

    def weight_snr(self, largest_code: int) -> float:
        if self.weight is None:
            return math.inf
        values = onnx.numpy_helper.to_array(self.weight)
        rows = values.T if channel_axis(self.node) else values.reshape(len(values), -1)
        return weight_snr(rows, largest_code)


def _setting(node: onnx.NodeProto, name: str) -> int:
    return next((int(each.i) for each in node.attribute if each.name == name), 0)


def channel_axis(node: onnx.NodeProto) -> int:
    """The axis of the node's weights that runs over its output channels."""
    return 0 if node.op_type == "Conv" or _setting(node, "transB") else 1


def find_layers(graph: Graph) -> list[Layer]:
    layers = []
    for node in graph.model.graph.node:
        if is_standard(node, *KINDS):
            inputs = tuple(dict.fromkeys(n for n in node.input[:2] if n not in graph.constants))
            weight = graph.constants.get(node.input[1]) or graph.constants.get(node.input[0])
            followers = _followers(graph, node) if node.op_type == "Conv" else ()
            bounds = (followers and _clamp_of(graph, followers[0])) or _UNBOUNDED
            layer = Layer(node, inputs, weight, followers, bounds, _obstacle(graph, node))
            if any(map(graph.clashes, layer.outputs)):
                layer = dataclasses.replace(
                    layer, obstacle="its output's scale would take a name in use"
                )
            layers.append(layer)
    return layers


def _obstacle(graph: Graph, node: onnx.NodeProto) -> str | None:
    first, second, bias = [*node.input, ""][:3]
    weight = graph.constants.get(second)
    offsets = graph.constants.get(bias)
    kinds = {weight.data_type} if weight else {graph.types.get(first), graph.types.get(second)}
    if onnx.TensorProto.FLOAT16 in kinds:
        return FLOAT16
    if node.op_type == "ConvTranspose":
        return "onnxruntime has no integer ConvTranspose"
    if kinds != {onnx.TensorProto.FLOAT}:
        return "it is not known to be float32"
    if first in graph.constants:
        return "its first input is a constant"
    if weight is None:
        return None if node.op_type == "MatMul" else "its weights are not constant"
    if not math.prod(weight.dims) or (node.op_type == "MatMul" and len(weight.dims) != 2):
        return "its weights are not a matrix"
    channels = weight.dims[channel_axis(node)]
    if bias and (offsets is None or list(offsets.dims) != [channels]):
        return "its bias is not a constant for each channel"
    if offsets and not (np.abs(onnx.numpy_helper.to_array(offsets)) < 1e30).all():
        return "its bias holds a mask, or is not finite"
    if any(each.name in ("alpha", "beta") and each.f != 1 for each in node.attribute):
        return "it scales its product or its bias"
    return None


def _followers(graph: Graph, node: onnx.NodeProto) -> tuple[onnx.NodeProto, ...]:
    found: list[onnx.NodeProto] = []
    top_level = {each.name for each in graph.model.graph.node}
    while (after := graph.sole_consumer(node.output[0])) and after.name in top_level:
        is_pool = is_standard(after, "MaxPool") and len(after.output) == 1
        # The quantizer does not point subgraphs at the tensor that it has rounded.
        if after.output[0] in graph.read_by_subgraphs or not (
            is_pool or (not found and _clamp_of(graph, after))
        ):
            break
        found.append(node := after)
    return tuple(found)


def _clamp_of(graph: Graph, node: onnx.NodeProto) -> tuple[float, float] | None:
    """The bounds of a Relu or Clip, if a range can stand in for it: a range always holds zero."""
    if is_standard(node, "Relu"):
        return 0, math.inf
    if not is_standard(node, "Clip") or any(n and n not in graph.constants for n in node.input[1:]):
        return None
    low, high = (
        onnx.numpy_helper.to_array(graph.constants[name]).item() if name else default
        for name, default in zip([*node.input[1:], "", ""], _UNBOUNDED, strict=False)
    )
    return (low, high) if low <= 0 <= high else None


def merges_with_add(graph: Graph, layer: Layer) -> bool:
    """Whether onnxruntime makes one Gemm of this MatMul and the Add after it.

    It does if the input is a matrix or has a fixed shape, and it runs that Gemm in float even if
    the MatMul's inputs were dequantized.
    """
    after = graph.sole_consumer(layer.node.output[0])
    if layer.node.op_type != "MatMul" or after is None or not is_standard(after, "Add"):
        return False
    dims = list(graph.shapes.get(layer.node.input[0]) or [])
    return len(dims) == 2 or (len(dims) > 2 and all(each.dim_value > 0 for each in dims))


def find_tables(graph: Graph, layers: list[Layer]) -> list[str]:
    """The constants that Gather nodes take rows from, and that only linear layers read besides."""
    lookups = {
        node.name: node.input[0]
        for node in graph.model.graph.node
        if is_standard(node, "Gather") and not _setting(node, "axis")
    }
    allowed = lookups.keys() | {layer.name for layer in layers if layer.is_linear}
    tables = []
    for name in dict.fromkeys(lookups.values()):
        table = graph.constants.get(name)
        if table is None or table.data_type != onnx.TensorProto.FLOAT or len(table.dims) != 2:
            continue
        is_large = math.prod(table.dims) >= _LEAST_TABLE and table.dims[1] >= _LEAST_TABLE_WIDTH
        is_private = {node.name for node in graph.consumers[name]} <= allowed
        if is_large and is_private and np.isfinite(onnx.numpy_helper.to_array(table)).all():
            tables.append(name)
    return tables


def watched_tensors(graph: Graph, layers: list[Layer]) -> list[str]:
    """What the layers need, and the inputs of Softmax, where masks show."""
    needed = [name for layer in layers if not layer.obstacle for name in layer.tensors]
    nodes = graph.model.graph.node
    # Converting an old Softmax puts a Flatten, with a made-up name, before it.
    flattened = {node.output[0]: node.input[0] for node in nodes if is_standard(node, "Flatten")}
    scores = [flattened.get(n.input[0], n.input[0]) for n in nodes if is_standard(n, "Softmax")]
    floats = [name for name in scores if graph.types.get(name) == onnx.TensorProto.FLOAT]
    return [name for name in dict.fromkeys(needed + floats) if name not in graph.constants]
