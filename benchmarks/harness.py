"""Timing, tables and the data that the sections share."""

import functools
import time
from collections.abc import Callable

import numpy as np

SIZE = 10_000_000
Job = Callable[[], object]


@functools.cache
def normal(dtype: str = "f4") -> np.ndarray:
    return np.random.default_rng(0).normal(size=SIZE).astype(dtype)


@functools.cache
def weights() -> np.ndarray:
    return np.random.default_rng(1).random(SIZE, np.float32)


def best_times(jobs: dict[str, Job], rounds: int = 7) -> dict[str, float]:
    """Each job's least time. Jobs take turns, so that a slow spell of the machine hits them all."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            turn_ends = time.perf_counter() + 0.05
            while (start := time.perf_counter()) < turn_ends:
                job()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def check(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"wrong result, so nothing is timed: {what}")


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def comparison_heading(title: str) -> None:
    heading(title, "Job", "Read", "ogive", "Fastest peer", "Ratio", "Other peers", "Target")


def compare(
    name: str,
    data: np.ndarray,
    ours: Job,
    peers: dict[str, Job],
    target: tuple[float, str] | None = None,
    rounds: int = 7,
) -> None:
    """Print one row, in nanoseconds a value. Finding the maximum stands for merely reading."""
    times = best_times({"read": data.max, "ogive": ours, **peers}, rounds)
    each = {job: seconds * 1e9 / data.size for job, seconds in times.items()}
    ratio = {peer: times[peer] / times["ogive"] for peer in peers}
    fastest, *others = sorted(peers, key=times.get)
    row(
        name,
        f"{each['read']:.2f}",
        f"{each['ogive']:.2f}",
        f"{fastest} {each[fastest]:.3g}",
        f"{ratio[fastest]:.1f}x",
        ", ".join(f"{peer} {ratio[peer]:.1f}x" for peer in others),
        verdict(f"{target[0]:g}x {target[1]}", ratio[target[1]] >= target[0]) if target else "",
    )
