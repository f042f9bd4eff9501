"""The search among recipes, on small models that are each built to favour one outcome."""

import itertools
import types

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from ogive.onnx import measuring, quantize
from tests.helpers.onnx_models import convolutions, images, model_of, outputs, weights

WIDTH = 64


@pytest.fixture
def out(tmp_path):
    return tmp_path / "int8.onnx"


def fidelity(model, path, batches):
    """Of the first output, whose first axis runs over the inputs."""
    count = sum(map(len, batches))
    wanted, got = (outputs(each, batches)[0].reshape(count, -1) for each in (model, path))
    return 1 - np.mean((wanted - got) ** 2) / wanted.var(axis=0, ddof=1).mean()


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def by_name(result):
    return {each.recipe: each for each in result.candidates}


def layer(matrix, bias=0):
    nodes = [("a", "MatMul", "x w"), ("b", "Add", "bias a_out")]
    constants = {"w": matrix, "bias": np.zeros(matrix.shape[1]) + bias}
    return model_of(nodes, {"x": ["b", len(matrix)]}, ["b_out"], constants)


def inputs(count, scales=1, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, 64, WIDTH)) * scales
    return list(np.float32(values))


LOUD = np.where(np.arange(WIDTH) < 2, 200.0, 1.0)
SQUARE = weights(w=(WIDTH, WIDTH))["w"]


def test_smoothing_is_chosen_where_it_helps(out, tmp_path):
    """Two channels are loud, and matter no more than the others."""
    model = layer(SQUARE / LOUD[:, None])
    result = quantize(model, inputs(10, LOUD), out)
    assert result.recipe == "smoothed dynamic" and result.work_share == 1
    assert by_name(result)[result.recipe].bytes == out.stat().st_size
    peer = tmp_path / "dynamic.onnx"
    quantization.quantize_dynamic(model, peer, per_channel=True, reduce_range=True)
    unseen = inputs(4, LOUD, seed=1)
    assert fidelity(model, peer, unseen) < 0.5 and fidelity(model, out, unseen) > 0.98
    held_out = inputs(10, LOUD)[1::5]
    assert result.fidelity == pytest.approx(fidelity(model, out, held_out))
    assert by_name(result)["onnxruntime dynamic"].fidelity == pytest.approx(
        fidelity(model, peer, held_out)
    )


def test_smoothing_is_passed_over_where_it_hurts(out):
    """Smoothing coarsens the weights of the few outputs that the loud channels feed.

    The layer's own error falls, but those outputs are all that the model keeps.
    """
    matrix = weights(w=(WIDTH, 256))["w"]
    matrix[:2] = 0
    matrix[:2, :4] = 1
    # The two loud channels are opposites, so they cancel without error.
    batches = inputs(14, np.where(LOUD > 1, 12, 1))
    for batch in batches:
        batch[:, 1] = -batch[:, 0]
    nodes = [("a", "MatMul", "x w"), ("b", "Mul", "a_out kept")]
    constants = {"w": matrix * np.where(np.arange(WIDTH) < 2, 3, 1)[:, None]}
    constants["kept"] = np.arange(256) < 4
    model = model_of(nodes, {"x": ["b", WIDTH]}, ["b_out"], constants)
    result = quantize(model, batches[:10], out)
    found = by_name(result)
    assert 1 - found["smoothed dynamic"].fidelity > 2 * (1 - result.fidelity)
    assert result.fidelity >= found["onnxruntime dynamic"].fidelity
    assert fidelity(model, out, batches[10:]) > found["smoothed dynamic"].fidelity


