import csv
import decimal
import gzip
import io
import json
import statistics

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from ogive.readers.options import Sizes
from tests.helpers.described import assert_describes
from tests.helpers.oracles import DTYPES, values_of
from tests.helpers.paths import FLIGHTS
from tests.helpers.requests import describe_with

# A short CSV file spans many of these.
SMALL_BLOCKS = Sizes(sniff_bytes=64, block_bytes=256)


@pytest.fixture
def written(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def flights_table():
    options = pa.csv.ConvertOptions(strings_can_be_null=True)
    return pa.csv.read_csv(FLIGHTS, convert_options=options)


def write_ipc(opener):
    def write(table, path):
        with opener(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=333)

    return write


WRITERS = {
    "csv": lambda table, path: pa.csv.write_csv(table, path),
    "gzip": lambda table, path: path.write_bytes(gzip.compress(FLIGHTS.read_bytes())),
    "parquet": lambda table, path: pq.write_table(table, path, row_group_size=700),
    "arrow file": write_ipc(pa.ipc.new_file),
    "arrow stream": write_ipc(pa.ipc.new_stream),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_flights_in_each_format(tmp_path, kind):
    sizes = Sizes(block_bytes=50_000, span_rows=1000)
    WRITERS[kind](flights_table(), tmp_path / "no-suffix")
    description = describe_with(sizes, tmp_path / "no-suffix")
    assert_describes(description, pd.read_csv(FLIGHTS))
    kinds = [description[name].type for name in ("dep_delay", "tailnum", "time_hour")]
    assert kinds == ["integer", "text", "datetime"]
    assert (
        description.to_bytes() == describe_with(sizes, tmp_path / "no-suffix", threads=1).to_bytes()
    )


@pytest.mark.parametrize(
    "convert",
    [lambda t: t, pa.Table.to_pandas, pl.from_arrow, pa.Table.to_pydict, pa.Table.to_reader],
)
def test_flights_in_memory(convert):
    assert_describes(ogive.describe(convert(flights_table())), pd.read_csv(FLIGHTS))


@pytest.mark.parametrize("kind", ["csv", "parquet", "arrow file", "memory"])
def test_a_long_table(tmp_path, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.lognormal(size=300_000), "n": rng.integers(0, 10**6, 300_000)})
    frame.loc[::7, "x"] = np.nan
    if kind == "memory":
        assert_describes(ogive.describe(frame), frame)
    else:
        WRITERS[kind](pa.Table.from_pandas(frame), tmp_path / "t")
        assert_describes(ogive.describe(tmp_path / "t", threads=3), frame)


def test_the_documented_json(written):
    found = ogive.describe(written("delay,name\n4,a\nNA,b\n9,\n")).to_dict()
    delay, name = json.loads(json.dumps(found, allow_nan=False))["columns"]
    assert found["rows"] == 3
    frequent = {"values": [{"value": v, "count": 1} for v in "ab"], "exact": True, "error": 0}
    assert name == {
        "name": "name",
        "type": "text",
        "count": 2,
        "missing": 1,
        "frequent": frequent,
        "distinct": 2,
        "distinct_exact": True,
        "lengths": {"min": 1, "mean": 1.0, "max": 1},
    }
    assert delay == {
        "name": "delay",
        "type": "integer",
        "count": 2,
        "missing": 1,
        "infinities": 0,
        "total_weight": 2,
        "distinct": 2,
        "distinct_exact": True,
        "zeros": 0,
        "frequent": frequent | {"values": [{"value": value, "count": 1} for value in (4, 9)]},
        "min": 4,
        "max": 9,
        "mean": 6.5,
        "std": pytest.approx(12.5**0.5),
        "rank_error": 0.0,
        "quantiles": {"0.01": 4, "0.25": 4, "0.5": 4, "0.75": 9, "0.99": 9},
        "quantile_bounds": {
            "0.01": [4, 4],
            "0.25": [4, 4],
            "0.5": [4, 4],
            "0.75": [9, 9],
            "0.99": [9, 9],
        },
        "histogram": {"edges": [*range(4, 11)], "counts": [1, 0, 0, 0, 0, 1], "exact": True},
    }


def test_each_type_as_plain_data():
    table = pa.table(
        {
            "flag": [True, False, True],
            "wild": [-np.inf, 1.5, 2.5],
            "day": np.array(["2020-01-01", "2020-01-03", "NaT"], "M8[D]"),
            "wait": np.array([1500, 2500, 5000], "m8[ms]"),
            "price": [decimal.Decimal("0.10"), decimal.Decimal("0.30"), None],
            "list": [[1], None, []],
        }
    )
    found = json.loads(json.dumps(ogive.describe(table).to_dict(), allow_nan=False))["columns"]
    assert [[c.get(key) for key in ("type", "count", "min", "max", "mean")] for c in found] == [
        ["boolean", 3, 0, 1, 2 / 3],
        ["float", 3, "-Infinity", 2.5, 2.0],
        ["datetime", 2, "2020-01-01", "2020-01-03", "2020-01-02"],
        ["duration", 3, 1.5, 5, 3],
        ["float", 2, 0.1, 0.3, pytest.approx(0.2)],
        ["text", 2, None, None, None],
    ]
    assert found[1]["infinities"] == 1


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data())
def test_any_values_can_be_described_shown_and_saved(name, data):
    first, second = (ogive.describe(data.draw(values_of(name))) for _ in range(2))
    both = ogive.from_bytes((first + second).to_bytes())
    (plain,) = json.loads(json.dumps(both.to_dict(), allow_nan=False))["columns"]
    assert plain["count"] + plain["missing"] == both.rows == first.rows + second.rows
    assert sum(plain["histogram"]["counts"]) + plain["infinities"] == plain["count"]
    assert "values" in repr(both)


