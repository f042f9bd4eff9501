"""Binary strings, UUIDs and JSON are text."""

import collections
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from ogive.readers.options import Sizes
from tests.helpers.requests import describe_with

VALUES = ["café".encode(), b"caf\xe9", rb"caf\xe9", rb"C:\x", None, b"caf\xe9", b""]
SHOWN = {"café": 1, r"caf\xe9": 2, r"caf\\xe9": 1, r"C:\x": 1, "": 1}


@pytest.mark.parametrize("batch_rows", [1, 2, 100])
@pytest.mark.parametrize(
    "kind",
    [pa.binary(), pa.large_binary(), pa.binary_view(), pa.dictionary(pa.int8(), pa.binary())],
    ids=str,
)
def test_bytes_are_text_whatever_the_batches(kind, batch_rows):
    table = pa.table({"b": pa.array(VALUES, kind), "x": range(len(VALUES))})
    found = describe_with(Sizes(batch_rows=batch_rows), table)
    assert (dict(found["b"].frequent()), found["b"].missing) == (SHOWN, 1)
    grouped = describe_with(Sizes(batch_rows=batch_rows), table, by="b")
    assert grouped.groups[r"caf\xe9"]["x"].mean == 3


@given(st.lists(st.lists(st.sampled_from([b"\\", b"xe9", b"\xe9", b"\xc3", b"\xa9", b"\n", b"n"]))))
def test_no_two_values_are_merged(pieces):
    values = [b"".join(each[:4]) for each in pieces]
    found = ogive.describe(pa.table({"b": pa.array(values, pa.binary())}))
    counts = sorted(count for _, count in found["b"].frequent(100))
    assert counts == sorted(collections.Counter(values).values())


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_parquet_uuids_json_and_fixed_bytes(tmp_path, batch_rows):
    one, two = uuid.UUID(int=2**127 + 5), uuid.UUID(bytes=b"sixteen letters!")
    ids = pa.array([one.bytes, None, two.bytes, one.bytes], pa.uuid())
    documents = pa.field("json", pa.string(), metadata={"ARROW:extension:name": "arrow.json"})
    table = pa.table(
        {
            "id": ids,
            "in": pa.StructArray.from_arrays([ids], ["id"]),
            "fixed": pa.array([b"ab", b"\xff\0", None, b"ab"], pa.binary(2)),
        }
    ).append_column(documents, [['{"a": 1}', "[]", "[]", None]])
    pq.write_table(table, tmp_path / "t")
    found = describe_with(Sizes(batch_rows=batch_rows), tmp_path / "t", by="id")
    assert found["id"].frequent() == found["in.id"].frequent() == [(str(one), 2), (str(two), 1)]
    assert found["fixed"].frequent() == [("ab", 2), (r"\xff\x00", 1)]
    assert found["json"].frequent() == [("[]", 2), ('{"a": 1}', 1)]
    assert found.groups[str(one)].rows == 2
    assert ogive.describe(table.slice(2))["id"].count == 2
    assert ogive.describe(table.slice(0, 0))["id"].count == 0
