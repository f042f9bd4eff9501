"""Lazy frames, datasets and records."""

import collections
import dataclasses
import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.described import assert_describes
from tests.helpers.requests import describe_with

FRAME = pd.DataFrame(
    {"^x.y$": np.arange(3000) / 8, "w": np.arange(3000) % 4 + 1, "key": list("abc") * 1000}
)
TABLE = pa.Table.from_pandas(FRAME, preserve_index=False)
SOURCES = {
    "lazy frame": lambda table: pl.from_arrow(table).lazy(),
    "dataset": ds.dataset,
    "scanner": lambda table: ds.dataset(table).scanner(),
    "list": lambda table: table.to_pylist(),
    "generator": lambda table: iter(table.to_pylist()),
}
LAZY = ["lazy frame", "dataset", "scanner"]


@pytest.mark.parametrize("kind", SOURCES)
def test_each_source_gives_its_table(kind):
    assert_describes(ogive.describe(SOURCES[kind](TABLE)), FRAME)
    options = {"columns": "^x.y$", "by": "key", "weights": "w"}
    found = describe_with(Sizes(batch_rows=700), SOURCES[kind](TABLE), **options)
    for key, rows in FRAME.groupby("key"):
        mean = np.average(rows["^x.y$"], weights=rows.w)
        assert found.groups[key]["^x.y$"].mean == pytest.approx(mean)


@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_table_with_no_rows_keeps_its_types(kind):
    found = ogive.describe(SOURCES[kind](TABLE.slice(0, 0)))
    assert (found.rows, [found[name].type for name in found]) == (0, ["float", "integer", "text"])


@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_table_takes_no_array_of_weights(kind):
    with pytest.raises(TypeError, match="name of a column"):
        ogive.describe(SOURCES[kind](TABLE), weights=FRAME.w)


def test_a_lazy_frame_computes_only_the_columns_wanted_and_passes_on_errors():
    query = pl.LazyFrame({"x": [1, 2], "word": ["a", "b"]}).with_columns(pl.col("word").cast(int))
    assert ogive.describe(query, columns="x")["x"].max == 2
    with pytest.raises(pl.exceptions.InvalidOperationError):
        ogive.describe(query)


def test_a_dataset_reads_only_the_columns_wanted_and_keeps_its_filter(tmp_path):
    pq.write_to_dataset(TABLE.append_column("word", TABLE["key"]), tmp_path, partition_cols=["key"])
    schema = pa.schema({"w": pa.int64(), "word": pa.int64(), "key": pa.string()})
    dataset = ds.dataset(tmp_path, schema, partitioning="hive").filter(ds.field("w") > 2)
    found = ogive.describe(dataset, columns="w", by="key")
    assert (found.rows, found["w"].min, found.groups["a"].rows) == (1500, 3, 500)
    with pytest.raises(pa.ArrowInvalid):
        ogive.describe(dataset)


@dataclasses.dataclass(slots=True)
class User:
    age: int
    home: object = None


Visit = collections.namedtuple("Visit", "user pages")


def test_records_of_every_kind_may_be_nested_and_lack_keys():
    records = [
        None,
        {"user": None, "pages": 1},
        Visit(User(30, {"city": "Oslo"}), 2),
        {"user": {"age": 50}, "late": 0.5, "never": None},
        {"user": {}},
    ]
    found = describe_with(Sizes(batch_rows=2), records)
    counts = {name: found[name].count for name in found}
    assert counts == {"pages": 2, "user.age": 2, "user.home.city": 1, "late": 1, "never": 0}
    assert (found.rows, found["user.age"].mean, found["user.age"].missing) == (5, 40, 3)


def test_the_values_of_records_keep_their_types():
    zone = datetime.timezone(datetime.timedelta(hours=2))
    columns = {
        "code": ["007", "3.10", "NA"],
        "big": [2**63, 1, None],
        "number": [1, np.float32(2.5), float("nan")],
        "flag": [True, False, None],
        "when": [datetime.datetime(2024, 1, 1, 2, tzinfo=zone), datetime.date(2023, 1, 1), None],
        "price": [decimal.Decimal("1.25"), None, 2],
        "tags": [["a"], ["a"], ["b", "c"]],
        "mixed": [1, "a", 1],
    }
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for rows in (1, 100):
        found = describe_with(Sizes(batch_rows=rows), records)
        types = " ".join(found[name].type for name in found)
        assert types == "text integer float boolean datetime float text text"
        assert set(dict(found["code"].frequent())) == {"007", "3.10", "NA"}
        assert (found["big"].max, found["number"].count, found["price"].min) == (2**63, 2, 1.25)
        assert found["when"].max == np.datetime64("2024-01-01")
        assert found["tags"].frequent()[0] == ("['a']", 2)
        assert found["mixed"].frequent() == [("1", 2), ("a", 1)]


def test_keys_that_read_alike_stay_separate():
    found = ogive.describe([{"a.b": 1, "a": {"b": 2}, 3: 3, "3": 4}], weights=[2])
    assert [found[name].max for name in found] == [1, 2, 3, 4]


def test_bad_records():
    with pytest.raises(TypeError, match="item 1 is of type int"):
        ogive.describe([{"a": 1}, 2])
    endless = {}
    endless["self"] = endless
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        ogive.describe([endless])


def test_plain_tuples_are_still_a_matrix():
    assert list(ogive.describe([(1, 2), (3, 4)])) == ["0", "1"]
