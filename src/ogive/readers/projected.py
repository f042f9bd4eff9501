"""Arrow tables that hand over only the columns that are asked for, such as datasets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from ogive._support.notes import Note
from ogive.readers.arrow_tables import ArrowLayout, regrouped
from ogive.readers.options import Sizes
from ogive.readers.protocols import Selection, Task


class Scannable(Protocol):
    """A dataset of pyarrow's, or one of its fragments."""

    def to_batches(self, **options: object) -> Iterable[pa.RecordBatch]: ...


class ProjectedReader:
    """`file_bytes` says how much of a file some number of rows stands for."""

    notes: Sequence[Note] = ()

    def __init__(
        self,
        source: Scannable,
        stored: pa.Schema,
        sizes: Sizes,
        file_bytes: Callable[[int], int] = lambda rows: 0,
    ) -> None:
        self._source = source
        self._layout = ArrowLayout(stored)
        self._sizes = sizes
        self._file_bytes = file_bytes
        self.schema = self._layout.schema

    def tasks(self, selection: Selection) -> Iterator[Task]:
        leaves = self._layout.leaves
        wanted = {leaves[name].column if name in leaves else name for name in selection.needed}
        for table in self._tables(wanted):
            columns = dict(zip(table.column_names, table.columns, strict=True))
            read = functools.partial(self._layout.batches, columns, table.num_rows, selection)
            yield Task(read, self._file_bytes(table.num_rows))

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for table in self._tables(set(self.schema.names)):
            read = functools.partial(self._layout.whole_rows, table, names)
            yield Task(read, self._file_bytes(table.num_rows))

    def _tables(self, wanted: set[str]) -> Iterator[pa.Table]:
        import pyarrow.compute as pc

        pairs = zip(self._layout.names, self._layout.stored, strict=True)
        fields = {name: field for name, field in pairs if name in wanted}
        rows = self._sizes.rows_at_a_time(len(fields))
        batches = self._source.to_batches(
            # A plain name with a dot would be taken for a path into a struct.
            columns={name: pc.field(field.name) for name, field in fields.items()},
            batch_size=min(rows, self._sizes.grouped_batch_rows),
            batch_readahead=1,
            fragment_readahead=1,
            use_threads=False,
        )
        schema = pa.schema([(name, field.type) for name, field in fields.items()])
        return regrouped(schema, batches, rows)
