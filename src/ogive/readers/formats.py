"""The formats, in the order in which they are tried. Delimited text takes whatever is left."""

from __future__ import annotations

import importlib
import re
from typing import NamedTuple

from ogive.readers import json_records, refusals
from ogive.readers.protocols import Format, Reader
from ogive.readers.streams import OpenFile
from ogive.readers.text import reader as delimited_text


class Signed(NamedTuple):
    """A format whose files start with a pattern. Its module is loaded when one turns up."""

    module: str
    signature: bytes

    def recognises(self, file: OpenFile) -> bool:
        return self.signs(file.head)

    def signs(self, head: bytes) -> bool:
        return re.match(self.signature, head, re.DOTALL) is not None

    def open_table(self, file: OpenFile) -> Reader:
        reader: Reader = importlib.import_module(f"ogive.readers.{self.module}").open_table(file)
        return reader


class _NoTablesToName:
    """Refuses `--table` for the formats after it, which would ignore it."""

    def recognises(self, file: OpenFile) -> bool:
        return file.options.table is not None

    def open_table(self, file: OpenFile) -> Reader:
        raise refusals.no_tables_to_name()


class _ShardIndex:
    """JSON that maps tensors to safetensors files. The first test spares compiling the second."""

    _format = Signed(
        "shard_index",
        rb'\s*\{\s*("metadata"\s*:\s*\{.*?\}\s*,\s*)?'
        rb'"weight_map"\s*:\s*\{\s*"[^"]*"\s*:\s*"[^"]*\.safetensors"',
    )

    def recognises(self, file: OpenFile) -> bool:
        is_named = file.input.path.endswith(".safetensors.index.json")
        return is_named or (b'"weight_map"' in file.head and self._format.recognises(file))

    def open_table(self, file: OpenFile) -> Reader:
        return self._format.open_table(file)


class _Unread:
    """Refuses a known format by its name. With a delimiter, the user says that it is text."""

    def recognises(self, file: OpenFile) -> bool:
        return file.options.delimiter is None and refusals.kind_of(file.head) is not None

    def open_table(self, file: OpenFile) -> Reader:
        raise refusals.refusal(str(refusals.kind_of(file.head)))


# A header of text may start with the same letters.
PARQUET = Signed("parquet", rb"PAR1(?![ -~\xa1-\xff])")

FORMATS: list[Format] = [
    Signed("archives", rb"PK\x03\x04|PK\x05\x06"),
    Signed("sqlite", rb"SQLite format 3\x00"),
    _NoTablesToName(),
    PARQUET,
    Signed("arrow_ipc", rb"ARROW1|\xff\xff\xff\xff"),
    # Unlike the header ORCID, it goes on with small integers.
    Signed("orc", rb"ORC(?![ -~]{3}).{0,12}[\x00\x02-\x08]"),
    Signed("workbooks", rb"\xd0\xcf\x11\xe0"),
    Signed("npy", rb"\x93NUMPY"),
    # The length of its JSON header, which is at most 100 MB.
    Signed("safetensors", rb".{3}[\x00-\x05]\x00{4}\{"),
    _ShardIndex(),
    _Unread(),
    json_records,
    delimited_text,
]