@pytest.mark.parametrize(
    "values",
    [
        [2**62 + step for step in (0, 3, 4, 10)],
        [1e9 + step for step in (0.25, 0.5, 0.75, 3)],
        [1e308, 1.5e308, -1e307, 3.0],
        [1e-300, 2e-300, 7e-300, 8e-300],
        [-(2**63), 2**63 - 1, 2**62, 7],
    ],
)
def test_mean_and_std_neither_cancel_nor_overflow(values):
    for description in (
        ogive.describe(values),
        ogive.describe(values[:2]) + ogive.describe(values[2:]),
    ):
        assert description["values"].mean == pytest.approx(statistics.mean(values), 1e-14, 0)
        assert description["values"].std == pytest.approx(statistics.stdev(values), 1e-14, 0)


def test_integer_weights_equal_repeats(written):
    path = written("x,t,w\n1.5,a,3\n2,b,0\n7,,2\nNA,c,1\n")
    weighted, repeated = ogive.describe(path, weights="w"), ogive.describe([1.5] * 3 + [7] * 2)
    for key in ("mean", "std", "quantiles", "histogram", "total_weight"):
        expected = repeated.to_dict()["columns"][0][key]
        assert weighted.to_dict()["columns"][0][key] == (
            pytest.approx(expected) if key in ("mean", "std") else expected
        )
    assert [(weighted[name].count, weighted[name].missing) for name in "xt"] == [(2, 1), (2, 1)]
    assert ogive.describe({"x": [1.5, 7]}, weights=[0.3, 0.2])["x"].mean == pytest.approx(3.7)


@pytest.mark.parametrize("weight", ["-1", "NA", "inf", "heavy"])
def test_bad_weights_name_the_file_and_the_column(written, weight):
    with pytest.raises(ValueError, match=r"table\.csv: column 'w': weights"):
        ogive.describe(written(f"x,w\n1,1\n2,{weight}\n"), columns=["x"], weights="w")


