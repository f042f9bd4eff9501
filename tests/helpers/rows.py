"""A file's cells row by row, as its reader hands them over."""

import collections
import contextlib
import types

import pyarrow as pa

from ogive.readers.files import open_input
from ogive.readers.paths import Input
from tests.helpers.requests import request_with


def batches_of(path, sizes, **options):
    batches = []
    read = request_with(sizes, **options).options
    with (
        contextlib.ExitStack() as lasting,
        open_input(Input(str(path), "t"), read, lasting) as table,
    ):
        for task in table.reader.whole_rows([]):
            task.summarise(types.SimpleNamespace(add=batches.append))
    return batches


def cells_of(path, sizes, **options):
    """Of delimited text, as they were written, with None for the empty."""
    cells = collections.defaultdict(list)
    for batch in batches_of(path, sizes, **options):
        for name, column in batch.untyped.items():
            cells[name] += column.as_type(pa.string()).to_pylist()
    return dict(cells)
