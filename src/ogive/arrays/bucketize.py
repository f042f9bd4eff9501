"""`ogive.bucketize`."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import exact, small
from ogive.arrays.backend import Backend, Buckets
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import INT32, DType, integer_limits, is_supported
from ogive.arrays.edges import check_edges
from ogive.arrays.intake import is_exotic, unsupported


def bucketize(
    x: Any,
    boundaries: Any,
    *,
    side: Literal["left", "right"] = "right",
    dtype: Any = "int32",
    out: Any = None,
    threads: int | None = None,
) -> Any:
    """The bucket of each value, as `np.searchsorted(boundaries, x, side)` gives it.

    `torch.bucketize` defaults to the other side; this default is TensorFlow's and `np.digitize`'s.
    Values and boundaries of different types compare exactly. NaN and missing values sort last, into
    the bucket `len(boundaries)`.

    Args:
        x: Values of any shape, which the result has too. A tensor gives one on its device.
        boundaries: Ascending values, none of them NaN. They may repeat.
        side: "right" counts the boundaries at or below a value, and "left" those below it.
        dtype: Any integer type that holds `len(boundaries)`.
        out: Integers of the shape of `x`, to overwrite and return. Its dtype is the result's.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.bucketize([-5, 10, 150], [0, 10, 100])
        array([0, 2, 3], dtype=int32)
    """
    if out is None and (found := small.buckets(x, boundaries, side, dtype, threads)) is not None:
        return found
    backend = backend_for(x, "x", None, threads, elementwise=True)
    return bucketize_on(backend, boundaries, side, dtype, out)


def bucketize_on(
    backend: Backend[Any], boundaries: object, side: str, dtype: object, out: object
) -> Any:
    """`bucketize`, of a backend's values."""
    check_side(side)
    values = backend.values
    if not is_supported(values.dtype) and not is_exotic(values):
        raise unsupported(values, "x")
    limits = check_edges(backend.on_host(boundaries, "boundaries"), "boundaries")
    if limits.size and backend.size:
        exact.check_comparable(values.dtype, limits.dtype, "boundaries")
    buckets = Buckets(limits, side, limits.size)
    wanted = _integer_dtype(dtype)
    if out is None:
        _check_width(wanted, limits.size, "dtype")
        return backend.find_buckets(buckets, wanted, None)
    output = backend.output(out, "out", {"boundaries": boundaries})
    output.check_separate({"x": values})
    if backend.size is not None:
        output.check_shape(values.shape)
    own = output.array.dtype
    if own.kind not in "iu" or wanted not in (INT32, own):
        needed = "an integer one" if wanted == INT32 else wanted
        raise OgiveTypeError(f"out has dtype {own}, and needs {needed}")
    _check_width(own, limits.size, "out's dtype")
    return backend.find_buckets(buckets, own, output)


def check_side(side: object) -> None:
    if not isinstance(side, str) or side not in ("left", "right"):
        raise OgiveValueError(f'side must be "left" or "right", not {side!r}')


def _integer_dtype(dtype: Any) -> DType:
    is_torch = type(dtype).__module__ == "torch"
    try:
        found = np.dtype(str(dtype).removeprefix("torch.") if is_torch else dtype)
    except TypeError:
        found = None
    if found is None or found.kind not in "iu":
        raise OgiveTypeError(f"dtype must be an integer type, not {dtype!r}")
    return found


def _check_width(dtype: DType, last_bucket: int, name: str) -> None:
    if last_bucket > integer_limits(dtype)[1]:
        raise OgiveValueError(f"{name} {dtype} is too narrow for buckets from 0 to {last_bucket:,}")