def test_several_files_are_one_table(written, tmp_path):
    written("a,b\n1,2\n", "part1.csv")
    written("b,a\n", "part2.csv")
    pq.write_table(pa.table({"b": [4], "a": [2.5]}), tmp_path / "part3")
    description = ogive.describe(str(tmp_path / "part*"))
    assert (description.rows, description["a"].max, description["b"].max) == (2, 2.5, 4)
    other = written("a,c\n9,9\n")
    assert list(ogive.describe([tmp_path / "part1.csv", other])) == ["a", "b", "c"]
    assert ogive.describe([tmp_path / "part1.csv", other], columns="a")["a"].max == 9


@pytest.mark.parametrize(
    ("early", "late", "kind", "count"),
    [
        ("1", "2.5", "float", 601),
        ("NA", "2", "integer", 1),
        ("1", "oops", "integer", 600),
        ("1", "true", "integer", 600),
        ("oops", "1", "text", 601),
        ("1", "$2.50", "float", 601),
        ("2020-01-01", "Jan 5 2020", "datetime", 601),
        ("1", "18446744073709551615", "integer", 601),
        ("9007199254740993", "0.5", "float", 601),
        ("2020-01-01", "2020-01-01 10:00:00.25", "datetime", 601),
        ("2020-01-01 10:00:00.5", "9999-12-31 00:00:00", "datetime", 601),
    ],
)
def test_a_late_change_of_type_reads_as_an_early_one(written, early, late, kind, count):
    rows = f"{early},0\n" * 600
    found = [
        describe_with(SMALL_BLOCKS, written(f"x,y\n{body}")).to_dict()["columns"][0]
        for body in (f"{rows}{late},0\n", f"{late},0\n{rows}")
    ]
    assert (found[0]["type"], found[0]["count"]) == (kind, count)
    for key in ("type", "count", "min", "max", "quantiles", "histogram"):
        assert found[0].get(key) == found[1].get(key)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x\n1\n2\noops\n3\n", "'oops' on line 4"),
        ("x\n1\noops\n", "'oops' on line 3 among its numbers"),
        ("x\n2020-01-01\n2020-01-02\nsoon\n", "'soon' on line 4"),
        ("x\n2020-01-01T00:00Z\n2020-01-01T00:00\n", "without one are taken to be in UTC"),
        ("x\n31/01/24\n", "years of two digits"),
        ("x\n5%\n", "12% is read as 12"),
        ("x\n$5\n6 €\n", "mixes $ and €"),
        ("x\n2020-01-01T00:00+09:00\n", "shown in UTC"),
    ],
)
def test_a_reading_that_may_surprise_gets_a_note(written, text, words):
    (note,) = ogive.describe(written(text)).to_dict()["notes"]
    assert "'x'" in note and words in note


def test_hexadecimal_numbers_do_not_wrap(written):
    description = ogive.describe(written("x,y\n0xFFFFFFFFFFFFFFFF,-1\n0x10,2\n"))
    assert (description["x"].min, description["x"].max, description["y"].min) == (16, 2**64 - 1, -1)


def test_the_spelling_of_weights_does_not_matter():
    found = [ogive.describe([1, 2], weights=w)["values"].std for w in ([1, 3], [1.0, 3.0])]
    assert found == pytest.approx([statistics.stdev([1, 2, 2, 2])] * 2)
    assert ogive.describe([1, 2], weights=[0.5, 0.5])["values"].std == pytest.approx(0.5**0.5)


def test_unusual_columns_in_memory_all_appear():
    description = ogive.describe(
        {
            "complex": [1j, np.nan],
            "sparse": pd.Series(pd.arrays.SparseArray([2.5, np.nan])),
            "mixed": pd.Series(pd.Categorical([1, "a"])),
            "wide": pl.Series([7, None], dtype=pl.Int128),
            "words": ["a", np.nan],
            "big": pd.Series([2**53 + 1, np.nan], dtype=object),
            "price": pd.Series([decimal.Decimal("1.5"), None]),
        }
    )
    assert [(c["count"], c.get("max")) for c in description.to_dict()["columns"]] == [
        *[(1, None), (1, 2.5), (2, None), (1, 7), (1, None), (1, 2**53 + 1), (1, 1.5)]
    ]


