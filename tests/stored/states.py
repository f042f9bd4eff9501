"""What the public API shows of an object, as JSON values.

The released builds ran this module to write `expected.json`, and the tests run it on today's build.
An object's kind is the part of its fixture's name before the first hyphen, because the names of
private classes may change.
"""

import contextlib
import json
import math
from collections.abc import Mapping

import numpy as np
import prometheus_client
import pyarrow.parquet as pq

import ogive

FRACTIONS = [0, 0.1, 0.5, 0.9, 1]
DISTRIBUTION = (
    "count nan_count total_weight min max edges underflow overflow scale relative_error sum "
    "epsilon rank_error"
)
COLUMN = "name type count missing strays frequent_error infinities min max mean std rank_error"
DIAGNOSIS = (
    "name count min max range_min range_max clipped snr bulk_snr mask_count nan_count "
    "infinity_count flags"
)
REGION_ROW = "name location category count incomplete total p50 p99 max rank_error edges histogram"


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        is_time = value.dtype.kind in "Mm"
        values = value.astype(np.int64) if is_time else value
        return {"dtype": str(value.dtype), "values": plain(values.tolist())}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, bytes):
        return value.hex()
    return value


def attributes(item, names):
    """Those of the names that this build has. One that is lost later fails the comparison."""
    return {name: getattr(item, name) for name in names.split() if hasattr(item, name)}


def distribution(item):
    state = attributes(item, DISTRIBUTION)
    if item.count:
        state["quantiles"] = item.quantile(FRACTIONS)
        state["cdf"] = item.cdf(item.quantile(0.5))
    if hasattr(item, "to_numpy"):
        state["counts"] = item.to_numpy()[0]
        state["variances"] = item.variances(flow=True)
    return state


def column(item):
    state = attributes(item, COLUMN)
    if hasattr(item, "frequent"):
        state["frequent"] = item.frequent(20)
    if item.sketch is not None and item.count:
        state["quantiles"] = item.quantile(FRACTIONS)
        state["sketch"] = distribution(item.sketch)
        state["histogram"] = item.histogram.to_numpy()
    return state


def description(item):
    state = attributes(item, "rows notes")
    state["names"] = list(item)
    state["to_dict"] = item.to_dict()
    state["columns"] = [attributes(item[name], COLUMN) for name in item]
    if hasattr(item, "groups"):
        state["labels"] = list(item.groups)
    return state


def groups(item):
    return [[label, item[label].to_dict()] for label in item]


def accumulator(item):
    ready, boundaries = item.get_buckets(item.stamp)
    return {"stamp": item.stamp, "ready": ready, "boundaries": boundaries}


def binner(item):
    state = {"parameters": item.get_params()}
    if hasattr(item, "n_features_in_"):
        state |= attributes(item, "boundaries_ n_bins_ rank_errors_ n_features_in_")
        state["bins"] = json.loads(item.to_json())
        state["names"] = item.get_feature_names_out().tolist()
        state["codes"] = np.asarray(item.transform(binner_rows(item)))
    return state


def binner_rows(item):
    rows = np.repeat([[-5.0], [0.25], [3.0], [np.nan], [1e6]], item.n_features_in_, axis=1)
    if hasattr(item, "feature_names_in_"):
        import pandas as pd

        return pd.DataFrame(rows, columns=item.feature_names_in_)
    return rows


def calibrator(item):
    if not item.names:
        return {"names": []}
    return {
        "names": item.names,
        "ranges": {method: item.ranges(method) for method in ("min_max", "percentile")},
        "counts": {each.name: each.count for each in item.diagnose("min_max")},
    }


def statistics(item):
    state = attributes(item, "min max min_sum max_sum num_samples counts edges")
    return state | {"range": item.range("average_min_max")}


def intervals(item):
    state = attributes(item, "count outside nan_count")
    return state | {"to_dict": item.to_dict(), "slots": item.to_slots()}


def mass(item):
    state = attributes(item, "min max total_mass")
    if item.total_mass:
        state["quantiles"] = item.quantile(FRACTIONS)
        state["cdf"] = item.cdf([0.3, 0.8])
    with contextlib.suppress(ValueError, RuntimeError):  # if no mass is tracked
        state["tracked_bounds"] = item.tracked_bounds()
    return state


def metric(item):
    registry = prometheus_client.CollectorRegistry()
    registry.register(item)
    snapshots = {
        labels: distribution(value) if isinstance(value, ogive.LogHistogram) else value
        for labels, value in item.snapshots().items()
    }
    lines = prometheus_client.generate_latest(registry).decode().splitlines()
    return {"text": [line for line in lines if "_created" not in line], "snapshots": snapshots}


