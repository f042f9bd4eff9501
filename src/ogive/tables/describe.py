"""`ogive.describe`: one pass over a table, with its spans summarised on every core."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ogive._support import upward
from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.adapters import is_dask
from ogive.readers.batches import RowBatch
from ogive.readers.files import naming
from ogive.readers.missing import MissingValues
from ogive.readers.options import ReadOptions, check_width
from ogive.readers.paths import Input, inputs_of
from ogive.readers.protocols import Reader, Schema, Selection, Task
from ogive.tables.description import Description
from ogive.tables.request import Request, check_same_names
from ogive.tables.scan import Progress, Scan, no_progress
from ogive.tables.settling import SettledTable
from ogive.tables.state import TableState


def describe(
    source: Any,
    *,
    columns: Sequence[str] | str | None = None,
    weights: Any = None,
    by: str | None = None,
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
) -> Description:
    """Summarise every column of a table in one pass, in memory that does not grow with its rows.

    Counts, extremes and histograms are exact. Quantiles are within each column's `rank_error`,
    which is at most `epsilon`, unless very many groups must share the memory. The result does not
    depend on `threads`.

    Args:
        source: A path, a folder, a glob or a list of them ("-" is standard input), which count as
            one table. Or a pandas, polars or Arrow table, a mapping of names to columns, or an
            array. A Dask frame, series or array is described where its partitions lie.
        columns: The names of the columns to describe; by default, all.
        weights: The name of a column of weights. For a table in memory, it may be an array.
        by: The name of a column, for each of whose values `groups` has a description.
        epsilon: The largest error in rank to allow.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
        missing: More words, numbers or ISO dates that stand for no value, in any source.
        delimiter, quote, escape, decimal, encoding, date_format, header, sheet, skip_bad_rows: How
            to read text files and workbooks, as the command's options do. Without them the file
            decides, and any guess is among the `notes`.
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
    )
    name = weights if isinstance(weights, str) else None
    array = None if isinstance(weights, str) else weights
    request = Request(columns, name, by, epsilon, threads, options, array is not None)
    return describe_source(source, request, array)


def describe_source(source: object, request: Request, weights: object = None) -> Description:
    """`weights` are those that are no column of the table."""
    if (inputs := inputs_of(source)) is not None:
        if weights is not None:
            raise OgiveTypeError("weights must be the name of a column, when the source is files")
        state = state_of_files(inputs, request)
    elif request.options.are_for_text:
        raise OgiveValueError(
            "the options for reading text apply to files, and the source is in memory"
        )
    elif is_dask(source):
        state = upward.state_of_dask_table(source, weights, request)
    else:
        state = state_of_object(source, weights, request)
    return Description(SettledTable(state))


def state_of_files(
    inputs: Sequence[Input], request: Request, progress: Progress = no_progress
) -> TableState:
    describing = Describing(request)
    Scan(describing, request.options, request.threads).run_files(inputs, progress)
    return describing.finished(inputs[0].label)


def state_of_object(data: object, weights: object, request: Request) -> TableState:
    from ogive.readers.memory import open_object

    describing = Describing(request)
    reader = open_object(data, weights, request.options.sizes)
    Scan(describing, request.options, request.threads).run_object(reader)
    return describing.finished()


class Describing:
    """The pass that gives a table's state. `names` are its columns, if they are known already.

    A file whose schema is open has its columns checked at the end. If it comes first, all do.
    """

    gathers_files = True

    def __init__(self, request: Request, names: Sequence[str] = ()) -> None:
        self._request = request
        self._state = TableState(request, names)
        self._starts_open = False

    def tasks(self, reader: Reader) -> Iterator[Task]:
        request = self._request
        schema = reader.schema
        self._starts_open |= schema.is_open and not self._state.names
        self._state.labels.update(schema.labels)
        self._state.leaves.update(schema.leaves)
        if schema.is_open:
            names = self._state.names or request.columns or ()
            selection = Selection(names, request.weights, request.by, takes_all=not names)
        elif self._starts_open:
            selection = request.selection(schema)
            found = dict.fromkeys([*schema.names, *schema.leaves], True)
            yield Task.ready(RowBatch(0, {}, found_names=found))
        else:
            selection = self._checked(schema)
        needs_rows = request.by is not None or request.weighted_by is not None
        yield from reader.tasks(selection._replace(takes_tallies=not needs_rows))

    def _checked(self, schema: Schema) -> Selection:
        state = self._state
        selection = self._request.selection(schema)
        if not state.names:
            state.names = selection.names
        elif selection.names != state.names:
            check_same_names(state.names, selection.names)
        return selection._replace(names=state.names)

    def summariser(self) -> TableState:
        return TableState(self._request)

    def take(self, summariser: TableState) -> None:
        self._state.merge(summariser)
        check_width(len(self._state.columns))

    def finished(self, label: str | None = None) -> TableState:
        """`label` is that of the first file."""
        state = self._state
        state.groups.flush(self._request.threads)
        for file, found in state.found_names.items():
            with naming(file or label):
                self._checked(found.schema())
        if state.found_names:
            state.close_columns()
        return state
