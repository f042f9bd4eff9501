"""Describing with input cut up in other sizes than the usual ones."""

import dataclasses

from ogive.readers.missing import MissingValues
from ogive.readers.options import ReadOptions, Sizes
from ogive.tables.describe import describe_source
from ogive.tables.request import Request

_OPTIONS = {field.name for field in dataclasses.fields(ReadOptions)}
TINY = Sizes(
    sniff_bytes=16,
    block_bytes=7,
    chunk_bytes=9,
    json_object_bytes=20,
    batch_rows=2,
    object_cells=4,
    span_rows=3,
    span_files=2,
    grouping_bytes=100,
)


def request_with(sizes, missing=(), **arguments):
    """From the arguments of `ogive.describe`."""
    options = {name: arguments.pop(name) for name in _OPTIONS & arguments.keys()}
    read = ReadOptions(**options, missing=MissingValues.of(missing), sizes=sizes)
    return Request(**arguments, options=read)


def describe_with(sizes, source, **arguments):
    return describe_source(source, request_with(sizes, **arguments))
