"""Runs the `ogive` command in this process, as `python -m ogive` would."""

import contextlib
import io
import os
import runpy
from unittest import mock

# The command tunes its process with these, which must not reach the other tests.
PROCESS_SETTINGS = ["gc.freeze", "gc.set_threshold", "signal.signal"]


def run(*arguments):
    """What the command printed. It must succeed."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.ExitStack() as stack:
        for name in PROCESS_SETTINGS:
            stack.enter_context(mock.patch(name))
        stack.enter_context(mock.patch.dict(os.environ))
        stack.enter_context(mock.patch("sys.argv", ["ogive", *map(str, arguments)]))
        stack.enter_context(contextlib.redirect_stdout(output))
        try:
            runpy.run_module("ogive", run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, arguments
    output.flush()
    return output.buffer.getvalue().decode()
