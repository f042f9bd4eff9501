"""Two threads against one, and against two separate processes, which share nothing."""

import functools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import ogive
from benchmarks import harness
from benchmarks.harness import normal

JOBS = {
    "histogram": lambda n: ogive.histogram(normal(), 256, (-5, 5), threads=n)[0].tobytes(),
    "DynamicHistogram": lambda n: ogive.DynamicHistogram().update(normal(), threads=n).to_bytes(),
    "QuantileSketch": lambda n: ogive.QuantileSketch().update(normal(), threads=n).to_bytes(),
}


def time_alone(name: str, start_at: float) -> float:
    JOBS[name](1)
    time.sleep(max(start_at - time.time(), 0))
    return harness.best_times({name: functools.partial(JOBS[name], 1)}, rounds=20)[name]


def run() -> None:
    harness.heading("Speed-up over one thread", "Job", "Two threads", "Two processes", "Target")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name, job in JOBS.items():
            harness.check(job(1) == job(2), "the result depends on the number of threads")
            apart = list(pool.map(time_alone, [name] * 2, [time.time() + 3] * 2))
            times = harness.best_times({n: functools.partial(job, n) for n in (1, 2)}, rounds=20)
            threads, processes = times[1] / times[2], sum(times[1] / each for each in apart)
            met = threads >= min(1.6, 0.85 * processes)
            target = harness.verdict("1.6x, or 85% of processes", met)
            harness.row(name, f"{threads:.2f}x", f"{processes:.2f}x", target)
