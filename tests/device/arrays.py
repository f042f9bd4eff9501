"""The array functions on a device, against the CPU path."""

import contextlib
from unittest import mock

import numpy as np
import torch

import ogive
import ogive.gpu
from ogive.arrays import adapters
from ogive.gpu import intake
from ogive.gpu.launch_plan import LaunchPlan
from tests.device.tools import (
    HostReads,
    assert_same,
    check,
    launches,
    noting,
    put,
    raises,
    recorded_warnings,
    tuned,
)
from tests.helpers.cases import BAD_HISTOGRAMS, CASES, HISTOGRAM_CORNERS, REFUSED, call, spread
from tests.helpers.family import family_calls


def run_table(cases, device, module=ogive):
    for case in cases:
        with noting(case.label):
            expected = call(ogive, case, lambda data: data.array)
            assert_same(call(module, case, lambda data: put(data, device)), expected, device)


def as_tensor(values, device):
    """The values on the device, or None if no tensor can hold them."""
    try:
        return torch.from_numpy(np.array(values)).to(device)
    except (TypeError, ValueError):
        return None


@check
def histograms(device):
    with launches() as started:
        run_table([case for case in CASES if case.function == "histogram"], device)
    assert {"count_in_shared", "count_in_global", "survey_planes"} <= set(started)


@check
def buckets(device):
    run_table([case for case in CASES if case.function == "bucketize"], device, ogive.gpu)


@check
def other_names(device):
    expected = dict(family_calls(np.asarray))
    for label, found in family_calls(lambda array: as_tensor(array, device)):
        with noting(label):
            assert_same(found, expected[label], device)


@check
def quantiles(device):
    run_table([case for case in CASES if case.function == "quantile"], device, ogive.gpu)


@check
def corners(device):
    for values, options in HISTOGRAM_CORNERS:
        tensor = as_tensor(values, device)
        with noting(options):
            expected = ogive.histogram(values, **options)
            if tensor is not None and all(each.dtype.kind in "if" for each in expected):
                assert_same(ogive.gpu.histogram(tensor, **options), expected, device)
            elif tensor is not None:
                with raises(TypeError, "cannot hold|must be real"):
                    ogive.gpu.histogram(tensor, **options)
    x = spread("float32", 50)
    on_device, ends = put(x, device), torch.tensor([1, 30.0], device=device)
    expected = ogive.histogram(x.array, 4, np.float32([1, 30]))
    for options in {"bins": 4, "range": ends}, {"bins": 4, "range": tuple(ends)}:
        assert_same(ogive.histogram(on_device, **options), expected, device)
    assert_same(ogive.histogram(on_device, as_tensor(expected[1], device)), expected, device)
    assert ogive.bucketize(ends, [-1, 0, ends[1]]).tolist() == [2, 3]
    edges = ogive.histogram_bin_edges(on_device.requires_grad_(), "sqrt")
    assert_same(edges, ogive.histogram_bin_edges(x.array, "sqrt"), device)


@check
def refusals(device):
    for case, error, message in REFUSED:
        with noting(case.label), raises(error, message):
            call(ogive, case, lambda data: put(data, device))
    for values, options, error, message in BAD_HISTOGRAMS:
        if (tensor := as_tensor(values, device)) is not None:
            with noting(options), launches() as started, raises(error, message):
                ogive.histogram(tensor, **options)
            # Only the values can show that a range is not finite.
            assert started == ["survey_planes"] * message.startswith("a has")
    x = torch.ones(3, device=device)
    with raises(TypeError, "complex64"):
        ogive.histogram(x.to(torch.complex64))
    with raises(TypeError, "not one dense array"):
        ogive.histogram(x.to_sparse())
    freed = torch.ones(3, dtype=torch.int32, device=device)
    freed.untyped_storage().resize_(4)
    with raises(ValueError, "memory was freed"):
        ogive.histogram(freed)
    with raises(ValueError, "memory was freed"):
        ogive.bucketize(x, [1], out=freed)


@check
def two_devices(device):
    x = torch.ones(3, device=device)
    for other in {"meta", "cpu"} - {device}:
        y = torch.ones(3, device=other)
        for job in [
            lambda y: ogive.histogram(x, weights=y),
            lambda y: ogive.histogram(x, y),
            lambda y: ogive.histogram(x, 2, out=(x[:2].clone(), y)),
            lambda y: ogive.bucketize(x, y),
            lambda y: ogive.quantile(x, y),
            lambda y: ogive.torch.histogram(x, weight=y),
            lambda y: ogive.DynamicHistogram().update(x, y),
        ]:
            with launches() as started, raises(ValueError, "on one device"):
                job(y)
            assert not started


