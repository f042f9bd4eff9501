"""The observers' scales and extremes at every magnitude, against torch's own observers."""

import copy
import pickle

import pytest

import ogive
from tests.helpers.paths import FIXTURES

torch = pytest.importorskip("torch")
quantization = torch.ao.quantization
# torch announces the end of torch.ao.quantization, and of its quantized tensors, at every step.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning",
    "ignore::UserWarning:torch",
    "ignore::FutureWarning",
    "ignore:Please use quant_min and quant_max",
    "ignore:Default qconfig of oneDNN",
)
SAVED = FIXTURES / "observers"
EPS = torch.finfo(torch.float32).eps
BY_CHANNEL = {"qscheme": torch.per_channel_affine, "ch_axis": 0}


@pytest.fixture(params=["AOObserver", "PT2EObserver"])
def observer(request):
    return getattr(ogive.torch, request.param)


@pytest.fixture(params=["qnnpack", "x86", "fbgemm", "onednn"])
def engine(request):
    if request.param not in torch.backends.quantized.supported_engines:
        pytest.skip(f"this build of torch has no {request.param}")
    before = torch.backends.quantized.engine
    torch.backends.quantized.engine = request.param
    yield request.param
    torch.backends.quantized.engine = before


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def relative_error(layer, x, qconfig):
    model = quantization.QuantWrapper(layer).eval()
    model.qconfig = qconfig
    prepared = quantization.prepare(model)
    expected = prepared(x).double()
    return ((quantization.convert(prepared)(x) - expected).norm() / expected.norm()).item()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("input_size", "weight_size"),
    [(1e-6, 1), (1e-30, 1), (1, 1e-7), (1, 1), (1e20, 1), (0, 1e3), (1e4, 0)],
)
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_layer_is_no_worse_than_with_torchs(
    observer, engine, input_size, weight_size, per_channel
):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(16, 8), noise(256, 16) * input_size
    layer.weight.data *= weight_size
    activation = quantization.get_default_qconfig(engine).activation
    weight = quantization.default_weight_observer
    if per_channel:
        weight = quantization.default_per_channel_weight_observer
    ours = quantization.QConfig(
        observer.with_args(**activation.p.keywords),
        observer.with_args(**weight.p.keywords, ch_axis=0),
    )
    if input_size > 1e13:
        # The search in torch's HistogramObserver overflows there, and ignores reduce_range.
        activation = quantization.MinMaxObserver.with_args(**activation.p.keywords)
    theirs = quantization.QConfig(activation, weight)
    assert relative_error(layer, x, ours) <= 1.3 * relative_error(layer, x, theirs)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"eps": 2**-12}])
@pytest.mark.parametrize("method", ["mse", "min_max", "percentile", "l2", "kl"])
def test_no_scale_is_below_torchs_least(observer, method, options):
    x = noise(4, 50) * torch.tensor([[0], [1e-40], [1e-20], [1e-6]])
    ours = observer(method=method, **BY_CHANNEL, **options)
    theirs = quantization.PerChannelMinMaxObserver(**BY_CHANNEL, **options)
    theirs(ours(x))
    scale, zero_point = ours.calculate_qparams()
    assert torch.equal(scale, theirs.calculate_qparams()[0])
    rounded = torch.fake_quantize_per_channel_affine(x, scale, zero_point, 0, 0, 255)
    assert ((rounded - x).abs() <= 0.501 * scale[:, None]).all()


def test_a_scale_beyond_float32_is_refused(observer):
    ours = observer()
    ours(noise(50).double() * 1e60)
    with pytest.raises(ValueError, match="more than float32 holds"):
        ours.calculate_qparams()


@pytest.mark.parametrize("per_channel", [False, True])
def test_min_val_and_max_val_are_torchs(observer, per_channel):
    options = BY_CHANNEL if per_channel else {}
    kind = quantization.PerChannelMinMaxObserver if per_channel else quantization.MinMaxObserver
    ours, theirs = observer(**options), kind(**options)

    def assert_same(ours, theirs):
        found, expected = ((each.min_val, each.max_val) for each in (ours, theirs))
        torch.testing.assert_close(found, expected, rtol=0, atol=0)

    assert_same(ours, theirs)
    for batch in (noise(3, 9), noise(3, 2).half() + 2, noise(3, 0), noise(3, 4).double() * 1e30):
        theirs(ours(batch))
        assert_same(ours, theirs)
    restored = observer(**options)
    restored.load_state_dict(ours.state_dict())
    assert_same(restored, theirs)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs)
    ours.reset_min_max_vals()
    assert_same(ours, kind(**options))
    with pytest.raises(AttributeError, match="min_val"):
        ours.min_val = torch.zeros(())


@pytest.mark.parametrize("eps", [2**-12, 0, torch.finfo(torch.float32).tiny])
def test_a_chosen_eps_survives(observer, eps):
    ours, restored = observer(eps=eps), observer()
    restored.load_state_dict(ours.state_dict())
    for each in (restored, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert each.eps == eps


def test_a_chosen_eps_survives_without_metadata(observer):
    restored = observer()
    restored.load_state_dict(dict(observer(eps=2**-12).state_dict()))
    assert restored.eps == 2**-12


@pytest.mark.parametrize("form", ["pickle", "state_dict", "state_dict without metadata"])
def test_what_the_first_release_saved(form):
    if form == "pickle":
        observers = torch.load(SAVED / "modules.pt", weights_only=False)
    else:
        observers = torch.nn.ModuleDict(
            {
                "ao": ogive.torch.AOObserver(),
                "pt2e": ogive.torch.PT2EObserver(),
                "chosen_eps": ogive.torch.AOObserver(),
                "channels": ogive.torch.AOObserver(**BY_CHANNEL),
            }
        )
        state = torch.load(SAVED / "state_dict.pt", weights_only=True)
        observers.load_state_dict(state if form == "state_dict" else dict(state))
    scales = {name: each.calculate_qparams()[0][0].item() for name, each in observers.items()}
    assert scales == {"ao": EPS, "pt2e": EPS, "chosen_eps": 2**-12, "channels": EPS}
    assert (observers.ao.min_val, observers.ao.max_val) == (-1e-6, 3e-6)
    assert torch.equal(observers.channels.max_val, torch.tensor([3e-6, 4]))
    assert observers.pt2e.calibrator.to_numpy("input")[0].sum() == 3
