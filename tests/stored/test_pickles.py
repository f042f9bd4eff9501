"""What the released builds pickled and saved opens whole, and can go on being used."""

import fnmatch
import gc
import importlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import ogive

from . import samples, states
from .command import run
from .differences import assert_same

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = ["format1", "format2"]
SUFFIXES = {"pickles": ".pickle", "saved": ".ogive"}
EXPECTED = {
    f"{folder}/{version}/{name}{suffix}": entry
    for folder, suffix in SUFFIXES.items()
    for version in FORMATS
    for name, entry in json.loads(
        (FIXTURES / folder / version / "expected.json").read_text()
    ).items()
}
USABLE = [file for file, entry in EXPECTED.items() if "after_use" in entry]
DESCRIPTIONS = fnmatch.filter(EXPECTED, "saved/*/description-*")
NAMES = sorted(path.relative_to(FIXTURES).as_posix() for path in FIXTURES.glob("pickles/*/names-*"))


def load(file):
    path = FIXTURES / file
    if states.kind_of(path.stem) in ("observer", "error"):
        pytest.importorskip("torch")
    if path.stem == "observer-pt2e":
        pytest.importorskip("torchao")
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    return ogive.load(path)


def assert_state(file, item):
    assert_same(states.state_of(Path(file).stem, item), EXPECTED[file]["state"])


def test_every_fixture_has_a_recorded_state():
    files = {
        path.relative_to(FIXTURES).as_posix()
        for folder, suffix in SUFFIXES.items()
        for path in (FIXTURES / folder).glob(f"*/*{suffix}")
    }
    assert files == {*EXPECTED, *NAMES}


@pytest.mark.parametrize("file", EXPECTED)
def test_it_opens_whole_and_can_be_stored_again(file, tmp_path):
    item = load(file)
    assert_state(file, item)
    assert repr(item)
    assert_state(file, pickle.loads(pickle.dumps(load(file))))
    if hasattr(item, "to_bytes") and Path(file).stem != "binner-unfitted":
        ogive.save(item, tmp_path / "again.ogive", keep_values=True)
        assert_state(file, ogive.load(tmp_path / "again.ogive"))


@pytest.mark.parametrize("file", USABLE)
def test_it_goes_on_as_it_did_in_the_release(file):
    found = states.state_after_use(Path(file).stem, load(file))
    assert_same(found, EXPECTED[file]["after_use"])


def test_regions_go_on_timing():
    regions = load("pickles/format2/regions.pickle")
    with regions.region("later"):
        pass
    assert {row.name: row.count for row in regions.table()} == {"load": 1, "parse": 5, "later": 1}


def test_a_recorder_records_again():
    recorder = load("pickles/format2/recorder.pickle")
    assert recorder.utilization(recorder.pauses.max() / 2).min == 0
    with recorder:
        gc.collect()
        gc.collect()
    assert len(recorder.pauses) >= 2


@pytest.mark.parametrize("file", NAMES)
def test_pickled_functions_and_classes_are_the_public_ones(file):
    module = Path(file).stem.removeprefix("names-")
    if module in ("ogive.torch", "ogive.gpu"):
        pytest.importorskip("torch")
    package = importlib.import_module(module)
    loaded = load(file)
    assert loaded
    assert loaded == {name: getattr(package, name) for name in loaded}


@pytest.mark.parametrize("file", DESCRIPTIONS)
def test_the_command_shows_a_saved_description(file):
    shown = json.loads(run("show", FIXTURES / file, "--json"))
    assert_same(shown, EXPECTED[file]["state"]["to_dict"])
    assert f"{shown['rows']:,} row" in run("show", FIXTURES / file)


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("name", ["default", "times", "weights"])
def test_saved_bins_give_the_same_codes(version, name, tmp_path):
    folder = FIXTURES / "saved" / version
    bins = folder / f"bins-{name}.json"
    pq.write_table(samples.every_type(), tmp_path / "types.parquet")
    run("bins", "apply", bins, tmp_path / "types.parquet", "-o", tmp_path / "coded.parquet")
    recorded = json.loads((folder / "codes.json").read_text())[name]
    assert states.binned_columns(bins, tmp_path / "coded.parquet") == recorded
    binner = ogive.sklearn.QuantileBinner.from_json(bins.read_text())
    assert_same(json.loads(binner.to_json()), json.loads(bins.read_text()))


def test_a_pickle_finds_a_moved_module_before_anything_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).name)"
    data = (FIXTURES / "pickles/format2/scraped.pickle").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", code], input=data)
    assert printed.decode().strip() == pickle.loads(data).name
