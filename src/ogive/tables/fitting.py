"""The bins of a table's columns, from its description."""

from __future__ import annotations

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive._support.wording import listed
from ogive.binning.bins import Bins, ColumnBins
from ogive.readers.parts import TEXT
from ogive.tables.description import Description
from ogive.tables.settling import SettledTable


def fit_bins(table: SettledTable, max_bins: int) -> Bins:
    """Of the columns that were asked for by name, or else of all numbers but the weights."""
    request = table.state.request
    names = _numeric_names(table) if request.columns is None else _checked_names(table)
    description = Description(table)
    columns = []
    for name in names:
        sketch = description[name].sketch
        assert sketch is not None
        columns.append(ColumnBins.of(name, sketch, max_bins))
    if not any(column.medians.size for column in columns):
        if request.weights is None:
            raise OgiveValueError("there are no values to bin")
        raise OgiveValueError("there are no values to bin that have weight")
    if request.columns is None:
        # A column that is empty here has no type yet, and may well be text in the next file.
        columns = [column for column in columns if column.medians.size]
    return Bins(max_bins, columns)


def _numeric_names(table: SettledTable) -> list[str]:
    state = table.state
    unmeasured = {state.request.weights, *state.headings.labels, *state.headings.leaves}
    names = [
        name
        for name, column in table.columns.items()
        if column.part.type in ("integer", "float") and name not in unmeasured
    ]
    if not names:
        message = f"there is no numeric column among {listed(table.columns)}"
        if table.notes:
            message += f". {table.notes[0].worded(Audience.COMMAND_LINE)}"
        raise OgiveValueError(message)
    return names


def _checked_names(table: SettledTable) -> list[str]:
    for name, column in table.columns.items():
        if name in table.state.headings.leaves:
            raise OgiveValueError(f"column {name!r} lies inside another, and cannot be binned")
        if column.part.type == TEXT:
            message = f"column {name!r} is text, and cannot be binned"
            if column.reason is not None:
                message += f": it has {column.reason.clause(Audience.COMMAND_LINE)}"
            raise OgiveValueError(message)
    return list(table.columns)
