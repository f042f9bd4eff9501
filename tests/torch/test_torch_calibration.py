"""Hooks and observers, in real quantization flows."""

import copy
import io

import numpy as np
import pytest

import ogive

torch = pytest.importorskip("torch")
nn = torch.nn
# torch announces the end of torch.ao.quantization, and of its quantized tensors, at every step.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning:torch", "ignore::FutureWarning"
)


def network():
    torch.manual_seed(0)
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
        nn.Linear(288, 5),
    )
    return nn.Sequential(*layers)


BATCHES = list(torch.randn(4, 16, 3, 8, 8, generator=torch.Generator().manual_seed(1)))


def assert_close(converted, model):
    found, wanted = (each(BATCHES[0]).flatten() for each in (converted, model))
    assert torch.cosine_similarity(found, wanted, 0) > 0.999 and not torch.equal(found, wanted)


def hooks(model):
    return sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in model.modules())


class TestHooks:
    def test_each_leaf_is_observed_before_anything_overwrites_it(self):
        model = network()
        model[3].eval()
        calibrator = ogive.torch.calibrate(model, iter(BATCHES), inputs=True)
        assert [each.training for each in model] == [True, True, True, False, True]
        ranges, first = calibrator.ranges("min_max"), torch.cat([model[0](b) for b in BATCHES])
        assert ranges["0"][:2] == ranges["1:input[0]"][:2] == (first.min(), first.max())
        assert ranges["1"][:2] == ranges["2"][:2] == (0, first.max()) and not hooks(model)

    def test_batches_and_outputs_of_other_shapes(self):
        model = nn.LSTM(4, 3)
        x = torch.randn(5, 2, 4)
        calibrator = ogive.torch.calibrate(model, [x, (x,), [x], {"input": x}], channel_axis=-1)
        assert calibrator.names == ["<model>[0]", "<model>[1][0]", "<model>[1][1]"]
        assert calibrator.to_numpy("<model>[0]", 2)[0].sum() == 40
        labelled = ogive.torch.calibrate(
            network(), [(BATCHES[0], "cat")], modules=["4"], forward=lambda m, pair: m(pair[0])
        )
        assert labelled.names == ["4"]

    @pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
    def test_hooks_are_removed_after_an_error(self, error):
        def batches():
            yield BATCHES[0]
            if error is KeyboardInterrupt:
                raise error
            yield torch.ones(3)

        model = network()
        with pytest.raises(error, match="on batch 1" if error is RuntimeError else None):
            ogive.torch.calibrate(model, batches(), inputs=True)
        assert not hooks(model) and model.training

    def test_compiled_modules_are_seen(self):
        model = nn.Sequential(torch.compile(nn.Linear(8, 2), backend="eager"), nn.Tanh()).eval()
        with torch.no_grad():
            model(BATCHES[0])
        assert ogive.torch.calibrate(model, BATCHES).names == ["0._orig_mod", "1"]

    def test_bad_input(self):
        with pytest.raises(ValueError, match=r"never ran.*'4'"):
            ogive.torch.calibrate(
                network(), BATCHES, modules=["0", "4"], forward=lambda m, x: m[0](x)
            )
        with pytest.raises(ValueError, match="no batches"):
            ogive.torch.calibrate(network(), [])
        with pytest.raises(ValueError, match="no such module"):
            ogive.torch.calibrate(network(), BATCHES, modules=["9"])


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float64"])
def test_tensors_of_every_float_type(name):
    tensor = BATCHES[0].to(getattr(torch, name)).transpose(0, 3)
    found, wanted = (
        ogive.calibration.Calibrator().observe("x", each, channel_axis=2).to_bytes()
        for each in (tensor, tensor.float().numpy())
    )
    assert found == wanted
    with torch.device("meta"):  # where new tensors go by default
        elsewhere = ogive.calibration.Calibrator().observe("x", tensor, channel_axis=2)
    assert elsewhere.to_bytes() == wanted


@pytest.fixture(params=["AOObserver", "PT2EObserver"])
def observer(request):
    """Each must work under both libraries, or a mix-up would silently leave tensors in float."""
    return getattr(ogive.torch, request.param)


def qconfig(observer):
    weights = observer.with_args(dtype=torch.qint8, qscheme=torch.per_channel_symmetric, ch_axis=0)
    return torch.ao.quantization.QConfig(observer.with_args(quant_min=0, quant_max=127), weights)


def calibrated(prepared):
    for batch in BATCHES:
        prepared(batch)
    return prepared


