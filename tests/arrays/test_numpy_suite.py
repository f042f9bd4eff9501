"""NumPy's own histogram tests, from its installed wheel, run on ogive."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

SUITE = Path(np.__file__).parent / "lib/tests/test_histograms.py"
SWAP = """
import numpy as np
import pytest

import ogive

NAMES = ["histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


@pytest.fixture(autouse=True)
def swapped(request, monkeypatch):
    for name in NAMES:
        monkeypatch.setattr(np, name, getattr(ogive, name))
        monkeypatch.setattr(request.module, name, getattr(ogive, name), raising=False)
"""


def test_numpys_histogram_tests_pass_with_ogive_swapped_in(tmp_path):
    (tmp_path / "swap.py").write_text(SWAP)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "swap", "-p", "no:cacheprovider"]
    command += ["--noconftest", "--import-mode=importlib", "-c", os.devnull, str(SUITE)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= 65
