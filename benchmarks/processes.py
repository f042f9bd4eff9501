"""The time and memory of whole processes."""

import compileall
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import ogive

# A child inherits its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""
DESCRIBE = ["-m", "ogive", "describe"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def compile_ogive() -> None:
    """Installing a wheel does this, and has done it for the peers."""
    compileall.compile_dir(Path(ogive.__file__).parent, quiet=1)


def measure(*arguments: object) -> Cost:
    """Of Python with these arguments."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    return Cost(*map(float, subprocess.check_output(command).split()))


def best_costs(commands: dict[str, list[object]], rounds: int) -> dict[str, Cost]:
    """Each one's least time and most memory. They take turns, and any far behind drop out."""
    costs = {name: measure(*command) for name, command in commands.items()}
    second_best = sorted(cost.seconds for cost in costs.values())[:2][-1]
    close = [name for name, cost in costs.items() if cost.seconds < 2 * second_best]
    for _ in range(rounds - 1):
        for name in close:
            seconds, megabytes = measure(*commands[name])
            best = costs[name]
            costs[name] = Cost(min(best.seconds, seconds), max(best.megabytes, megabytes))
    return costs
