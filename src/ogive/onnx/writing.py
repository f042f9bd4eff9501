"""Runs onnxruntime's quantizers: the static one with our ranges, on the chosen layers alone."""

from __future__ import annotations

import contextlib
import graphlib
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator

import onnx
from onnxruntime import quantization

from ogive.calibration.exchange import write_onnxruntime_ranges
from ogive.calibration.grid import Range
from ogive.onnx.graph import Graph, all_nodes, nested_inputs, unused_name
from ogive.onnx.layers import Layer, channel_axis
from ogive.onnx.runtime import copy_of, failing_as
from ogive.onnx.weights import balanced, largest_code


def quantized_model(
    graph: Graph, layers: list[Layer], ranges: dict[str, Range], symmetric: bool, reduce_range: bool
) -> onnx.ModelProto:
    """The model with QuantizeLinear and DequantizeLinear nodes around these layers."""
    model = copy_of(graph.model)
    ranges = dict(ranges)
    for layer in layers:
        if layer.outputs:
            ranges.update(dict.fromkeys(layer.outputs, _within(ranges[layer.outputs[-1]], layer)))
    aliases = _isolate(model, graph, layers)
    ranges.update({alias: ranges[name] for alias, name in aliases.items() if name in ranges})
    _round_kernels(model, layers, largest_code(reduce_range))
    nodes = [node for layer in layers for node in (layer.node, *layer.followers)]
    kinds = quantization.QuantType
    with tempfile.TemporaryDirectory(prefix="ogive-") as folder:
        source, target, cache = (os.path.join(folder, n) for n in ("a.onnx", "b.onnx", "c.json"))
        onnx.save(model, source)
        del model
        write_onnxruntime_ranges(ranges, cache)
        with failing_as("onnxruntime cannot quantize the model"), _without_advice():
            quantization.quantize_static(
                source,
                target,
                calibration_cache_path=cache,
                nodes_to_quantize=[node.name for node in nodes],
                op_types_to_quantize=sorted({node.op_type for node in nodes}),
                per_channel=True,
                reduce_range=reduce_range,
                activation_type=kinds.QInt8 if symmetric else kinds.QUInt8,
                extra_options={
                    "ActivationSymmetric": symmetric,
                    "OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"],
                },
            )
        written = onnx.load(target)
    _bypass(written.graph, set(aliases))
    _sort(written.graph)
    return written


def dynamic_model(graph: Graph, excluded: Iterable[str], reduce_range: bool) -> onnx.ModelProto:
    """What onnxruntime's `quantize_dynamic` makes, with a scale for each channel of weights."""
    with tempfile.TemporaryDirectory(prefix="ogive-") as folder:
        source, target = (os.path.join(folder, name) for name in ("a.onnx", "b.onnx"))
        onnx.save(graph.model, source)
        with failing_as("onnxruntime cannot quantize the model"), _without_advice():
            quantization.quantize_dynamic(
                source,
                target,
                per_channel=True,
                reduce_range=reduce_range,
                nodes_to_exclude=[each for name in excluded for each in names_when_dynamic(name)],
            )
        written = onnx.load(target)
    _sort(written.graph)
    return written


def names_when_dynamic(name: str) -> set[str]:
    """`quantize_dynamic` first turns each Gemm into a MatMul, which it renames."""
    return {name, f"{name}_MatMul"}


def _within(chosen: Range, layer: Layer) -> Range:
    """The quantizer drops a Relu or Clip that follows a Conv, and leaves its job to the range."""
    low, high = layer.bounds
    return chosen._replace(min=min(max(chosen.min, low), high), max=max(min(chosen.max, high), low))


