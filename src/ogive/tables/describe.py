"""`ogive.describe`: one pass over a table, with its spans summarised on every core."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ogive._support import upward
from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.adapters import is_dask
from ogive.readers import files
from ogive.readers.batches import RowBatch
from ogive.readers.missing import MissingValues
from ogive.readers.options import ReadOptions, check_width
from ogive.readers.paths import Input, inputs_of
from ogive.readers.protocols import Reader, Schema, Task
from ogive.tables.choosing import LateNameError
from ogive.tables.description import Description
from ogive.tables.file_states import FileStates
from ogive.tables.headings import check_related
from ogive.tables.request import Request
from ogive.tables.scan import Progress, Scan, no_progress
from ogive.tables.settling import SettledTable
from ogive.tables.state import TableState


def describe(
    source: Any,
    *,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    weights: Any = None,
    by: Sequence[str] | str | None = None,
    epsilon: float = 0.001,
    threads: int | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    header: int | bool | None = None,
    missing: Iterable[str | float] | str | float = (),
    sheet: str | int | None = None,
    table: str | None = None,
    skip_bad_rows: bool = False,
    keep_blank_rows: bool = False,
    keep_extra_rows: bool = False,
    types: Mapping[str, str] | None = None,
) -> Description:
    """Summarise every column of a table in one pass, in memory that does not grow with its rows.

    Counts, minimums, maximums and histograms are exact. Quantiles are within each column's
    `rank_error`, which is at most `epsilon`, except in groups that exceed their memory budget. The
    result does not depend on `threads`.

    The arguments from `delimiter` to `keep_extra_rows` match the command's options for reading
    files. By default ogive detects those settings, and reports its guesses in the result's `notes`.

    Args:
        source: A path, folder, glob, URL or open file, or a list of them, which is read as one
            table. "-" is standard input. The source may also be a pandas, polars or Arrow table, a
            lazy frame or dataset, a mapping of names to columns, a list of records, or an array.
            A Dask data frame, series or array is summarised on the workers that hold it.
        columns: The columns to describe; by default, all. Each is a name, or a pattern with the
            wildcards `*`, `?` and `[...]`.
        exclude: Names or patterns of columns to leave out.
        weights: The name of a column of weights. For a table in memory, it may be an array.
        by: A column to group the rows by, or a list of several. The result's `groups` then has a
            description of each group. To group times by period, add ":hour", ":day", ":week",
            ":month" or ":year" to the name.
        epsilon: The largest rank error to allow in a quantile, as a fraction of the rows.
        threads: The number of threads. The default is `OGIVE_NUM_THREADS` if that is set, and
            otherwise every core that the process may use.
        delimiter: The field separator of a text file.
        quote: The quote character, or "none".
        escape: The escape character, or "none".
        decimal: The decimal separator, "." or ",".
        encoding: The encoding of a text file.
        date_format: "dmy", "mdy", "ymd" or a `strptime` pattern.
        header: The line that has the column names, counted from 1, or False if there is none.
        missing: More words, numbers or ISO dates that mean a missing value, in any source.
        sheet: The sheet of a workbook to read.
        table: The table or view of a SQLite database, or the file in a zip archive, to read.
        skip_bad_rows: Whether to count and skip rows that have too few or too many fields.
        keep_blank_rows: Whether to keep rows in which every field is empty.
        keep_extra_rows: Whether to read totals, footers and lines of units as data.
        types: A mapping from column names to "text", "integer", "float" or "datetime". It
            overrides the inferred types, in any source.

    Examples:
        >>> import ogive
        >>> table = {"delay": [4, None, 9], "carrier": ["UA", "AA", "UA"]}
        >>> ogive.describe(table)["delay"]
        <Column 'delay': integer, 2 values from 4 to 9, 1 missing>
        >>> ogive.describe(table, by="carrier").groups["UA"]["delay"].mean
        6.5
    """
    options = ReadOptions(
        delimiter=delimiter,
        quote=quote,
        escape=escape,
        decimal=decimal,
        encoding=encoding,
        date_format=date_format,
        header=header,
        missing=MissingValues.of(missing),
        sheet=sheet,
        table=table,
        skip_bad_rows=skip_bad_rows,
        keep_blank_rows=keep_blank_rows,
        keep_extra_rows=keep_extra_rows,
        types={} if types is None else types,
    )
    name = weights if isinstance(weights, str) else None
    array = None if isinstance(weights, str) else weights
    request = Request(columns, name, by, epsilon, threads, options, array is not None, exclude)
    return describe_source(source, request, array)


def describe_source(source: object, request: Request, weights: object = None) -> Description:
    """`weights` are those that are no column of the table."""
    return Description(SettledTable(state_of_source(source, request, weights)))


def state_of_source(source: object, request: Request, weights: object = None) -> TableState:
    if (inputs := inputs_of(source)) is not None:
        if weights is not None:
            raise OgiveTypeError("weights must be the name of a column, when the source is files")
        state = state_of_files(inputs, request)
    elif request.options.are_for_text:
        raise OgiveValueError(
            "the options for reading text apply to files, and the source is in memory"
        )
    elif request.options.table is not None:
        raise OgiveValueError("table applies to files, and the source is in memory")
    elif is_dask(source):
        state = upward.state_of_dask_table(source, weights, request)
    else:
        state = state_of_object(source, weights, request)
    return state


def state_of_files(
    inputs: Sequence[Input], request: Request, progress: Progress = no_progress
) -> TableState:
    def read(request: Request) -> TableState:
        describing = Describing(request, len(inputs) > 1)
        Scan(describing, request.options, request.threads).run_files(inputs, progress)
        return describing.finished(inputs[0].label)

    return read_knowing_names(read, inputs, request)


def read_knowing_names(
    read: Callable[[Request], TableState], inputs: Sequence[Input], request: Request
) -> TableState:
    """Reads again if what was excluded as a pattern has proved to be a column's name."""
    try:
        return read(request)
    except LateNameError as late:
        if not all(map(files.can_reopen, inputs)):
            raise
        known_names = request.known_names | late.names
    return read(dataclasses.replace(request, known_names=known_names))


def state_of_object(data: object, weights: object, request: Request) -> TableState:
    from ogive.readers.memory import open_object

    describing = Describing(request, has_several_files=False)
    reader = open_object(data, weights, request.options.sizes)
    Scan(describing, request.options, request.threads).run_object(reader)
    return describing.finished(None)


class Describing:
    """The pass that gives a table's state. What can be refused before it is read, is."""

    gathers_files = True

    def __init__(self, request: Request, has_several_files: bool) -> None:
        self._request = request
        self._has_several_files = has_several_files
        self._first: Schema | None = None
        self.states = FileStates(request)

    def tasks(self, reader: Reader) -> Iterator[Task]:
        schema = reader.schema
        if not schema.is_open and schema != self._first:
            if not self._has_several_files or not schema.names:
                self._request.check_columns(schema)
            if self._first is not None and not self._first.is_open:
                check_related(self._first, schema)
            yield Task.ready(RowBatch(0, {}, schema=schema))
        self._first = self._first or schema
        yield from reader.tasks(self._request.selection(schema))

    def summariser(self) -> FileStates:
        return FileStates(self._request)

    def take(self, summariser: FileStates) -> None:
        self.states.merge(summariser)
        if self._first is not None and self._first.is_open:
            check_width(self.states.width)

    def finished(self, label: str | None) -> TableState:
        """`label` is that of the first file."""
        state = self.states.whole()
        state.close_columns(label)
        return state
