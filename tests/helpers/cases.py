"""The calls that every path must answer alike: the CPU's, Triton's interpreter and a card.

It needs only NumPy. bfloat16 is given as the float32 of the same values.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
TYPES = ["bool", *INTEGERS, *FLOATS]
METHODS = """linear inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf
hazen weibull median_unbiased normal_unbiased lower higher nearest midpoint""".split()  # noqa: SIM905
ESTIMATORS = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]

HISTOGRAM_CORNERS = [
    ([], {}),
    (5, {"bins": 3}),
    ([1, 2], {"bins": [1]}),
    ([1, 2], {"bins": [0, 3], "range": (7, 9)}),
    ([1, 2, 3], {"bins": np.int8(2), "range": np.array([0, 4])}),
    ([Fraction(1, 2), Fraction(3, 2)], {"bins": [0, 1, 2]}),
    ([1, 2], {"bins": [0, 2, 10**30]}),
    (np.array([1, 2], np.longdouble), {"bins": 2}),
    ([1, 2], {"bins": 2, "weights": [1j, 2]}),
    ([1, 2], {"bins": 2, "weights": [-1.0, np.inf]}),
]
BAD_HISTOGRAMS = [
    ([1], {"bins": 0}, ValueError, "bins must be positive"),
    ([1], {"bins": 2.5}, TypeError, "bins must be an integer"),
    ([1], {"bins": 2**28 + 1}, ValueError, "limit"),
    ([1], {"bins": [[0, 1]]}, ValueError, "bins must be 1d"),
    ([1], {"bins": [2, 1]}, ValueError, "bins must increase"),
    ([1], {"bins": ["a", "b"]}, TypeError, "bins must hold"),
    ([1], {"bins": np.array([0, 1], "M8[s]")}, TypeError, "bins of dtype"),
    ([1], {"range": (2, 1)}, ValueError, "max must be larger"),
    ([1], {"range": (0, np.inf)}, ValueError, "range of .* not finite"),
    ([1], {"range": (0, 1, 2)}, ValueError, "range must be a pair"),
    ([1], {"range": (0, 10**400)}, ValueError, "range has an end"),
    (np.float32([1]), {"range": (0, 1e39)}, ValueError, "range .* float32"),
    ([1], {"range": 3}, TypeError, "range must be a pair"),
    ([1], {"range": ("a", "b")}, TypeError, "range must hold"),
    ([1, np.nan], {}, ValueError, "a has NaN"),
    ([1, None], {}, ValueError, "a has NaN or missing"),
    ([1, np.inf], {}, ValueError, "a has infinities"),
    (["a"], {}, TypeError, "a must hold"),
    ([[1], [1, 2]], {}, ValueError, "a is not a rectangular"),
    ([1], {"weights": [1, 2]}, ValueError, "weights should have the same shape"),
    ([1], {"weights": ["a"]}, TypeError, "weights must be real"),
    ([1, 2], {"weights": [1, None]}, ValueError, "weights has a missing"),
    ([1], {"nan_policy": "drop"}, ValueError, "nan_policy"),
    ([1], {"threads": 0}, ValueError, "threads"),
    ([1], {"threads": 1.5}, TypeError, "threads"),
]


class Data(NamedTuple):
    """An array that each path gets in its own container, with the type of this name."""

    array: np.ndarray
    name: str


class Case(NamedTuple):
    label: str
    function: str
    values: Data
    options: dict


def typed(numbers, name):
    """The numbers, cut to a type. bfloat16 is cut towards zero."""
    with np.errstate(all="ignore"):
        array = np.asarray(numbers).astype("f4" if name == "bfloat16" else name)
    return Data((array.view("i4") & -(1 << 16)).view("f4") if name == "bfloat16" else array, name)


def hard(name, marks=(), *, finite=False):
    """The values on and beside each mark and zero, the type's limits, infinities and NaNs."""
    if name == "bool":
        return typed([1, 0, 1], name)
    if name in INTEGERS:
        low, high = np.iinfo(name).min, np.iinfo(name).max
        whole = [int(mark) + step for mark in (*marks, 0, low, high) for step in (-1, 0, 1)]
        return Data(np.array([x for x in whole if low <= x <= high], name), name)
    near = typed([*marks, 0, -0.0, np.inf, -np.inf], name).array
    bits, step = near.view(f"u{near.itemsize}"), 1 << 16 if name == "bfloat16" else 1
    with np.errstate(invalid="ignore"):
        values = np.concatenate([bits, bits - step, bits + step]).view(near.dtype)
        values = np.where(np.isnan(values), np.copysign(np.nan, values), values)
    return Data(values[np.isfinite(values)] if finite else values, name)


