"""Cuts and codes together on one thread, and the memory of `ogive bins`."""

import functools
import os
import tempfile
import warnings
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"  # read on import; `run` takes it back for later sections

import lightgbm
import numpy as np
import polars as pl
import xgboost
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks import harness, shapes
from benchmarks.harness import Job, check
from benchmarks.processes import measure
from ogive.sklearn import QuantileBinner

BINS = 255
SHARES = np.arange(1, BINS) / BINS


def with_polars(frame: pl.DataFrame) -> Job:
    """Sorting each column once and searching the cuts is quicker than `qcut`."""

    def job() -> list[pl.Series]:
        codes = []
        for column in frame.iter_columns():
            ordered = column.drop_nulls().sort()
            cuts = ordered.gather((SHARES * len(ordered)).astype(int)).unique(maintain_order=True)
            codes.append(cuts.search_sorted(column, "right").cast(pl.UInt8))
        return codes

    return job


def peers(matrix: np.ndarray, frame: pl.DataFrame) -> dict[str, Job]:
    """Each is set to read every row."""
    settings = {
        "max_bin": BINS,
        "bin_construct_sample_cnt": len(matrix),
        "num_threads": 1,
        "verbose": -1,
    }
    filled = np.nan_to_num(matrix)  # it refuses NaN
    discretizer = KBinsDiscretizer(
        BINS, encode="ordinal", quantile_method="inverted_cdf", subsample=None
    )
    return {
        "polars": with_polars(frame),
        "polars qcut": lambda: [c.qcut(BINS, allow_duplicates=True) for c in frame.iter_columns()],
        "LightGBM": lambda: lightgbm.Dataset(matrix, params=settings).construct(),
        "XGBoost": lambda: xgboost.QuantileDMatrix(matrix, max_bin=BINS, nthread=1),
        "KBinsDiscretizer": lambda: discretizer.fit_transform(filled),
    }


def checked(table, matrix: np.ndarray, weights=None) -> Job:
    binner = QuantileBinner(BINS, threads=1)
    job = functools.partial(binner.fit_transform, table, sample_weight=weights)
    for column, codes, cuts in zip(matrix.T, job().T, binner.boundaries_, strict=True):
        expected = np.where(column == column, np.searchsorted(cuts, column, "right"), BINS)
        check(np.array_equal(codes, expected), "the codes are not the cuts' buckets")
        distinct = np.unique(column[column == column]).size
        check(np.unique(codes[codes < BINS]).size == min(distinct, BINS), "a bin is unused")
    return job


def compare(name: str, matrix: np.ndarray, frame: pl.DataFrame, target: float, rounds: int) -> None:
    weights = np.random.default_rng(1).random(len(matrix))
    forms = {"row-major": matrix, "column-major": np.asfortranarray(matrix), "polars frame": frame}
    others = peers(matrix, frame)
    jobs = {form: checked(table, matrix) for form, table in forms.items()}
    jobs |= {f"{form} weighted": checked(table, matrix, weights) for form, table in forms.items()}
    times = dict.fromkeys([*jobs, *others], np.inf)
    for peer in [*others] * rounds:
        found = harness.best_times({**jobs, peer: others[peer]}, 1)
        times |= {job: min(times[job], seconds) for job, seconds in found.items()}
    fastest, *rest = sorted(others, key=times.get)
    for form in forms:
        ratio, weighing = times[fastest] / times[form], times[f"{form} weighted"] / times[form]
        harness.row(
            f"{name}, {form}",
            f"{times[form] * 1000:.0f} ms",
            f"{fastest} {times[fastest] * 1000:,.0f} ms",
            f"{ratio:.1f}x",
            ", ".join(f"{peer} {times[peer] / times[form]:.0f}x" for peer in rest),
            f"{weighing:.2f}",
            harness.verdict(f"{target:g}x", ratio >= target)
            + "; "
            + harness.verdict("2", weighing <= 2),
        )


def memory() -> None:
    harness.heading(
        "`ogive bins`, on every core",
        "Format",
        "Command",
        "3.4 million rows",
        "34 million",
        "Target",
    )
    with tempfile.TemporaryDirectory() as folder:
        bins, coded = Path(folder, "bins.json"), Path(folder, "coded.parquet")
        for kind in ("csv", "parquet"):
            path, found = Path(folder, f"flights.{kind}"), {"fit": [], "apply": []}
            for tens in (1, 10):
                shapes.named(f"flights.{kind}").write(path, tens)
                found["fit"].append(measure("-m", "ogive", "bins", "fit", path, "-o", bins))
                found["apply"].append(
                    measure("-m", "ogive", "bins", "apply", bins, path, "-o", coded)
                )
            path.unlink()
            for command, runs in found.items():
                cells = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in runs)
                harness.row(
                    kind, command, *cells, harness.verdict("+10%", runs[1][1] <= 1.1 * runs[0][1])
                )


def run() -> None:
    check(pl.thread_pool_size() == 1, "polars was loaded earlier, with more threads")
    del os.environ["POLARS_MAX_THREADS"]
    warnings.filterwarnings("ignore", module="sklearn")  # of the bins that ties cost it
    harness.heading(
        "255 bins: cuts and codes",
        "Table",
        "ogive",
        "Fastest peer",
        "Ratio",
        "Other peers",
        "Cost of weights",
        "Targets",
    )
    flights = shapes.flights().select(pl.col(pl.Int64)).rechunk()
    compare("Flights", flights.to_numpy(order="c"), flights, 3, rounds=3)
    matrix = np.random.default_rng(0).normal(size=(2_000_000, 20)).astype("f4")
    compare("2 million x 20 float32", matrix, pl.from_numpy(matrix).rechunk(), 15, rounds=2)
    memory()
