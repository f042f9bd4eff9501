"""`ogive.onnx.quantize` and `ogive calibrate`, checked by running what they write."""

import json
import logging
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import ogive
from ogive.calibration.methods import NAMES
from ogive.cli.commands import app
from ogive.onnx import choosing, quantize
from ogive.onnx.weights import balanced
from tests.helpers.onnx_models import (
    attention,
    attention_batches,
    convolutions,
    cosine,
    dequantized_inputs,
    images,
    model_of,
    outputs,
    weights,
)
from tests.helpers.oracles import peak_bytes

BATCHES, UNSEEN = list(attention_batches(8)), list(attention_batches(4, seed=1))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "int8.onnx"


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("symmetric", [False, True])
def test_the_node_that_would_ruin_the_model_stays_in_float(out, opset, symmetric):
    model = attention(opset)
    result = quantize(model, iter(BATCHES), out, method="mse", symmetric=symmetric)
    assert model == attention(opset) and bool(result.notes) == (opset < 13)
    assert list(result.left_out) == ["spiky"] and "outliers" in result.left_out["spiky"]
    assert [(each.name, each.flags) for each in result.tensors[:2]] == [
        ("masked_out", ("mask",)),
        ("spikes", ("outliers",)),
    ]
    rounded = dequantized_inputs(out)
    assert all(all(rounded[name]) for name in result.quantized) and len(result.quantized) == 4
    assert not any(rounded["spiky"] + rounded["stream"] + rounded["keys"] + rounded["masked"])
    assert cosine(model, out, UNSEEN) > 0.999
    assert result.cosine == pytest.approx(cosine(model, out, [BATCHES[1], BATCHES[6]]), abs=1e-6)
    assert (result.calibration_batches, result.held_out_batches) == (6, 2)
    assert quantize(model, BATCHES, out, min_snr=None, symmetric=symmetric).cosine < 0.9


def test_the_report_counts_work_and_measures_noise(out):
    result = quantize(attention(), BATCHES, out, method="mse", holdout=UNSEEN[:1])
    # For each of 9 tokens: two 16x16 products, a 16x4, and two of 9x16.
    assert result.work_share == pytest.approx(1 - 256 / (2 * 256 + 64 + 2 * 144))
    assert result.weight_share == pytest.approx(1 - 256 / (2 * 256 + 64))
    (wanted,), (got,) = outputs(attention(), UNSEEN[:1]), outputs(out, UNSEEN[:1])
    assert result.snr == pytest.approx(
        10 * np.log10(wanted @ wanted / np.sum((wanted - got) ** 2)), 1e-3
    )
    assert result.calibration_batches == 8 and result.quantized_bytes == out.stat().st_size
    assert result.statistics.to_numpy("x")[0].sum() == sum(batch["x"].size for batch in BATCHES)


@pytest.mark.parametrize("method", NAMES)
def test_the_model_has_the_range_of_each_method(out, method):
    options = {} if method == "mse" else {"num_bins": 300}
    result = quantize(attention(), BATCHES, out, method=method, min_snr=None, **options)
    graph = onnx.load(out).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    (node,) = (n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] == "x")
    chosen = result.statistics.ranges(method, names=["x"], **options)["x"]
    assert [constants[name] for name in node.input[1:]] == pytest.approx(chosen[2:], rel=1e-6)


@pytest.mark.parametrize("low", [0, -1, 0.5])
@pytest.mark.parametrize("symmetric", [False, True])
def test_convolutions_keep_their_clamps(out, low, symmetric):
    model = convolutions(low)
    result = quantize(model, images(8), out, symmetric=symmetric)
    assert (result.quantized, result.work_share) == (["first", "second", "head"], 1)
    assert cosine(model, out, images(3, seed=1)) > 0.999
    clipped = outputs(out, [3 * batch for batch in images(3)])[1]
    assert low - 0.03 <= clipped.min() and clipped.max() <= 6.03
    assert set(result.outputs) == {"head_out", "clip_out"}


def test_balanced_rounding_stays_on_the_grid_and_cancels():
    given = np.float32(weights(w=(16, 8, 3, 3))["w"])
    scales = np.abs(given).max(axis=(1, 2, 3), keepdims=True) / 64
    codes, exact = balanced(given, 64) / scales, given / scales
    assert np.abs(codes - np.rint(codes)).max() < 1e-4 and np.abs(codes - exact).max() < 1
    assert np.allclose(np.abs(codes).max(axis=(1, 2, 3)), 64)
    assert np.abs((codes - exact).sum(axis=(2, 3))).max() <= 0.501