@check
def layouts_in_small_launches(device):
    whole = spread("float32", (4, 5, 6, 7, 3))
    masses = spread("int16", whole.array.shape, 1)
    x, w = put(whole, device), put(masses, device).permute(4, 3, 2, 1, 0).contiguous()
    w = w.permute(4, 3, 2, 1, 0)
    views = [
        lambda t: t[1:, ::2, 1:3, ::3, 1:],
        lambda t: t.permute(3, 0, 4, 2, 1)[2:4, :2],
        lambda t: t[0, 0, 0].expand(3, 7, 3),
    ]
    with tuned(MOST_VALUES_A_LAUNCH=70, SHORTEST_ROW=4, MOST_SCRATCH_CELLS=256):
        for view in views:
            values, weights = view(x), view(w)
            plain, heavy = values.cpu().numpy(), weights.cpu().numpy()
            for axis in None, 0, (0, -1):
                found = ogive.histogram(values, 4, axis=axis)
                assert_same(found, ogive.histogram(plain, 4, axis=axis), device)
            found = ogive.histogram(values, 4, (0, 40), weights=weights, axis=1)
            assert_same(found, ogive.histogram(plain, 4, (0, 40), weights=heavy, axis=1), device)
            assert_same(ogive.bucketize(values, [1, 9]), ogive.bucketize(plain, [1, 9]), device)
        few, q = x[0, 0, :5].to(torch.uint8), np.linspace(0, 1, 10)
        for axis in None, (1, 2):
            expected = ogive.quantile(few.cpu().numpy(), q, axis)
            assert_same(ogive.quantile(few, q, axis), expected, device)