def spread(name, shape, seed=0):
    """Values of which half are zero, as after a ReLU."""
    normal = np.random.default_rng(seed).normal(size=shape)
    return typed(normal.clip(0) * 25, name)


def _every_type():
    uneven = np.array([-(2.0**63), -40000, -1e-40, 0, 0, 1e-44, 0.1, 3, 100.5, 2.0**53, 2.0**64])
    for name in TYPES:
        even = hard(name, np.linspace(-30, 117, 50))
        yield "even", "histogram", even, {"bins": 49, "range": (-30, 117)}
        yield "uneven", "histogram", hard(name, uneven), {"bins": uneven}
        yield "found range", "histogram", spread(name, 99), {"bins": 7}
        whole = {"bins": 2, "nan_policy": "omit"}
        yield "whole range", "histogram", hard(name), whole
        masses = spread(name, 40, 1)
        yield f"{name} weights", "histogram", spread("float32", 40), {"weights": masses}
        left = {"boundaries": uneven, "side": "left", "dtype": "uint8"}
        yield "uneven", "bucketize", hard(name, uneven), left
        yield "even", "bucketize", even, {"boundaries": np.linspace(-30, 117, 50)}
        ranks = {"q": np.linspace(0, 1, 7), "method": "nearest", "nan_policy": "omit"}
        columns = {"q": 0.6, "axis": 0, "method": "lower"}
        yield "columns", "quantile", spread(name, (9, 2)), columns
        yield "limits", "quantile", hard(name, [-5, 7]), ranks


