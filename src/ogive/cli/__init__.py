"""The `ogive` command."""

import gc

from ogive.cli.signals import interrupt_on_termination


def main() -> None:
    """Run the command line, and exit with its status."""
    # Imports make many objects and no garbage. Scanning them, as they load and again at exit,
    # would take a tenth of a short run.
    gc.set_threshold(100_000)
    from ogive.cli.commands import app

    interrupt_on_termination()
    try:
        app(prog_name="ogive")
    finally:
        gc.freeze()
