import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive

torch = pytest.importorskip("torch")
NAN, INF = float("nan"), float("inf")
FLOATS = [torch.float32, torch.float64]
# Importing the compiler warns of deprecations within torch.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")


def assert_same(found, expected, rtol=0):
    torch.testing.assert_close(found, expected, rtol=rtol, atol=0, equal_nan=True)


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dtype", FLOATS)
@given(
    low=st.floats(-100, 100),
    width=st.floats(0.5, 1000),
    bins=st.integers(1, 300),
    form=st.sampled_from(["range", "found", "edges"]),
)
def test_histogram_is_torchs_on_and_around_its_edges(dtype, low, width, bins, form):
    bounds = (low, low + width)
    edges = torch.histogram(torch.zeros(0, dtype=dtype), bins, range=bounds).bin_edges
    sides = [torch.nextafter(edges, torch.tensor(end, dtype=dtype)) for end in (-INF, INF)]
    values = torch.stack([edges, *sides]).T
    weight = torch.arange(values.numel(), dtype=dtype).reshape(3, -1) % 7 - 2
    given = (edges,) if form == "edges" else (bins,)
    for options in ({}, {"weight": weight}, {"density": True}):
        options |= {"range": bounds} if form == "range" else {}
        found = ogive.torch.histogram(values, *given, **options)
        expected = torch.histogram(values, *given, **options)
        assert type(found) is type(expected)
        assert_same(found.bin_edges, expected.bin_edges)
        assert_same(found.hist, expected.hist, 1e-6 * ("density" in options))


@pytest.mark.parametrize(
    ("values", "bins", "options"),
    [
        ([], 3, {}),
        ([7, 7, 7], 3, {}),
        ([6, 7, 8], 5, {"range": (7, 7)}),
        ([NAN, -INF, 0.5], 2, {"range": (0, 1)}),
        ([3, 5, 5], [0, 3, 3, 5, 5], {}),
        ([-INF, NAN, INF, 0], [-INF, 1, INF], {}),
        ([4], 3, {"range": (0, 1), "density": True}),
        ([1, 2], [0, 1, 1, 3], {"density": True}),
        ([i / 10 for i in range(11)], 10, {"range": (0, 1)}),
    ],
)
def test_histogram_corners_are_torchs(values, bins, options):
    values = torch.tensor(values, dtype=torch.float64)
    bins = bins if isinstance(bins, int) else torch.tensor(bins, dtype=torch.float64)
    found = ogive.torch.histogram(values, bins, **options)
    assert_same(tuple(found), tuple(torch.histogram(values, bins, **options)))


def test_counts_are_exact_and_rounded_once():
    values = torch.zeros(1).expand(2**24 + 1002)
    assert_same(ogive.torch.histogram(values, 1).hist, torch.tensor([2.0**24 + 1002]))
    out = torch.zeros(1, dtype=torch.int64), torch.zeros(2)
    assert ogive.torch.histogram(values[1:], 1, out=out).hist.tolist() == [2**24 + 1001]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int8, torch.int64])
def test_other_dtypes_count_in_float64(dtype):
    values = (noise(5000) * 20).to(dtype)
    wide = values.to(torch.float32 if dtype.is_floating_point else torch.float64)
    found, expected = ogive.torch.histogram(values), torch.histogram(wide)
    assert_same(tuple(found), (expected.hist.double(), expected.bin_edges))
    assert_same(ogive.torch.quantile(values, 0.3), torch.quantile(wide, 0.3), 1e-6)


def test_a_range_whose_width_overflows():
    found = ogive.torch.histogram(torch.tensor([-3e38, 3e38]), 2)
    assert_same(tuple(found), (torch.ones(2), torch.tensor([-3e38, 0, 3e38])))


