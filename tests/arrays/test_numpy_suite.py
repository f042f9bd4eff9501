"""NumPy's and SciPy's own tests, from their installed wheels, run on ogive."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.paths import ROOT

pytestmark = pytest.mark.slow

NUMPY = Path(np.__file__).parent


def passes_with_ogive(names, tests, chosen=""):
    """How many of the tests pass with these names swapped. None may fail."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.arrays.swapped", "--assert=plain"]
    command += ["-p", "no:cacheprovider", "--noconftest", "--import-mode=importlib", "--tb=short"]
    command += ["-c", os.devnull, "-k", chosen, *map(str, tests)]
    environment = os.environ | {
        "OGIVE_SWAPPED": names,
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    return int(re.search(r"(\d+) passed", run.stdout)[1])


def test_numpys_histogram_tests_pass_with_ogive_swapped_in():
    names = "histogram histogram2d histogram_bin_edges histogramdd"
    assert passes_with_ogive(names, [NUMPY / "lib/tests/test_histograms.py"]) >= 65


def test_numpys_tests_of_percentiles_medians_and_codes_pass():
    classes = {
        "test_function_base": ["TestPercentile", "TestMedian", "TestDigitize", "TestBincount"],
        "test_nanfunctions": [
            f"TestNanFunctions_{name}" for name in ("Median", "Percentile", "Quantile")
        ],
    }
    tests = [f"{NUMPY}/lib/tests/{file}.py::{name}" for file in classes for name in classes[file]]
    names = "percentile median nanquantile nanpercentile nanmedian digitize bincount"
    assert passes_with_ogive(names, tests) >= 700


def test_numpys_searchsorted_tests_pass():
    files = [
        NUMPY / f"_core/tests/test_{name}.py" for name in ("multiarray", "numeric", "regression")
    ]
    assert passes_with_ogive("searchsorted", files, "searchsorted") >= 16


def test_scipys_tests_of_binned_statistic_in_one_dimension_pass():
    stats = pytest.importorskip("scipy.stats")
    file = Path(stats.__file__).parent / "tests/test_binned_statistic.py"
    assert passes_with_ogive("binned_statistic", [file], "not 2d and not dd and not gh14332") >= 16
