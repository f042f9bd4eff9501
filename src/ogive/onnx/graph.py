"""Loads a model, and brings it to the form that the quantizer needs."""

from __future__ import annotations

import collections
import hashlib
import os
import tempfile
from collections.abc import Container, Iterator
from typing import Any

import onnx
import onnxruntime

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.onnx.runtime import copy_of, failing_as, session_options, start_session

# Per-channel weights need this opset, and initializers that are not inputs this IR version.
_LEAST_OPSET = 13
_LEAST_IR = 7
# What one protocol buffer can hold, with room for the nodes that are added.
_MOST_BYTES = 2_000_000_000
_QUANTIZED = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "MatMulNBits"}
_STANDARD = ("", "ai.onnx")
_DERIVED = ["_scale", "_zero_point", "_quantized", "_quantized_scale", "_quantized_zero_point"]
_DERIVED += ["_QuantizeLinear_Input", "_QuantizeLinear_Output", "_DequantizeLinear_Output"]
# These would rename the nodes that the report speaks of.
_RENAMING = [
    "MatMulAddFusion",
    "MatMul_BatchNormalization_Fusion",
    "GemmTransposeFusion",
    "GemmSumFusion",
]


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The nodes, with those inside If, Loop and Scan."""
    for node in graph.node:
        yield node
        for inner in subgraphs(node):
            yield from all_nodes(inner)


def nested_inputs(node: onnx.NodeProto) -> list[str]:
    """The tensors that the node's subgraphs read."""
    return [name for inner in subgraphs(node) for each in all_nodes(inner) for name in each.input]


def is_standard(node: onnx.NodeProto, *kinds: str) -> bool:
    return node.domain in _STANDARD and node.op_type in kinds


def unused_name(wanted: str, taken: Container[str]) -> str:
    name = wanted
    repeat = 1
    while name in taken:
        repeat += 1
        name = f"{wanted}_{repeat}"
    return name


class Graph:
    """A prepared model, with its tensors indexed. `files` are those that it was read from."""

    def __init__(
        self, model: onnx.ModelProto, fingerprint: str, size: int, files: list[str]
    ) -> None:
        self.model = model
        self.fingerprint = fingerprint
        self.size = size
        self.files = files
        graph = model.graph
        self.constants = {each.name: each for each in graph.initializer}
        self.outputs = {each.name for each in graph.output}
        described = [*graph.input, *graph.value_info, *graph.output]
        self.types = {each.name: each.type.tensor_type.elem_type for each in described}
        self.shapes = {each.name: each.type.tensor_type.shape.dim for each in described}
        self.consumers: dict[str, list[onnx.NodeProto]] = collections.defaultdict(list)
        self.names = {*self.constants, *self.types}
        for node in all_nodes(graph):
            self.names.update(node.output)
            for name in node.input:
                self.consumers[name].append(node)
        self.read_by_subgraphs = {n for node in graph.node for n in nested_inputs(node)}

    def clashes(self, tensor: str) -> bool:
        """Whether the model already has a name that the quantizer would derive from this one."""
        return any(tensor + suffix in self.names for suffix in _DERIVED)

    def sole_consumer(self, tensor: str) -> onnx.NodeProto | None:
        consumers = self.consumers[tensor]
        return consumers[0] if len(consumers) == 1 and tensor not in self.outputs else None


def _read(model: Any) -> tuple[onnx.ModelProto, list[str]]:
    if isinstance(model, onnx.ModelProto):
        return copy_of(model), []
    if not isinstance(model, str | os.PathLike):
        raise OgiveTypeError(
            f"model must be a path or an onnx.ModelProto, not {type(model).__name__}"
        )
    path = os.fsdecode(model)
    with failing_as(f"{path}: this cannot be read as an ONNX model"):
        loaded = onnx.load(path, format="protobuf", load_external_data=False)
        if not loaded.graph.node:
            raise OgiveValueError("it has no nodes")
        entries = [entry for each in loaded.graph.initializer for entry in each.external_data]
        parts = {entry.value for entry in entries if entry.key == "location"}
    files = [os.path.join(os.path.dirname(path), part) for part in sorted(parts)]
    for file in files:
        if not os.path.lexists(file):
            raise OgiveValueError(
                f"{path} keeps its weights in {file}, which is missing; copy it there too"
            )
    with failing_as(f"{path}: its weights cannot be read"):
        onnx.load_external_data_for_model(loaded, os.path.dirname(path))
    return loaded, [path, *files]