def _histograms():
    for name, low, high, bins in [
        ("float32", 0.1, 0.7, 256),
        ("float32", 1e6, 1e6 + 64, 300),
        ("float32", -3e38, 3e38, 5),
        ("float32", -1e-40, 1e-39, 11),
        ("float32", -4, 4, 9000),
        ("float64", 1e15, 1e15 + 1000, 333),
        ("float64", -1e-310, 1e-309, 11),
        ("bfloat16", -4, 4, 512),
        ("int32", 2**30, 2**30 + 5000, 100),
        ("int64", 2**62, 2**62 + 2**20, 64),
        ("uint64", 2**63, 2**63 + 2**40, 64),
    ]:
        marks = np.linspace(low, high, bins + 1)[:: 1 + bins // 600]
        yield (
            f"{low} to {high}",
            "histogram",
            hard(name, marks),
            {"bins": bins, "range": (low, high)},
        )
    infinite = [-np.inf, 0, np.inf, np.inf]
    yield "infinite edges", "histogram", hard("float16"), {"bins": infinite}
    normal = typed(np.random.default_rng(2).gamma(2, size=150), "float32")
    for rule in ESTIMATORS:
        yield rule, "histogram", normal, {"bins": rule}
    for rule in ("fd", "scott"):
        yield rule, "histogram", spread("uint16", 200), {"bins": rule, "range": (3, 40)}
    cube, masses = spread("float32", (3, 5, 4)), spread("float64", (3, 5, 4), 1)
    for axis in (0, -1, (2, 0), (0, 1, 2), ()):
        yield f"axis {axis}", "histogram", cube, {"bins": 3, "axis": axis, "weights": masses}
    along = {"bins": 3, "axis": (2, 0), "weights": spread("int8", (4, 3), 1)}
    yield "weights along the axes", "histogram", cube, along
    yield "long rows", "histogram", spread("float16", (2, 2, 1100)), {"bins": 5, "axis": (0, 2)}
    yield "density", "histogram", normal, {"bins": [0, 1, 1.5, 9], "density": True}
    for top, weight in (1e-10, 1e300), (1e300, 1e-300), (6, 1e308), (6, 5e-324):
        extreme = {"bins": 2, "weights": typed([weight] * 2, "float64"), "density": True}
        yield f"density of {weight}", "histogram", typed([0, top], "float64"), extreme
    for numbers, name in [
        ([2**62, 2**62, 1 - 2**62], "int64"),
        ([2**63, 2**63 - 2, 1], "uint64"),
        ([2**24, 1, 1], "float32"),
    ]:
        large = {"bins": 1, "weights": Data(np.array(numbers, name), name)}
        yield f"large {name} weights", "histogram", typed([0, 0, 0], "int8"), large
    yield "no values", "histogram", typed(np.empty((2, 0)), "float32"), {"axis": 1}


def _buckets():
    for dtype in ("int8", "uint16", "int64"):
        options = {"boundaries": [1, 5, 5, 20], "dtype": dtype}
        yield dtype, "bucketize", spread("float32", (3, 5, 4)), options
    yield "no boundaries", "bucketize", hard("float32"), {"boundaries": []}
    yield "scalar", "bucketize", typed(5, "int32"), {"boundaries": [1, 5, 9]}
    yield "no values", "bucketize", typed(np.empty((0, 3)), "int32"), {"boundaries": [1]}


def _quantiles():
    q, small = np.array([0, 0.3, 0.5, 0.99, 1]), spread("uint8", 41)
    for method in METHODS:
        yield method, "quantile", small, {"q": q, "method": method}
    yield "long", "quantile", spread("float32", 3000), {"q": 0.75}
    yield "constant", "quantile", typed([7, 7], "float64"), {"q": [[0.1], [1]]}
    yield "long rows", "quantile", spread("bfloat16", (2, 1100)), {"q": 0.8, "axis": 1}
    cube = spread("float16", (3, 5, 4))
    cube.array[1, 2, 3] = np.nan
    for axis, policy in (0, None), ((2, 0), "omit"):
        options = {"q": q, "axis": axis, "nan_policy": policy, "keepdims": policy is None}
        yield f"axis {axis}", "quantile", cube, options
    masses = np.random.default_rng(3).integers(0, 4, (5, 9))
    for name, values in ("uint8", "float64"), ("float32", "int16"), ("int64", "int8"):
        options = {"q": q, "axis": 1, "weights": typed(masses, name), "method": "inverted_cdf"}
        yield f"{name} weights", "quantile", spread(values, (5, 9)), options
    ignored = {"q": q, "weights": typed([1, -1, 3], "float32"), "method": "inverted_cdf"}
    ignored["nan_policy"] = "omit"
    yield "a NaN's weight", "quantile", typed([1, np.nan, 2], "float32"), ignored


CASES = [
    Case(f"{function}, {values.name}, {label}", function, values, options)
    for group in (_every_type, _histograms, _buckets, _quantiles)
    for label, function, values, options in group()
]

_PAIR, _WEIGHTED = typed([0, 0], "float32"), {"q": 0.5, "method": "inverted_cdf"}
REFUSED = [
    (Case(f"{function}, {message}", function, values, options), error, message)
    for function, values, options, error, message in [
        ("histogram", _PAIR, {"weights": typed([2**62] * 2, "int64")}, OverflowError, "add up"),
        ("histogram", _PAIR, {"axis": 1}, ValueError, "out of bounds"),
        ("histogram", _PAIR, {"bins": "fd", "weights": _PAIR}, TypeError, "weighted data"),
        ("bucketize", _PAIR, {"boundaries": [2, 1]}, ValueError, "must increase"),
        ("bucketize", _PAIR, {"boundaries": [1], "side": "up"}, ValueError, "side"),
        ("bucketize", _PAIR, {"boundaries": range(128), "dtype": "i1"}, ValueError, "too narrow"),
        ("quantile", _PAIR, {"q": 1.5}, ValueError, "between 0 and 1"),
        ("quantile", _PAIR, {"q": 0.5, "method": "mode"}, ValueError, "not a valid method"),
        ("quantile", _PAIR, {"q": 0.5, "weights": _PAIR}, ValueError, "weights need"),
        ("quantile", _PAIR, {**_WEIGHTED, "weights": _PAIR}, ValueError, "all zero"),
        ("quantile", _PAIR, {**_WEIGHTED, "weights": typed([1, -1], "int8")}, ValueError, "is -1"),
        (
            "quantile",
            _PAIR,
            {**_WEIGHTED, "weights": typed([2**62] * 2, "int64")},
            OverflowError,
            "more than int64",
        ),
        ("quantile", typed([], "float32"), {"q": 0.5}, IndexError, "no values"),
    ]
]


def call(module, case, contain):
    """Make the call, with each array as `contain` gives it."""
    options = {k: contain(v) if isinstance(v, Data) else v for k, v in case.options.items()}
    return getattr(module, case.function)(contain(case.values), **options)
