import copy
import http
import math
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import ogive
from ogive.metrics import IntervalCollector, IntervalHistogram, SizeHistogram, VersionHistogram

KIB, MIB = 2**10, 2**20
LEGACY = "BETWEEN_1024B_AND_1_MB"
ENDS = [-math.inf, -(2**63), -1, -0.0, 0.1, 1, 1.5, 2**24 + 1, 2**53 + 1, 2.0**53, 2**64, math.inf]
INSIDE = {
    "both": lambda low, x, high: low <= x <= high,
    "left": lambda low, x, high: low <= x < high,
    "right": lambda low, x, high: low < x <= high,
}


def values_near_the_ends(dtype):
    if dtype == "?":
        return np.array([True, False, True])
    if dtype[0] == "f":
        with np.errstate(over="ignore"):
            at = np.array([*map(float, ENDS), math.nan]).astype(dtype)
        return np.concatenate([at, -at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)])
    info = np.iinfo(dtype)
    near = [int(end) + step for end in ENDS[1:-1] for step in (-1, 0, 1)] + [info.min, info.max]
    return np.array([x for x in near if info.min <= x <= info.max], dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8"])
@given(
    pairs=st.lists(st.lists(st.sampled_from(ENDS), min_size=2, max_size=2).map(sorted), max_size=5),
    closed=st.sampled_from(list(INSIDE)),
)
def test_any_table_counts_as_pythons_exact_comparisons_do(dtype, pairs, closed):
    table = [(f"r{i}", *p) for i, p in enumerate(pairs) if p[0] < p[1] or closed == "both"]
    table.append(("last", 0, 2))
    values = values_near_the_ends(dtype)
    histogram = pickle.loads(pickle.dumps(IntervalHistogram(table, closed=closed).update(values)))
    known = [x for x in values.tolist() if x == x]
    holders = [[name for name, a, b in table if INSIDE[closed](a, x, b)] for x in known]
    assert histogram.to_dict() == {name: sum(name in h for h in holders) for name, *_ in table}
    assert histogram.to_slots() == [sum(h[:1] == [name] for h in holders) for name, *_ in table]
    assert (histogram.count, histogram.outside) == (len(known), holders.count([]))
    assert histogram.nan_count == values.size - len(known)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_long_masked_and_strided_input(dtype):
    values = np.random.default_rng(0).integers(0, 200, (1500, 2000)).astype(dtype)[:, ::2]
    histogram = IntervalHistogram({"low": (0, 9), "high": (100, 149)})
    histogram.update(values).update(np.ma.masked_less(values, 5)).update([None, 3]).update([])
    low, high, masked = (values < 10).sum(), (abs(values - 124.5) < 25).sum(), (values < 5).sum()
    assert histogram.to_dict() == {"low": 2 * low - masked + 1, "high": 2 * high}
    assert histogram.nan_count == masked + 1
    assert histogram.count + histogram.nan_count == 2 * values.size + 2


def test_each_size_label_starts_at_its_binary_bound():
    starts = [0, KIB, 64 * KIB, 256 * KIB, 512 * KIB, MIB, 10 * MIB, 64 * MIB, 128 * MIB, 512 * MIB]
    sizes = SizeHistogram().update([*starts, *(start - 1 for start in starts), 2**63 - 1])
    assert sizes.to_dict() == {
        "LESS_THAN_1024_B": 2,
        "BETWEEN_1024_B_AND_64_KB": 2,
        "BETWEEN_64_KB_AND_256_KB": 2,
        "BETWEEN_256_KB_AND_512_KB": 2,
        "BETWEEN_512_KB_AND_1_MB": 2,
        LEGACY: 8,
        "BETWEEN_1_MB_AND_10_MB": 2,
        "BETWEEN_10_MB_AND_64_MB": 2,
        "BETWEEN_64_MB_AND_128_MB": 2,
        "BETWEEN_128_MB_AND_512_MB": 2,
        "GREATER_THAN_512_MB": 2,
    }
    assert (sizes.count, sizes.outside, sizes.to_slots()) == (21, 1, [2] * 5 + [0] + [2] * 5)
    assert sizes.update(np.uint64(2**63)).outside == 2


def test_an_end_may_be_a_member_of_an_integer_enum():
    histogram = IntervalHistogram([("ok", http.HTTPStatus.OK, 299)]).update([199, 200])
    loaded = ogive.from_bytes(histogram.to_bytes())
    assert repr(loaded) == "<IntervalHistogram(1 interval): 2 values, 1 outside>"


def test_version_labels():
    versions = VersionHistogram().update([0, 1, 1, 2, 9, 10, 99, 100, 999, 1000, 9999, 10_000, -1])
    assert versions.to_dict() == {
        "UNVERSIONED": 1,
        "SINGLE_VERSION": 2,
        "BETWEEN_2_AND_10": 2,
        "BETWEEN_10_AND_100": 2,
        "BETWEEN_100_AND_1000": 2,
        "BETWEEN_1000_AND_10000": 2,
        "GREATER_THAN_10000": 1,
    }
    assert repr(versions) == "<VersionHistogram(7 intervals): 13 values, 1 outside>"
    assert VersionHistogram.from_slots(versions.to_slots()).to_dict() == versions.to_dict()


def test_migrated_counts_are_neither_lost_nor_doubled(tmp_path):
    old = SizeHistogram.from_slots([1, 50, 2, 3, 4, 5, 6])
    assert old.to_slots() == [1, 0, 0, 0, 0, 50, 2, 3, 4, 5, 6]
    ogive.save(old + SizeHistogram().update([2 * KIB, 100 * KIB]), tmp_path / "sizes")
    both = ogive.load(tmp_path / "sizes")
    for each in (both, SizeHistogram.from_slots(both.to_slots()), copy.deepcopy(both)):
        assert type(each) is SizeHistogram
        assert (each.to_dict()[LEGACY], each.count, sum(each.to_slots())) == (52, 73, 73)
    assert (old.count, both.merge(both).to_dict()[LEGACY]) == (71, 104)


def test_threads_lose_nothing():
    sizes = SizeHistogram()
    threads = [
        threading.Thread(target=lambda: [sizes.update(5) for _ in range(300)]) for _ in range(4)
    ]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sizes.count == 1200


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda _: IntervalHistogram([]), ValueError, "at least one"),
        (lambda _: IntervalHistogram(3), TypeError, "rows of"),
        (lambda _: IntervalHistogram([("a", 1)]), ValueError, "two ends"),
        (lambda _: IntervalHistogram({"a": 1}), ValueError, "two ends"),
        (lambda _: IntervalHistogram([(1, 1, 2)]), TypeError, "must be text"),
        (lambda _: IntervalHistogram([("a", 1, 2)] * 2), ValueError, "'a' is repeated"),
        (lambda _: IntervalHistogram([("a", 2, 1)]), ValueError, "can hold no value"),
        (lambda _: IntervalHistogram([("a", 1, 1)], closed="left"), ValueError, "no value"),
        (lambda _: IntervalHistogram([("a", 0, math.nan)]), ValueError, "can hold no value"),
        (lambda _: IntervalHistogram([("a", "0", 1)]), TypeError, "integers or floats"),
        (lambda _: IntervalHistogram([("a", 0, 1)], closed="open"), ValueError, "closed must"),
        (lambda _: SizeHistogram.from_slots([1] * 8), ValueError, "11 or 7 counts, not 8"),
        (lambda _: SizeHistogram.from_slots([-1] * 7), ValueError, "negative"),
        (lambda _: SizeHistogram.from_slots([0.5] * 7), TypeError, "integers"),
        (lambda h: h.from_slots(dict.fromkeys(range(7), 5)), TypeError, "sequence"),
        (lambda h: h.from_slots(set(range(7))), TypeError, "sequence"),
        (lambda _: IntervalHistogram([("a", False, 1)]), TypeError, "integers or floats"),
        (lambda h: h.update(["a"]), TypeError, "real numbers"),
        (lambda h: h.update(np.timedelta64(1, "s")), TypeError, "must be numbers"),
        (lambda h: h.merge(VersionHistogram()), TypeError, "SizeHistogram, not Version"),
        (lambda h: h.merge(h.from_slots([2**63 - 1, *[0] * 6])), OverflowError, "int64"),
        (
            lambda _: IntervalHistogram({"a": (0, 1)}) + IntervalHistogram({"a": (0, 2)}),
            ValueError,
            "different table",
        ),
        (lambda _: IntervalCollector("a b", ""), ValueError, "name must"),
        (lambda _: IntervalCollector("a", "", {"range": 1}), ValueError, "already in use"),
        (lambda h: IntervalCollector("a", "", {"b": 1}).add(h, b=2), ValueError, "already in use"),
        (lambda h: IntervalCollector("a", "").add(h, **{"b-c": 2}), ValueError, "label name"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, error, message):
    sizes = SizeHistogram().update(7)
    before = sizes.to_bytes()
    with pytest.raises(error, match=message):
        call(sizes)
    assert sizes.to_bytes() == before


