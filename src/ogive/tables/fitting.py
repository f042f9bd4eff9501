"""The bins of a table's columns, from its description."""

from __future__ import annotations

from collections.abc import Set

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience, Note
from ogive._support.wording import listed
from ogive.binning.bins import Bins, ColumnBins
from ogive.readers.parts import TEXT
from ogive.tables.description import Description
from ogive.tables.settling import SettledTable
from ogive.tables.targets import Target


def fit_bins(table: SettledTable, max_bins: int, target: Target | None = None) -> Bins:
    """Of the columns that were asked for by name, and of any other numbers but the weights."""
    request = table.state.request
    named = set(request.choice.columns)
    names = _binned_names(table, named)
    if target is not None and None in table.group_places:
        table = table.group(target.non_event, target.event)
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
    # A column that is empty here has no type yet, and may well be text in the next file.
    return Bins(max_bins, [each for each in columns if each.medians.size or each.name in named])


def unranked_notes(table: SettledTable, fitted: Bins, target: Target) -> list[Note]:
    """A ranking that lacks some columns must say so."""
    known = {target.name, table.state.request.weights, *(each.name for each in fitted.columns)}
    names = [name for name in table.columns if name not in known]
    if not names:
        return []
    return [Note("unranked", f"Only numbers are binned and ranked, and not {listed(names)}")]


def _binned_names(table: SettledTable, named: Set[str]) -> list[str]:
    state = table.state
    targets = state.request.keys
    unmeasured = {state.request.weights, *state.headings.labels, *state.headings.leaves}
    names = []
    for name, column in table.columns.items():
        if name in targets:
            continue
        if name in named:
            _check_binnable(table, name)
            names.append(name)
        elif column.part.type in ("integer", "float") and name not in unmeasured:
            names.append(name)
    if not names:
        others = [name for name in table.columns if name not in targets]
        if not others:
            raise OgiveValueError("there is no column to bin but the target")
        message = f"there is no numeric column among {listed(others)}"
        if table.notes:
            message += f". {table.notes[0].worded(Audience.COMMAND_LINE)}"
        raise OgiveValueError(message)
    return names


def _check_binnable(table: SettledTable, name: str) -> None:
    column = table.columns[name]
    if name in table.state.headings.leaves:
        raise OgiveValueError(f"column {name!r} lies inside another, and cannot be binned")
    if column.part.type == TEXT:
        message = f"column {name!r} is text, and cannot be binned"
        if column.reason is not None:
            message += f": it has {column.reason.clause(Audience.COMMAND_LINE)}"
        raise OgiveValueError(message)
