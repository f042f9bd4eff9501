"""False alarms and catches of `ogive check`, and what a check costs."""

import collections
import tempfile
from pathlib import Path

import polars as pl

import ogive
from benchmarks import gate_cases, gate_peer
from benchmarks.gate_cases import FAULTS, HISTORY, MAIN_FAULTS, DataSet, rate
from benchmarks.harness import heading, row, verdict
from benchmarks.processes import DESCRIBE, compile_ogive, measure
from ogive.gate.checking import table_failures
from ogive.gate.profile import Period
from ogive.gate.rules import Rules

SAMPLE_SIZES = (200, 2000, 10_000, 100_000)
SAMPLES = 100
BASELINES = 30


def saved(table: pl.DataFrame) -> ogive.Description:
    return ogive.from_bytes(ogive.describe(table).to_bytes())


def rates(data: DataSet) -> None:
    heading(f"{data.name}, against the {HISTORY} periods before", "Case", "ogive", "Target")
    described = [saved(table) for table in data.periods]
    places = range(HISTORY, len(described))
    passed = [ogive.check(data.periods[at], described[at - HISTORY : at]).passed for at in places]
    has_targets = data is gate_cases.flights()

    def report(case: str, outcomes: list[bool], target: float | None) -> None:
        met = target is not None and sum(outcomes) >= target * len(outcomes)
        row(case, rate(outcomes), verdict(f"{target:.0%}", met) if has_targets and target else "")

    report("Real periods that pass", passed, 0.95)
    # The same judge as `check` has, but the history's figures are worked out only once.
    names = list(described[0])
    periods = [Period(each, names) for each in described]
    caught = collections.defaultdict(list)
    for at in places:
        for name, faulty in gate_cases.faults(data, at, MAIN_FAULTS if at % 4 else FAULTS):
            new = Period(ogive.describe(faulty.table), names)
            failures = table_failures(new, periods[at - HISTORY : at], Rules())
            caught[name].append(any(each.column == faulty.column for each in failures))
    for name in FAULTS:
        report(f"Caught: {name}", caught[name], 0.95 if name in MAIN_FAULTS else None)
    whole = data.whole
    baseline = saved(whole)
    for size in (size for size in SAMPLE_SIZES if size < len(whole)):
        samples = (whole.sample(size, seed=seed) for seed in range(SAMPLES))
        outcomes = [ogive.check(sample, baseline).passed for sample in samples]
        report(f"Samples of {size:,} rows that pass against the whole", outcomes, 0.99)


def cost() -> None:
    compile_ogive()
    heading("A day of flights, as whole processes", "describe", "check", "Ratio", "Target")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        day = folder / "day.csv"
        for number, table in enumerate(gate_cases.flights().periods[: BASELINES + 1]):
            table.write_csv(day)
            path = folder / (f"{number}.ogive" if number < BASELINES else "new.saved")
            ogive.save(ogive.describe(day), path)
        check = ["-m", "ogive", "check", path, "--against", folder / "*.ogive"]
        turns = [(measure(*DESCRIBE, day), measure(*check)) for _ in range(7)]
    describing, checking = map(min, zip(*turns, strict=True))
    ratio = checking.seconds / describing.seconds
    row(describing, checking, f"{ratio:.1f}x", verdict("at most 4x", ratio <= 4))


def run() -> None:
    cost()
    for data in gate_cases.DATA_SETS:
        rates(data())
    gate_peer.run()