def samples(text):
    return {
        (sample.name, *sorted(sample.labels.items())): (family.type, sample.value)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_a_registry_and_the_text_export_the_same_escaped_gauges():
    awkward = 'a"b\\n\n}é'
    photos, logs = SizeHistogram().update([5, 2000, -1]), SizeHistogram.from_slots([0, 9] + [0] * 5)
    collector = IntervalCollector("objects", "By size.\nIn \\bytes.", {"server": awkward})
    registry = CollectorRegistry()
    registry.register(collector.add(photos, bucket="photos").add(logs, bucket="l\udcffgs"))
    photos.update([3000, math.nan])
    assert samples(generate_latest(registry).decode()) == samples(collector.to_text())

    def value(name, bucket, label):
        return registry.get_sample_value(
            name, {"server": awkward, "bucket": bucket, "range": label}
        )

    assert value("objects", "photos", "BETWEEN_1024_B_AND_64_KB") == 2
    assert value("objects", "photos", LEGACY) is None
    assert value("objects_overlapping", "photos", LEGACY) == 2
    assert value("objects", "l\\xffgs", LEGACY) == 9
    assert [value("objects_unplaced", "photos", kind) for kind in ("outside", "nan")] == [1, 1]
    found = samples(collector.to_text())
    assert {kind for kind, _ in found.values()} == {"gauge"}
    assert sum(count for key, (_, count) in found.items() if key[0] == "objects") == 3 + 9
    with pytest.raises(ValueError, match="Duplicated"):
        Gauge("objects_unplaced", "Taken.", registry=registry)


def test_label_sets_past_the_limit_are_summed():
    collector, two = IntervalCollector("n", "", max_series=1), IntervalHistogram({"low": (0, 1)})
    collector.add(two.update([0, 1]), user="a").add(two, user="a")
    with pytest.warns(RuntimeWarning, match="max_series=1"):
        collector.add(two, user="b")
    assert collector.add(two, user="c").to_text().splitlines()[2:] == [
        'n{user="a",range="low"} 2',
        'n{user="__overflow__",range="low"} 4',
    ]


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")
def test_promtool_accepts_the_text():
    collector = IntervalCollector("objects", "By\nsize.", {"path": '"\\\n\r\x1b\udcff'})
    text = collector.add(SizeHistogram().update([1, -1])).to_text()
    checked = subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=False)
    assert checked.returncode == 0


def test_only_a_registry_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client.core", None)
    collector = IntervalCollector("versions", "Help.").add(VersionHistogram().update(1))
    assert 'versions{range="SINGLE_VERSION"} 1\n' in collector.to_text()
    with pytest.raises(ModuleNotFoundError, match=r"pip install '\.\[metrics\]'"):
        list(collector.collect())