@check
def many_tiles_at_any_alignment(device):
    size = 5_000_003 if device == "cuda" else 9001
    data = spread("float32", size + 3)
    x, w = put(data, device), put(spread("uint8", size + 3, 1), device)
    for start, bins in (0, 256), (1, 256), (2, 65536), (3, 8192):
        values, weights = x[start:], w[start:]
        plain, heavy = values.cpu().numpy(), weights.cpu().numpy()
        expected = ogive.histogram(plain, bins, (0, 60))
        assert_same(ogive.histogram(values, bins, (0, 60)), expected, device)
        expected = ogive.histogram(plain, bins // 16, (0, 60), weights=heavy)
        assert_same(ogive.histogram(values, bins // 16, (0, 60), weights=weights), expected, device)
    for channels in 3, 4:
        columns = torch.from_numpy(np.random.default_rng(0).normal(size=(size // 3, channels)))
        expected = ogive.quantile(columns.half().numpy(), [0, 1], 0)
        assert_same(ogive.quantile(columns.half().to(device), [0, 1], 0), expected, device)


@check
def beyond_32_bits(device):
    # Only the pages that are written take memory on the host.
    memory = torch.empty(2**32 + 2, dtype=torch.uint8, device=device)
    x, out = memory[:: 2**31], memory[1 :: 2**31]
    x.copy_(torch.tensor([3, 1, 2]))
    assert ogive.histogram(x, 3)[0].tolist() == [1, 1, 1]
    assert ogive.histogram(x, 3, weights=x)[0].tolist() == [1, 2, 3]
    assert ogive.bucketize(x, [2, 3], out=out).tolist() == [2, 0, 1]
    walks = list(LaunchPlan(torch.empty(2**33 + 5, device="meta"), None).by_planes())
    sizes = [walk.sizes[0] for walk in walks]
    assert [walk.values[0] for walk in walks] == [0, *np.cumsum(sizes[:-1])]
    assert sum(sizes) == 2**33 + 5 and max(sizes) <= 2**30
    if device == "cuda":
        memory.zero_()[-1] = 9
        assert ogive.histogram(memory, 2)[0].tolist() == [2**32 + 1, 1]
        assert ogive.quantile(memory, [0.5, 1], method="lower").tolist() == [0, 9]
        assert ogive.DynamicHistogram().update(memory).count == 2**32 + 2


@check
def more_values_than_a_launch_takes(device):
    """On a card, over 2**31 of them. They repeat a pattern, from which NumPy has the answers."""
    is_card = device == "cuda"
    pattern = spread("float16", 4099 if is_card else 101).array
    repeats = 2**31 // pattern.size + 1 if is_card else 2
    x, plain = torch.tensor(pattern, device=device).repeat(repeats), pattern.astype("float32")
    with contextlib.nullcontext() if is_card else tuned(MOST_VALUES_A_LAUNCH=128):
        for bins in 256, 2048, 65536:
            counts, edges = np.histogram(plain, bins, (0, 64))
            assert_same(ogive.histogram(x, bins, (0, 64)), (counts * repeats, edges), device)
            sums = np.histogram(plain, bins, (0, 64), weights=plain.astype("float64"))[0] * repeats
            found = ogive.histogram(x, bins, (0, 64), weights=x)
            assert_same(found, (sums.astype("float32"), edges), device)
        q = [0.25, 0.7, 1]
        found = ogive.quantile(x, q, method="inverted_cdf")
        assert found.tolist() == np.quantile(plain, q, method="inverted_cdf").tolist()
        rows = ogive.bucketize(x, [0, 3, 20], dtype="uint8").view(repeats, -1)
        for found in rows.amin(0), rows.amax(0):
            assert found.tolist() == np.searchsorted([0, 3, 20], plain, "right").tolist()


@check
def outputs(device):
    x = torch.tensor([0, 1, 1, 3.0], device=device)
    hist, edges = torch.full((6,), 9, dtype=torch.int32, device=device), x.new_full((4,), 9)
    out = hist[::2], edges
    assert all(a is b for a, b in zip(ogive.histogram(x, 3, out=out), out, strict=True))
    assert (hist.tolist(), edges.tolist()) == ([1, 9, 2, 9, 1, 9], [0, 1, 2, 3])
    heavy = torch.full((4,), 2**31, device=device)
    for options, error, message in [
        ({"out": (x[:3], edges)}, ValueError, "overlaps the values"),
        ({"out": (edges[1:], edges)}, ValueError, r"overlaps out\[1\]"),
        ({"out": (heavy[:3], edges), "bins": heavy}, ValueError, "overlaps bins"),
        ({"out": (hist[:1].expand(3), edges)}, ValueError, "one place"),
        ({"out": (hist, edges)}, ValueError, "shape"),
        ({"out": (np.zeros(3), edges)}, TypeError, "must be a tensor"),
        ({"out": (x[:3].clone().requires_grad_(), edges)}, ValueError, "requires grad"),
        ({"out": out, "weights": x}, TypeError, "cannot hold"),
        ({"out": out, "weights": heavy, "range": (0, 6)}, OverflowError, "too narrow"),
    ]:
        with noting(message), launches() as started, raises(error, message):
            ogive.histogram(x, **{"bins": 3, **options})
        assert error is OverflowError or not started
        assert (hist.tolist(), edges.tolist()) == ([1, 9, 2, 9, 1, 9], [0, 1, 2, 3])
    with launches() as started, raises(TypeError, "cannot hold"):
        ogive.quantile(x, 0.5, out=hist[0])
    assert not started
    assert ogive.bucketize(x, [1], out=hist[1:5]).tolist() == [0, 1, 1, 1]
    assert ogive.quantile(x, [0, 1], out=edges[::2]).tolist() == [0, 3]
    assert (hist.tolist(), edges.tolist()) == ([1, 0, 1, 1, 1, 9], [0, 1, 3, 3])


@check
def a_given_range_does_not_wait(device):
    x = put(spread("float32", (2, 50)), device)
    out = x.new_empty(4, dtype=torch.int64), x.new_empty(5)
    jobs = [
        lambda: ogive.histogram(x, 4, (0, 9), out=out),
        lambda: ogive.histogram(x, [0, 1, 5], weights=x, density=True, axis=1),
        lambda: ogive.histogram(x, 4, (0, 9), weights=x.int()),
        lambda: ogive.torch.histogram(x, 4, range=(0, 9)),
        lambda: ogive.bucketize(x, [1, 2]),
    ]
    ogive.histogram(x, 1, (0, 1))  # the first call on a device waits for a known answer
    with HostReads() as reads:
        for job in jobs:
            job()
        assert not reads.sizes
        ogive.histogram(x)
        assert reads.sizes
    if device == "cuda":
        with recorded_warnings():
            torch.cuda.set_sync_debug_mode("error")
        try:
            for job in jobs:
                job()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        for job in jobs:
            with (
                recorded_warnings(),  # the graph is empty
                torch.cuda.graph(torch.cuda.CUDAGraph()),
                raises(RuntimeError, "cannot be captured"),
            ):
                job()


@check
def the_current_stream_of_each_device(device):
    for index in range(torch.cuda.device_count() if device == "cuda" else 0):
        stream = torch.cuda.Stream(index)
        with torch.cuda.stream(stream), torch.cuda.device(0):
            x = torch.zeros(1 << 24, device=index)
            for _ in range(200):
                x += 1
            counts, _ = ogive.histogram(x, 2, (0, 400))
            assert (counts.device.index, counts.tolist()) == (index, [0, 1 << 24])
    counts, edges = ogive.histogram(torch.ones(2, device=device), 1)
    assert counts.device == edges.device == torch.ones(1, device=device).device


@check
def deterministic_mode(device):
    x = put(spread("float32", 50), device)
    expected = ogive.histogram(x.cpu().numpy(), weights=x.int().cpu().numpy())
    try:
        torch.use_deterministic_algorithms(True)
        assert_same(ogive.histogram(x, weights=x.int()), expected, device)
        assert ogive.quantile(x, 1.0) == x.max()
        ends, masses = np.float32([-np.inf, 1, np.inf, np.inf]), np.array([2, 1, 3, 4])
        found = ogive.DynamicHistogram().update(as_tensor(ends, device), masses)
        assert found.to_bytes() == ogive.DynamicHistogram().update(ends, masses).to_bytes()
        assert len({ogive.LogHistogram().update(x, x.int()).to_bytes() for _ in "ab"}) == 1
        with raises(RuntimeError, "does not have a deterministic implementation"):
            ogive.LogHistogram().update(x, x)
        with raises(RuntimeError, "does not have a deterministic implementation"):
            ogive.histogram(x, weights=x)
        torch.use_deterministic_algorithms(True, warn_only=True)
        with recorded_warnings() as caught:
            ogive.histogram(x, weights=x)
        assert ["deterministic" in str(each.message) for each in caught] == [True]
    finally:
        torch.use_deterministic_algorithms(False)


def on_the_cpu(function, *arguments, **options):
    """Even under the interpreter, where a CPU tensor stands in for a card's."""
    with mock.patch.object(adapters, "_has_device_memory", lambda _: False), launches() as started:
        found = function(*arguments, **options)
    assert not started
    return found


def compare_operators(device):
    for name in "float32", "bfloat16", "int16":
        host = put(spread(name, (4, 9)), "cpu")
        x, edges, q = host.to(device), torch.tensor([0, 3, 50.0]), torch.tensor([0.3, 0.9])
        found = ogive.torch.histogram(x.T, 5, weight=x, density=True)
        expected = on_the_cpu(ogive.torch.histogram, host.T, 5, weight=host, density=True)
        assert_same(found, expected, device)
        found = ogive.torch.histogram(x, edges.to(device))
        assert_same(found, on_the_cpu(ogive.torch.histogram, host, edges), device)
        out = found[0].long() * 0, found[1] * 0
        assert_same(ogive.torch.histogram(x, found[1], out=out)[0], found[0].long().cpu(), device)
        found = ogive.torch.bucketize(x.T, edges.to(device))
        assert_same(found, on_the_cpu(ogive.torch.bucketize, host.T, edges), device)
    expected = on_the_cpu(ogive.torch.quantile, host, q, 1)
    assert_same(ogive.torch.quantile(x, q.to(device), 1), expected, device)
    out = x.new_zeros(())
    assert ogive.torch.quantile(x, 1.0, interpolation="lower", out=out) == x.max()


@check
def torch_operators(device):
    with launches() as started, torch.inference_mode():
        compare_operators(device)
    assert {"count_in_shared", "write_slots", "survey_scattered"} <= set(started)


@check
def through_the_cpu(device):
    """As on another kind of device, or without Triton."""
    with (
        mock.patch.multiple(intake, obstacle=lambda _: "of a test", _warned=set()),
        launches() as started,
        recorded_warnings() as caught,
    ):
        run_table([case for case in CASES if case.values.name != "bool"], device)
        compare_operators(device)
        outputs(device)
        x = put(spread("bfloat16", (3, 1000, 801)), device)[:, 1:, ::2].permute(1, 0, 2)
        plain = x.float().cpu().numpy()
        with HostReads() as reads:
            found = ogive.histogram(x, 9)
        assert_same(found, ogive.histogram(plain, 9), device)
        assert max(reads.sizes) <= 1 << 20 < x.numel()
        with raises(ValueError, "no kernel can run: of a test"):
            ogive.gpu.histogram(x)
    assert not started
    assert ["through the CPU in blocks" in str(each.message) for each in caught] == [True]
