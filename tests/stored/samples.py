"""The objects that the released builds pickled and saved. It writes in the working folder."""

import datetime
import importlib
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import ogive

FORMAT = struct.unpack_from("<I", ogive.QuantileSketch().to_bytes(), 8)[0]
SCATTERED = np.arange(20_000) * 7919 % 20_011 / 8


def distributions():
    values = [-1, 0.5, 2, 3, np.inf, np.nan]
    weights = [1, 2, 3, 0.5, 4, 9]
    days = np.array([1, 4, 6], "M8[D]")
    found = {
        "fixed": ogive.Histogram(4, (0, 8)).update([1, 2.5, 3.5, 11]),
        "fixed_weighted": ogive.Histogram([0, 1, 3], variances=True).update(values, weights),
        "fixed_clamped": ogive.Histogram(2, (0, 2), clamp=True).update([-5, 1, 9]),
        "fixed_from_counts": ogive.Histogram.from_counts([0, 3, 1], [0, 10, 20, 30]),
        "fixed_empty": ogive.Histogram(3, (0, 3)),
        "dynamic": ogive.DynamicHistogram(8, variances=True).update(values, weights),
        "dynamic_days": ogive.DynamicHistogram(4).update(days),
        "dynamic_empty": ogive.DynamicHistogram(4),
        "sketch": ogive.QuantileSketch().update(values, weights),
        "sketch_days": ogive.QuantileSketch().update(days),
        "sketch_float32": ogive.QuantileSketch().update(np.float32([0.1, 0.2, 7])),
        "sketch_huge": ogive.QuantileSketch().update(np.uint64([1, 2**63 + 1, 2**64 - 1])),
        "sketch_inexact": ogive.QuantileSketch(0.05).update(SCATTERED).update([-7, 3], [2, 3]),
        "sketch_empty": ogive.QuantileSketch(),
        "sketch_of_feature": ogive.binning.make_quantile_summaries([[3, 1, 2, 2]])[0],
    }
    if FORMAT >= 2:
        logs = ogive.LogHistogram(0.1, max_buckets=9, variances=True)
        found["log"] = logs.update(values, weights)
        found["log_empty"] = ogive.LogHistogram()
    return {f"distribution-{name}": item for name, item in found.items()}


def describe_text(text, **options):
    Path("table.csv").write_text(text)
    return ogive.describe("table.csv", **options)


def every_type():
    return pa.table(
        {
            "integer": [4, None, 9, 9],
            "float": [0.5, np.inf, np.nan, -2.25],
            "float32": np.float32([0.1, 0.2, 0.3, 0.4]),
            "boolean": [True, False, None, True],
            "date": [datetime.date(2020, 2, day) for day in (1, 2, 3, 29)],
            "datetime": np.array([1, 10**18, "NaT", 5], "M8[ns]"),
            "duration": np.array([1500, -20, "NaT", 0], "m8[ms]"),
            "text": ["UA", "\u00e9\n<b>", None, "UA"],
            "missing": pa.array([None] * 4, pa.float64()),
            "huge": np.int64([-(2**63), 2**53 + 1, 2**63 - 1, 0]),
            "unsigned": np.uint64([0, 2**64 - 1, 2**63, 1]),
        }
    )


