"""How `utilization` grows with the steps, what a region costs, and how fast a trace is read."""

import functools
import io
import json
import math
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import harness
from ogive.metrics import Regions, utilization
from ogive.metrics.traces.trace import Trace

SIZES = SMALL, LARGE = 1_000_000, 8_000_000
MEAN_STEP, EVENTS, CALLS = 1000, 200_000, 20_000


def steps(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Work and pauses in turn, at nanosecond timestamps."""
    gaps = np.random.default_rng(0).integers(1, 2 * MEAN_STEP, size + 1)
    return 1_790_000_000 * 10**9 + np.cumsum(gaps), np.arange(size) % 2


def worst_by_running_sum(times: np.ndarray, levels: np.ndarray, window: int) -> float:
    offsets, area = times - times[0], np.cumsum(np.append(0, levels * np.diff(times)))
    starts = np.concatenate([offsets, offsets - window]).clip(0, offsets[-1] - window)
    means = (np.interp(starts + window, offsets, area) - np.interp(starts, offsets, area)) / window
    return means.min()


def job(times: np.ndarray, levels: np.ndarray, window: int) -> None:
    utilization(times, levels, window).quantile([0, 0.01, 0.5])


def first_call(size: int, window: int) -> float:
    job(*steps(1000), MEAN_STEP)  # so that everything is loaded
    given, start = steps(size), time.perf_counter()
    job(*given, window)
    return time.perf_counter() - start


def in_new_processes(window: int) -> list[float]:
    """Both sizes pay for fresh memory. It is the median, since a least time favours short jobs."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        times = [
            [pool.submit(first_call, size, window).result() for size in SIZES] for _ in range(5)
        ]
    return np.median(times, axis=0).tolist()


def repeated(times: np.ndarray, levels: np.ndarray, window: int) -> None:
    for _ in range(LARGE // levels.size):
        job(times, levels, window)


def in_a_loop(window: int) -> list[float]:
    """As many steps at either size. Only the smaller one's arrays reuse freed memory."""
    jobs = {size: functools.partial(repeated, *steps(size), window) for size in SIZES}
    return [seconds * size / LARGE for size, seconds in harness.best_times(jobs, 3).items()]


def scaling() -> None:
    columns = ("Call", "Steps in a window", *(f"{size:,} steps" for size in SIZES))
    harness.heading("utilization, with its worst, 1% and median", *columns, "Ratio", "Target")
    allowed, windows = LARGE * math.log(LARGE) / (SMALL * math.log(SMALL)), (1, 100, 100_000)
    for in_window in windows:
        given = *steps(SMALL), in_window * MEAN_STEP
        is_right = math.isclose(utilization(*given).min, worst_by_running_sum(*given))
        harness.check(is_right, "the worst")
    for call, timed in (("The first", in_new_processes), ("In a loop", in_a_loop)):
        for in_window in windows:
            small, large = timed(in_window * MEAN_STEP)
            met = harness.verdict(f"n log n, {allowed:.2f}x", large / small <= allowed)
            figures = f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.2f}x"
            harness.row(call, f"{in_window:,}", *figures, met)


def overheads() -> None:
    on, off = Regions(), Regions(start=False)

    def empty_regions(regions: Regions) -> None:
        for _ in range(CALLS):
            with regions.region("empty"):
                pass

    events = [
        {"ph": "X", "name": f"op{i % 50}", "pid": 1, "tid": 1, "ts": 1e12 + i + 0.125, "dur": 0.875}
        for i in range(EVENTS)
    ]
    text = json.dumps({"traceEvents": events}).encode()
    harness.check(sum(row.total for row in Trace(io.BytesIO(text)).table()) == 875 * EVENTS, "time")
    jobs = {
        "A region, in a period": (CALLS, lambda: empty_regions(on)),
        "A region, outside one": (CALLS, lambda: empty_regions(off)),
        "A trace's event, read into the table": (EVENTS, lambda: Trace(io.BytesIO(text)).table()),
        "A trace's event, by json.loads alone": (EVENTS, lambda: json.loads(text)),
    }
    harness.heading("Regions and traces", "Job", "ns each")
    for name, seconds in harness.best_times({n: job for n, (_, job) in jobs.items()}, 3).items():
        harness.row(name, f"{seconds * 1e9 / jobs[name][0]:,.0f}")


def run() -> None:
    scaling()
    overheads()