def test_a_stream_of_batches_is_not_collected():
    held = []

    def batches():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch([pa.repeat(1.5, 100_000)], ["x"])

    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.float64()}), batches())
    assert ogive.describe(reader, threads=1).rows == 4_000_000
    assert max(held) - held[0] < 12_000_000  # of 32 MB


def test_parquet_types_that_could_be_misread(tmp_path):
    table = pa.table(
        {
            "end": np.array(["2020-01-01", "9999-12-31"], "M8[us]"),
            "id": pa.array([decimal.Decimal(2**60 + n) for n in (1, 2)], pa.decimal128(38, 0)),
            "word": ["a", None],
        }
    )
    encoding = {"use_dictionary": False, "column_encoding": {"word": "DELTA_BYTE_ARRAY"}}
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True, **encoding)
    description = ogive.describe(tmp_path / "t")
    assert description["end"].max == np.datetime64("9999-12-31")
    assert (description["id"].min.item(), description["word"].missing) == (2**60 + 1, 1)


def test_parquet_checksums_are_verified(tmp_path):
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    pq.write_table(pa.table({"x": np.arange(5000)}), tmp_path / "t", **options)
    data = bytearray((tmp_path / "t").read_bytes())
    data[5000] ^= 1
    (tmp_path / "t").write_bytes(data)
    with pytest.raises(ValueError, match="checksum"):
        ogive.describe(tmp_path / "t")


def test_weights_stored_in_another_order_are_refused(tmp_path):
    cube = np.arange(8).reshape(2, 2, 2)
    np.savez(tmp_path / "a.npz", x=np.asfortranarray(cube), w=cube)
    with pytest.raises(ValueError, match="'x' is stored in another order"):
        ogive.describe(tmp_path / "a.npz", weights="w")


def test_mixed_time_units_say_when_the_histogram_is_approximate():
    seconds = np.arange(0, 10**7, 100).astype("M8[s]")
    both = ogive.describe(seconds) + ogive.describe(seconds.astype("M8[ms]"))
    (plain,), (note,) = both.to_dict()["columns"], both.to_dict()["notes"]
    assert not plain["histogram"]["exact"] and "rank error" in note
    assert sum(plain["histogram"]["counts"]) == 200_000
    assert both["values"].mean == np.datetime64(4_999_950, "s")


@given(
    rows=st.lists(st.tuples(st.text('ab,"\r\n ', max_size=30), st.integers(0, 99)), min_size=1),
    ending=st.sampled_from(["\r\n", "\n", "\r"]),
    inches=st.booleans(),
)
def test_blocks_never_split_a_quoted_field(written, rows, ending, inches):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["two\nlines", "n"])
    for row in rows * 5:
        writer.writerow(row)
        text.write(f"5'10\",0{ending}" * inches)
    description = describe_with(SMALL_BLOCKS, written(text.getvalue()), threads=1)
    assert list(description) == ["two\nlines", "n"]
    assert description.rows == description["n"].count == len(rows) * 5 * (1 + inches)
    assert description["n"].max == max(number for _, number in rows)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("\ufeffa,b\r\n1,2", ["a", "b"], 1),
        ("a\tb, c\n1\t2\n", ["a", "b, c"], 1),
        ('"a,b";c\n1;2\n', ["a,b", "c"], 1),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"], 1),
        ("1.5\n2\n3\n", ["column_1"], 3),
        (",0,1\n0,5,6\n", ["column_1", "0", "1"], 1),
        ("a, b \n1, 2\n", ["a", "b"], 1),
        ("P(a|b)\n1\n2\n", ["P(a|b)"], 2),
        ("a,b\n1,2\n  \n3,4\n", ["a", "b"], 2),
        ("a,b\n", ["a", "b"], 0),
        ("a,b\n\n\n", ["a", "b"], 0),
    ],
)
def test_headers(written, text, names, rows):
    description = ogive.describe(written(text))
    assert (list(description), description.rows) == (names, rows)
    assert bool(description.to_dict()["notes"]) == text.startswith(("1.5", ",0"))


