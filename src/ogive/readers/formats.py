"""The formats, in the order in which they are tried. Delimited text takes whatever is left."""

from __future__ import annotations

import importlib
import re
from typing import NamedTuple

from ogive.readers import json_records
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


# A header of text may start with the same letters.
PARQUET = Signed("parquet", rb"PAR1(?![ -~\xa1-\xff])")

FORMATS: list[Format] = [
    PARQUET,
    Signed("arrow_ipc", rb"ARROW1|\xff\xff\xff\xff"),
    Signed("archives", rb"PK\x03\x04|PK\x05\x06"),
    Signed("npy", rb"\x93NUMPY"),
    # The length of its JSON header, which is at most 100 MB.
    Signed("safetensors", rb".{3}[\x00-\x05]\x00{4}\{"),
    json_records,
    delimited_text,
]
