"""Small models, built by hand."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def model_of(nodes, inputs, outputs, constants, opset=17):
    """Each node is (name, operator, inputs, attributes...), and gives out `<name>_out`."""
    graph = helper.make_graph(
        [
            helper.make_node(kind, given.split(), [f"{name}_out"], name, **dict(*settings))
            for name, kind, given, *settings in nodes
        ],
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


def weights(**shapes):
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(size=shape) / np.sqrt(np.prod(shape) / max(shape))
        for name, shape in shapes.items()
    }


def attention(opset=17):
    """With a residual stream, a mask, and one MatMul whose input has rare huge values."""
    nodes = [
        ("query", "MatMul", "x wq"),
        ("keys", "Transpose", "x", {"perm": [0, 2, 1]}),
        ("scores", "MatMul", "query_out keys_out"),
        ("masked", "Add", "scores_out mask"),
        ("shares", "Softmax", "masked_out", {"axis": 2}),
        ("mixed", "MatMul", "shares_out x"),
        ("stream", "Add", "mixed_out x"),
        ("spiky", "MatMul", "spikes ws"),
        ("sum", "Add", "stream_out spiky_out"),
        ("head", "MatMul", "sum_out wh"),
    ]
    constants = weights(wq=(16, 16), ws=(16, 16), wh=(16, 4))
    constants["wq"] /= 4
    constants["ws"][0] = 0  # so that the huge values themselves do not matter
    inputs = {"x": ["b", "t", 16], "spikes": ["b", "t", 16], "mask": ["b", 1, "t"]}
    return model_of(nodes, inputs, ["head_out"], constants, opset)


def attention_batches(count, seed=0):
    rng = np.random.default_rng(seed)
    for index in range(count):
        x, spikes = rng.normal(size=(2, 16, 9 + index % 4, 16)).astype("f4")
        spikes[0, 0, 0] = 1000
        mask = np.zeros((16, 1, x.shape[1]), "f4")
        mask[::2, :, -2:] = np.finfo("f4").min
        yield {"x": x, "spikes": spikes, "mask": mask}


def convolutions(low=0):
    nodes = [
        ("first", "Conv", "x w1", {"pads": [1] * 4}),
        ("norm", "BatchNormalization", "first_out gain shift shift gain"),
        ("relu", "Relu", "norm_out"),
        ("pool", "MaxPool", "relu_out", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("second", "Conv", "pool_out w2 shift", {"pads": [1] * 4, "group": 8}),
        ("clip", "Clip", "second_out low high"),
        ("skip", "Add", "clip_out pool_out"),
        ("mean", "GlobalAveragePool", "skip_out"),
        ("flat", "Flatten", "mean_out"),
        ("head", "Gemm", "flat_out w3", {"transB": 1}),
    ]
    constants = weights(w1=(8, 3, 3, 3), w2=(8, 1, 3, 3), w3=(5, 8), shift=(8,))
    constants |= {"gain": np.linspace(1, 2, 8), "low": low, "high": 6}
    return model_of(nodes, {"x": ["b", 3, 8, 8]}, ["head_out", "clip_out"], constants)


def images(count, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, 8, 3, 8, 8)).astype("f4"))


def outputs(model, batches):
    """Each output's values over all the batches."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source)
    runs = [session.run(None, b if isinstance(b, dict) else {"x": b}) for b in batches]
    return [np.concatenate(each, axis=None).astype("f8") for each in zip(*runs, strict=True)]


def cosine(model, path, batches):
    pairs = zip(outputs(model, batches), outputs(path, batches), strict=True)
    return min(a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs)


def dequantized_inputs(path):
    """For each node, which of its inputs come from a DequantizeLinear."""
    onnx.checker.check_model(path)
    nodes = onnx.load(path).graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    return {node.name: [name in rounded for name in node.input] for node in nodes}
