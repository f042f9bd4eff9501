"""evidently's defaults beside `ogive check`, on as few of the same cases as its speed allows."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

import ogive
from benchmarks import gate_cases
from benchmarks.gate_cases import HISTORY, MAIN_FAULTS, DataSet, rate
from benchmarks.harness import heading, row

REAL_PERIODS = 10
FAULTY_PERIODS = 2
SAMPLES = 3
SAMPLE_SIZE = 2000
# The columns that fail, with None for the whole table; or no set at all, after an exception.
Named = set[str | None] | None


def failed_columns(preset: str, new: pl.DataFrame, reference: pl.DataFrame) -> Named:
    from evidently import Report, presets

    report = Report([getattr(presets, preset)()], include_tests=True)
    with warnings.catch_warnings(action="ignore"):
        try:
            tests = report.run(new.to_pandas(), reference.to_pandas()).dict()["tests"]
        except (ValueError, TypeError, KeyError, ZeroDivisionError):
            return None
    failed = (test for test in tests if test["status"] != "SUCCESS")
    return {test["metric_config"]["params"].get("column") for test in failed}


def named_by_each(new: pl.DataFrame, history: list[pl.DataFrame]) -> Iterator[Named]:
    yield {each.column for each in ogive.check(new, history).failures}
    yield failed_columns("DataDriftPreset", new, pl.concat(history))
    # It compares row counts, so a reference of many periods would always fail.
    yield failed_columns("DataSummaryPreset", new, history[-1])


def spread(data: DataSet, count: int) -> list[int]:
    return np.linspace(HISTORY, len(data.periods) - 1, count + 2)[1:-1].astype(int).tolist()


def report(case: str, outcomes: list[list[bool | None]]) -> None:
    """A list of outcomes for each table, with one for each tool."""
    cells = []
    for own in zip(*outcomes, strict=True):
        cell = rate([each for each in own if each is not None])
        cells.append(f"{cell}; {own.count(None)} raised" if None in own else cell)
    row(case, *cells)


def passes(named: Iterable[Named]) -> list[bool | None]:
    return [None if each is None else not each for each in named]


def rates(data: DataSet) -> None:
    heading(f"{data.name}, beside evidently", "Case", "ogive", "Drift preset", "Summary preset")
    real = [
        passes(named_by_each(data.periods[at], data.periods[at - HISTORY : at]))
        for at in spread(data, REAL_PERIODS)
    ]
    report("Real periods that pass", real)
    caught = []
    for at in spread(data, FAULTY_PERIODS):
        for _, faulty in gate_cases.faults(data, at, MAIN_FAULTS):
            named = named_by_each(faulty.table, data.periods[at - HISTORY : at])
            caught.append([None if each is None else faulty.column in each for each in named])
    report("The first seven faults caught", caught)
    whole = data.whole
    samples = (whole.sample(SAMPLE_SIZE, seed=seed) for seed in range(SAMPLES))
    # The summary preset would fail them all for their row counts.
    passed = [passes(itertools.islice(named_by_each(each, [whole]), 2)) for each in samples]
    report(f"Samples of {SAMPLE_SIZE:,} rows that pass against the whole", passed)


def run() -> None:
    os.environ["DO_NOT_TRACK"] = "1"  # turns its telemetry off
    try:
        import evidently  # noqa: F401
    except ImportError as error:
        print(f"\nevidently is left out, since it needs an environment with pandas 2: {error}")
        return
    for data in gate_cases.DATA_SETS:
        rates(data())
