"""Running a script as a process of its own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, sys
import numpy as np, prometheus_client
from ogive.metrics import *

def in_child(work):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
"""


def start_script(folder, code):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env=os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_script(folder, code):
    with start_script(folder, code) as process:
        printed, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return printed
