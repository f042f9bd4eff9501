"""A table's state as saved fields. docs/format.md lists them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64
from ogive.distributions.frequent import Frequent
from ogive.distributions.moments import Moments
from ogive.distributions.quantiles import Quantiles
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, count_field, field, require
from ogive.readers import parts
from ogive.readers.infer import saved_votes
from ogive.readers.infer.votes import NO_VOTES
from ogive.readers.options import TYPES, YEAR_FIRST
from ogive.tables.column_state import NO_CELLS, ColumnState
from ogive.tables.groups import LEAST_ROOM, Groups
from ogive.tables.keys import DATE_READINGS, Key, Keys
from ogive.tables.part import Part
from ogive.tables.periods import Grouping
from ogive.tables.request import Request
from ogive.tables.settling import SettledColumn, SettledTable
from ogive.tables.state import TableState
from ogive.tables.statistics import STATISTICS

_PERIOD = re.compile(r"-?[0-9]{1,20}(-|\Z)")
_TYPES_OF_READING = {
    **dict.fromkeys(parts.NUMBERS, ("integer", "float")),
    **dict.fromkeys((*parts.PAIRS["date"], YEAR_FIRST), ("datetime",)),
    "boolean": ("boolean",),
    "duration": ("duration",),
}


def table_fields(table: SettledTable) -> Fields:
    state = table.state
    request = state.request
    groups = state.groups

    def columns(states: Mapping[str, ColumnState], is_whole: bool) -> list[Fields]:
        found = []
        for name in state.names:
            column = states.get(name, NO_CELLS)
            saved = {
                part: _part_fields(each, request.epsilon) for part, each in column.parts.items()
            }
            fields: Fields = {"name": name, "size": column.size, "parts": saved, "votes": None}
            if is_whole:
                fields["votes"] = saved_votes.votes_fields(column.votes)
                fields["distinct"] = table.columns[name].exact_distinct(request.epsilon)
            found.append(fields)
        return found

    in_row_order = zip(groups.keys, groups.rows, groups.columns, strict=True)
    given_types = {"types": dict(sorted(state.types.items()))} if state.types else {}
    return given_types | {
        "rows": state.rows,
        "columns": columns(state.columns, is_whole=True),
        "epsilon": request.epsilon,
        "weights": request.weighted_by,
        "notes": [saved_votes.note_fields(note) for note in state.log.notes],
        "skipped_rows": state.log.skipped_rows,
        "first_skipped": state.log.first_skipped,
        **_grouping_fields(request, groups),
        "group_room": groups.room,
        "groups": [
            {
                **_key_fields(key, groups),
                "rows": rows,
                "columns": columns(own, is_whole=False),
            }
            for key, rows, own in sorted(in_row_order, key=lambda group: repr(group[0]))
        ],
    }


def _is_plain(groups: Groups) -> bool:
    """Whether there is at most one key, which is a column's values. Then no field is a list."""
    groupings = groups.groupings or ()
    return len(groupings) <= 1 and not any(each.period for each in groupings)


def _grouping_fields(request: Request, groups: Groups) -> Fields:
    groupings = groups.groupings or ()
    votes = [groups.votes[each.column] for each in groupings] or [NO_VOTES]
    saved = list(map(saved_votes.votes_fields, votes))
    if _is_plain(groups):
        return {"by": request.grouped_by, "key_votes": saved[0]}
    periods = [each.period for each in groupings]
    return {"by": list(request.keys), "periods": periods, "key_votes": saved}


def _key_fields(keys: Keys, groups: Groups) -> Fields:
    saved: list[Fields] = [
        {"value": None, "labels": {}}
        if key is None
        else {"value": key.text, "labels": dict(key.labels)}
        for key in keys
    ]
    return saved[0] if _is_plain(groups) else {"keys": saved}


def _part_fields(part: Part, epsilon: float) -> Fields:
    statistics = part.statistics(epsilon) if part.weighty else {}
    return {
        "type": part.type,
        "cells": part.cells,
        "count": part.weighty,
        "totals": None if part.type == parts.TEXT else part.totals.to_fields(),
        "statistics": {name: statistic.to_fields() for name, statistic in statistics.items()},
    }


def table_from_fields(fields: Fields) -> TableState:
    """From any version of the format."""
    fields = {"by": None, "groups": [], "types": {}} | fields  # format 1 has none of these
    weights = field(fields, "weights", str, type(None))
    by = field(fields, "by", str, list, type(None))
    is_plain = not isinstance(by, list)
    require(is_plain or all(isinstance(key, str) for key in by), "a key is not text")
    request = Request(
        weights=weights or None,
        by=by,
        epsilon=field(fields, "epsilon", float),
        has_array_of_weights=weights == "",
    )
    is_settled = "key_votes" not in fields  # as before format 3

    def columns(table: Fields) -> dict[str, ColumnState]:
        saved = field(table, "columns", list)
        read = _settled_column if is_settled else _column
        found = {field(each, "name", str): read(each) for each in saved}
        require(len(found) == len(saved), "two columns have one name")
        return found

    whole = columns(fields)
    state = TableState(request, list(whole))
    state.columns = whole
    state.rows = count_field(fields, "rows")
    state.types = field(fields, "types", dict)
    require(all(kind in TYPES for kind in state.types.values()), "a given type is not known")
    state.log.notes = dict.fromkeys(map(_note, field(fields, "notes", list)))
    groupings = tuple(map(Grouping, request.keys)) if is_plain else _groupings(fields)
    state.groups.groupings = groupings
    state.groups.votes = {each.column: NO_VOTES for each in groupings}
    for group in field(fields, "groups", list):
        own = {name: each for name, each in columns(group).items() if name not in request.keys}
        saved_keys = [group] if is_plain else field(group, "keys", list)
        require(
            len(saved_keys) == len(groupings) > 0 and own.keys() == whole.keys() - request.keys,
            "the groups are wrong",
        )
        keys = tuple(map(_key, saved_keys, groupings))
        state.groups.add_group(keys, count_field(group, "rows"), own)
    if not is_settled:
        state.log.skipped_rows = count_field(fields, "skipped_rows")
        state.log.first_skipped = field(fields, "first_skipped", str)
        saved = [field(fields, "key_votes", dict)] if is_plain else field(fields, "key_votes", list)
        require(is_plain or len(saved) == len(groupings), "a key has no votes")
        for grouping, votes in zip(groupings, saved, strict=False):
            state.groups.votes[grouping.column] = saved_votes.votes_from_fields(votes)
        if field(fields, "group_room", int, type(None)) is not None:
            state.groups.room = count_field(fields, "group_room")
            require(state.groups.room >= LEAST_ROOM, "the groups have too little room")
    _check_groups_fit(state)
    return state


