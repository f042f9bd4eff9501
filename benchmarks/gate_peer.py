"""evidently's defaults beside `ogive check`, on as few of the same cases as its speed allows."""

import collections
import os
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl

import ogive
from benchmarks import gate_cases
from benchmarks.gate_cases import HISTORY, MAIN_FAULTS, DataSet, rate
from benchmarks.harness import heading, row

REAL_PERIODS = 12
FAULTY_PERIODS = 3
SAMPLES = 3
SAMPLE_SIZE = 2000


def failed_columns(preset: str, new: pl.DataFrame, reference: pl.DataFrame) -> set[str | None]:
    """None stands for a test of the whole table."""
    from evidently import Report, presets

    report = Report([getattr(presets, preset)()], include_tests=True)
    with warnings.catch_warnings(action="ignore"):
        tests = report.run(new.to_pandas(), reference.to_pandas()).dict()["tests"]
    failed = (test for test in tests if test["status"] != "SUCCESS")
    return {test["metric_config"]["params"].get("column") for test in failed}


def named_by_each(new: pl.DataFrame, history: list[pl.DataFrame]) -> Iterator[set[str | None]]:
    yield {each.column for each in ogive.check(new, history).failures}
    yield failed_columns("DataDriftPreset", new, pl.concat(history))
    # It compares row counts, so a reference of many periods would always fail.
    yield failed_columns("DataSummaryPreset", new, history[-1])


def spread(data: DataSet, count: int) -> list[int]:
    return np.linspace(HISTORY, len(data.periods) - 1, count + 2)[1:-1].astype(int).tolist()


def rates(data: DataSet) -> None:
    heading(f"{data.name}, beside evidently", "Case", "ogive", "Drift preset", "Summary preset")
    outcomes = collections.defaultdict(list)
    for at in spread(data, REAL_PERIODS):
        named = named_by_each(data.periods[at], data.periods[at - HISTORY : at])
        outcomes["Real periods that pass"].append([not each for each in named])
    for at in spread(data, FAULTY_PERIODS):
        for name, faulty in gate_cases.faults(data, at, MAIN_FAULTS):
            named = named_by_each(faulty.table, data.periods[at - HISTORY : at])
            outcomes[f"Caught: {name}"].append([faulty.column in each for each in named])
    whole = data.whole
    for seed in range(SAMPLES):
        named = named_by_each(whole.sample(SAMPLE_SIZE, seed=seed), [whole])
        case = f"Samples of {SAMPLE_SIZE:,} rows that pass against the whole"
        outcomes[case].append([not each for each in named])
    for case, each_time in outcomes.items():
        row(case, *map(rate, zip(*each_time, strict=True)))


def run() -> None:
    os.environ["DO_NOT_TRACK"] = "1"  # turns its telemetry off
    try:
        import evidently  # noqa: F401
    except ImportError as error:
        print(f"\nevidently is left out, since it needs an environment with pandas 2: {error}")
        return
    for data in gate_cases.DATA_SETS:
        rates(data())
