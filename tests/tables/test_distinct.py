"""Distinct counts, lengths, zeros and the commonest numbers, against Python's own sets."""

import collections
import random

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import ogive
from ogive import _core
from ogive.readers.options import Sizes
from tests.helpers.paths import FIXTURES
from tests.helpers.requests import describe_with

MOST_EXACT = 65_536


def table_with(distinct, rows, seed=0):
    """Each column has that many different values, in an order of its own."""
    rng = np.random.default_rng(seed)

    def numbers():
        return rng.permutation(np.arange(rows) % distinct)

    return pa.table(
        {
            "integer": numbers() * 7919 - 10**6,
            "float": numbers() / 8 + 0.0625,
            "time": (numbers() * 61).astype("M8[s]"),
            "text": [f"user{number}@example.org" for number in numbers()],
        }
    )


def write_json(table, path):
    table.to_pandas().to_json(path, orient="records", lines=True, date_format="iso")


WRITERS = [pa.csv.write_csv, pq.write_table, pa.feather.write_feather, write_json]


@pytest.mark.slow
@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("distinct", [5000, MOST_EXACT, MOST_EXACT + 1])
def test_counts_are_exact_up_to_the_limit_in_every_format_and_split(write, distinct, tmp_path):
    table = table_with(distinct, 90_000)
    paths = [tmp_path / name for name in "abc"]
    for path, part in zip(paths, [table[:10], table[10:70_000], table[70_000:]], strict=True):
        write(part, path)
    write(table, tmp_path / "whole")
    for found in (ogive.describe(paths), ogive.describe(tmp_path / "whole")):
        for name in table.column_names:
            assert found[name].distinct_exact == (distinct <= MOST_EXACT)
            slack = 0 if distinct <= MOST_EXACT else 0.02 * distinct
            assert abs(found[name].distinct - distinct) <= slack


def merged_at_random(parts, rng):
    while len(parts) > 1:
        rng.shuffle(parts)
        parts.append(parts.pop() + parts.pop())
    return parts[0]