def _isolate(model: onnx.ModelProto, graph: Graph, layers: list[Layer]) -> dict[str, str]:
    """Give the layers a name of their own for each input that they share with other nodes.

    The quantizer rounds a tensor for all that read it, which would round a transformer's residual
    stream at every layer. Activations next to a Conv stay shared, so that the additions between
    Convs run on integers too. Returns the tensor that each new name stands for.
    """
    chosen = {layer.name for layer in layers}
    convs = [layer for layer in layers if layer.outputs]
    shared = {name for layer in convs for name in layer.tensors} - graph.outputs
    shared |= {layer.outputs[-1] for layer in convs}

    def can_keep(name: str) -> bool:
        readers = graph.consumers[name]
        is_private = {each.name for each in readers} <= chosen and name not in graph.outputs
        has_one_axis = name not in graph.constants or len(set(map(channel_axis, readers))) == 1
        return (name in shared or (is_private and has_one_axis)) and not graph.clashes(name)

    aliases: dict[tuple[str, int], str] = {}
    nodes = []
    taken = set(graph.names)
    for node in model.graph.node:
        for place, name in enumerate(node.input if node.name in chosen else []):
            if not name or can_keep(name):
                continue
            key = name, channel_axis(node) if name in graph.constants else 0
            if key not in aliases:
                while key not in aliases or graph.clashes(aliases[key]):
                    aliases[key] = unused_name(f"{name}_int8", taken)
                    taken.add(aliases[key])
                nodes += _define(model.graph, aliases[key], name, graph)
            node.input[place] = aliases[key]
        nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return {alias: name for (name, _), alias in aliases.items()}


def _define(target: onnx.GraphProto, alias: str, name: str, graph: Graph) -> list[onnx.NodeProto]:
    """Copy a constant, or return the node that copies an activation."""
    if name in graph.constants:
        target.initializer.append(graph.constants[name])
        target.initializer[-1].name = alias
        return []
    target.value_info.append(
        onnx.helper.make_tensor_value_info(alias, onnx.TensorProto.FLOAT, None)
    )
    return [onnx.helper.make_node("Identity", [name], [alias])]


def _round_kernels(model: onnx.ModelProto, layers: list[Layer], largest: int) -> None:
    """The quantizer finds the same scales, and then has nothing left to round."""
    convs = {layer.name for layer in layers if layer.outputs}
    kernels = {node.input[1] for node in model.graph.node if node.name in convs}
    for weight in model.graph.initializer:
        if weight.name in kernels:
            rounded = balanced(onnx.numpy_helper.to_array(weight), largest)
            weight.CopyFrom(onnx.numpy_helper.from_array(rounded, weight.name))


def _sort(graph: onnx.GraphProto) -> None:
    """The quantizer orders the nodes without regard to what their subgraphs read."""
    nodes = list(graph.node)
    if not any(map(nested_inputs, nodes)):
        return
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    needs = {
        place: [makers[name] for name in [*node.input, *nested_inputs(node)] if name in makers]
        for place, node in enumerate(nodes)
    }
    del graph.node[:]
    graph.node.extend(nodes[place] for place in graphlib.TopologicalSorter(needs).static_order())


def _bypass(graph: onnx.GraphProto, aliases: set[str]) -> None:
    """Take out the Identity nodes that `_isolate` put in."""
    sources = {}
    for place in reversed(range(len(graph.node))):
        node = graph.node[place]
        if node.op_type == "Identity" and node.output[0] in aliases:
            sources[node.output[0]] = node.input[0]
            del graph.node[place]
    for node in all_nodes(graph):
        node.input[:] = [sources.get(name, name) for name in node.input]
    for place in reversed(range(len(graph.value_info))):
        if graph.value_info[place].name in sources:
            del graph.value_info[place]


@contextlib.contextmanager
def _without_advice() -> Iterator[None]:
    """The quantizer logs to the root logger, and would configure it if it had no handler."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return "pre-processing" not in record.getMessage()

    root = logging.getLogger()
    handler = logging.NullHandler()
    root.addHandler(handler)
    root.addFilter(is_wanted)
    try:
        yield
    finally:
        root.removeFilter(is_wanted)
        root.removeHandler(handler)
