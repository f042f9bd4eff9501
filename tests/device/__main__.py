"""Runs the checks on the card, or under TRITON_INTERPRET=1 in the interpreter."""

import argparse
import json
import traceback
from pathlib import Path

import torch

from ogive.gpu.kernels.launching import IS_INTERPRETED
from tests.device import arrays, exchange, states  # noqa: F401 - they register their checks
from tests.device.interpreting import Watch
from tests.device.tools import CHECKS

parser = argparse.ArgumentParser(prog="python -m device", description=__doc__)
parser.add_argument("names", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
parser.add_argument("--report", type=Path, help="where to write the failures and launches, as JSON")
given, watch, failures = parser.parse_args(), Watch(), {}
if IS_INTERPRETED:
    watch.install()
elif not torch.cuda.is_available():
    parser.error("there is no CUDA card; set TRITON_INTERPRET=1 to use the interpreter")
for name in given.names or CHECKS:
    try:
        CHECKS[name]("cpu" if IS_INTERPRETED else "cuda")
        failures[name] = None
    except Exception:
        failures[name] = traceback.format_exc()
    print(name, f"FAILED\n{failures[name]}" if failures[name] else "passed", flush=True)
if given.report:
    report = {"failures": failures, "launches": list(watch.launches.values())}
    given.report.write_text(json.dumps(report))
raise SystemExit(any(failures.values()))