def test_out_may_be_strided_and_is_seen_by_autograd():
    values, memory = noise(99), torch.full((5, 2), 9.0)
    product = (torch.ones(1, requires_grad=True) * memory).sum()
    out = memory[:4, 0], memory[:, 1]
    assert ogive.torch.histogram(values, 4, out=out).hist is out[0]
    assert_same(out, tuple(torch.histogram(values, 4)))
    assert memory[4, 0] == 9
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        product.backward()
    buckets = torch.zeros(99, 2, dtype=torch.int64)[:, 0]
    assert_same(
        ogive.torch.bucketize(values, out[1], out=buckets), torch.bucketize(values, out[1].clone())
    )
    assert_same(ogive.torch.quantile(values, 0.5, out=memory[4, 0]), values.median())


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("out_int32", [False, True])
def test_bucketize_is_torchs(right, out_int32):
    options, boundaries = {"right": right, "out_int32": out_int32}, torch.tensor([-1, 0.1, 0.1, 2])
    values = torch.cat([noise(52).round(decimals=1), torch.tensor([NAN, INF])]).reshape(6, 9).T
    expected = torch.bucketize(values.contiguous(), boundaries, **options)
    assert_same(ogive.torch.bucketize(values, boundaries, **options), expected)
    for scalar in (0.1, 2, torch.tensor(2.0)):
        expected = torch.bucketize(scalar, boundaries, **options)
        assert_same(ogive.torch.bucketize(scalar, boundaries, **options), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_quantile_is_torchs(dtype, interpolation):
    values = noise(3, 101, 4, dtype=dtype).permute(2, 1, 0) + 9
    values[0, 0, 0] = NAN
    for q in (0.07, 1, torch.tensor(0.7, dtype=dtype), torch.arange(201, dtype=dtype) / 200):
        for tensor, dim in [(values, 1), (values, -1), (values[1:], None), (values[1, 1, 1], 0)]:
            for keepdim in (False, True):
                found = ogive.torch.quantile(tensor, q, dim, keepdim, interpolation=interpolation)
                expected = torch.quantile(tensor, q, dim, keepdim, interpolation=interpolation)
                assert_same(found, expected, 1e-6)


def test_quantile_takes_more_than_torch_does():
    assert_same(ogive.torch.quantile(torch.zeros(2**24 + 1), 0.5), torch.tensor(0.0))
    assert_same(ogive.quantile(torch.zeros(2**24 + 1), 0.5), torch.tensor(0.0))


def test_counts_and_buckets_are_tensors_without_a_gradient():
    x = noise(30).requires_grad_()
    results = [
        *ogive.torch.histogram(x, weight=x),
        *ogive.torch.histogram(x, x.sort().values),
        ogive.torch.bucketize(x, x.sort().values),
        ogive.bucketize(x[0], [0], dtype=torch.uint8),
        ogive.histogram_bin_edges(x, "fd"),
        *ogive.histogram(x.reshape(5, 6), axis=0),
        *ogive.histogram2d(x, x),
        ogive.histogramdd(x.reshape(10, 3))[0],
    ]
    assert [result.requires_grad for result in results] == [False] * 13


@pytest.mark.slow
def test_opcheck():
    x, edges = noise(6, 5).T.requires_grad_(), torch.tensor([-1.0, 0, 2])
    ops, q = torch.ops.ogive, torch.tensor([0.2, 0.5])
    for op, arguments in [
        (ops.histogram, (x,)),
        (ops.histogram, (x.half(), 4, None, [0.0, 1.0], x, True)),
        (ops.histogram, (x.long(), 0, edges.half())),
        (ops.histogram_out, (x, 2, None, None, None, False, torch.zeros(2).long(), torch.zeros(3))),
        (ops.bucketize, (x, edges, True)),
        (ops.bucketize_out, (x, edges, False, True, torch.zeros(5, 6).long())),
        (ops.quantile, (x, q, 1, True)),
        (ops.quantile, (x.long(), q[0], None, False, "lower")),
        (ops.quantile_out, (x, q, 0, False, "linear", torch.zeros(2, 6))),
    ]:
        arguments = [
            a.detach().requires_grad_(a.requires_grad) if torch.is_tensor(a) else a
            for a in arguments
        ]
        assert set(torch.library.opcheck(op, tuple(arguments)).values()) == {"SUCCESS"}


def using(library):
    def job(x, hist, edges):
        found = library.histogram(x * 2, 5, range=(-1, 1), density=True)
        library.histogram(x, found.bin_edges, weight=x, out=(hist, edges))
        buckets = library.bucketize(x, edges, right=True) + library.bucketize(0.5, edges)
        return found.hist + hist, buckets, library.quantile(x, 0.5, dim=0)

    return job


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph(dynamic):
    torch.compiler.reset()
    compiled = torch.compile(
        using(ogive.torch), fullgraph=True, dynamic=dynamic, backend="aot_eager"
    )
    for x in (noise(9, 4), noise(31, 7).requires_grad_()):
        ours, theirs = ((torch.zeros(5), torch.zeros(6)) for _ in range(2))
        torch.testing.assert_close(compiled(x, *ours), using(torch)(x.detach(), *theirs))
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ogive.torch.histogram(x, 0), "positive"),
        (lambda x: ogive.torch.histogram(x, 2**28 + 1), "limit"),
        (lambda x: ogive.torch.histogram(x, x.flip(0)), "increase"),
        (lambda x: ogive.torch.histogram(x, x[:1]), "two edges"),
        (lambda x: ogive.torch.histogram(x / 0), "not finite"),
        (lambda x: ogive.torch.histogram(x, range=(2, 0)), "larger"),
        (lambda x: ogive.torch.histogram(x, range=(0, 1e39)), "holds"),
        (lambda x: ogive.torch.histogram(x + 1e9), "Too many bins"),
        (lambda x: ogive.torch.histogram(x, weight=x[1:]), "elements"),
        (lambda x: ogive.torch.histogram(x, 2, out=(torch.zeros(3), torch.zeros(3))), "shape"),
        (lambda x: ogive.torch.histogram(x, 2, out=(torch.zeros(2), x)), "overlaps"),
        (lambda x: ogive.torch.histogram(x, 2, out=(torch.zeros(1).expand(2), x + 0)), "one place"),
        (lambda x: ogive.torch.bucketize(x, x.flip(0)), "increase"),
        (lambda x: ogive.torch.bucketize(x, x, out=x.int()), "needs torch.int64"),
        (lambda x: ogive.torch.quantile(x, 2), "between 0 and 1"),
        (lambda x: ogive.torch.quantile(x[:0], 0.5), "empty"),
        (lambda x: ogive.torch.quantile(x, 0.5, interpolation="hazen"), "interpolation"),
        (lambda x: ogive.torch.quantile(x, x / 9, out=(x + 0).requires_grad_()), "grad"),
    ],
)
def test_refusals_are_both_numpys_type_and_torchs(call, message):
    values = torch.tensor([1.0, 2, 3])
    with pytest.raises(ValueError, match=message) as caught:
        call(values)
    assert isinstance(caught.value, RuntimeError)
    assert values.tolist() == [1, 2, 3]


