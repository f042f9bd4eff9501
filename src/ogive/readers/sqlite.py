"""A table or a view of a SQLite database. No file is changed, and none is made beside it."""

from __future__ import annotations

import contextlib
import os
import pathlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import listed, printable
from ogive.readers.byte_strings import readable
from ogive.readers.protocols import Schema, Selection, Task, unique_names
from ogive.readers.streams import OpenFile
from ogive.readers.values import Record, RecordReader

_MAGIC = b"SQLite format 3\0"
# A journal starts so only while the database holds part of a transaction.
_HOT_JOURNAL = b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
_WAL_HEADER_BYTES = 32
_CHARACTERS_AT_A_TIME = 1 << 24


def open_table(file: OpenFile) -> SqliteReader:
    with _translating():
        _check_size(file.path)
        # The tasks are drawn by one thread at a time, but not always by the same one.
        database = sqlite3.connect(_address(file), uri=True, check_same_thread=False)
        file.stack.callback(database.close)
        database.text_factory = _text
        name, notes = _choose_table(database, file.options.table)
        return SqliteReader(database, name, notes, file)


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OgiveValueError(f"the database cannot be read: {printable(str(error))}") from error


def _text(stored: bytes) -> str:
    """SQLite does not check that text is UTF-8."""
    return stored.decode() if stored.isascii() and b"\\" not in stored else readable(stored)


def _start_of(path: str, size: int) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(size)


def _check_size(path: str) -> None:
    """SQLite fills a page that is cut short with zeros, and ignores what follows the last."""
    with open(path, "rb") as file:
        header = file.read(32)
        page_bytes = int.from_bytes(header[16:18])
        if page_bytes <= 1:
            page_bytes = 1 << 16
        end = page_bytes * int.from_bytes(header[28:32])
        file.seek(end)
        if end and file.read(len(_MAGIC)) == _MAGIC:
            raise OgiveValueError("this is several databases joined into one; name them separately")
        if file.seek(0, os.SEEK_END) % page_bytes:
            raise OgiveValueError("the database ends in the middle of a page")


def _address(file: OpenFile) -> str:
    """Even to read a write-ahead log, SQLite writes an index beside it, so that needs a copy.

    An immutable database is not locked, but `file` raises if it changes.
    """
    path = os.path.realpath(file.path)
    if _start_of(f"{path}-journal", len(_HOT_JOURNAL)) == _HOT_JOURNAL:
        raise OgiveValueError(
            "the database is in the middle of a write; if its writer has crashed, open it once "
            "with SQLite, which repairs it"
        )
    log = f"{path}-wal"
    log_header = _start_of(log, _WAL_HEADER_BYTES)
    if not log_header:
        return pathlib.Path(path).as_uri() + "?mode=ro&immutable=1"
    copy = os.path.join(file.stack.enter_context(tempfile.TemporaryDirectory()), "database")
    shutil.copyfile(path, copy)
    shutil.copyfile(log, f"{copy}-wal")
    # A log only grows, until it is started again with a new header.
    if _start_of(log, _WAL_HEADER_BYTES) != log_header:
        raise OgiveValueError("the file was written again while it was read")
    return pathlib.Path(copy).as_uri() + "?mode=ro"


def _choose_table(database: sqlite3.Connection, wanted: str | None) -> tuple[str, list[Note]]:
    kinds: dict[str, str] = dict(
        database.execute("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')")
    )
    # A full-text index keeps its data in shadow tables.
    shadows = {row[1] for row in database.execute("PRAGMA table_list") if row[2] == "shadow"}
    names = [name for name in kinds if name not in shadows and not name.startswith("sqlite_")]
    if wanted is not None:
        # As in SQL, the case of ASCII letters does not matter.
        for name in kinds:
            if name.encode().lower() == wanted.encode(errors="replace").lower():
                return name, []
        raise OgiveValueError(f"there is no table {wanted!r}; there are {listed(names)}")
    tables = [name for name in names if kinds[name] == "table"] or names
    if not tables:
        raise OgiveValueError("the database has no tables")
    if len(tables) > 1:
        raise OgiveValueError(f"the database has several tables; --table can name {listed(names)}")
    views = [name for name in names if name != tables[0]]
    if not views:
        return tables[0], []
    details = f"The table {tables[0]!r} was read"
    advice = f"; {{}} can name {listed(views)}"
    return tables[0], [Note("table", details, None, Option("table"), advice)]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqliteReader:
    """Each value has a type of its own, as in a workbook. A row's line is its place, from 1."""

    def __init__(
        self, database: sqlite3.Connection, table: str, notes: Sequence[Note], file: OpenFile
    ) -> None:
        self._database = database
        # An index would give the rows in an order that depends on the columns.
        self._from = f"FROM {_quoted(table)} AS t NOT INDEXED"
        self._options = file.options
        self._size = os.path.getsize(file.path)
        stored = [
            each[0] for each in database.execute(f"SELECT * {self._from} LIMIT 0").description
        ]
        self._stored_name = dict(zip(unique_names(stored), stored, strict=True))
        self.schema = Schema(tuple(self._stored_name), infers_types=True)
        self.notes = notes

    def tasks(self, selection: Selection) -> Iterator[Task]:
        for reader in self._readers(selection.needed):
            yield from reader.tasks(selection)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for reader in self._readers(self.schema.names):
            yield from reader.whole_rows(names)

    def _readers(self, names: Sequence[str]) -> Iterator[RecordReader]:
        """One for each run of rows, which is short if its values are long."""
        # Without the table's name, SQLite would take an unknown column for a string.
        columns = ", ".join(f"t.{_quoted(self._stored_name[name])}" for name in names)
        most_rows = self._options.sizes.object_cells // len(names)
        schema = self.schema._replace(names=tuple(names))
        records: list[Record] = []
        characters = 0
        with _translating():
            for line, row in enumerate(self._database.execute(f"SELECT {columns} {self._from}"), 1):
                values = [f"x'{each.hex()}'" if type(each) is bytes else each for each in row]
                characters += sum(len(each) for each in values if type(each) is str)
                records.append(Record(line, values))
                if len(records) >= most_rows or characters >= _CHARACTERS_AT_A_TIME:
                    yield RecordReader(schema, records, (), self._options, 0)
                    records = []
                    characters = 0
        yield RecordReader(schema, records, (), self._options, self._size)
