"""Files that change while they are read, and files that were joined with `cat`."""

import gzip
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import ogive
from ogive.cli.commands import app
from ogive.readers.options import Sizes
from ogive.readers.paths import expand
from ogive.tables import hist
from ogive.tables.describe import state_of_files
from ogive.tables.description import Description
from ogive.tables.hist_edges import Binning
from ogive.tables.settling import SettledTable
from tests.helpers.requests import request_with

ROWS = 300_000
REQUEST = request_with(
    Sizes(block_bytes=1 << 18, batch_rows=1 << 17, small_file_bytes=0), threads=1
)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoded(kind, values, name="x"):
    buffer = io.BytesIO()
    values = np.asarray(values)
    if kind == "csv":
        return "".join(f"{value}\n" for value in [name, *values.tolist()]).encode()
    if kind == "gzip":
        return gzip.compress(encoded("csv", values), 0, mtime=0)
    if kind == "npy":
        np.save(buffer, values)
    elif kind == "npz":
        np.savez(buffer, x=values)
    elif kind == "safetensors":
        entry = {"dtype": "I64", "shape": values.shape, "data_offsets": [0, values.nbytes]}
        header = json.dumps({name: entry}).encode()
        buffer.write(len(header).to_bytes(8, "little") + header + values.tobytes())
    elif kind == "parquet":
        options = {"compression": "none", "use_dictionary": False, "write_page_index": True}
        pq.write_table(pa.table({name: values}), buffer, **options)
    else:
        table = pa.table({name: values})
        opener = pa.ipc.new_stream if kind == "stream" else pa.ipc.new_file
        with opener(buffer, table.schema) as writer:
            writer.write_table(table, 50_000)
    return buffer.getvalue()


def stored(data):
    """A file from long ago, so that any write shows in its time, however coarse the clock."""
    Path("t").write_bytes(data)
    os.utime("t", (1e9, 1e9))


def append(data):
    with open("t", "ab") as file:
        file.write(data)


def once(change):
    """A progress callback. On one thread, it runs between one piece and the next."""
    pending = [change]
    return lambda *_: pending and pending.pop()()


def describe_during(change, source="t"):
    return Description(SettledTable(state_of_files(expand([source]), REQUEST, once(change))))


def piped(data):
    result = CliRunner().invoke(app, ["describe", "--json"], data)
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