def test_what_cannot_be_quantized_is_reported_and_untouched(out):
    nodes = [
        ("", "MatMul", "x w"),
        ("tied", "MatMul", "_out w"),
        ("left", "MatMul", "w tied_out"),
        ("scaled", "Gemm", "left_out w", {"alpha": 2.0}),
    ]
    model = model_of(nodes, {"x": [8, 8]}, ["scaled_out"], weights(w=(8, 8)))
    batches = list(np.random.default_rng(0).normal(size=(20, 8, 8)).astype("f4"))
    result = quantize(model, batches, out, exclude=["tied"])
    assert result.quantized == ["MatMul__out"] and list(result.left_out) == [
        "tied",
        "left",
        "scaled",
    ]
    assert not any(any(dequantized_inputs(out)[name]) for name in result.left_out)


def rows(count=20):
    return list(np.random.default_rng(0).normal(size=(count, 64, 8)).astype("f4"))


@pytest.mark.parametrize(
    "second",
    [
        ("b", "Gemm", "a_out w", {"transB": 1}),
        ("b", "Mul", "a_out w_scale"),
        ("b", "Mul", "a_out x_scale"),
    ],
    ids=["tied along another axis", "a weight's derived name", "an input's derived name"],
)
def test_weights_and_names_that_the_quantizer_would_mix_up(out, second):
    constants = {
        "w": weights(w=(8, 8))["w"] * np.arange(1, 9),
        "w_scale": np.arange(8),
        "x_scale": np.arange(8),
    }
    model = model_of([("a", "MatMul", "x w"), second], {"x": ["b", 8]}, ["b_out"], constants)
    assert quantize(model, rows(), out, method="mse").snr > 30
    assert all(dequantized_inputs(out)["a"])
    ours = [x for x in quantize(model, rows(), out).candidates if "onnxruntime" not in x.recipe]
    assert len(ours) >= 2 and all(each.fidelity > 0.999 for each in ours)


@pytest.mark.parametrize("mask", [-1e4, -1e9, -np.inf])
def test_a_mask_in_the_output_does_not_hide_the_damage(out, mask):
    constants = weights(w=(8, 8)) | {"m": [mask] + [0] * 7}
    constants["w"][0] = 0
    model = model_of(
        [("a", "MatMul", "x w"), ("b", "Add", "a_out m")], {"x": ["b", 8]}, ["b_out"], constants
    )
    result = quantize(
        model, [each * np.float32([300] + [1] * 7) for each in rows()], out, min_snr=None
    )
    assert result.cosine < 0.8 and "far from the float" in result.notes[0]


def test_a_subgraph_reads_what_it_read_before(out):
    model = convolutions()
    result = onnx.helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, None)
    branch = onnx.helper.make_graph(
        [onnx.helper.make_node("Neg", ["relu_out"], ["inner"])], "g", [], [result]
    )
    model.graph.node.extend(
        [
            onnx.helper.make_node("ReduceMax", ["x"], ["top"], keepdims=0),
            onnx.helper.make_node("Cast", ["top"], ["flag"], to=onnx.TensorProto.BOOL),
            onnx.helper.make_node(
                "If", ["flag"], ["chosen"], then_branch=branch, else_branch=branch
            ),
            onnx.helper.make_node("ArgMax", ["head_out"], ["label"]),
        ]
    )
    model.graph.output.extend(
        [
            onnx.helper.make_tensor_value_info("chosen", onnx.TensorProto.FLOAT, ["b", 8, 8, 8]),
            onnx.helper.make_tensor_value_info("label", onnx.TensorProto.INT64, [1, 5]),
        ]
    )
    report = quantize(model, images(8), out)
    assert report.outputs["chosen"]["cosine"] > 0.999 and "head_out" in report.outputs
    assert all(dequantized_inputs(out)["first"])


def test_nodes_keep_their_names_and_a_masked_bias_stays_in_float(out):
    nodes = [
        ("a", "MatMul", "x w"),
        ("norm", "BatchNormalization", "a_out one one one one"),
        ("turned", "Transpose", "norm_out"),
        ("b", "Gemm", "turned_out w", {"transA": 1}),
        ("c", "Gemm", "b_out w m"),
    ]
    constants = weights(w=(8, 8)) | {"one": np.ones(8), "m": [-3e38] + [0] * 7}
    result = quantize(model_of(nodes, {"x": ["b", 8]}, ["c_out"], constants), rows(), out)
    assert result.quantized == ["a", "b"] and "bias holds a mask" in result.left_out["c"]
    assert result.cosine > 0.999 and result.work_share == pytest.approx(2 / 3)


