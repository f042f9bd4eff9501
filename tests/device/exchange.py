"""Arrays of other libraries, which come in through DLPack."""

import contextlib
import importlib.util
import os
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

import ogive
from tests.device.tools import assert_same, check, noting, raises, recorded_warnings

VALUES = np.float32([1, 2, 2, 5])
SUMS, EDGES = np.histogram(VALUES, 2, weights=VALUES)


class Exporter:
    """Another library's array on a GPU, which is known only through DLPack."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        # torch would start CUDA for an array that said it was there.
        is_torch_asking = sys._getframe(1).f_globals["__name__"].startswith("torch")
        return self.tensor.__dlpack_device__() if is_torch_asking else (2, 0)


@check
def dlpack(device):
    x = Exporter(torch.tensor(VALUES, device=device))
    assert_same(ogive.histogram(x, 2, weights=x), (SUMS, EDGES), device)
    assert ogive.DynamicHistogram().update(x).max == 5
    with raises(TypeError, "must be a tensor"):
        ogive.bucketize(x, [2], out=Exporter(x.tensor.int()))


@contextlib.contextmanager
def cupy_stand_in(stream):
    """CuPy on this stream of a device that is not current. Gives its array and what was queued."""
    steps, current = [], []

    class Array(Exporter):
        strides = (4,)

        @property
        @contextlib.contextmanager
        def device(self):
            current.append(self)
            yield
            current.pop()

        def __dlpack__(self, **options):
            assert current, "the stream would be another device's"
            steps.append("torch waits")
            return super().__dlpack__(**options)

        def copy(self, order="C"):
            assert current, "the copy would be on another device"
            steps.append("copy")
            return Array(self.tensor.clone())

    def from_dlpack(given):
        if torch.is_tensor(given):
            if stream == 2:
                raise BufferError("per-thread default stream is not supported.")
            steps.append("CuPy waits")
        return Array(torch.from_dlpack(given))

    cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=stream))
    default = SimpleNamespace(cuda_stream=0, synchronize=lambda: steps.append("the host waits"))
    module = SimpleNamespace(ndarray=Array, from_dlpack=from_dlpack, cuda=cuda)
    with (
        mock.patch.dict(sys.modules, cupy=module),
        mock.patch.object(torch.cuda, "current_stream", lambda _: default),
    ):
        yield Array, steps


def check_cupy_stand_in():
    for stream, waits in (0, "CuPy waits"), (2, "the host waits"), (0x7000, "CuPy waits"):
        with noting(stream), cupy_stand_in(stream) as (array, steps):
            x, out = array(torch.tensor(VALUES)), array(torch.zeros(4, dtype=torch.int32))
            assert ogive.bucketize(x, [2], out=out) is out
            assert out.tensor.tolist() == [0, 1, 1, 1]
            assert steps == ["torch waits", "torch waits", waits]
            steps.clear()
            x.strides = (-4,)
            assert ogive.bucketize(x, [2]).tensor.tolist() == [0, 1, 1, 1]
            assert steps == ["copy", "torch waits", waits, *["copy", "torch waits"] * bool(stream)]


@check
def cupy_arrays(device):
    if device == "cpu":
        check_cupy_stand_in()
    if device == "cpu" or not importlib.util.find_spec("cupy"):
        return
    with recorded_warnings():
        import cupy

    for index in range(torch.cuda.device_count()):
        with cupy.cuda.Device(index):
            backwards = cupy.asarray(VALUES)[::-1]
        sums, _ = ogive.histogram(backwards, 2, weights=backwards)
        assert isinstance(sums, cupy.ndarray) and sums.device.id == index
        assert sums.tolist() == SUMS.tolist()
    streams = cupy.cuda.Stream
    for stream in streams.null, streams.ptds, streams(non_blocking=True):
        with noting(stream), stream, torch.cuda.stream(torch.cuda.Stream()):
            x = cupy.zeros(1 << 24, "float32")
            for _ in range(200):
                x += 1
            out = cupy.zeros(x.shape, "int32")
            assert ogive.bucketize(x, [1, 200], out=out) is out and int(out.min()) == 2
            assert ogive.histogram(x, 2, (0, 400))[0].tolist() == [0, 1 << 24]


@check
def jax_arrays(device):
    if device == "cpu" or not importlib.util.find_spec("jax"):
        return
    # JAX would otherwise take most of the card's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with recorded_warnings():
        import jax.numpy

        x = jax.numpy.asarray(VALUES)
    if jax.default_backend() == "gpu":
        assert_same(ogive.histogram(x, 2, weights=x), (SUMS, EDGES), device)
