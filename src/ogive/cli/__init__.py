"""The `ogive` command."""

import gc
import os

from ogive._support.cores import usable_cores
from ogive.cli.signals import interrupt_on_termination


def main() -> None:
    """Run the command line, and exit with its status."""
    # Imports make many objects and no garbage. Scanning them, as they load and again at exit,
    # would take a tenth of a short run.
    gc.set_threshold(100_000)
    # Arrow sizes its pool by this when it loads, and would otherwise ignore a CPU quota.
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
    # No command multiplies matrices in NumPy, and OpenBLAS's idle threads spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ogive.cli.commands import app

    interrupt_on_termination()
    try:
        app(prog_name="ogive")
    finally:
        gc.freeze()
