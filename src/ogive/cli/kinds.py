"""The kinds of file that commands write, and how an earlier one of each is recognised."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from ogive.formats import container, urls

# Every marker but Parquet's lies within this many bytes of the start.
_HEAD_BYTES = 1 << 16


class Kind(NamedTuple):
    name: str  # completes "this file is not ..."
    recognises: Callable[[str], bool]


def _starts_with(pattern: bytes) -> Callable[[str], bool]:
    def recognises(path: str) -> bool:
        with urls.reading(path) as file:
            return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

    return recognises


def _saved(kind: bytes) -> Callable[[str], bool]:
    """The container's header opens with the kind."""
    lengths = b".{%d}" % (container.PREFIX_SIZE - len(container.MAGIC))
    return _starts_with(re.escape(container.MAGIC) + lengths + rb'\{"kind":"(?:%b)"' % kind)


def _is_coded_table(path: str) -> bool:
    from ogive.tables.parquet_writer import has_marker  # which loads Parquet's writer

    if not urls.is_remote(path):
        return has_marker(path)
    import tempfile

    from ogive.formats.remote.uploads import download

    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "table")
        download(path, copy)
        return has_marker(copy)


DESCRIPTION = Kind("a description that ogive saved", _saved(b"Description"))
STATISTICS = Kind("calibration statistics that ogive saved", _saved(b"Calibrator"))
MERGEABLE = Kind("a result that ogive saved", _saved(b"Description|Calibrator"))
BINS = Kind("bins that ogive wrote", _starts_with(rb'\s*\{\s*"format"\s*:\s*"ogive-bins"'))
CODED_TABLE = Kind("marked as a table that ogive coded", _is_coded_table)
# A user's page may hold ogive's charts, but its body does not open with them and their heading.
PAGE = Kind(
    "a page that ogive wrote",
    _starts_with(
        rb'<!doctype html>\n<html lang="en"><head>.*?</head>\n'
        rb'<body><style>[^<]*</style><div class="ogive"><h1>'
    ),
)
CSV = Kind(
    "a summary that ogive wrote as CSV",
    _starts_with(
        rb"(?:is_group,\"?by_.*?,)?name,type,rows,count,missing,strays,distinct,distinct_exact,"
        rb"mean,std,min,[^\n]*,finding,finding_message\n"
    ),
)
MARKDOWN = Kind(
    "a summary that ogive wrote as Markdown", _starts_with(rb"<!-- Written by ogive -->")
)
JSON = Kind("a summary that ogive wrote as JSON", _starts_with(rb'\{"rows": \d+, "findings": \['))
# A person may have edited rules that ogive wrote, so none counts as an earlier output.
RULES = Kind("empty", lambda path: False)
# Protocol buffers are written in the order of their fields: `ir_version`, then `producer_name`.
MODEL = Kind("marked as a model that ogive quantized", _starts_with(rb"\x08.\x12\x05ogive"))