def hopeless():
    """The output is the small difference of two large inputs."""
    matrix = np.vstack([np.eye(WIDTH // 2), -np.eye(WIDTH // 2)])
    batches = inputs(10)
    for batch in batches:
        batch[:, WIDTH // 2 :] = batch[:, : WIDTH // 2] + batch[:, WIDTH // 2 :] / 1000
    return matrix, batches


@pytest.mark.parametrize("options", [{}, {"static": True}, {"method": "min_max"}])
def test_a_model_that_cannot_be_saved_is_not_written(out, options):
    matrix, batches = hopeless()
    model = layer(matrix, bias=100)
    with pytest.raises(ValueError, match=r"reaches a fidelity of 0\.7, .*'b_out'.*min_fidelity"):
        quantize(model, batches, out, **options)
    assert not list(out.parent.iterdir())
    # The offset that all inputs share makes the cosine look perfect.
    result = quantize(model, batches, out, min_fidelity=0, **options)
    assert result.cosine > 0.9999 and result.fidelity == 0 and fidelity(model, out, batches) < 0
    assert any("far from the float" in note for note in result.notes)


@pytest.mark.parametrize("options", [{}, {"method": "mse"}])
def test_below_the_floor_more_is_left_in_float(out, options):
    matrix, batches = hopeless()
    nodes = [("a", "MatMul", "x w"), ("b", "MatMul", "a_out v")]
    constants = {"w": matrix, **weights(v=(WIDTH // 2, WIDTH))}
    model = model_of(nodes, {"x": ["b", WIDTH]}, ["b_out"], constants)
    result = quantize(model, batches, out, **options)
    assert result.left_out == {"a": "to reach a fidelity of 0.7"}
    assert result.recipe.endswith("more in float") and fidelity(model, out, batches) > 0.99


def test_a_model_that_gives_only_labels_is_judged_by_their_scores(out):
    matrix, batches = hopeless()
    model = layer(matrix)
    model.graph.node.append(helper.make_node("ArgMax", ["b_out"], ["label"], axis=1))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("label", TensorProto.INT64, None))
    with pytest.raises(ValueError, match="reaches a fidelity"):
        quantize(model, batches, out)
    assert quantize(model, inputs(10), out).outputs["b_out"]["top1"] > 0.9
    assert [each.name for each in onnx.load(out).graph.output] == ["label"]


@pytest.mark.parametrize("symmetric", [False, True])
def test_static_keeps_to_fixed_ranges(out, symmetric):
    model = layer(SQUARE / LOUD[:, None])
    result = quantize(model, inputs(10, LOUD), out, static=not symmetric, symmetric=symmetric)
    assert result.recipe == "smoothed static"
    assert all("static" in name for name in by_name(result))
    assert set(operators(out)) == {"Mul", "QuantizeLinear", "DequantizeLinear", "MatMul", "Sub"}
    assert fidelity(model, out, inputs(4, LOUD, seed=1)) > 0.97
    zero = next(x for x in onnx.load(out).graph.initializer if x.name == "x_zero")
    assert (zero.data_type == TensorProto.INT8 and numpy_helper.to_array(zero) == 0) == symmetric


def test_convolutions_stay_static(out, tmp_path):
    result = quantize(convolutions(), images(8), out)
    assert result.recipe.startswith("static") and "onnxruntime dynamic" in by_name(result)
    quantize(convolutions(), images(8), tmp_path / "one.onnx", method=result.method)
    assert out.read_bytes() == (tmp_path / "one.onnx").read_bytes()


def test_the_bias_takes_back_what_rounding_the_weights_adds(out):
    batches = [each / 4 + 1 for each in inputs(10)]
    result = quantize(layer(SQUARE), batches, out)
    wanted, got = (outputs(each, batches)[0].reshape(-1, WIDTH) for each in (layer(SQUARE), out))
    scales = np.abs(SQUARE).max(axis=0) / 64
    uncorrected = (np.rint(SQUARE / scales) * scales - SQUARE).sum(axis=0)
    assert result.recipe == "unsmoothed dynamic"
    assert np.abs((got - wanted).mean(axis=0)).max() < np.abs(uncorrected).max() / 20


def test_the_clock_does_not_choose(out, monkeypatch):
    model = layer(SQUARE / LOUD[:, None])
    first = quantize(model, inputs(10, LOUD), out, threads=1)
    written = out.read_bytes()
    # By this clock each run takes longer than the one before.
    ticks = (float(n**2) for n in itertools.count())
    monkeypatch.setattr(measuring, "time", types.SimpleNamespace(perf_counter=lambda: next(ticks)))
    second = quantize(model, inputs(10, LOUD), out, threads=2)
    assert (second.recipe, out.read_bytes()) == (first.recipe, written)
    ratio = second.seconds / second.float_seconds
    assert f"slower than the float one here: it took {ratio:.1f} times as long" in second.notes[0]


def test_excluded_nodes_are_float_in_every_recipe(out):
    nodes = [("a", "Gemm", "x w"), ("b", "Gemm", "a_out v bias", {"transB": 1})]
    constants = weights(w=(WIDTH, WIDTH), v=(8, WIDTH), bias=(8,))
    model = model_of(nodes, {"x": ["b", WIDTH]}, ["b_out"], constants)
    result = quantize(model, inputs(10), out, exclude=["a"])
    assert result.left_out == {"a": "it was excluded"} and result.fidelity > 0.999
    assert len(result.candidates) >= 3
    assert all(each.bytes > 4 * WIDTH * WIDTH for each in result.candidates)


def tagger(mask="attention_mask"):
    """A table whose rows differ widely in size, a normalisation and a head. Token 0 is padding."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        tagger (int64[b, t] ids, int64[b, t] {mask}) => (float[b, t, 8] logits) {{
            rows = Gather(table, ids)
            normal = LayerNormalization<epsilon = 1e-12>(rows, ones)
            [head] logits = MatMul(normal, w)
        }}""")
    constants = weights(table=(2000, WIDTH), w=(WIDTH, 8)) | {"ones": np.ones(WIDTH)}
    constants["table"] *= np.geomspace(0.01, 1, 2000)[:, None]
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return model


def sentences(count, length=12):
    rng = np.random.default_rng(0)
    mask = np.arange(length) < rng.integers(2, length + 1, (count, 1))
    return {"ids": rng.integers(1, 2000, mask.shape) * mask, "attention_mask": np.int64(mask)}


def in_batches(arrays, size=8):
    starts = range(0, len(arrays["ids"]), size)
    return [{name: x[start : start + size] for name, x in arrays.items()} for start in starts]


def test_tables_have_a_scale_for_each_row(out):
    result = quantize(tagger(), in_batches(sentences(80)), out)
    assert result.fidelity > 0.999 > 0.95 > by_name(result)["onnxruntime dynamic"].fidelity
    assert result.quantized_bytes < 0.28 * result.float_bytes
    onnx.checker.check_model(out, full_check=True)


@pytest.mark.parametrize("as_gemm", [False, True])
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("scales", [LOUD, np.ones(WIDTH)])
def test_onnxruntime_runs_what_was_chosen_on_integers(out, tmp_path, as_gemm, static, scales):
    constants = {"w": SQUARE / scales[:, None], "bias": np.arange(WIDTH)}
    model = layer(*constants.values())
    if as_gemm:
        model = model_of([("a", "Gemm", "x w bias")], {"x": ["b", WIDTH]}, ["a_out"], constants)
    quantize(model, inputs(10, scales), out, static=static)
    assert fidelity(model, out, inputs(2, scales, seed=1)) > 0.97
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(out, options)
    kernels = {"DynamicQuantizeMatMul", "MatMulIntegerToFloat", "QGemm"}
    assert kernels & set(operators(tmp_path / "fused.onnx"))


@pytest.mark.parametrize("mask", ["attention_mask", "src_key_padding_mask"])
def test_the_figures_leave_out_padding(out, mask):
    arrays = sentences(80)
    real = arrays.pop("attention_mask") == 1
    arrays[mask] = np.int64(~real if "padding" in mask else real)
    held_out = in_batches(arrays, 80)
    result = quantize(tagger(mask), in_batches(arrays), out, holdout=held_out)
    wanted, got = (outputs(x, held_out)[0].reshape(80, 12, 8) for x in (tagger(mask), out))
    variance = wanted[real].var(axis=0, ddof=1).mean()
    errors = np.mean((wanted - got) ** 2, axis=(1, 2), where=real[..., None]) / variance
    figures = result.outputs["logits"]
    assert 1 - figures["fidelity"] == pytest.approx(np.mean((wanted - got)[real] ** 2) / variance)
    assert 1 - figures["worst_fidelity"] == pytest.approx(errors.max())
    assert figures["worst_input"] == f"held-out batch 0, input {errors.argmax()}"
    assert figures["top1"] == np.mean(wanted[real].argmax(1) == got[real].argmax(1))


def test_held_out_inputs_that_calibration_saw_are_counted(out):
    batches = inputs(50)
    assert not quantize(layer(SQUARE), batches, out).notes
    batches[0][:3] = batches[36][10:13]
    batches[49] = batches[1][::-1]
    (note,) = quantize(layer(SQUARE), batches, out).notes
    assert note.startswith("Calibration also saw 67 of 512 held-out inputs")


def test_one_large_file_with_extra_keys_and_narrow_integers(out, tmp_path):
    arrays = sentences(64, length=256)
    quantize(tagger(), in_batches(arrays), out)
    expected = out.read_bytes()
    path = tmp_path / "all.npz"
    mask = arrays["attention_mask"] == 1
    np.savez(path, ids=np.int16(arrays["ids"]), attention_mask=mask, text=np.array([None]))
    result = quantize(tagger(), path, out)
    assert (result.calibration_batches, result.held_out_batches) == (6, 2)
    assert out.read_bytes() == expected
    assert result.notes == [
        "The model takes no input for 1 key: 'text'.",
        f"{path} was split into 8 batches of 8.",
    ]


def test_a_file_is_split_to_the_models_fixed_batch_size(out, tmp_path):
    model = model_of([("a", "MatMul", "x w")], {"x": [2, WIDTH]}, ["a_out"], {"w": SQUARE})
    np.savez(tmp_path / "all.npz", x=inputs(1)[0])
    result = quantize(model, tmp_path / "all.npz", out)
    assert result.calibration_batches + result.held_out_batches == 32


def test_an_integer_that_does_not_fit_is_refused(out):
    batch = sentences(8) | {"ids": np.full((8, 12), 2**63, np.uint64)}
    with pytest.raises(ValueError, match=f"'ids' holds {2**63}, which does not fit"):
        quantize(tagger(), [batch], out)


def test_conv_transpose_counts_as_work(out):
    nodes = [("down", "Conv", "x w"), ("up", "ConvTranspose", "down_out v", {"strides": [2, 2]})]
    constants = weights(w=(4, 3, 1, 1), v=(4, 5, 2, 2))
    model = model_of(nodes, {"x": ["b", 3, 8, 8]}, ["up_out"], constants)
    result = quantize(model, images(8), out)
    assert result.work_share == pytest.approx(4 * 3 / (4 * 3 + 4 * 5 * 2 * 2))
    assert result.left_out == {"up": "onnxruntime has no integer ConvTranspose"}


def test_static_convs_beside_dynamic_layers_with_shared_weights(out):
    nodes = [
        ("conv", "Conv", "x k", {"pads": [1] * 4}),
        ("relu", "Relu", "conv_out"),
        ("a", "MatMul", "relu_out w"),
        ("b", "MatMul", "a_out w"),
        ("again", "Conv", "b_out k", {"pads": [1] * 4}),
        ("total", "ReduceMax", "again_out", {"keepdims": 0}),
    ]
    constants = weights(k=(3, 3, 3, 3), w=(8, 8))
    model = model_of(nodes, {"x": ["b", 3, 8, 8]}, ["b_out", "total_out"], constants)
    for static in (False, True):
        result = quantize(model, images(40), out, static=static)
        ours = [each for each in result.candidates if "smoothed" in each.recipe]
        assert ours and all(each.fidelity > 0.9 and each.cosine > 0.999 for each in ours)
        assert not result.notes and fidelity(model, out, images(3, seed=1)) > 0.99


def with_decisions(model, kind, keep_input):
    """The model with its output replaced by booleans or indices, and perhaps a float beside."""
    graph = model.graph
    given = {"Greater": ["b_out", "zero"], "TopK": ["b_out", "one"], "ArgMax": ["b_out"]}[kind]
    made = ["largest", "decided"] if kind == "TopK" else ["decided"]
    settings = {"axis": 1} if kind == "ArgMax" else {}
    graph.initializer.append(numpy_helper.from_array(np.array(0, "f4"), "zero"))
    graph.initializer.append(numpy_helper.from_array(np.array([1]), "one"))
    graph.node.append(helper.make_node(kind, given, made, **settings))
    graph.node.append(helper.make_node("Cast", ["decided"], ["label"], to=TensorProto.INT32))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("label", TensorProto.INT32, None))
    if keep_input:
        graph.node.append(helper.make_node("Neg", ["x"], ["echo"]))
        graph.output.append(helper.make_tensor_value_info("echo", TensorProto.FLOAT, None))
    return model


@pytest.mark.parametrize(
    ("kind", "keep_input"), [("Greater", False), ("TopK", False), ("ArgMax", True)]
)
def test_every_integer_output_is_judged_by_the_floats_behind_it(out, kind, keep_input):
    matrix, batches = hopeless()
    model = with_decisions(layer(matrix), kind, keep_input)
    with pytest.raises(ValueError, match=r"reaches a fidelity.*'b_out'"):
        quantize(model, batches, out)
    result = quantize(model, inputs(10), out)
    assert result.outputs["b_out"]["fidelity"] > 0.99
    assert not any("can be measured" in note for note in result.notes)


@pytest.mark.parametrize("count", [2, 6])
def test_one_held_out_input_does_not_hide_ruin(out, count):
    """Each class has an offset of its own, which is all that the quantized model gets right."""
    matrix, batches = hopeless()
    model = layer(matrix, bias=np.arange(WIDTH // 2))
    singles = [batch[:1] for batch in batches[:count]]
    with pytest.raises(ValueError, match="reaches a fidelity"):
        quantize(model, singles, out)
    with pytest.raises(ValueError, match="reaches a fidelity"):
        quantize(model, singles[1:], out, holdout=singles[:1])
    assert quantize(model, [batch[:1] for batch in inputs(count)], out).fidelity > 0.99


def test_a_single_input_is_said_to_prove_little(out):
    notes = quantize(layer(SQUARE), [inputs(1)[0][:1]], out).notes
    assert any("only one input" in note for note in notes)
    assert not any("only one input" in x for x in quantize(layer(SQUARE), inputs(1), out).notes)


def test_a_floor_that_cannot_be_checked_is_refused(out, tmp_path):
    statistics = quantize(layer(SQUARE), inputs(2), tmp_path / "first.onnx").statistics
    with pytest.raises(ValueError, match="min_fidelity needs batches"):
        quantize(layer(SQUARE), None, out, statistics=statistics, min_fidelity=0.99)
    assert not out.exists()
    assert quantize(layer(SQUARE), None, out, statistics=statistics).fidelity is None


def test_a_file_whose_rows_belong_together_is_not_split(out, tmp_path):
    """A graph's nodes, with the matrix of their links."""
    nodes = [("a", "MatMul", "x w"), ("b", "MatMul", "links a_out")]
    model = model_of(nodes, {"x": ["n", WIDTH], "links": ["n", "n"]}, ["b_out"], {"w": SQUARE})
    np.savez(tmp_path / "graph.npz", x=inputs(1)[0], links=np.eye(64, dtype="f4"))
    assert quantize(model, tmp_path / "graph.npz", out).calibration_batches == 1


@pytest.mark.parametrize("real", [0, 1])
@pytest.mark.parametrize("side", [1, -1])
def test_a_padding_mask_may_mark_the_padding_or_the_tokens(out, real, side):
    shapes = {"x": ["b", "t", WIDTH], "padding_mask": ["b", "t"]}
    model = model_of([("a", "MatMul", "x w")], shapes, ["a_out"], {"w": SQUARE})
    is_token = (np.arange(8) <= np.arange(8)[:, None])[:, ::side]
    x = inputs(1)[0].reshape(8, 8, WIDTH) * np.where(is_token, 1, 0.01)[..., None]
    batch = {"x": np.float32(x), "padding_mask": np.float32(is_token == real)}
    result = quantize(model, [batch], out)
    wanted, got = (outputs(m, [batch])[0].reshape(8, 8, -1)[is_token] for m in (model, out))
    error = np.mean((wanted - got) ** 2) / wanted.var(axis=0, ddof=1).mean()
    assert 1 - result.fidelity == pytest.approx(error)


def test_top_1_agreement_is_over_the_classes_of_each_pixel(out):
    nodes = [("logits", "Conv", "x w"), ("p", "Softmax", "logits_out", {"axis": 1})]
    constants = weights(w=(20, 3, 1, 1))
    model = model_of(nodes, {"x": ["b", 3, 8, 8]}, ["p_out", "logits_out"], constants)
    batches = images(1)
    result = quantize(model, batches, out)
    wanted, got = (outputs(m, batches)[0].reshape(8, 20, 64).argmax(1) for m in (model, out))
    assert result.outputs["p_out"]["top1"] == np.mean(wanted == got) < 1
    assert result.outputs["logits_out"]["top1"] is None


def test_an_output_that_cannot_be_measured_is_named(out):
    model = layer(SQUARE)
    model.graph.node.append(helper.make_node("Shape", ["b_out"], ["shape"]))
    model.graph.output.append(helper.make_tensor_value_info("shape", TensorProto.INT64, [2]))
    result = quantize(model, inputs(2), out)
    assert list(result.outputs) == ["b_out"] and "were not: shape." in result.notes[0]