def test_parquet_columns_with_awkward_names(tmp_path):
    columns = [pa.array([{"b": 1}]), pa.array([2]), pa.array([3]), pa.array([4])]
    pq.write_table(pa.table(columns, ["a", "a.b", "x", "x"]), tmp_path / "t")
    description = ogive.describe(tmp_path / "t", weights="x_2")
    assert [description[name].max for name in ("a.b", "x", "x_2")] == [2, 3, 4]
    assert (description["a"].type, description["a"].count) == ("text", 1)


MATRIX = np.random.default_rng(1).integers(1, 999, (140_000, 3))


@pytest.mark.parametrize(
    "array",
    [
        MATRIX,
        np.asfortranarray(MATRIX),
        MATRIX.astype(">f8"),
        np.rec.fromarrays(MATRIX.T, names="0,1,2"),
    ],
)
def test_a_matrix_has_columns(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    for source in (array, tmp_path / "a.npy"):
        assert_describes(ogive.describe(source), pd.DataFrame(MATRIX, columns=list("012")))
        mean = ogive.describe(source, columns=["2"], weights="1")["2"].mean
        assert mean == pytest.approx(np.average(MATRIX[:, 2], weights=MATRIX[:, 1]))


def test_npz_members_may_differ_in_shape(tmp_path):
    arrays = {"v": np.arange(5), "m": np.ones((3, 2)), "cube": np.ones((2, 2, 2)), "s": ["a", "b"]}
    np.savez_compressed(tmp_path / "a.npz", **arrays, none=np.empty(0))
    description = ogive.describe(tmp_path / "a.npz")
    counts = {name: description[name].count for name in description}
    assert counts == {"v": 5, "m[0]": 3, "m[1]": 3, "cube": 8, "s": 2, "none": 0}
    with pytest.raises(ValueError, match="has 3 rows, but its weights have 5"):
        ogive.describe(tmp_path / "a.npz", weights="v")


def test_a_refused_merge_changes_nothing():
    description = ogive.describe({"a": [1], "b": np.array([0], "M8[ns]")})
    before = description.to_bytes()
    for other, message in [
        (ogive.describe({"a": [1]}), "lacks 'b'"),
        (ogive.describe({"a": [1], "b": [1]}, epsilon=0.1), "epsilon"),
        (ogive.describe({"a": [1], "b": [1]}, weights="a"), "weights"),
        (ogive.describe({"a": [1], "b": np.array(["9999"], "M8[s]")}), "column 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            description.merge(other)
    description["a"].sketch.update(5)
    assert description.to_bytes() == before


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ({"a": [1]}, {"columns": ["b"]}, ValueError, "no column 'b'; there are 'a'"),
        ({"a": [1]}, {"weights": "w"}, ValueError, "no column 'w'"),
        ({"a": [1]}, {"weights": [1, 2]}, ValueError, "weights has 2 values"),
        ({"a": [1], "b": [1, 2]}, {}, ValueError, "column 'b' has 2 values"),
        ([pd.DataFrame({"a": [1]})], {}, TypeError, "list of tables"),
        ({"a": [1]}, {"epsilon": 2}, ValueError, "epsilon"),
        ({}, {}, ValueError, "no columns"),
        (object(), {}, TypeError, "source must be"),
        (pl.LazyFrame({"a": [1]}), {"weights": [1]}, TypeError, "name of a column"),
        (FLIGHTS, {"weights": [1]}, TypeError, "name of a column"),
        ("absent.csv", {}, FileNotFoundError, "absent.csv"),
    ],
)
def test_bad_input(source, options, error, message):
    with pytest.raises(error, match=message):
        ogive.describe(source, **options)