def load(given: Any) -> tuple[Graph, list[str]]:
    """The prepared model, and notes on what had to change."""
    model, files = _read(given)
    label = files[0] if files else "the model"
    for each in model.graph.initializer:
        if not each.external_data:
            each.ClearField("data_location")  # where it once was is no part of the fingerprint
    if sum(len(each.raw_data) for each in model.graph.initializer) > _MOST_BYTES:
        raise OgiveValueError(f"{label} has more than 2 GB of weights, which is the limit")
    if any(node.op_type in _QUANTIZED for node in all_nodes(model.graph)):
        raise OgiveValueError(f"{label} is already quantized")
    with failing_as(f"{label} cannot be serialized, and the limit is 2 GB"):
        data = model.SerializeToString()
    fingerprint = hashlib.sha256(data).hexdigest()
    size = len(data)
    notes = []
    del data
    opset = max(
        (each.version for each in model.opset_import if each.domain in _STANDARD), default=0
    )
    if 0 < opset < _LEAST_OPSET:
        with failing_as(f"{label} cannot be converted from opset {opset} to {_LEAST_OPSET}"):
            model = onnx.version_converter.convert_version(model, _LEAST_OPSET)
        notes.append(f"The model was converted from opset {opset} to {_LEAST_OPSET}.")
    if (dropped := _drop_constant_inputs(model.graph)) and model.ir_version > 3:
        notes.append(f"Inputs that had a default value are now constants: {dropped:,} of them.")
    model.ir_version = max(model.ir_version, _LEAST_IR)
    _name_nodes(model.graph)
    model = _folded(model, label)
    _name_nodes(model.graph)
    with failing_as(f"the types in {label} cannot be inferred"):
        return Graph(onnx.shape_inference.infer_shapes(model), fingerprint, size, files), notes


def _drop_constant_inputs(graph: onnx.GraphProto) -> int:
    """Older exporters list every weight as an input too, which keeps it from being a constant."""
    constants = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    dropped = len(graph.input) - len(inputs)
    del graph.input[:]
    graph.input.extend(inputs)
    return dropped


def _name_nodes(graph: onnx.GraphProto) -> None:
    """Nodes are chosen by name, so each needs its own."""
    taken = {node.name for node in all_nodes(graph)}
    seen = {""}
    for node in all_nodes(graph):
        if node.name in seen:
            node.name = unused_name(f"{node.op_type}_{(node.output or [''])[0]}", taken)
        taken.add(node.name)
        seen.add(node.name)


def _folded(model: onnx.ModelProto, label: str) -> onnx.ModelProto:
    """With constants computed and batch norms in their Convs, in standard operators."""
    options = session_options(1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory(prefix="ogive-") as folder:
        options.optimized_model_filepath = os.path.join(folder, "folded.onnx")
        start_session(model, options, label, disabled_optimizers=_RENAMING)
        folded = onnx.load(options.optimized_model_filepath)
    if any(node.name.startswith("InsertedPrecisionFreeCast") for node in folded.graph.node):
        return model  # onnxruntime has rewritten float16 nodes as float32 ones
    domains = {node.domain for node in all_nodes(folded.graph)} | {*_STANDARD}
    domains |= {each.domain for each in model.opset_import}
    imports = [each for each in folded.opset_import if each.domain in domains]
    del folded.opset_import[:]
    folded.opset_import.extend(imports)
    return folded