def _note(saved: object) -> Note:
    if isinstance(saved, str):  # as before format 3
        return Note("saved", saved.removesuffix("."))
    return saved_votes.note_from_fields(saved)


def _groupings(fields: Fields) -> tuple[Grouping, ...]:
    periods = field(fields, "periods", list)
    require(len(periods) == len(fields["by"]), "the periods are wrong")
    found = []
    for key, period in zip(fields["by"], periods, strict=True):
        grouping = Grouping(key) if period is None else Grouping.by_period(key)
        require(grouping is not None and grouping.period == period, "the periods are wrong")
        assert grouping is not None
        found.append(grouping)
    return tuple(found)


def _key(group: Fields, grouping: Grouping) -> Key | None:
    text = field(group, "value", str, type(None))
    labels = field({"labels": {}} | group, "labels", dict)
    require(all(isinstance(label, str | None) for label in labels.values()), "a label is not text")
    if text is None:
        return None
    if grouping.period is not None:
        spelled = [labels.get(reading, "") for reading in DATE_READINGS]
        require(all(each is None or _PERIOD.match(each) for each in spelled), "a period is wrong")
    return Key(text, tuple(labels.items()), grouping.period is not None)


def _column(fields: Fields) -> ColumnState:
    found = {name: _part(name, each) for name, each in field(fields, "parts", dict).items()}
    size = count_field(fields, "size")
    own = [part for name, part in found.items() if name in parts.OWN]
    require(sum(part.cells for part in own) <= size, "a column has more values than cells")
    if field(fields, "votes", dict, type(None)) is None:
        return ColumnState(size, found)
    distinct = None if fields.get("distinct") is None else count_field(fields, "distinct")
    return ColumnState(size, found, saved_votes.votes_from_fields(fields["votes"]), distinct)


def _part(name: str, fields: Fields) -> Part:
    kind = field(fields, "type", str)
    require(name in parts.TAKEN_BY or name in parts.MISSING_BY, "a part's name is not known")
    readings = parts.TAKEN_BY.get(name)
    require(
        kind in _TYPES_OF_READING[parts.plain(readings[0])] if readings else kind == parts.TEXT,
        "a part has the wrong type",
    )
    cells = count_field(fields, "cells")
    count = count_field(fields, "count")
    totals = Totals()
    if kind != parts.TEXT:
        totals = Totals.from_fields(field(fields, "totals", dict))
        own_type = kind if totals.dtype is None else parts.TYPE_OF_KIND[totals.dtype.kind]
        require(totals.taken == count and own_type == kind, "a column disagrees with its sketch")
    require(count <= cells, "a count is wrong")
    if not count:
        return Part(kind, cells, 0, totals)
    saved = field(fields, "statistics", dict)
    if Frequent.NAME in saved and "heaviest_row" not in field(saved, Frequent.NAME, dict):
        # As before format 4. Rows that all weigh one add up to their number.
        total = array_field(saved[Frequent.NAME], "weights", (FLOAT64,))[-1:].sum()
        heaviest_row = 1.0 if total == count else float(total)
        saved = saved | {Frequent.NAME: saved[Frequent.NAME] | {"heaviest_row": heaviest_row}}
    require(
        (Quantiles.NAME in saved) == (Moments.NAME in saved) == (kind != parts.TEXT),
        "a column lacks a statistic",
    )
    statistics = {
        each.NAME: each.from_fields(field(saved, each.NAME, dict), totals)
        for each in STATISTICS
        if each.NAME in saved
    }
    return Part(kind, cells, count, totals, statistics)


def _settled_column(fields: Fields) -> ColumnState:
    """Formats 1 and 2 hold only the part that won."""
    fields = {"strays": 0, "frequent": None} | fields  # as in format 1
    kind = field(fields, "type", str)
    count = count_field(fields, "count")
    part: Fields = {"type": kind, "cells": count, "count": count, "statistics": {}}
    if kind != parts.TEXT:
        part["totals"] = field(field(fields, "sketch", dict), "totals", dict)
        part["statistics"] = {Moments.NAME: fields, Quantiles.NAME: fields}
    elif fields["frequent"] is not None:
        part["statistics"] = {Frequent.NAME: fields["frequent"]}
    reason = field(fields, "stray", str, type(None))
    settled = SettledColumn(
        _part(kind, part),
        count_field(fields, "missing"),
        count_field(fields, "strays"),
        reason=None if reason is None else Note("text", reason),
    )
    return settled.as_state()


def _check_groups_fit(state: TableState) -> None:
    """A group is settled only when it is asked for, and that must not fail."""
    for columns in state.groups.columns:
        for name, column in columns.items():
            for part_name, part in column.parts.items():
                whole = state.columns[name].parts.get(part_name)
                if whole is not None and part.weighty:
                    whole.totals.merged(part.totals)