KINDS = ["csv", "gzip", "stream", "arrow", "parquet", "npy", "npz", "safetensors"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_shrinks_is_an_error(kind):
    data = encoded(kind, np.arange(ROWS) % 9)
    stored(data)
    kept = len(data) * 3 // 4
    with pytest.raises(ValueError, match=f"t: the file shrank from {len(data):,} to {kept:,}"):
        describe_during(lambda: os.truncate("t", kept))


def test_standard_input_from_a_file_that_shrinks_is_an_error(monkeypatch):
    stored(encoded("csv", np.arange(ROWS)))
    with open("t") as file, pytest.raises(ValueError, match="standard input: the file shrank"):
        monkeypatch.setattr(sys, "stdin", file)
        describe_during(lambda: os.truncate("t", 1_000_000), "-")


def test_a_trace_that_shrinks_is_an_error(monkeypatch):
    from ogive.metrics.traces import trace

    stored(json.dumps([{"ph": "X", "name": "a", "ts": 0, "dur": 1}] * 20_000).encode())
    shrink = once(lambda: os.truncate("t", 500_000))
    monkeypatch.setattr(trace, "Trace", lambda stream, _, read=trace.Trace: read(stream, shrink))
    assert "t: the file shrank" in CliRunner().invoke(app, "trace t").stderr


@pytest.mark.parametrize("more", [0, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_written_again_is_an_error(kind, more):
    stored(encoded(kind, np.full(ROWS, 1)))
    later = encoded(kind, np.full(ROWS + more, 2))
    with pytest.raises(ValueError, match=r"t: the file (was written again|grew).* while it was"):
        describe_during(lambda: Path("t").write_bytes(later))


def test_a_parquet_file_that_is_replaced_is_an_error():
    stored(encoded("parquet", [1, 1]))
    Path("new").write_bytes(encoded("parquet", [2, 2]))
    with pytest.raises(ValueError, match="t: the file was written again"):
        describe_during(lambda: os.replace("new", "t"))


def test_a_text_file_that_is_moved_away_is_read_to_its_end():
    stored(encoded("csv", np.arange(ROWS)))
    assert describe_during(lambda: os.rename("t", "t.1")).rows == ROWS


@pytest.mark.parametrize(("start", "rest"), [(b"7654321\n", b""), (b"76", b"54321\n")])
def test_text_that_grows_is_read_to_the_end_of_the_line_that_it_had_reached(start, rest):
    stored(encoded("csv", np.arange(ROWS)) + start)
    described = describe_during(lambda: append(rest + b"-1\n-2"))
    assert (described.rows, described["x"].min, described["x"].max) == (ROWS + 1, 0, 7654321)
    assert described.notes == [
        "t grew while it was read, and the rows that were added are left out."
    ]


def test_a_line_that_is_still_being_written_is_an_error():
    stored(encoded("csv", np.arange(ROWS)) + b"76")
    with pytest.raises(ValueError, match="last line is unfinished"):
        describe_during(lambda: append(b"54"))


def test_both_passes_read_the_same_rows():
    def hist_with_a_change_between_passes(change):
        stored(b"x\n1\n2\n3\n")
        # The first pass has one task, and only that pass reports progress.
        return hist.from_files(expand(["t"]), REQUEST, Binning(None, None, False), once(change))

    assert hist_with_a_change_between_passes(lambda: append(b"2\n")).counts.tolist() == [1, 1, 1]
    for later in (b"x\n1\n", b"x\n3\n3\n3\n", b"x\n3\n3\n3\n3\n", b""):
        with pytest.raises(ValueError, match="while it was read"):
            hist_with_a_change_between_passes(lambda later=later: Path("t").write_bytes(later))


def test_a_worker_reads_the_file_that_the_client_saw():
    distributed = pytest.importorskip("distributed")
    from ogive.dask import files as remote
    from ogive.dask.cluster import Cluster

    def describe_with_a_change_after_the_split(kind, change):
        stored(encoded(kind, [1, 2]))
        split = remote._split

        def changing(*arguments):
            shares = split(*arguments)
            change()
            return shares

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(remote, "_split", changing)
            return remote.state_of_files(Cluster(client), expand(["t"]), REQUEST, lambda *_: None)

    settings = {"processes": False, "protocol": "tcp://", "n_workers": 1, "threads_per_worker": 1}
    with distributed.Client(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", **settings
    ) as client:
        assert describe_with_a_change_after_the_split("csv", lambda: append(b"3\n")).rows == 2
        with pytest.raises(ValueError, match="t: the file changed while it was read"):
            later = encoded("parquet", [3, 4])
            describe_with_a_change_after_the_split("parquet", lambda: Path("t").write_bytes(later))


@pytest.mark.parametrize("kind", ["stream", "npy"])
def test_joined_streams_and_arrays_are_one_table(kind):
    parts = [np.arange(3), np.arange(0), np.arange(3, 70_000), np.arange(70_000, 70_002)]
    pieces = [encoded(kind, part) for part in parts]
    whole = piped(encoded(kind, np.concatenate(parts)))
    for data in (b"".join(pieces), b"".join(map(gzip.compress, pieces))):
        stored(data)
        for found in (ogive.describe("t").to_dict(), piped(data)):
            assert found["rows"] == 70_002
            assert found["columns"][0]["histogram"] == whole["columns"][0]["histogram"]


@pytest.mark.parametrize("kind", ["stream", "npy"])
def test_bins_apply_writes_every_joined_part(kind):
    stored(encoded(kind, [1, 2]) + encoded(kind, [3]))
    assert CliRunner().invoke(app, "bins fit t -o bins.json").exit_code == 0
    assert CliRunner().invoke(app, "bins apply bins.json t -o coded.parquet").exit_code == 0
    assert pq.read_table("coded.parquet")[0].to_pylist() == [0, 1, 2]


def test_appended_matrices_keep_their_rows_together():
    first, second = np.array([[1, 0], [2, 1]]), np.asfortranarray([[3, 1], [4, 1], [5, 0]])
    stored(encoded("npy", first) + encoded("npy", second))
    groups = ogive.describe("t", by="1").groups
    assert {label: group["0"].mean for label, group in groups.items()} == {"0": 3, "1": 3}
    assert [group.rows for group in groups.values()] == [2, 3]


@pytest.mark.parametrize(
    ("kind", "rest", "cause"),
    [
        ("parquet", encoded("parquet", [3, 4]), "several Parquet files joined"),
        ("parquet", encoded("parquet", np.arange(500)), "several Parquet files joined"),
        ("parquet", encoded("parquet", np.arange(0)), "several Parquet files joined"),
        ("arrow", encoded("arrow", [3, 4]), "several Arrow files joined"),
        ("arrow", encoded("arrow", np.arange(0)), "several Arrow files joined"),
        ("npz", encoded("npz", [3, 4]), "several zip files joined"),
        ("npz", encoded("npy", [3, 4]), "more bytes follow the end of this zip"),
        ("safetensors", encoded("safetensors", [3, 4]), "bytes follow the last tensor"),
        ("npy", b"3\n", "2 bytes follow the array"),
        ("npy", encoded("npy", [[3, 4]]), "several arrays, whose columns differ"),
        ("npy", encoded("npy", [3, 4])[:-1], "truncated"),
        ("stream", b"3\n", "not another stream"),
        ("stream", encoded("stream", [3], "y"), "'x' (int64) where a later one has 'y' (int64)"),
        ("stream", encoded("stream", [0.5]), "'x' (int64) where a later one has 'x' (double)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_joined_files_are_refused(kind, rest, cause):
    data = encoded(kind, [1, 2]) + rest
    stored(data)
    assert cause in CliRunner().invoke(app, "describe t").stderr
    assert cause in piped(gzip.compress(data))


def test_joined_batches_are_refused():
    pytest.importorskip("onnxruntime")
    from ogive.onnx.batches import _read_file

    stored(encoded("npz", [1]) * 2)
    with pytest.raises(ValueError, match="several zip files joined"):
        _read_file("t")


def test_magic_bytes_among_the_values_are_no_join():
    """The page index leaves a gap before the footer, within which a join could lie."""
    table = pa.table({"x": ["PAR1PAR1"] * 2000})
    pq.write_table(table, "t", row_group_size=10, compression="none", write_page_index=True)
    assert ogive.describe("t")["x"].frequent() == [("PAR1PAR1", 2000)]