def region_row(item):
    return attributes(item, REGION_ROW) | {"to_dict": item.to_dict()}


def observer(item):
    return {"qparams": [tensor.numpy() for tensor in item.calculate_qparams()]}


def quantization(item):
    return {"to_dict": item.to_dict(), "statistics": calibrator(item.statistics)}


STATES = {
    "accumulator": accumulator,
    "accumulators": lambda item: {name: accumulator(item[name]) for name in item},
    "axis": lambda item: {"bins": list(item), "traits": item.traits},
    "binner": binner,
    "calibrator": calibrator,
    "collector": lambda item: item.to_text(),
    "column": column,
    "description": description,
    "diagnosis": lambda item: attributes(item, DIAGNOSIS) | {"to_dict": item.to_dict()},
    "distribution": distribution,
    "error": lambda item: [str(item), isinstance(item, ValueError), isinstance(item, RuntimeError)],
    "groups": groups,
    "intervals": intervals,
    "mass": mass,
    "metric": metric,
    "series": lambda item: distribution(item.snapshot()),
    "timer": lambda item: {"decorates": item(abs)(-1)},
    "observer": observer,
    "quantization": quantization,
    "recorder": lambda item: attributes(item, "pauses missed"),
    "region": lambda item: {"decorates": item(lambda: 1)()},
    "regionrow": region_row,
    "regions": lambda item: item.table().to_dict(),
    "regiontable": lambda item: {"to_dict": item.to_dict(), "rows": list(map(region_row, item))},
    "scraped": lambda item: [item.name, item.labels, distribution(item.histogram)],
    "statistics": statistics,
    "tuple": lambda item: {"fields": item, "in_order": list(item)},
}


def use_distribution(item):
    if item.count:
        item.update(np.array([item.min, item.max]))
    else:
        item.update([1.0, 2.0])
    return item.merge(ogive.from_bytes(item.to_bytes()))


def use_accumulator(item):
    item.add_summary(item.stamp, ogive.QuantileSketch().update([4, 40, 400]))
    item.flush(item.stamp, item.stamp + 1)
    return item


def use_accumulators(item):
    for name in item:
        use_accumulator(item[name])
    return item


def use_observer(item):
    import torch

    item(torch.tensor([[-3.0, 0, 2], [1, 5, 9]]))
    return item


def use_metric(item):
    for queue in ("mail", "new"):
        if isinstance(item, ogive.metrics.HistogramMetric):
            item.labels(queue).observe(4)
        else:
            item.labels(queue).inc(4)
    return item


def use_series(item):
    item.observe(4)
    return item


def use_binner(item):
    if hasattr(item, "n_features_in_"):
        return item.partial_fit(binner_rows(item))
    return item.fit(np.arange(12.0).reshape(6, 2))


USES = {
    "accumulator": use_accumulator,
    "accumulators": use_accumulators,
    "binner": use_binner,
    "calibrator": lambda item: (item + item).observe("x", [-9.0, 30.0]),
    "collector": lambda item: item.add(ogive.metrics.VersionHistogram().update([3]), kind="new"),
    "description": lambda item: item + item,
    "distribution": use_distribution,
    "intervals": lambda item: (item + item).update([1, 2000]),
    "mass": lambda item: item.add(0.1, 0.9, 2),
    "metric": use_metric,
    "observer": use_observer,
    "series": use_series,
    "statistics": lambda item: item.add(*ogive.calibration.aggregate([-4, 7], num_bins=4)[1:]),
}


def kind_of(name):
    return name.partition("-")[0]


def state_of(name, item):
    return plain(STATES[kind_of(name)](item))


def state_after_use(name, item):
    """The state after more data or a merge. It may change `item`."""
    return state_of(name, USES[kind_of(name)](item))


def record(name, load):
    """An entry of `expected.json`, for the object that `load` returns."""
    entry = {"state": state_of(name, load())}
    if kind_of(name) in USES:
        entry["after_use"] = state_after_use(name, load())
    return entry


def binned_columns(bins_path, coded_path):
    """The codes that `bins apply` wrote, for each column in a file of bins."""
    names = [column["name"] for column in json.loads(bins_path.read_text())["columns"]]
    return pq.read_table(coded_path, columns=names).to_pydict()


def write_json(path, entries):
    """One line for each entry."""
    lines = [
        f"{json.dumps(name)}:{json.dumps(entry, separators=(',', ':'), allow_nan=False)}"
        for name, entry in sorted(entries.items())
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
