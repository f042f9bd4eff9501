import json
import os
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

import ogive
from ogive._support.errors import OgiveValueError
from ogive.formats import container
from tests.helpers.paths import FIXTURES
from tests.helpers.saved_files import SAVED, signed


def with_header(header, payload=b"", version=1):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    prefix = container.MAGIC + struct.pack("<IIQ", version, len(text), len(payload))
    return signed(prefix + text + payload)


def test_every_format_version_has_fixtures():
    versions = {path.parent.name for path in SAVED}
    assert versions == {f"format{n}" for n in range(1, container.VERSION + 1)}


class TestEachVersion:
    """fixtures/write.py shows what went into each file."""

    @pytest.fixture(autouse=True, params=sorted({path.parent.name for path in SAVED}))
    def version(self, request):
        self.folder = FIXTURES / request.param

    def load(self, name):
        return ogive.load(self.folder / f"{name}.ogive")

    def test_histogram(self):
        histogram = self.load("histogram").update(0.5)
        assert [part.tolist() for part in histogram.to_numpy()] == [[3, 3.5], [0, 1, 3]]
        assert histogram.variances().tolist() == [5, 9.25]
        assert (histogram.underflow, histogram.overflow, histogram.nan_count) == (1, 4, 1)

    def test_dynamic_histogram(self):
        counts, edges = self.load("dynamic").update(np.datetime64(9, "D")).to_numpy()
        assert counts.tolist() == [1, 2, 1] and edges.dtype == "M8[D]"
        assert edges.astype(int).tolist() == [0, 4, 8, 12]

    def test_sketch(self):
        sketch = self.load("sketch")
        assert (sketch.count, sketch.total_weight, sketch.epsilon) == (20_002, 20_005, 0.05)
        assert (sketch.min, sketch.max) == (-7, 19_999) and 0 < sketch.rank_error <= 0.05
        assert abs(sketch.quantile(0.5) - 10_000) <= 20_005 * sketch.rank_error + 5

    def test_description(self):
        description = self.load("description")
        assert (description.rows, list(description)) == (3, ["delay", "carrier", "empty"])
        delay = description.merge(description)["delay"]
        assert (delay.count, delay.missing, delay.mean, delay.quantile(0.75)) == (4, 2, 6.5, 9)
        assert (description["carrier"].type, description["empty"].missing) == ("text", 6)

    def test_accumulators(self):
        for accumulator in (self.load("accumulator"), self.load("accumulators")["age"]):
            assert accumulator.get_buckets(5)[1].tolist() == [1, 2, 3]
            assert accumulator.flush(5, 6)
            assert accumulator.get_buckets(6)[1].tolist() == [7, 7, 9]

    @pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
    def test_binner(self):
        folder, cut = self.folder, np.float32(0.3)
        from_json = ogive.sklearn.QuantileBinner.from_json((folder / "bins.json").read_text())
        assert from_json.transform([[0.3], [float(cut)]]).tolist() == [[0], [1]]
        for binner in (self.load("binner"), pickle.loads((folder / "binner.pickle").read_bytes())):
            assert binner.boundaries_ == [cut]
            assert binner.partial_fit([[5], [6], [7], [8]]).boundaries_ == [5]

    def test_calibrator(self):
        calibrator = self.load("calibrator").observe("w", [[0.5, 7]], channel_axis=-1)
        assert calibrator.ranges("average_min_max")["w"].max.tolist() == [0.4, 6]
        assert calibrator.ranges("min_max")["x"][:2] == (-3e38, 4)
        found = {each.name: each for each in calibrator.diagnose()}
        assert (found["x"].count, found["x"].mask_count, found["x"].nan_count) == (6, 1, 1)
        assert found["w"].infinity_count == 1 and -1.1 < found["x"].range_min < -0.9

    def test_pickle(self):
        sketch = pickle.loads((self.folder / "sketch.pickle").read_bytes())
        assert sketch.to_bytes() == self.load("sketch").to_bytes()


def test_groups_strays_and_frequent_values_in_version_2():
    description = ogive.load(FIXTURES / "format2" / "groups.ogive")
    assert {label: each.rows for label, each in description.groups.items()} == {"UA": 3, None: 1}
    united = (description + description).groups["UA"]
    assert (united["delay"].max, united["delay"].strays) == (9, 2)
    assert united["gate"].frequent() == [("A", 4), ("B", 2)]


