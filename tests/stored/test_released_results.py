"""Today's results for some tables are those that the release gave, or within their bounds."""

import contextlib
import copy
import json
from pathlib import Path

import pytest

from . import tables
from .differences import assert_same

RESULTS = Path(__file__).parents[1] / "fixtures" / "results" / "format2" / "expected.json"
RELEASED = json.loads(RESULTS.read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables")
    with contextlib.chdir(path):
        tables.write_files()
    return path


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("name", tables.EXACT)
def test_exact_results_are_unchanged(name):
    assert_same(tables.EXACT[name](), RELEASED[name])


def test_logarithmic_edges_are_the_released_ones_rounded():
    """`hist` counts by the decimals that it prints, and the release did not."""
    found = tables.hist_log()
    released = dict(RELEASED["hist_log"])
    assert found["edges"] == pytest.approx(released.pop("edges"), rel=1e-6)
    assert_same(found, released)


def check_quantiles(column, values, weights):
    error = column["rank_error"]
    assert error <= tables.EPSILON
    for fraction, value in column["quantiles"].items():
        below = weights[values < value].sum() / weights.sum()
        up_to = weights[values <= value].sum() / weights.sum()
        assert below < up_to, "the value never occurred"
        assert below - error - 1e-12 <= float(fraction) <= up_to + error + 1e-12


def check_frequent(frequent, values, weights):
    true_counts = weights.groupby(values).sum()
    listed = {entry["value"]: entry["count"] for entry in frequent["values"]}
    for value, count in listed.items():
        assert count <= true_counts[value] <= count + frequent["error"]
    assert true_counts.drop(list(listed)).max() <= min(listed.values()) + frequent["error"]


def check_table(found, released, frame, weights_name):
    """Checks the estimates against the rows, and removes them from `released`."""
    weights = frame[weights_name] if weights_name else frame.assign(one=1)["one"]
    for column, recorded in zip(found["columns"], released["columns"], strict=True):
        values = frame[column["name"]]
        if recorded.get("rank_error"):
            assert list(column["quantiles"]) == list(recorded["quantiles"])
            check_quantiles(column, values, weights)
            del recorded["quantiles"], recorded["rank_error"]
        elif "frequent" in recorded and not recorded["frequent"]["exact"]:
            check_frequent(column["frequent"], values, weights)
            commonest = recorded.pop("frequent")["values"][0]["value"]
            assert column["frequent"]["values"][0]["value"] == commonest


@pytest.mark.parametrize("name", tables.ESTIMATED)
def test_estimates_keep_their_bounds_and_the_rest_is_unchanged(name):
    call, weights_name = tables.ESTIMATED[name]
    found = call()
    released = copy.deepcopy(RELEASED[name])
    frame = tables.large()
    check_table(found, released, frame, weights_name)
    for group, recorded in zip(found.get("groups", []), released.get("groups", []), strict=True):
        check_table(group, recorded, frame[frame[found["by"]] == group["value"]], weights_name)
    assert released != RELEASED[name], "the table is too small to need estimates"
    assert_same(found, released)


def test_an_estimated_distance_agrees_with_the_released_bounds():
    found = tables.compare_large()
    released = copy.deepcopy(RELEASED["compare_large"])
    for result in (found, released):  # their order follows the estimates
        result["columns"].sort(key=lambda column: column["name"])
    for column, recorded in zip(found["columns"], released["columns"], strict=True):
        low, high = column["ks_bounds"]
        released_low, released_high = recorded.pop("ks_bounds")
        assert low <= column["ks"] <= high
        assert max(low, released_low) <= min(high, released_high)
        assert high - low <= 4 * tables.EPSILON
        del recorded["ks"], recorded["psi"]
    assert_same(found, released)
