"""Many small files share a task, and many groups share a budget of memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.command import run
from tests.helpers.described import assert_describes
from tests.helpers.oracles import true_rank_error
from tests.helpers.requests import describe_with

SPANS = Sizes(span_files=4)


def write_parts(folder, suffix="parquet"):
    frame = pd.DataFrame({"x": np.arange(110) / 4, "w": 1, "word": ["a", "b"] * 55})
    for index in range(11):
        part = frame[10 * index : 10 * index + 10]
        getattr(part, f"to_{suffix}")(folder / f"{index:02}", index=False)
    return frame


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_small_files_give_the_same_bytes_on_any_threads(tmp_path, suffix):
    frame = write_parts(tmp_path, suffix)
    found = describe_with(SPANS, tmp_path, threads=3)
    assert_describes(found, frame)
    assert found.to_bytes() == describe_with(SPANS, tmp_path, threads=1).to_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.assign(w=-1), "weights must be finite"),
        (lambda part: part.drop(columns="w"), "there is no column 'w'"),
    ],
)
def test_a_fault_in_a_span_names_its_own_file(tmp_path, change, message):
    write_parts(tmp_path)
    change(pd.read_parquet(tmp_path / "07")).to_parquet(tmp_path / "07", index=False)
    with pytest.raises(ValueError, match=f"/07: .*{message}"):
        describe_with(SPANS, tmp_path, weights="w")


def test_a_stray_in_a_span_names_its_own_file(tmp_path):
    write_parts(tmp_path, "csv")
    (tmp_path / "07").write_text("x,w,word\n1,1,a\noops,1,b\n")
    assert describe_with(SPANS, tmp_path).notes[0].endswith(f"on line 3 of {tmp_path / '07'}.")


def grouped_rows(rows):
    rng = np.random.default_rng(0)
    words = pa.DictionaryArray.from_arrays(
        (rng.zipf(1.3, rows) % 3000).astype("i4"), [f"w{n}" for n in range(3000)]
    )
    return pa.table({"k": rng.integers(0, 20, rows), "x": rng.lognormal(size=rows), "word": words})


@pytest.mark.parametrize("budget", [400_000, 1_500_000])
def test_groups_beyond_the_budget_keep_the_looser_bounds_that_they_report(budget):
    table = grouped_rows(400_000)
    sizes = Sizes(batch_rows=30_000, grouping_bytes=1_000_000, group_budget_bytes=budget)
    found = describe_with(sizes, table, by="k", threads=3)
    assert found.to_bytes() == describe_with(sizes, table, by="k", threads=1).to_bytes()
    (note,) = found.notes
    bound = float(note.partition("up to ")[2].partition(";")[0])
    assert found["x"].rank_error <= 0.001 < bound < 0.05
    saved = found.to_bytes(keep_values=True)
    merged = ogive.from_bytes(saved) + describe_with(sizes, table[:0], by="k")
    assert merged.notes == [note]
    for key, rows in table.to_pandas().groupby("k"):
        group = merged.groups[str(key)]
        values = rows.x.to_numpy()
        column = group["x"]
        assert (column.count, column.min, column.max) == (len(rows), values.min(), values.max())
        assert true_rank_error(column.sketch, values) <= column.rank_error <= bound
        low, high = column.quantile_bounds(0.999)
        assert low <= np.quantile(values, 0.999, method="inverted_cdf") <= high
        kept = dict(group["word"].frequent(9999))
        shortfalls = [count - kept.get(word, 0) for word, count in rows.word.value_counts().items()]
        assert min(shortfalls) >= 0 and max(shortfalls) <= group["word"].frequent_error


def test_groups_within_the_budget_keep_the_error_that_was_asked_for():
    found = ogive.describe(grouped_rows(200_000), by="k")
    assert not found.notes and all(each["x"].rank_error <= 0.001 for each in found.groups.values())


def test_the_groups_take_no_more_memory_for_more_rows():
    sizes = Sizes(batch_rows=30_000, grouping_bytes=1_000_000, group_budget_bytes=600_000)
    held = []
    for rows in (100_000, 1_000_000):
        table = grouped_rows(rows)
        describe_with(sizes, table[:10], by="k")
        tracemalloc.start()
        found = describe_with(sizes, table, by="k", threads=1)
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert found.rows == rows
    assert max(held) < 2 * sizes.group_budget_bytes + 500_000  # with the whole table's own


def test_long_text_in_a_dictionary_is_never_decoded_all_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes = np.arange(40_000, dtype="i4") % 4
    texts = pa.DictionaryArray.from_arrays(codes, [letter * 5000 for letter in "abcd"])
    pq.write_table(pa.table({"k": codes, "text": texts}), "t", store_schema=False)
    default = pa.default_memory_pool()
    watched = pa.proxy_memory_pool(default)
    pa.set_memory_pool(watched)
    try:
        assert run("describe", "t", "--by", "k", "--threads", 1).exit_code == 0
        run("bins", "fit", "t", "-o", "bins.json")
        assert run("bins", "apply", "bins.json", "t", "-o", "coded", "--threads", 1).exit_code == 0
    finally:
        pa.set_memory_pool(default)
    assert 0 < watched.max_memory() < 100_000_000  # half of the decoded column
    assert pq.read_metadata("coded").num_rows == 40_000
    KEPT_POOLS.append(watched)


# Arrow frees a buffer through the pool that gave it, which must therefore never go.
KEPT_POOLS = []