def test_eager_mode(observer):
    quantization, model = torch.ao.quantization, network().eval()
    wrapped = quantization.QuantWrapper(model).eval()
    wrapped.qconfig = qconfig(observer)
    converted = quantization.convert(calibrated(quantization.prepare(wrapped)))
    assert type(converted.quant) is torch.ao.nn.quantized.Quantize
    assert type(converted.module[4]) is torch.ao.nn.quantized.Linear
    assert_close(converted, model)


def test_fx_mode(observer):
    from torch.ao.quantization import QConfigMapping, quantize_fx

    model, mapping = network().eval(), QConfigMapping().set_global(qconfig(observer))
    converted = quantize_fx.convert_fx(
        calibrated(quantize_fx.prepare_fx(model, mapping, (BATCHES[0],)))
    )
    assert torch.quantize_per_tensor in [node.target for node in converted.graph.nodes]
    assert_close(converted, model)


def test_pt2e(observer):
    from torchao.quantization.pt2e import quantize_pt2e, quantizer

    activations = quantizer.QuantizationSpec(
        torch.int8, observer, -128, 127, torch.per_tensor_affine
    )
    weights = quantizer.QuantizationSpec(
        torch.int8,
        ogive.torch.PT2EObserver.with_args(ch_axis=0),
        -127,
        127,
        torch.per_channel_symmetric,
        0,
    )

    class Quantizer(quantizer.Quantizer):
        def annotate(self, model):
            for node in model.graph.nodes:
                if node.target in (torch.ops.aten.conv2d.default, torch.ops.aten.linear.default):
                    specs = {node.args[0]: activations, node.args[1]: weights}
                    node.meta["quantization_annotation"] = quantizer.QuantizationAnnotation(
                        specs, _annotated=True
                    )
            return model

        def validate(self, model):
            pass

    def prepare():
        return quantize_pt2e.prepare_pt2e(
            torch.export.export(model, (BATCHES[0],)).module(), Quantizer()
        )

    model = network().eval()
    restored = prepare()
    restored.load_state_dict(calibrated(prepare()).state_dict())
    converted = quantize_pt2e.convert_pt2e(restored)
    targets, ops = [node.target for node in converted.graph.nodes], torch.ops.quantized_decomposed
    assert targets.count(ops.quantize_per_tensor.default) == 2
    assert targets.count(ops.dequantize_per_channel.default) == 2
    assert_close(converted, model)


def test_an_observer_survives_saving_and_copying(observer):
    first, second, file = (
        observer(method="l2", bins=64),
        observer(method="l2", bins=64),
        io.BytesIO(),
    )
    assert first(BATCHES[0]) is BATCHES[0]
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    expected = ogive.calibration.Calibrator().observe("x", torch.cat(BATCHES[:2]))
    chosen = expected.ranges("l2", num_bins=64)["x"]
    for each in (second, copy.deepcopy(first), first):
        each(BATCHES[1])
        assert [part.item() for part in each.calculate_qparams()] == pytest.approx(chosen[2:])


def test_what_an_observer_refuses(observer):
    with pytest.warns(UserWarning, match="seen no batches"):
        assert observer().calculate_qparams() == (1, 0)
    with pytest.raises(ValueError, match="needs its axis"):
        observer(qscheme=torch.per_channel_affine)
    by_channel = observer(qscheme=torch.per_channel_affine, ch_axis=1)
    by_channel(BATCHES[0])
    with pytest.raises(ValueError, match="per channel"):
        observer().load_state_dict(by_channel.state_dict())
    with pytest.raises(ValueError, match="static"):
        observer(is_dynamic=True)
    with pytest.raises(ValueError, match="2 to 16 bits"):
        observer(dtype=torch.int32)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("scheme", [torch.per_tensor_affine, torch.per_tensor_symmetric], ids=str)
def test_mse_is_no_worse_than_the_observer_that_it_replaces(bits, scheme):
    from sklearn.datasets import load_sample_image

    photo = torch.tensor(load_sample_image("china.jpg")[:96, :96].T / 255, dtype=torch.float32)
    activations = network()[0](photo).detach()
    heavy = torch.tensor(np.random.default_rng(0).standard_t(3, 100_000), dtype=torch.float32)
    for values in (activations, activations.relu(), heavy):
        errors, low, high = [], -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        for kind in (ogive.torch.AOObserver, torch.ao.quantization.HistogramObserver):
            each = kind(dtype=torch.qint8, qscheme=scheme, quant_min=low, quant_max=high)
            each(values)
            scale, zero = (part.item() for part in each.calculate_qparams())
            rounded = torch.fake_quantize_per_tensor_affine(values, scale, zero, low, high)
            errors.append((rounded - values).double().square().sum())
        assert errors[0] <= 1.01 * errors[1]