@pytest.mark.slow
def test_the_estimate_is_within_two_percent_for_any_seed_and_tree_of_merges():
    errors = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        distinct = int(10 ** rng.uniform(4.85, 5.6))
        first = int(rng.integers(0, 10**12))
        values = np.arange(first, first + distinct) if seed % 2 else rng.normal(size=distinct)
        rows = rng.permutation(np.append(values, values[: distinct // 3]))
        cuts = np.sort(rng.integers(1, rows.size, 5))
        parts = [ogive.describe({"x": part}) for part in np.split(rows, cuts)]
        parts[::2] = [ogive.from_bytes(part.to_bytes()) for part in parts[::2]]
        found = merged_at_random(parts, random.Random(seed))["x"]
        assert not found.distinct_exact
        assert found.distinct == ogive.describe({"x": rows})["x"].distinct
        errors.append(found.distinct / distinct - 1)
    assert np.abs(errors).max() < 0.02
    assert abs(np.mean(errors)) < 0.002


@pytest.mark.parametrize("seed", range(8))
def test_an_estimate_is_never_above_the_count(seed):
    column = ogive.describe({"x": np.arange(70_000) + seed * 10**6})["x"]
    assert 0.98 * 70_000 <= column.distinct <= 70_000


@pytest.mark.parametrize("distinct", [5000, 30_000])
def test_a_saved_result_keeps_the_exact_counts_of_a_file(distinct, tmp_path):
    pa.csv.write_csv(table_with(distinct, distinct + 1000), tmp_path / "t")
    found = ogive.describe(tmp_path / "t")
    for _ in range(2):
        found = ogive.from_bytes(found.to_bytes())
        assert {(found[name].distinct, found[name].distinct_exact) for name in found} == {
            (distinct, True)
        }
    assert (found + found)["float"].distinct == pytest.approx(distinct, rel=0.02)


def test_floats_at_the_limits_of_integers_have_the_documented_fingerprints(isa):
    def mixed(word):
        state = (word + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return ((state ^ state >> 31) + word) % 2**64

    sizes = [0, 5e-324, 0.5, 1, 2**52 - 0.5, 2**53, 2**63 - 1024, 2**63, 2**64, 1e300, np.inf]
    values = np.tile(np.concatenate([sizes, np.negative(np.array(sizes, float))]), 3).astype(float)
    words = [
        int(value) % 2**64 if abs(value) < 2**63 and value % 1 == 0 else bits ^ 0x6A09E667F3BCC908
        for value, bits in zip(values.tolist(), values.view(np.uint64).tolist(), strict=True)
    ]
    found = np.empty(values.size, np.uint64)
    _core.fingerprint_numbers(values, found)
    assert found.tolist() == list(map(mixed, words))


def test_saved_fingerprints_are_still_those_of_their_values(isa):
    table = {"delay": [4, None, 9], "carrier": ["UA", "AA", None], "empty": [None] * 3}
    merged = ogive.load(FIXTURES / "format4" / "description.ogive") + ogive.describe(table)
    assert (merged["delay"].distinct, merged["carrier"].distinct) == (2, 2)
    assert merged["carrier"].frequent() == [("AA", 2), ("UA", 2)]


def test_a_saved_result_keeps_its_exact_count_and_stays_small():
    found = ogive.describe(table_with(60_000, 60_000).select(["text"]))
    saved = found.to_bytes()
    assert len(saved) < 50_000
    loaded = ogive.from_bytes(saved)
    assert (loaded["text"].distinct, loaded["text"].distinct_exact) == (60_000, True)
    twice = (loaded + loaded)["text"]
    assert not twice.distinct_exact and twice.distinct == pytest.approx(60_000, rel=0.02)


@pytest.mark.parametrize(
    "first, second, distinct",
    [
        ([1, 2, 0], [2.0, 2.5, -0.0], 4),
        (np.int8([1, -1]), np.int64([-1, 300]), 3),
        (np.float32([0.5, 0.1]), [0.5, 0.1], 3),
        ([np.inf, 1.0], [-np.inf, np.inf, np.nan], 3),
        (np.array(["2024-01-02"], "M8[D]"), np.array(["2024-01-02", "2024-01-03"], "M8[ms]"), 2),
        ([1, 20], ["20", "x", "y", "z"], 5),
    ],
)
def test_a_value_is_one_value_in_any_type(first, second, distinct):
    parts = [ogive.from_bytes(ogive.describe({"x": each}).to_bytes()) for each in (first, second)]
    column = (parts[0] + parts[1])["x"]
    assert (column.distinct, column.distinct_exact) == (distinct, True)


def test_spellings_of_a_number_are_one_value(tmp_path):
    (tmp_path / "t").write_text("x\n1.5\n1.50\n15e-1\n2\n2.0\n")
    assert ogive.describe(tmp_path / "t")["x"].distinct == 2


def test_rows_without_weight_do_not_count():
    found = ogive.describe({"x": [0, 0, 1, 2], "t": list("abbc")}, weights=[2, 0.5, 1, 0])
    assert (found["x"].distinct, found["x"].zeros, found["t"].distinct) == (2, 2.5, 2)


@pytest.mark.parametrize("columns, is_exact", [(100, True), (101, False)])
def test_a_wide_table_estimates_sooner(columns, is_exact):
    values = np.arange(20_000)
    table = {f"c{place}": values % (20_000 if place else 8192) for place in range(columns)}
    found = describe_with(Sizes(batch_rows=10_000), table)
    assert (found["c0"].distinct, found["c0"].distinct_exact) == (8192, True)
    assert found["c1"].distinct_exact == is_exact
    assert found["c1"].distinct == pytest.approx(20_000, rel=0.02)


def test_lengths_count_characters():
    words = ["Köln", "東京", "a" * 500, "🙂", "Köln"]
    column = ogive.describe({"x": [*words, None]})["x"]
    assert column.lengths == {"min": 1, "mean": sum(map(len, words)) / 5, "max": 500}


def test_the_fraction_that_is_true():
    assert ogive.describe({"x": [True, False, None, False]})["x"].fraction_true == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize("size", [500, 300_000])
def test_the_commonest_numbers_are_within_their_bound(size):
    rng = np.random.default_rng(size)
    values = np.where(rng.random(size) < 0.3, rng.integers(0, 3, size), rng.normal(size=size))
    column = ogive.describe({"x": values})["x"]
    truth = collections.Counter(values.tolist())
    assert {value for value, _ in column.frequent(3)} == {0, 1, 2}
    assert column.frequent_error <= (0 if size < 1000 else 0.002 * size)
    for value, count in column.frequent(3):
        assert 0 <= truth[value] - count <= column.frequent_error
    assert column.zeros == truth[0]


@pytest.mark.parametrize("version", ["format1", "format2"])
def test_what_the_release_saved_merges_with_the_new_figures_unknown(version):
    old = ogive.load(FIXTURES / version / "description.ogive")
    kinds = {name: old[name].type for name in old}
    cells = {"integer": [1, 2], "float": [0.5, 0.0], "text": ["a", "b"]}
    assert set(kinds.values()) >= {"float", "text"}
    table = {name: cells.get(kind, [None, None]) for name, kind in kinds.items()}
    weights = {old.weights: [1, 1]} if old.weights else {}
    new = ogive.describe(table | weights, columns=list(old), weights=old.weights)
    for found in (old, old + new, new + old):
        for figures in found.to_dict()["columns"]:
            if not old[figures["name"]].count:
                continue
            assert (figures["distinct"], figures["distinct_exact"]) == (None, False)
            assert figures.get("zeros") is None and figures.get("lengths") is None
        assert "unique" not in [finding.kind for finding in found.findings]
