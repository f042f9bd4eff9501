"""Run as `python -m benchmarks [SECTION...]`. Prints Markdown tables."""

import argparse
import os
import platform
import subprocess
import sys
from importlib import metadata

SECTIONS = ["histograms", "operators", "streaming", "binning", "threads", "tables", "extremes"]
SECTIONS += ["merging", "calibration", "quantization", "latencies", "utilization", "cluster"]
SECTIONS += ["gate", "family", "builds"]
PEERS = """numpy scipy pygram11 fast-histogram boost-histogram ihist fastpercentile torch
datasketches pandas polars duckdb pyarrow scikit-learn lightgbm xgboost-cpu xgboost onnx onnxruntime
prometheus-client ddsketch hdrhistogram dask distributed dask-histogram evidently"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")

    from ogive.arrays.kernels import ISA

    print(
        f"{platform.machine()}, {os.cpu_count()} cores, {ISA}, Python {platform.python_version()}"
    )
    versions = {
        each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()
    }
    print(", ".join(f"{name} {versions[name]}" for name in PEERS.split() if name in versions))
    sys.stdout.flush()
    # A process for each, since some peers take their thread count when they are imported.
    for section in sections:
        code = f"from benchmarks import {section}; {section}.run()"
        if status := subprocess.run([sys.executable, "-u", "-c", code]).returncode:
            raise SystemExit(status)


if __name__ == "__main__":
    main()
