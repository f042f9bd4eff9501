"""Files that the caller has opened."""

import contextlib
import gzip
import io
import os
import tempfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.readers.paths import inputs_of
from ogive.readers.streams import OpenFile

TABLE = pa.table({"x": [1, 2, 4], "name": ["é", "ü", "é"]})
TEXT = "x,name\n1,é\n2,ü\n4,é\n"
WHOLE = f"not, the, table\n{TEXT}"


def written(path, content):
    path.write_bytes(content)
    return path


def temporary(_):
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115
    file.write(WHOLE.encode())
    file.seek(0)
    return file


def pipe(_):
    reading, writing = os.pipe()
    with open(writing, "w", encoding="utf-8") as file:
        file.write(WHOLE)
    return open(reading, "rb")


OPENERS = {
    "binary": lambda path: written(path, WHOLE.encode()).open("rb"),
    "unbuffered": lambda path: written(path, WHOLE.encode()).open("rb", 0),
    "text": lambda path: written(path, WHOLE.encode("utf-16")).open(encoding="utf-16"),
    "BytesIO": lambda _: io.BytesIO(WHOLE.encode()),
    "StringIO": lambda _: io.StringIO(WHOLE),
    "gzip": lambda path: gzip.open(written(path, gzip.compress(WHOLE.encode()))),  # noqa: SIM115
    "temporary": temporary,
    "pipe": pipe,
}


@pytest.mark.parametrize("kind", OPENERS)
def test_a_file_is_read_from_where_it_stands_and_left_open(kind, tmp_path):
    with OPENERS[kind](tmp_path / "t") as file:
        next(iter(file))
        assert ogive.describe(file).to_dict() == ogive.describe(TABLE).to_dict()
        assert not file.read()


@pytest.mark.parametrize("kind", OPENERS)
def test_a_file_that_can_seek_can_be_opened_again(kind, tmp_path):
    with OPENERS[kind](tmp_path / "t") as file:
        file.readline()
        (given,) = inputs_of(file)
        assert files.can_reopen(given) == (kind != "pipe")
        with contextlib.ExitStack() as lasting:
            given = files.rereadable(given, lasting)
            for _ in range(2):
                assert files.heading_of(given, ReadOptions()).schema.names == ("x", "name")


@pytest.mark.parametrize("is_named", [True, False])
def test_a_second_reading_does_not_disturb_the_first(is_named, tmp_path):
    content = b"x\n" + b"".join(b"%d\n" % row for row in range(400_000))
    (given,) = inputs_of(written(tmp_path / "t", content) if is_named else io.BytesIO(content))
    with contextlib.ExitStack() as stack:
        first = OpenFile(given, ReadOptions(), stack, stack)
        assert first.can_reopen
        with first.reopened() as second:
            assert second.stream().read() == content
        assert first.stream().read() == content


def test_parquet_and_lists_of_files(tmp_path):
    file = io.BytesIO(b"before")
    file.seek(0, io.SEEK_END)
    pq.write_table(TABLE, tmp_path / "t")
    file.write((tmp_path / "t").read_bytes())
    file.seek(6)
    described = ogive.describe([file, tmp_path / "t", io.BytesIO(gzip.compress(TEXT.encode()))])
    assert (described.rows, described["name"].frequent()) == (9, [("é", 6), ("ü", 3)])


def test_text_is_not_decoded_twice():
    assert ogive.describe(io.StringIO(TEXT), encoding="cp1251")["name"].frequent()[0][0] == "é"


def test_errors_name_the_file(tmp_path):
    with (
        (tmp_path / "t").open("wb") as file,
        pytest.raises(ValueError, match="t: it is closed, or"),
    ):
        ogive.describe(file)
    with pytest.raises(ValueError, match="t: it is closed"):
        ogive.describe(file)
    with pytest.raises(ValueError, match="the open file: the file is empty"):
        ogive.describe(io.BytesIO())


def test_a_frame_with_columns_named_like_methods_is_no_file():
    assert ogive.describe(pd.DataFrame({"read": [1], "readline": [2]})).rows == 1