def test_float16_is_refused(out):
    model = model_of([("a", "MatMul", "x w")], {"x": ["b", 8]}, ["a_out"], {})
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(8, dtype="f2"), "w"))
    for each in (*model.graph.input, *model.graph.output):
        each.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    with pytest.raises(ValueError, match=r"the model is float16.*export it again in float32"):
        quantize(model, np.float16(rows()).tolist(), out)


def test_min_cosine_leaves_out_more_or_fails(out):
    model, first = attention(), quantize(attention(), BATCHES, out, min_snr=None)
    result = quantize(model, BATCHES, out, min_snr=None, min_cosine=0.99)
    assert first.notes and result.left_out == {"spiky": "to reach a cosine of 0.99"}
    assert cosine(model, out, UNSEEN) > 0.99
    before = out.read_bytes()
    with pytest.raises(ValueError, match=r"reaches a cosine of 1.*best was 0\.999"):
        quantize(model, BATCHES, out, min_cosine=1)
    assert out.read_bytes() == before


@pytest.mark.parametrize("culprits", [{0}, {0, 1, 2}, {39}, {3, 20}, {38, 39}])
def test_the_search_finds_culprits_wherever_the_prediction_put_them(culprits):
    answers = []

    def suffices(quantized):
        answers.extend([set(quantized)] * (not culprits & set(quantized)))
        return not culprits & set(quantized)

    choosing.fewest_left_out(list(range(40)), suffices)
    assert answers[-1] == set(range(40)) - culprits


def test_saved_statistics_give_the_same_model(out, tmp_path):
    saved, again = tmp_path / "statistics", tmp_path / "again.onnx"
    quantize(attention(), BATCHES, again, save=saved)
    quantize(attention(), BATCHES, out, method="percentile", threads=1)
    assert quantize(attention(), None, again, statistics=saved, method=3).cosine is None
    assert again.read_bytes() == out.read_bytes()
    with pytest.raises(
        ValueError, match="statistics: these statistics were collected from another"
    ):
        quantize(attention(13), BATCHES, out, statistics=saved)
    with pytest.raises(ValueError, match="different models"):
        quantize(attention(13), BATCHES, out).statistics.merge(ogive.load(saved))


def test_memory_does_not_grow_with_the_batches(out):
    def peak(count):
        return peak_bytes(lambda: quantize(attention(), attention_batches(count), out))

    assert peak(400) < 1.2 * peak(40)


