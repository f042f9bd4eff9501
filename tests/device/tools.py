"""What the checks share. Each check is a function of a device's name."""

import contextlib
import re
import warnings
from unittest import mock

import numpy as np
import torch

from ogive.gpu.kernels import tuning

CHECKS = {}


def _filter_warnings(action):
    """Only these kinds are ogive's. A card's driver and compiler may have others."""
    warnings.simplefilter("ignore")
    for kind in RuntimeWarning, UserWarning:
        warnings.simplefilter(action, kind)


def check(function):
    """Register a check, which fails on any warning that it does not expect."""

    def strictly(device):
        with warnings.catch_warnings():
            _filter_warnings("error")
            warnings.filterwarnings("ignore", "Converting input from bool")
            function(device)

    CHECKS[function.__name__] = strictly
    return function


def put(data, device):
    return torch.from_numpy(np.array(data.array)).to(getattr(torch, data.name)).to(device)


def assert_same(found, expected, device):
    """Tensors on the device, with the CPU's dtypes and values. Only float sums may round."""
    if isinstance(expected, tuple):
        assert_same(found[1], expected[1], device)
        if np.asarray(expected[0]).dtype.kind == "f":
            assert found[0].device.type == device
            rtol = 4 * np.finfo(np.asarray(expected[0]).dtype).eps
            return np.testing.assert_allclose(
                found[0].cpu().numpy(), np.asarray(expected[0]), max(rtol, 1e-13), strict=True
            )
        found, expected = found[0], expected[0]
    assert found.device.type == device
    return np.testing.assert_array_equal(found.cpu().numpy(), np.asarray(expected), strict=True)


@contextlib.contextmanager
def noting(label):
    try:
        yield
    except BaseException as error:
        error.add_note(f"in the case: {label}")
        raise


@contextlib.contextmanager
def raises(kind, message):
    try:
        yield
    except kind as error:
        assert re.search(message, str(error)), error
    else:
        raise AssertionError(f"no {kind.__name__} about {message!r}")


@contextlib.contextmanager
def recorded_warnings():
    with warnings.catch_warnings(record=True) as caught:
        _filter_warnings("always")
        yield caught


def tuned(**constants):
    return mock.patch.multiple(tuning, **constants)


@contextlib.contextmanager
def launches():
    """Lists the name of each kernel that starts."""
    from ogive.gpu.kernels import buckets, counting, extremes

    names = []
    kernels = counting.count_in_shared, counting.count_in_global, buckets.write_slots
    with contextlib.ExitStack() as undo:
        for kernel in (*kernels, extremes.survey_planes, extremes.survey_scattered):
            hook = [lambda *_, kernel=kernel, **__: names.append(kernel.fn.__name__)]
            undo.enter_context(mock.patch.object(kernel, "pre_run_hooks", hook))
        yield names


class HostReads(torch.overrides.TorchFunctionMode):
    """Lists the size of each tensor that is read in a way that waits for a device."""

    WAITING = frozenset({"cpu", "item", "tolist", "nonzero", "__bool__", "__int__", "__float__"})

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function, "__name__", "")
        if name in self.WAITING:
            self.sizes.append(1 if name == "nonzero" else arguments[0].numel())
        return function(*arguments, **(options or {}))
