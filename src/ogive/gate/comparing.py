"""`ogive.compare`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ogive._support.notes import Audience
from ogive.gate import sources
from ogive.gate.sources import Source, Table
from ogive.tables import comparison
from ogive.tables.choosing import compared_names
from ogive.tables.comparison import Comparison, Shift
from ogive.tables.keys import Label
from ogive.tables.request import Request


def compare(
    a: Any,
    b: Any,
    *,
    by: Sequence[str] | str | None = None,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    weights: str | None = None,
    threads: int | None = None,
) -> Comparison:
    """Measure how far each column has moved from `a` to `b`, beside what sampling would give.

    Each side is anything that `describe` takes, or a `Description`, saved or not. The other
    arguments are those of `describe`.

    >>> import ogive
    >>> moved = ogive.compare({"x": list(range(1000))}, {"x": list(range(250, 1250))})["x"]
    >>> round(moved.distance, 2), round(moved.sampling, 2), round(moved.excess, 2)
    (0.25, 0.06, 0.19)
    """
    request = Request(columns, weights, by, threads=threads, exclude=exclude, is_one_side=True)
    tables = sources.read_all([Source.of(a, "a"), Source.of(b, "b")], request)
    return compared(tables, request, Audience.PYTHON)


def compared(tables: Sequence[Table], request: Request, audience: Audience) -> Comparison:
    """With groups, if both have the same keys."""
    names = compared_names(request.choice, [each.side for each in tables])
    first, second = (each.description for each in tables)
    labels = (tables[0].label, tables[1].label)
    whole = comparison.compare(first, second, labels, names)
    notes = [
        f"{each.label}: {note}" for each in tables for note in each.description.notes_for(audience)
    ]
    notes += whole.notes
    keys = sources.keys_of(first)
    if keys != sources.keys_of(second):
        notes.append("The two are not grouped alike, so their groups are not compared.")
        return dataclasses.replace(whole, notes=notes)
    names = [name for name in names if name not in keys]
    sizes = [first.group_rows(), second.group_rows()]
    groups: dict[Label, Comparison] = {}
    for label in sizes[0] | sizes[1]:
        rows = (sizes[0].get(label, 0), sizes[1].get(label, 0))
        shifts: list[Shift] = []
        if all(rows):
            shifts = comparison.compare(
                first.groups[label], second.groups[label], labels, names
            ).columns
        groups[label] = Comparison(labels, rows, shifts, [])
    return dataclasses.replace(whole, notes=notes, by=keys, groups=groups)