def test_one_batch_and_nan_are_pointed_out(out, caplog):
    assert "none is held out" in quantize(convolutions(), images(1), out).notes[0]
    batches = images(6)
    batches[2][0, 0, 0, 0] = np.nan
    result = quantize(convolutions(), batches, out)
    assert result.notes == ["batch 2 has NaN among its inputs."] and result.tensors[0].nan_count
    assert not caplog.records and not logging.getLogger().filters


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        ([], {}, "there are no batches"),
        (
            [*images(3), {"y": images(1)[0]}],
            {},
            "batch 3: it holds 'y', but the model's inputs are 'x'",
        ),
        (
            [images(1)[0].astype("f8")],
            {},
            "batch 0: the input 'x' is float64, but the model takes float32",
        ),
        ([images(1)[0][0]], {}, r"shape \(3, 8, 8\), but the model takes \(b, 3, 8, 8\)"),
        ([images(1)[0] * np.nan], {}, "the tensor 'x' has no finite value"),
        (images(2), {"exclude": ["third"]}, "no MatMul, Gemm or Conv named 'third'"),
        (images(2), {"min_snr": 99}, "every node would stay in float.*would keep only"),
        (images(2), {"min_cosine": 99}, "min_cosine must be"),
    ],
)
def test_a_failed_run_names_its_cause_and_leaves_nothing(out, batches, options, message):
    with pytest.raises(ValueError, match=message):
        quantize(convolutions(), batches, out, **options)
    assert not list(out.parent.iterdir())


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "data").mkdir()
        model = attention(11)
        model.graph.node[7].name = "[red]spiky\x1b[2J"
        onnx.save(
            model, "model.onnx", save_as_external_data=True, location="parts", size_threshold=0
        )
        for index, batch in enumerate(BATCHES):
            np.savez(f"data/{index}.npz", **batch)

    def run(self, *arguments):
        return CliRunner().invoke(app, list(arguments), catch_exceptions=False)

    def calibrate(self, *arguments):
        for option, default in (("--data", "data"), ("-o", "out.onnx")):
            if option not in arguments:
                arguments += (option, default)
        return self.run("calibrate", "model.onnx", *arguments)

    @pytest.mark.slow
    def test_the_whole_path(self, tmp_path):
        (tmp_path / "data" / "labels.txt").touch()
        command = [
            "calibrate",
            "model.onnx",
            "--data",
            "data",
            "-o",
            "out.onnx",
            "--save",
            "s.ogive",
            "--method=mse",
        ]
        done = subprocess.run(
            [sys.executable, "-m", "ogive", *command], capture_output=True, text=True
        )
        assert done.returncode == 0 and "\x1b" not in done.stdout
        assert "Left in float\n[red]spiky\\x1b[2J\n" in done.stdout
        assert "Quantized 4 of 5" in done.stdout and "on 2 held-out batches" in done.stdout
        assert done.stderr.count("\n") == 2 and "and not labels.txt" in done.stderr
        assert cosine(attention(), "out.onnx", UNSEEN) > 0.999
        report = json.loads(self.calibrate("--statistics=s.ogive", "--method=3", "--json").stdout)
        assert report["method"] == "percentile" and report["tensors"][0]["flags"] == ["mask"]
        assert "masked_out  mask" in self.run("show", "s.ogive").stdout
        merged = json.loads(self.run("merge", "s.ogive", "./s.ogive", "--json").stdout)
        assert merged["tensors"][0]["count"] == 2 * report["tensors"][0]["count"]

    def test_the_search_shows_every_candidate(self, tmp_path):
        shown = self.calibrate("--html", "page.html").stdout
        report = json.loads(self.calibrate("--json").stdout)
        assert len(report["candidates"]) >= 3 and report["float_seconds"] > 0
        table = shown[shown.index("Recipe") :].split("\n\n")[0].splitlines()
        assert table[1].startswith("float") and table[1].endswith(" ms")
        for line, each in zip(table[2:], report["candidates"], strict=True):
            assert line.startswith(each["recipe"]) and f"{each['bytes'] / 1e3:.1f} kB" in line
            assert line.endswith("written") == (each["recipe"] == report["recipe"])
            assert f"<td>{each['recipe']}</td>" in (tmp_path / "page.html").read_text()
        assert "The worst input has" in shown and "Top-1 agreement" in shown

    def test_missing_external_data_is_named(self, tmp_path):
        (tmp_path / "parts").unlink()
        assert "model.onnx keeps its weights in parts, which is missing" in self.calibrate().stderr

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (["--min-fidelity", "1"], "reaches a fidelity of 1.0, so no model was written"),
            (["--min-fidelity", "2"], "min_fidelity must be from 0 to 1"),
            (["--data", "."], ".: there are no batches here"),
            (["--data", "nowhere"], "nowhere: No such file"),
            (["--data", "model.onnx"], "model.onnx: this cannot be read as a .npz file"),
            (["-o", "model.onnx"], "would replace a file that is being read"),
            (["-o", "parts"], "would replace a file that is being read"),
            (["--save", "data/0.npz"], "would replace a file that is being read"),
            (["-o", "data"], "this is a folder"),
            (["--save", "out.onnx"], "need a file each"),
            (["--method", "best"], "there is no method 'best'"),
            (["--threshold", "0.9"], "mse has no option 'threshold'"),
            (["--statistics", "model.onnx"], "not data saved by ogive"),
        ],
    )
    def test_errors_are_one_line(self, tmp_path, arguments, message):
        result = self.calibrate(*arguments)
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1) and message in result.stderr
        assert not (tmp_path / "out.onnx").exists()

    def test_a_batch_with_a_damaged_array_header_is_named(self, tmp_path):
        header = b"{'descr': '<f4', 'shape': (3,"
        with zipfile.ZipFile(tmp_path / "data" / "5.npz", "w") as archive:
            archive.writestr("x.npy", b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
        result = self.calibrate()
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
        assert "5.npz: this cannot be read as a .npz file" in result.stderr

    @pytest.mark.parametrize("damage", ["cut", "objects", "lengths"])
    def test_a_bad_batch_file_is_named(self, tmp_path, damage):
        path = tmp_path / "data" / "5.npz"
        path.write_bytes(path.read_bytes()[:-30])
        if damage != "cut":
            wrong = np.array([None]) if damage == "objects" else BATCHES[0]["x"]
            np.savez(path, **BATCHES[5] | {"x": wrong})
        assert self.calibrate().stderr.startswith("ogive: data/5.npz: ")

    @pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n"])
    def test_a_file_that_is_no_model(self, tmp_path, content):
        (tmp_path / "model.onnx").write_bytes(content)
        assert "model.onnx: this cannot be read as an ONNX model" in self.calibrate().stderr

    def test_a_missing_extra(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
        monkeypatch.delitem(sys.modules, "ogive.onnx")
        assert "pip install onnx onnxruntime, or" in self.calibrate().stderr
