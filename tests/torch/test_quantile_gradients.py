"""The derivatives of quantiles, against torch's own and against finite differences."""

import functools
import itertools

import numpy as np
import pytest

import ogive
from ogive.arrays.quantiles.methods import METHODS, WEIGHTED

torch = pytest.importorskip("torch")
func, forward_ad = torch.func, torch.autograd.forward_ad
NAN, INF = float("nan"), float("inf")
INTERPOLATIONS = ["linear", "lower", "higher", "midpoint", "nearest"]
# The compiler and forward mode load deprecated parts of torch, and `vmap` says when it loops.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch",
    "ignore::FutureWarning",
    "ignore:There is a performance drop",
)
assert_close = functools.partial(torch.testing.assert_close, equal_nan=True)


def noise(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def followed(*tensors):
    return [each.detach().requires_grad_() for each in tensors]


def value_and_gradients(function, *tensors):
    """The gradients are of a sum that gives each quantile a different weight."""
    tensors = followed(*tensors)
    found = function(*tensors)
    weights = noise(*found.shape, seed=1).to(found.dtype)
    return found, *torch.autograd.grad(found, tensors, weights, allow_unused=True)


def assert_as_torch(x, q, *arguments, **options):
    ours, theirs = (
        value_and_gradients(lambda x, q, f=f: f(x, q, *arguments, **options), x, q)
        for f in (ogive.torch.quantile, torch.quantile)
    )
    tolerances = {"rtol": 1e-4, "atol": 1e-4} if x.dtype == torch.float32 else {}
    assert_close(ours, theirs, **tolerances)


def test_a_quantile_in_a_loss_counts():
    for quantile in (ogive.torch.quantile, ogive.quantile):
        x = torch.tensor([4.0, 1.0, 3.0, 2.0], requires_grad=True)
        (x.sum() + 10 * quantile(x, 0.5)).backward()
        assert x.grad.tolist() == [1, 1, 6, 6]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("kind", ["distinct", "ties", "nan"])
def test_gradients_are_torchs(dtype, interpolation, kind):
    x = noise(3, 202, 4, dtype=dtype).permute(2, 1, 0)[:, ::2]
    if kind == "ties":
        x = x.round()
    if kind == "nan":
        x[0, [3, 50], 0] = NAN
    qs = [0.337, 0.5, [0.0, 0.123, 0.123, 1.0], [(i + 0.3) / 21 for i in range(21)]]
    if interpolation != "linear":
        qs.append([0.07, 0.7])  # where a rank in float32 is not the rank in float64
    layouts = [(x, None), (x, 0), (x, 1), (x, -1), (x[1, 1, 1], 0), (x[1, 1, 1], None)]
    for q, (tensor, dim), keepdim in itertools.product(qs, layouts, (False, True)):
        q = torch.tensor(q, dtype=dtype)
        assert_as_torch(tensor, q, dim, keepdim, interpolation=interpolation)


def test_beside_an_infinity():
    x, q = torch.tensor([1.0, INF, 2.0]), torch.tensor([0.25, 0.75, 1.0])
    found, by_x, by_q = value_and_gradients(ogive.torch.quantile, x, q)
    assert found.tolist() == [1.5, INF, INF] and by_q[2] == 0
    assert_close(by_x, value_and_gradients(torch.quantile, x, q)[1])
    primal, tangent = func.jvp(lambda x: ogive.torch.quantile(x, q), (x,), (torch.arange(3.0),))
    assert primal.tolist() == [1.5, INF, INF] and tangent.tolist() == [1, 1.5, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_gets_the_rounded_gradient_of_float32(dtype):
    x, q = noise(5, 300).to(dtype), torch.tensor([0.25, 0.5, 0.875])
    ours = value_and_gradients(lambda x, q: ogive.torch.quantile(x, q, 1), x, q)
    assert ours[1].dtype == dtype
    assert_close(ours, value_and_gradients(lambda x, q: x.float().quantile(q, 1), x, q))


def test_integers_give_q_a_gradient():
    q = torch.tensor(0.25, requires_grad=True)
    ogive.torch.quantile(torch.tensor([200, 0, 10], dtype=torch.uint8), q).backward()
    assert q.grad == 20


@pytest.mark.slow
def test_more_values_than_torch_takes():
    x = torch.zeros(2**24 + 3)
    x[[5, 7, 9]] = torch.tensor([2.0, -1.0, 1.0])
    x.requires_grad_()
    q = torch.tensor([0.5, 1 - 0.25 / (len(x) - 1)], dtype=torch.float64)
    ogive.torch.quantile(x, q).sum().backward()
    (indices,) = x.grad.nonzero(as_tuple=True)
    # The median has rank 2**23 + 1, so it comes after 2**23 other zeros and the three above.
    assert indices.tolist() == [5, 9, 2**23 + 3]
    assert_close(x.grad[indices], torch.tensor([0.75, 0.25, 1]))


@pytest.mark.slow
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_finite_differences_agree_twice_over(interpolation):
    def quantile(x, q):
        return ogive.torch.quantile(x, q, 0, interpolation=interpolation)

    inputs = followed(noise(5, 2), torch.tensor([0.1, 0.66], dtype=torch.float64))
    assert torch.autograd.gradcheck(
        quantile, inputs, check_forward_ad=True, check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(quantile, inputs, check_fwd_over_rev=True)


def by_dual_numbers(f, x, q):
    with forward_ad.dual_level():
        duals = forward_ad.make_dual(x, x * x), forward_ad.make_dual(q, q)
        return tuple(forward_ad.unpack_dual(f(*duals)))


TRANSFORMS = {
    "dual numbers": by_dual_numbers,
    "jvp": lambda f, x, q: func.jvp(f, (x, q), (x * x, q)),
    "jacrev": lambda f, x, q: func.jacrev(f, (0, 1))(x, q),
    "hessian": lambda f, x, q: func.hessian(f, (0, 1))(x, q),
    "forward twice": lambda f, x, q: func.jacfwd(func.jacfwd(f, 0), 1)(x, q),
    "vmap of grad": lambda f, x, q: func.vmap(func.grad(lambda row: f(row, q).sum()))(x),
    "grad of vmap": lambda f, x, q: func.grad(lambda x: func.vmap(f, (0, None))(x, q).sum())(x),
    "backward of vmap": lambda f, x, q: value_and_gradients(func.vmap(f, (0, None)), x, q),
    "only the outer grad": lambda f, x, q: func.grad(
        lambda x: func.grad(lambda factor: f(x, q).sum() * factor)(q[0])
    )(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_are_torchs(name):
    x, q = noise(3, 7), torch.tensor([0.2, 0.5, 0.77], dtype=torch.float64)
    ours, theirs = (
        TRANSFORMS[name](lambda x, q, f=f: f(x, q, -1), x, q)
        for f in (ogive.torch.quantile, torch.quantile)
    )
    assert_close(ours, theirs)


class Spread(torch.nn.Module):
    def __init__(self, library):
        super().__init__()
        self.quantile = library.quantile

    def forward(self, x, q):
        out = x.new_zeros(x.shape[1])
        self.quantile(x, 0.4, 0, interpolation="midpoint", out=out)
        return self.quantile(x * 2, q, 0) - self.quantile(x, 0.3) + out


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled(dynamic):
    torch.compiler.reset()
    compiled = torch.compile(
        Spread(ogive.torch), fullgraph=True, dynamic=dynamic, backend="aot_eager"
    )
    q = torch.tensor([0.2, 0.77], dtype=torch.float64)
    for x in (noise(9, 4), noise(71, 5)):
        assert_close(value_and_gradients(compiled, x, q), value_and_gradients(Spread(torch), x, q))


def test_a_graph_exported_without_gradients_can_be_trained():
    x, q = noise(9, 4), torch.tensor([0.2, 0.77], dtype=torch.float64)
    exported = torch.export.export(Spread(ogive.torch), (x, q)).module()
    assert_close(value_and_gradients(exported, x, q), value_and_gradients(Spread(torch), x, q))


def test_out_gets_the_gradient_too():
    x = noise(9)
    expected = value_and_gradients(lambda x: torch.quantile(x, 0.3), x)
    for quantile in (ogive.torch.quantile, ogive.quantile):
        into = functools.partial(quantile, q=0.3, out=x.new_zeros(()))
        assert_close(value_and_gradients(into, x), expected)


def test_nothing_is_recorded_when_no_gradient_is_needed():
    x, q = followed(noise(9), torch.tensor(0.3))
    assert not ogive.torch.quantile(x.detach(), q, interpolation="lower").requires_grad
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not ogive.torch.quantile(x, q).requires_grad
            assert not ogive.quantile(x, q).requires_grad


def test_the_result_may_be_changed_in_place():
    found = [
        value_and_gradients(lambda x, f=f: f(x, 0.3, 0).mul_(3), noise(9, 2))
        for f in (ogive.torch.quantile, ogive.quantile, torch.quantile)
    ]
    assert_close(found[:2], [found[2]] * 2)


def test_the_input_may_be_clamped_in_place_to_its_quantile():
    def clamped(x, quantile):
        hidden = x * 2
        return hidden.clamp_(max=quantile(hidden, 0.7))

    found = [
        value_and_gradients(functools.partial(clamped, quantile=f), noise(9, 2))
        for f in (ogive.torch.quantile, ogive.quantile, torch.quantile)
    ]
    assert_close(found[:2], [found[2]] * 2)


class TestNumPysSignature:
    """The oracle is NumPy's quantile of inputs that are moved a little, one at a time."""

    def assert_as_numpy(self, x, q, oracle=np.quantile, nan_policy=None, **options):
        found, *gradients = value_and_gradients(
            lambda x, q: ogive.quantile(x, q, nan_policy=nan_policy, **options), x, q
        )
        weights, inputs = noise(*found.shape, seed=1).numpy(), [x.numpy(), q.numpy()]
        np.testing.assert_allclose(found.detach(), oracle(*inputs, **options))
        for which, gradient in enumerate(gradients):
            for index in np.ndindex(gradient.shape):
                moved = [each.copy() for each in inputs]
                moved[which][index] += 1e-7
                change = oracle(*moved, **options) - oracle(*inputs, **options)
                assert gradient[index] == pytest.approx((change * weights).sum() / 1e-7, abs=1e-5)

    @pytest.mark.parametrize("method", METHODS)
    def test_every_method(self, method):
        x, q = noise(4, 2, 3), torch.tensor([[0.01, 0.37], [0.61, 0.99]], dtype=torch.float64)
        self.assert_as_numpy(x, q, method=method)
        self.assert_as_numpy(x, q[1], method=method, axis=(2, 0), keepdims=True)
        x[1, 0, 2] = x[0, 1, 1] = x[2, 1, 1] = NAN
        self.assert_as_numpy(x, q[0], np.nanquantile, "omit", method=method, axis=0)

    def test_weights(self):
        q, weights = torch.tensor([0.01, 0.37, 0.99]).double(), np.array([0, 0.1, 2.5, 1, 0])
        self.assert_as_numpy(noise(5, 3), q, method="inverted_cdf", axis=0, weights=weights)

    @pytest.mark.parametrize("method", WEIGHTED)
    def test_integer_weights_are_repeats(self, method):
        x, weights, q = noise(2, 6), torch.tensor([1, 0, 3, 2, 0, 2]), [0, 0.25, 0.5, 0.6, 0.75, 1]
        quantile = functools.partial(ogive.quantile, q=q, axis=1, method=method)
        assert_close(
            value_and_gradients(lambda x: quantile(x, weights=weights), x),
            value_and_gradients(lambda x: quantile(x.repeat_interleave(weights, 1)), x),
        )

    def test_forward_mode(self):
        x, q = noise(3, 7), torch.tensor([0.2, 0.77], dtype=torch.float64)
        assert_close(by_dual_numbers(ogive.quantile, x, q), by_dual_numbers(torch.quantile, x, q))

    def test_no_quantiles_and_no_slices(self):
        (x,) = followed(noise(3, 70))
        ogive.quantile(x, [], axis=1).sum().backward()
        assert not x.grad.any() and ogive.quantile(x[:0], 0.5, axis=1).shape == (0,)
