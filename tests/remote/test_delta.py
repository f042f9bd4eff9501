"""Delta tables, on a disk and in S3. The oracle is deltalake's own query engine."""

import datetime
import decimal
import json
import os
import sys
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from tests.helpers.command import assert_one_line, run

ROWS = pa.table(
    {
        "code": ["007", "a b/c%20=é", None, "007"],
        "x": [1, 2, 3, 4],
        "day": [datetime.date(2024, 1, day) for day in (1, 1, 2, 2)],
        "price": [decimal.Decimal("1.50")] * 4,
        "sold": [True, True, False, True],
    }
)


def with_history(path="t"):
    """Rows were overwritten and deleted, and then a column was added."""
    partitions = ["code", "day", "price", "sold"]
    deltalake.write_deltalake(path, ROWS.slice(0, 1), partition_by=partitions)
    deltalake.write_deltalake(path, ROWS, mode="overwrite")
    deltalake.DeltaTable(path).delete("x = 1")
    deltalake.DeltaTable(path).create_checkpoint()
    later = ROWS.slice(3).append_column("added", [[2.5]])
    deltalake.write_deltalake(path, later, mode="append", schema_mode="merge")
    return pa.table(deltalake.DeltaTable(path).scan())


def commit(*actions):
    version = deltalake.DeltaTable("t").version() + 1
    Path(f"t/_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def first_action(kind):
    lines = Path(f"t/_delta_log/{0:020}.json").read_text().splitlines()
    return next(action for action in map(json.loads, lines) if kind in action)


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def test_the_current_rows_and_columns_are_read():
    table = with_history()
    described = ogive.describe("t")
    assert list(described) == table.column_names
    assert (described.rows, described["x"].min, described["added"].missing) == (4, 2, 3)
    assert described.to_dict() == ogive.describe(table).to_dict()
    assert ogive.describe("t*", by="code").to_dict() == ogive.describe(table, by="code").to_dict()


@pytest.mark.slow
def test_in_s3(s3, tmp_path):
    table = with_history()
    url = s3.put_folder(tmp_path / "t")
    assert ogive.describe(url).to_dict() == ogive.describe(table).to_dict()
    assert_one_line(run("describe", f"{url}/code=007"), f"{url} is a Delta table")
    s3.fault = lambda request: 403 if "_delta_log/" in request.path else None
    assert_one_line(run("describe", url), f"{url}: the Delta log cannot be read")


def test_hist_and_bins_apply():
    table = with_history()
    assert sum(json.loads(run("hist", "t", "added", "--json").stdout)["counts"]) == 1
    assert run("bins", "fit", "t", "--columns", "x,added", "-o", "bins.json").exit_code == 0
    assert run("bins", "apply", "bins.json", "t", "-o", "coded.parquet").exit_code == 0
    coded = pq.read_table("coded.parquet").sort_by([("x", "ascending"), ("added", "ascending")])
    assert coded["added"].to_pylist() == [255, 255, 0, 255]
    carried = ["code", "day", "price", "sold"]
    expected = sorted(table.select(["x", *carried]).to_pylist(), key=lambda row: row.pop("x"))
    assert coded.select(carried).to_pylist() == expected


def test_a_column_that_the_log_does_not_list_is_left_out():
    deltalake.write_deltalake("t", ROWS.select(["x"]))
    (path,) = Path("t").glob("*.parquet")
    pq.write_table(pa.table({"_change_type": [{"a": 1}], "x": [5]}), path)
    assert list(ogive.describe("t")) == ["x"]


def test_a_table_with_no_rows():
    deltalake.write_deltalake("t", ROWS)
    deltalake.DeltaTable("t").delete()
    described = ogive.describe("t")
    assert (described.rows, list(described)) == (0, ROWS.column_names)


def test_a_file_that_has_gone_is_an_error():
    deltalake.write_deltalake("t", ROWS)
    (path,) = Path("t").glob("*.parquet")
    os.remove(path)
    assert_one_line(run("describe", "t"), path.name, "No such file")


def test_deletion_vectors_are_refused_only_if_there_are_some():
    deltalake.write_deltalake("t", pa.table({"x": range(30)}))
    commit(protocol("deletionVectors"))
    assert ogive.describe("t").rows == 30
    add = first_action("add")["add"]
    # The rows 3, 4, 7, 11, 18 and 29, as a portable Roaring bitmap in Z85.
    inline = "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": 44, "cardinality": 6}
    removal = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit({"remove": removal}, {"add": add | {"deletionVector": vector}})
    assert_one_line(run("describe", "t"), "deletion vectors", "scan()")
    assert ogive.describe(deltalake.DeltaTable("t").scan()).rows == 24


def test_column_mapping_is_refused():
    deltalake.write_deltalake("t", pa.table({"x": [1]}))
    metadata = first_action("metaData")["metaData"]
    schema = json.loads(metadata["schemaString"])
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "x"}
    schema["fields"][0] |= {"name": "renamed", "metadata": mapping}
    settings = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"}
    changed = metadata | {"schemaString": json.dumps(schema), "configuration": settings}
    commit({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}, {"metaData": changed})
    assert_one_line(run("describe", "t"), "column mapping")


def test_other_features_and_damaged_logs_are_refused():
    deltalake.write_deltalake("t", ROWS)
    commit(protocol("typeWidening"))
    assert_one_line(run("describe", "t"), "ypeWidening")
    Path(f"t/_delta_log/{1:020}.json").write_text('{"add": {"pa')
    assert_one_line(run("describe", "t"), "the Delta log cannot be read")


def test_an_absent_extra_says_what_to_install(monkeypatch):
    Path("t/_delta_log").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.delitem(sys.modules, "ogive.readers.delta", raising=False)
    monkeypatch.delattr("ogive.readers.delta", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"pip install '\.\[delta\]'"):
        ogive.describe("t")