def descriptions():
    def merged(first, second):
        return ogive.describe({"x": first}, epsilon=0.05) + ogive.describe(
            {"x": second}, epsilon=0.05
        )

    weighted = {"x": [1.5, 2, 8, None], "t": ["a", "b", "a", "c"], "w": [0.5, 0, 3, 1]}
    seconds = (SCATTERED * 8).astype("M8[s]")
    found = {
        "types": ogive.describe(every_type()),
        "weights": ogive.describe(weighted, weights="w"),
        "weights_array": ogive.describe({"x": [1, 2, 3]}, weights=np.array([2, 1, 4])),
        "inexact": ogive.describe({"x": SCATTERED}, epsilon=0.05),
        "numbers_then_text": merged([1, 2, 3], ["a", "b", "a"]),
        "mixed_units": merged(seconds, np.array([1, 2], "M8[ms]")),
        "huge_and_floats": merged([2**60 + 1, 5], [0.5]),
        "no_rows": describe_text("a,b\n"),
        "all_missing": describe_text("a,b\n1,\n2,NA\n"),
        "mostly_text": describe_text("a\n1\n2\nx\ny\nz\n"),
        "strays": describe_text("a\n" + "1\n2\n3\n" * 100 + "late\n"),
    }
    if FORMAT >= 2:
        grouped = "key,delay,gate,w\nUA,4,A,1\nUA,late,A,2\nUA,9,B,0.5\n,1,B,3\nothers,,,1\n"
        words = [f"{number:x}" for number in range(4500)] + ["common"] * 50
        found |= {
            "groups": describe_text(grouped, by="key"),
            "groups_weights": describe_text(grouped, by="key", weights="w"),
            "groups_integers": ogive.describe({"k": [10, 9, 10], "x": [1, 2, 3]}, by="k"),
            "lossy_frequent": ogive.describe({"word": words}),
            "notes": describe_text("a;b\n1,5;x\n2,5;y\n1;2;3\n7,25;x\n", skip_bad_rows=True),
        }
        found["one_group"] = found["groups"].groups["UA"]
    return {f"description-{name}": item for name, item in found.items()}


def binning():
    accumulators = ogive.binning.AccumulatorSet()
    flushed = accumulators.create("age", 0.1, 2, max_elements=99, generate_quantiles=True)
    flushed.add_summary(0, ogive.QuantileSketch().update([1, 2, 3]))
    flushed.flush(0, 5)
    flushed.add_summary(5, ogive.QuantileSketch().update([7, 9], [3, 1]))
    fresh = accumulators.create("clicks", 0.01, 4)
    frame = pd.DataFrame({"a": [1.0, 2, 3, np.nan, 5, 6], "b": [0.5, 0.5, 0.5, 1, 2, 9]})
    binner = ogive.sklearn.QuantileBinner
    return {
        "accumulator-flushed": flushed,
        "accumulator-fresh": fresh,
        "accumulators": accumulators,
        "binner-array": binner(2).fit(frame.to_numpy()),
        "binner-frame": binner(3, epsilon=0.01).fit(frame, sample_weight=[1, 2, 3, 1, 1, 1]),
        "binner-partial": binner(300).partial_fit(frame[:3]).partial_fit(frame[3:]),
    }


def calibrator():
    found = ogive.calibration.Calibrator().observe("x", [-1, 0, 2, np.nan])
    found.observe("x", [-3e38, 4])
    return found.observe("w", [[0.1, 5], [0.3, np.inf]], channel_axis=1)


def intervals():
    rows = [("cold", -np.inf, 0.5), ("mild", 0.5, 20), ("far", 2**53, 2**53 + 1)]
    table = ogive.metrics.IntervalHistogram(rows, closed="right")
    sizes = ogive.metrics.SizeHistogram.from_slots([1, 50, 2, 0, 0, 0, 3])
    return {
        "intervals-table": table.update([0.5, 20, 30, np.nan]),
        "intervals-sizes": sizes.update([2048, -1]),
        "intervals-versions": ogive.metrics.VersionHistogram().update([0, 1, 1, 12]),
    }


def savable():
    """Objects that have `to_bytes`."""
    found = distributions() | descriptions() | binning()
    if FORMAT >= 2:
        found |= intervals()
        found["calibrator"] = calibrator()
        found["calibrator-empty"] = ogive.calibration.Calibrator()
    return found


def public_names(module):
    """Functions and classes, which a pickle names when it holds one, as a pipeline may."""
    package = importlib.import_module(module)
    names = getattr(package, "__all__", ["QuantileBinner"])
    return {name: getattr(package, name) for name in names}
