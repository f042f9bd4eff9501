"""Calls of NumPy's other names and of the statistics by bin or group, for any kind of array."""

import numpy as np

import ogive


def family_calls(wrap):
    """Each call's label and result, with `wrap` applied to the arrays that may lie elsewhere."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=60).round(1)
    holed = np.where(rng.random(60) < 0.2, np.nan, x)
    codes = rng.integers(0, 7, 60)
    edges = np.array([-1, 0, 0.5, 1])
    yield "median", ogive.median(wrap(x.reshape(3, 20)), axis=1)
    yield "median of integers", ogive.median(wrap(codes))
    yield "nanmedian", ogive.nanmedian(wrap(holed))
    yield "percentile", ogive.percentile(wrap(x), wrap(np.array([10, 55])))
    yield "nanpercentile", ogive.nanpercentile(wrap(holed), 30)
    yield "nanquantile", ogive.nanquantile(wrap(holed), [0.3])
    yield "digitize", ogive.digitize(wrap(holed), edges)
    yield "digitize downwards", ogive.digitize(wrap(holed), wrap(edges[::-1].copy()), True)
    yield "searchsorted", ogive.searchsorted(wrap(np.sort(holed)), wrap(holed))
    yield "searchsorted of a number", ogive.searchsorted(wrap(np.sort(x)), 0.5, "right")
    yield "bisection", ogive.searchsorted(np.linspace(-3, 3, 5000), wrap(x))
    yield "bincount", ogive.bincount(wrap(codes), minlength=9)
    yield "bincount with weights", ogive.bincount(wrap(codes), wrap(codes))
    yield "grouped_quantile", ogive.grouped_quantile(wrap(x), wrap(codes), [0.2, 0.5])
    for name in ("count", "mean", "std", "median"):
        found = ogive.binned_statistic(wrap(x), wrap(codes), name, 4)
        yield from ((f"{name}: {field}", part) for field, part in found._asdict().items())
    yield "rows", ogive.binned_statistic(wrap(x), wrap(np.stack([codes] * 2)), "sum", edges)[0]
