"""The formats, in the order in which they are tried. Delimited text takes whatever is left."""

from __future__ import annotations

from ogive.readers import arrow_ipc, json_records, npy, parquet, safetensors, workbooks
from ogive.readers.protocols import Format
from ogive.readers.text import reader as delimited_text

FORMATS: list[Format] = [
    parquet,
    arrow_ipc,
    workbooks,
    npy,
    safetensors,
    json_records,
    delimited_text,
]