def test_a_log_histogram_in_version_2():
    logs = ogive.load(FIXTURES / "format2" / "logs.ogive")
    assert logs.edges.tolist() == [-4, -2, 0.5, 1, 2, 4, 8, 16, 32]
    assert logs.values(flow=True).tolist() == [0, 1, 2, 3.5, 0, 0, 0, 0, 4, 1]
    assert logs.variances().tolist() == [1, 4, 9.25, 0, 0, 0, 0, 16]
    assert (logs.count, logs.nan_count, logs.min, logs._state.body.sum) == (6, 1, -3, 79.75)
    assert (logs.scale, logs.update(100).scale, logs.update(1e-3).scale) == (0, -1, -2)


def test_interval_histograms_in_version_2():
    intervals, sizes, versions = (
        ogive.load(FIXTURES / "format2" / f"{name}.ogive")
        for name in ("intervals", "sizes", "versions")
    )
    assert intervals.update([-(2**62), 2**53, 2**53 + 1]).to_dict() == {
        "cold": 2,
        "mild": 1,
        "far": 1,
    }
    assert (intervals.outside, intervals.nan_count) == (2, 1)
    assert sizes.update(0).to_slots() == [2, 1, 0, 0, 0, 50, 2, 0, 0, 0, 3] and sizes.outside == 1
    assert versions.update(10_000).to_slots() == [1, 2, 0, 1, 0, 0, 1]


def test_text_saved_in_version_1_has_no_frequent_values():
    old, new = (ogive.load(FIXTURES / f"format{n}" / "description.ogive") for n in (1, 2))
    assert new["carrier"].frequent() and not (new + old)["carrier"].frequent()


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_truncation_and_flipped_bit_is_refused(path):
    data = path.read_bytes()
    for position in range(0, len(data), len(data) // 500 + 1):
        flipped = bytearray(data)
        flipped[position] ^= 1 << position % 8
        for damaged in (data[:position], flipped):
            with pytest.raises(ValueError, match="saved"):
                ogive.from_bytes(damaged)
    with pytest.raises(ValueError, match="more bytes"):
        ogive.from_bytes(data + b"\0")


def leaves(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from leaves(value)


@pytest.mark.slow
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_wrong_fields_under_a_right_checksum_are_refused_or_harmless(path):
    kind, fields = container.unpack(path.read_bytes())
    refused = 0
    for parent, key in list(leaves(fields)):
        original = parent[key]
        wrongs = [None, -1, 0, 10**30, 0.5, "i1", "M8[s]", True, [], {}]
        if isinstance(original, np.ndarray) and original.size:
            wrongs += [
                original[:-1],
                original[::-1],
                -original,
                original * 0,
                original.astype("f4"),
            ]
            wrongs += [original * np.nan]
        for wrong in wrongs:
            parent[key] = wrong
            try:
                loaded = ogive.from_bytes(container.pack(kind, fields))
            except OgiveValueError as error:
                assert "corrupted" in str(error)
                refused += 1
            else:
                if kind == "QuantileBinner":
                    assert repr(ogive.from_bytes(loaded.to_bytes()))
                elif kind == "Calibrator":
                    assert not loaded.names or (loaded + loaded).diagnose()
                elif "Accumulator" in kind:
                    assert loaded.flush(5, 6) is not None
                else:
                    assert repr(loaded + loaded)
        parent[key] = original
    assert refused > (10 if list(fields) == ["counts"] else 100)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not data saved by ogive"),
        (b"a,b\n1,2\n", "not data saved by ogive"),
        (with_header({}, version=99), "version 99, newer.*upgrade"),
        (with_header({"kind": "Teapot", "fields": {}}), "'Teapot'"),
        (with_header({"$array": "f8", "length": 2**40}), "runs past the end"),
        (with_header({"$array": "f8", "length": -1}), "runs past the end"),
        (with_header({"$array": "O", "length": 1}, bytes(8)), "unknown dtype"),
        (with_header({"$array": "M8[zz]", "length": 1}, bytes(8)), "corrupted"),
        (with_header(b"[" * 100_000), "header"),
        (container.MAGIC + struct.pack("<IIQ", 1, 2**32 - 1, 2**62), "truncated"),
    ],
    ids=range(10),
)
def test_bad_bytes_fail_without_a_large_allocation(data, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            ogive.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "state"
    ogive.save(ogive.QuantileSketch().update(1), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*state"):
        ogive.save(ogive.QuantileSketch().update(2), path)
    assert ogive.load(path).max == 1
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    ogive.save(ogive.QuantileSketch().update(3), link)
    assert link.is_symlink() and ogive.load(target).max == 3
    assert target.stat().st_mode & 0o777 == 0o600


def test_wrong_arguments(tmp_path):
    with pytest.raises(TypeError, match="obj must be"):
        ogive.save(tmp_path / "swapped", ogive.QuantileSketch())
    with pytest.raises(TypeError, match="data must be bytes"):
        ogive.from_bytes("text")