def test_arguments_of_the_wrong_type():
    x = torch.ones(2)
    for arguments, options in [((np.ones(2),), {}), ((x, 2.5), {}), ((x, x), {"range": (0, 1)})]:
        with pytest.raises(TypeError):
            ogive.torch.histogram(*arguments, **options)


def test_without_torch_the_error_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; import ogive; ogive.torch"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[torch]'" in run.stderr


def test_a_bad_dim_is_an_index_error():
    with pytest.raises(IndexError, match="axis 3 is out of bounds"):
        ogive.torch.quantile(torch.ones(2), 0.5, 3)


def test_meta_tensors_give_shapes_and_never_made_up_values():
    x, nothing = torch.arange(11.0), torch.ones(11, device="meta")
    assert ogive.torch.histogram(nothing, 4).hist.shape == (4,)
    with pytest.raises(RuntimeError, match="one device"):
        ogive.torch.histogram(x, weight=nothing)
    with torch.device("meta"):
        assert (ogive.torch.quantile(x, 0.5).item(), ogive.torch.bucketize(2.5, x).item()) == (5, 3)


def test_zeros_keep_their_place_while_denormals_are_flushed():
    x = -noise(300_000).relu()
    expected = torch.histogram(x, 2).hist, torch.bucketize(x, torch.zeros(1)), x.quantile(0.75)
    torch.set_flush_denormal(True)
    try:
        found = (
            ogive.torch.histogram(x, 2).hist,
            ogive.torch.bucketize(x, torch.zeros(1)),
            ogive.torch.quantile(x, 0.75),
        )
        dynamic = ogive.DynamicHistogram().update(x).values().sum()
    finally:
        torch.set_flush_denormal(False)
    assert_same(found, expected)
    assert dynamic == x.numel()
