"""Compression, archives, ORC, SQLite and sharded models."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import random
import sqlite3
import struct
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from safetensors.numpy import save as safetensors_bytes

import ogive
from ogive.readers.files import heading_of
from ogive.readers.options import ReadOptions, Sizes
from ogive.readers.paths import expand
from tests.helpers.command import assert_one_line, run
from tests.helpers.described import assert_describes
from tests.helpers.requests import describe_with
from tests.helpers.spreadsheets import Sheet, cells_of, ods, xls, xlsb, zipped
from tests.helpers.untidy import saved

FRAME = pd.DataFrame(
    {"x": np.arange(60) ** 2 / 8, "w": np.arange(60) % 4 + 1, "key": list("abc") * 20}
)
TABLE = pa.Table.from_pandas(FRAME, preserve_index=False)
CSV = FRAME.to_csv(index=False).encode()
SHEET = Sheet(cells_of([list(FRAME), *FRAME.to_numpy().tolist()]))
ORC = saved(lambda buffer: orc.write_table(TABLE, buffer))
PARQUET = saved(lambda buffer: pq.write_table(TABLE, buffer))


def pzstd(data):
    """Each frame follows a skippable one, which gives its size."""
    frame = pa.compress(data, "zstd", asbytes=True)
    return struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame


def database(script="", frame=None):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        if frame is not None:
            frame.to_sql("t", connection, index=False)
        connection.executescript(script)
        return connection.serialize()


COMPRESSORS = {"gzip": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zstd": pzstd}
FORMATS = {
    **{name: compress(CSV) for name, compress in COMPRESSORS.items()},
    "zip": zipped({"t.csv": CSV}),
    "zipped JSON": zipped({"t": FRAME.to_json(orient="records")}, zipfile.ZIP_LZMA),
    "zipped Parquet": zipped({"t.parquet": PARQUET}),
    "zipped gzip": zipped({"t.csv.gz": gzip.compress(CSV)}, zipfile.ZIP_STORED),
    "zipped ods": zipped({"t.ods": ods(s=SHEET)}),
    "xls": xls(s=SHEET),
    "xlsb": xlsb(s=SHEET),
    "ods": ods(s=SHEET),
    "ORC": ORC,
    "ORC with zstd": saved(lambda buffer: orc.write_table(TABLE, buffer, compression="zstd")),
    "SQLite": database(frame=FRAME),
    "SQLite in xz": lzma.compress(database(frame=FRAME)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


@pytest.fixture
def read(path):
    def describe(content, **options):
        path.write_bytes(content)
        return ogive.describe(path, **options)

    return describe


def output(*arguments, stdin=None):
    result = run(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_every_command_reads_a_file_and_a_pipe(kind, read, path, tmp_path):
    assert_describes(read(FORMATS[kind]), FRAME)
    small = Sizes(batch_rows=7, object_cells=20)
    grouped = describe_with(small, path, columns=["x"], by="key", weights="w")
    for key, rows in FRAME.groupby("key"):
        assert grouped.groups[key]["x"].mean == pytest.approx(np.average(rows.x, weights=rows.w))
    for source, stdin in ((path, None), ("-", FORMATS[kind])):
        drawn = json.loads(output("hist", source, "x", "--json", stdin=stdin))
        assert drawn["counts"] == np.histogram(FRAME.x, drawn["edges"])[0].tolist()
        output("bins", "fit", source, "--columns", "w", "-o", tmp_path / "bins", stdin=stdin)
        output("bins", "apply", tmp_path / "bins", source, "-o", tmp_path / "out", stdin=stdin)
        coded = pq.read_table(tmp_path / "out").to_pydict()
        assert coded == FRAME.assign(w=FRAME.w - 1).to_dict("list")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_one_line(kind, path):
    content = FORMATS[kind]
    for size in (20, len(content) // 2, len(content) - (600 if kind == "xls" else 1)):
        path.write_bytes(content[:size])
        assert_one_line(run("describe", path), f"{path}: ")


@pytest.mark.parametrize("kind", ["bz2", "xz", "zip", "zipped JSON", "SQLite", "ORC"])
def test_damage_is_never_a_traceback_or_a_short_table(kind, read):
    rng = random.Random(0)
    for _ in range(40):
        content = bytearray(FORMATS[kind])
        content[rng.choice(np.flatnonzero(content[10:])) + 10] ^= 1 << rng.randrange(8)
        with contextlib.suppress(ValueError):
            # SQLite and ORC have no checksums.
            assert read(content, threads=1).rows == len(FRAME) or kind in ("SQLite", "ORC")


@pytest.mark.parametrize("name", COMPRESSORS)
def test_joined_streams_are_one(name, read):
    compress = COMPRESSORS[name]
    first = compress(b"x\n1\n")
    later = compress(b"2\n" * 300_000)
    assert read(first + compress(b"") + later).rows == 300_001
    for damaged in (first + later[:-3], first + b"?" + later[1:], first + later[:5]):
        with pytest.raises(ValueError):
            read(damaged)


@pytest.mark.parametrize("name", ["gzip", "bz2", "xz"])
def test_bytes_after_a_stream_are_named_unless_they_are_padding(name, read):
    content = COMPRESSORS[name](CSV)
    assert read(content + bytes(100_000) + COMPRESSORS[name](b"1,1,a\n") + bytes(4)).rows == 61
    for tail in (b"\n", b"some more bytes than a header has"):
        with pytest.raises(ValueError, match=f"the bytes that follow the {name} stream"):
            read(content + tail)


def test_a_zip_archives_only_table_is_found(read):
    litter = {"data/": "", "__MACOSX/data/._t.csv": "\0", "data/.DS_Store": "\0"}
    assert not read(zipped(litter | {"data/t.csv": CSV})).notes
    found = read(zipped({"README.txt": "Hi", "codebook.pdf": "%PDF-1.4", "licenses.csv": CSV}))
    assert found.rows == 60 and "can name 'README.txt', 'codebook.pdf'" in found.notes[0]


def test_table_names_a_member(read):
    content = zipped({"a/one.csv": "x\n1\n", "a/two.csv": "y\n2\n", "b/two.csv": "z\n3\n"})
    assert list(read(content, table="one.csv")) == ["x"]
    assert list(read(content, table="b/two.csv")) == ["z"]
    with pytest.raises(ValueError, match=r"can name 'a/one.csv', 'a/two.csv', 'b/two.csv'$"):
        read(content)
    with pytest.raises(ValueError, match=r"can name 'a/two.csv', 'b/two.csv'$"):
        read(content, table="two.csv")
    for archive in (content, FORMATS["zip"]):
        with pytest.raises(ValueError, match="holds no file 'absent'; there are"):
            read(archive, table="absent")
    inside = zipped({"d.db": database("create table a(x); create table b(y)")})
    assert list(read(inside, table="b")) == ["y"]


def test_archives_that_are_not_read(read):
    locked = bytearray(FORMATS["zip"])
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    for content, message in [
        (locked, "has a password"),
        (zipped({}), "holds no table"),
        (zipped({"README": "x\n1\n"}), "holds no table; its files are 'README'"),
        (zipped({"inner.zip": FORMATS["zip"]}), "a zip archive inside another"),
        (zipped({"t.h5": b"\x89HDF\r\n\x1a\n\0"}), "'t.h5': this is an HDF5"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content)


@pytest.mark.parametrize(
    "content", [CSV, PARQUET, ORC, saved(lambda file: np.savez(file, t=[1]))], ids=range(4)
)
def test_table_is_an_error_in_other_formats(content, path):
    path.write_bytes(content)
    assert_one_line(run("describe", path, "--table", "t"), "--table names a table of")


def test_orc_with_nested_columns_dots_and_many_stripes(read):
    points = [{"x": n, "tags": ["a"] * (n % 3)} for n in range(5000)]
    table = pa.table({"p": points, "a.b": np.random.default_rng(0).random(5000)})
    content = saved(lambda buffer: orc.write_table(table, buffer, stripe_size=1024))
    assert orc.ORCFile(pa.BufferReader(content)).nstripes > 1
    found = read(content, columns=["p.x", "p.tags[]", "a.b"])
    assert (found.rows, found["p.x"].mean, found["p.tags[]"].count) == (5000, 2499.5, 4999)
    assert found["a.b"].max == max(table["a.b"].to_pylist())


def test_orc_decodes_only_the_columns_wanted(read):
    table = pa.table({"x": [1], "far": np.array(["9999-01-01"], "M8[s]")})
    assert read(saved(lambda buffer: orc.write_table(table, buffer)), columns="x").rows == 1


def test_empty_and_joined_orc_files(read):
    found = read(saved(lambda buffer: orc.write_table(TABLE.slice(0, 0), buffer)))
    assert (found.rows, list(found)) == (0, list(FRAME))
    with pytest.raises(ValueError, match="several files joined"):
        read(ORC + ORC)


def test_sqlite_tables_and_views_are_chosen_by_name(read):
    name = 'a "b"; drop table c; --'
    quoted = '"a ""b""; drop table c; --"'
    script = f'create table {quoted}("x ""y" int, "select" int);'
    script += f"insert into {quoted} values (1, 2);"
    script += "create view Doubled as select 4 as x, 5 as x;"
    found = read(database(script))
    assert {each: found[each].max for each in found} == {'x "y': 1, "select": 2}
    assert "table= can name 'Doubled'" in found.notes[0]
    content = database(script + "create table c(id integer primary key autoincrement);")
    with pytest.raises(ValueError) as error:
        read(content)
    assert str(error.value).endswith(f"--table can name {name!r}, 'Doubled', 'c'")
    view = read(content, table="doubled")
    assert [view[each].max for each in view] == [4, 5]
    assert read(content, table=name).rows == 1 and read(content, table="c").rows == 0
    with pytest.raises(ValueError, match="there is no table 'd'; there are"):
        read(content, table="d")


def test_sqlite_values(read):
    found = read(
        database("""
            create table t(mixed, day text, data blob, latin text, big integer);
            insert into t values
                (1, '2024-01-02', x'00ff', cast(x'636166e9' as text), 9223372036854775807),
                (2.5, '2024-03-04 05:06:07', x'00ff', 'café', -9223372036854775808),
                ('oops', null, x'3132', cast(x'636166e8' as text), null),
                (4, null, x'', null, 0);
        """)
    )
    assert (found["mixed"].count, found["mixed"].strays, found["mixed"].mean) == (3, 1, 2.5)
    assert str(found["day"].max) == "2024-03-04T05:06:07"
    assert dict(found["data"].frequent()) == {"x'00ff'": 2, "x'3132'": 1, "x''": 1}
    assert set(dict(found["latin"].frequent())) == {r"caf\xe9", r"caf\xe8", "café"}
    assert (found["big"].min, found["big"].max) == (-(2**63), 2**63 - 1)


def test_a_database_is_left_as_it_is_and_its_log_is_read(tmp_path):
    folder = tmp_path / "a ?#% folder"
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder / "d")

    def rows():
        before = {each: (each.stat().st_mtime_ns, each.read_bytes()) for each in folder.iterdir()}
        count = ogive.describe(folder / "d").rows
        assert ogive.describe(tmp_path / "link").rows == count
        assert before == {each: (each.stat().st_mtime_ns, each.read_bytes()) for each in before}
        assert set(folder.iterdir()) == set(before)
        return count

    with contextlib.closing(sqlite3.connect(folder / "d")) as writer:
        writer.executescript(
            "pragma journal_mode=wal; create table t(x); insert into t values (1), (2)"
        )
        writer.execute("insert into t values (3)")
        assert (folder / "d-wal").stat().st_size and rows() == 2
        writer.commit()
        assert rows() == 3
    assert os.listdir(folder) == ["d"] and rows() == 3


def test_half_a_transaction_is_not_read(path):
    with contextlib.closing(sqlite3.connect(path)) as writer:
        writer.executescript("pragma cache_size=1; create table t(x)")
        writer.executemany("insert into t values (?)", [["long" * 500]] * 200)
        with pytest.raises(ValueError, match="in the middle of a write"):
            ogive.describe(path)


def test_databases_that_are_not_read(read):
    for content, message in [
        (database("create table t(x); drop table t"), "has no tables"),
        (database("create view v as select * from absent"), "no such table"),
        (database("create view v as select abs(-9223372036854775807 - 1)"), "overflow"),
        (FORMATS["SQLite"] * 2, "several databases joined"),
        (FORMATS["SQLite"][:4096], "malformed"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content)


def model(folder, shards):
    """Writes an index that gives each tensor the shard that `shards` does."""
    (folder / "one.safetensors").write_bytes(safetensors_bytes({"a": np.float32([[1, 2], [3, 4]])}))
    (folder / "two.safetensors").write_bytes(safetensors_bytes({"b": np.int8([5, 5, 7, 7])}))
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 20}, "weight_map": shards}, indent=2))
    return index


def test_an_index_reads_its_shards_as_one_table(tmp_path):
    index = model(tmp_path, {"a": "one.safetensors", "b": "two.safetensors"})
    (tmp_path / "two.safetensors").rename(tmp_path / "blob")
    (tmp_path / "two.safetensors").symlink_to(tmp_path / "blob")
    found = ogive.describe(index)
    assert (list(found), found["a"].mean, found["b"].mean) == (["a", "b"], 2.5, 6)
    assert ogive.describe(index, by="b").groups["7"]["a"].mean == 3.5
    output("bins", "fit", index, "-o", tmp_path / "bins")
    output("bins", "apply", tmp_path / "bins", index, "-o", tmp_path / "out")
    assert pq.read_table(tmp_path / "out").to_pydict() == {"a": [0, 1, 2, 3], "b": [0, 0, 1, 1]}
    (shard,) = expand([tmp_path / "one.safetensors"])
    assert heading_of(shard, ReadOptions()).schema.is_shard
    assert_one_line(run("describe", "-", stdin=index.read_bytes()), "name the shards instead")
    assert list(ogive.describe(index.rename(tmp_path / "other.json"))) == ["a", "b"]


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("../one.safetensors", "leads outside"),
        ("{folder}/one.safetensors", "leads outside"),
        ("absent.safetensors", "No such file"),
        ("two.safetensors", "lacks the tensor 'a'"),
        (".", "not a regular file"),
    ],
)
def test_a_bad_index(tmp_path, shard, message):
    index = model(tmp_path, {"a": shard.format(folder=tmp_path)})
    assert_one_line(run("describe", index), message)


def test_a_tensor_of_an_unknown_type_is_left_out(read):
    content = safetensors_bytes({"known": np.float32([1, 3]), "odd": np.uint8([1, 2])})
    found = read(content.replace(b'"U8"', b'"F4"'))
    assert (list(found), found["known"].mean) == (["known"], 2)
    assert "'F4' is not known" in found.notes[0] and "'odd'" in found.notes[0]
    with pytest.raises(ValueError, match="no tensor has a known dtype"):
        read(content.replace(b'"U8"', b'"F4"').replace(b'"F32"', b'"X32"'))
