"""Gives each column its type and each group its label, from the votes of all the rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive._support.notes import Audience, Note, Option
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, FLOAT64
from ogive.distributions.distinct import MOST_SAVED, Distinct
from ogive.distributions.quantiles import Quantiles
from ogive.readers import parts
from ogive.readers.decimals import FLOAT64_DIGITS
from ogive.readers.infer import verdicts
from ogive.readers.infer.verdicts import Verdict
from ogive.readers.infer.votes import NO_VOTES
from ogive.tables import statistics
from ogive.tables.column_state import NO_CELLS, ColumnState, merge_column
from ogive.tables.keys import (
    DATE_READINGS,
    Label,
    Labels,
    as_label,
    check_groups,
    in_order,
    labels_of,
)
from ogive.tables.part import Part
from ogive.tables.periods import Grouping
from ogive.tables.state import TableState

_LEFT_OUT = (parts.INFINITE, parts.STRAY)


class SettledColumn(NamedTuple):
    """`reading` is None for text, and `reason` says why, if it might have been something else."""

    part: Part
    missing: int
    strays: int
    reading: str | None = None
    reason: Note | None = None
    keeps_na: bool = False

    @property
    def is_text_for_good(self) -> bool:
        """Whether its numbers are codes."""
        return self.reason is not None and self.reason.code == "codes"

    def exact_distinct(self, epsilon: float) -> int | None:
        """The count of its finite values, if that is known and its saved parts may not show it."""
        if self.part.weighty <= MOST_SAVED:
            return None
        distinct = statistics.find(self.part.statistics(epsilon), Distinct)
        return None if distinct is None else distinct.exact

    def as_state(self) -> ColumnState:
        """A state that settles as this, with nothing left of other readings."""
        found = {self.part.type: self.part}
        if self.strays:
            found[parts.STRAY] = Part(parts.TEXT, self.strays, self.strays)
        size = self.part.cells + self.strays + self.missing
        return ColumnState.typed(size, found, None if self.reason is None else self.reason.details)


class SettledTable:
    """A state, which is never changed again, with what follows from it.

    Attributes:
        key_ways: The way in which the column of each key is read.
        group_places: The places of the keys that have each label, in the order of the labels.
    """

    def __init__(self, state: TableState) -> None:
        self.state = state
        request = state.request
        state.groups.flush(request.threads)
        states = {name: state.columns.get(name, NO_CELLS) for name in state.names}
        found = verdicts.settle(dict.fromkeys(states, NO_VOTES) | state.votes(), state.types)
        self.columns = {
            name: _settled(name, column, found[name], request.epsilon)
            for name, column in states.items()
        }
        for name in state.types.keys() & states.keys():
            self.columns[name] = _as_given(name, self.columns[name], state.types[name])
        self.groupings = state.groups.groupings or ()
        self.key_ways = [self._way_of(each, found[each.column]) for each in self.groupings]
        self.group_places = self._label_groups()
        notes = state.log.all_notes()
        # A stray time has no period, so that is said even if its column is not shown.
        shown = {*states, *(each.column for each in self.groupings if each.period)}
        for name, verdict in found.items():
            notes += [note for note in verdict.notes if name in shown or note.code == "ambiguous"]
        for name, column in self.columns.items():
            notes += _value_notes(name, states[name], column.part)
        notes += _budget_notes(state)
        for name, column in self.columns.items():
            notes += _type_notes(name, column)
        self.notes = list(dict.fromkeys(notes))

    def _way_of(self, grouping: Grouping, verdict: Verdict) -> str:
        name, period = grouping
        if period is None or verdict.reading in DATE_READINGS:
            return verdict.way
        if not self.state.votes()[name].cells:
            return DATE_READINGS[0]
        message = f"column {name!r} is no datetime, so it cannot be grouped by {period}"
        if verdict.reason is not None:
            message += f": it has {verdict.reason.clause(Audience.COMMAND_LINE)}"
        elif verdict.reading is None:
            option = Option.of_type(name, "datetime").spelled(Audience.COMMAND_LINE)
            message += f"; if its text spells dates, pass {option}"
        raise OgiveValueError(message)

    def _label_groups(self) -> dict[Label, list[int]]:
        places: dict[Labels, list[int]] = {}
        for place, keys in enumerate(self.state.groups.keys):
            places.setdefault(labels_of(keys, self.key_ways), []).append(place)
        check_groups(len(places), len(self.columns))
        return {as_label(labels): places[labels] for labels in in_order(places, self.groupings)}

    def group(self, *labels: Label) -> SettledTable:
        """The other columns of these groups' rows, in the types that the whole table gives them."""
        request = self.state.request
        groups = self.state.groups
        names = [name for name in self.columns if name not in request.keys]
        state = TableState(request.without_groups(), names)
        state.types = {}
        for place in (place for label in labels for place in self.group_places[label]):
            state.rows += groups.rows[place]
            for name, column in groups.columns[place].items():
                merge_column(state.columns, name, column, request.epsilon)
        for name in names:
            whole = self.columns[name]
            own = _settled(
                name,
                state.columns.get(name, NO_CELLS),
                Verdict(whole.reading, keeps_na=whole.keeps_na),
                request.epsilon,
            )
            part = own.part._replace(type=whole.part.type)
            if whole.part.totals.dtype is not None:
                part = part.converted(whole.part.totals.dtype)
            state.columns[name] = own._replace(part=part).as_state()
        return SettledTable(state)


def _settled(name: str, column: ColumnState, verdict: Verdict, epsilon: float) -> SettledColumn:
    own = {part: found for part, found in column.parts.items() if part in parts.OWN}
    missing = column.size - sum(part.cells for part in own.values())
    strays = sum(part.cells if n == parts.INFINITE else part.weighty for n, part in own.items())
    absent = {part for part in column.parts if verdict.way in parts.MISSING_BY.get(part, ())}
    missing += sum(column.parts[part].cells for part in absent)
    strays -= sum(column.parts[part].weighty for part in absent)
    if verdict.reading is None:
        kept = {part: found for part, found in own.items() if part not in absent}
        part = _as_text(kept, column.parts, epsilon)
    else:
        try:
            part = _as_read(column.parts, verdict.reading, epsilon)
        except (OgiveTypeError, OgiveOverflowError) as error:
            raise OgiveValueError(f"column {name!r}: {error}") from error
    if column.exact_distinct is not None:
        part = part.with_exact_distinct(column.exact_distinct, epsilon)
    reason = verdict.reason if part.weighty else None
    return SettledColumn(
        part, missing, strays - part.weighty, verdict.reading, reason, verdict.keeps_na
    )


def _as_given(name: str, column: SettledColumn, kind: str) -> SettledColumn:
    """The verdict has seen to the kind of value, but not to whether numbers are integers."""
    part = column.part
    if kind == "integer" and part.type == "float" and part.weighty:
        raise OgiveValueError(
            f"column {name!r} cannot be read as integer, since it has fractions or numbers beyond "
            "64 bits"
        )
    if kind == "float":
        part = part.converted(FLOAT64)
    return column._replace(part=part._replace(type=kind))


def _as_text(own: Mapping[str, Part], every: Mapping[str, Part], epsilon: float) -> Part:
    """Where no cell is present, the parts keep the type that their writer gave them."""
    kept = {name: part for name, part in own.items() if name not in _LEFT_OUT}
    if not any(part.cells for part in kept.values()):
        return _joined(kept.values(), epsilon)
    if parts.PARSED in kept:
        # With weights, a cell that was parsed in two ways counts twice, which keeps it a bound.
        parsed = [
            part.totals for name, part in every.items() if name.startswith(parts.parsed_as(""))
        ]
        is_weighted = any(totals.weighted for totals in parsed)
        weight = (
            sum(totals.weight for totals in parsed) if is_weighted else kept[parts.PARSED].weighty
        )
        kept[parts.PARSED] = kept[parts.PARSED].unspelled(float(weight))
    return _joined((part.as_text(epsilon) for part in kept.values()), epsilon)


def as_text_for_good(column: ColumnState, epsilon: float) -> ColumnState:
    """With its cells as text, and nothing left of the values that they spell."""
    words = {
        name: column.parts[name] for name in (parts.NA, parts.NULL_WORDS) if name in column.parts
    }
    own = {
        name: part for name, part in column.parts.items() if name in parts.OWN and name not in words
    }
    text = _as_text(own, column.parts, epsilon)
    return column._replace(parts=words | {parts.TEXT: text} if text.type == parts.TEXT else words)


def _as_read(found: Mapping[str, Part], reading: str, epsilon: float) -> Part:
    taken = (part for name, part in found.items() if reading in parts.TAKEN_BY.get(name, ()))
    part = _joined(taken, epsilon)
    # Decimals with places are floats, if that loses nothing.
    if parts.SCALED in found and part.type == "integer" and _magnitude(part) <= EXACT_IN_FLOAT64:
        return part.converted(FLOAT64)._replace(type="float")
    return part


def _joined(found: Iterable[Part], epsilon: float) -> Part:
    whole = None
    for part in found:
        whole = part if whole is None else whole.merged(part, epsilon)
    return Part("float") if whole is None else whole


def _magnitude(part: Part) -> int | float:
    return max(-part.totals.low, part.totals.high, 0)


def _value_notes(name: str, column: ColumnState, settled: Part) -> list[Note]:
    """What was left out or rounded, in files that have types."""
    notes = []
    if infinite := column.parts.get(parts.INFINITE):
        dates = "one date that is" if infinite.cells == 1 else f"{infinite.cells:,} dates that are"
        details = f"Column {name!r} has {dates} infinity or -infinity, and left out"
        notes.append(Note("infinite_dates", details, name))
    decimals = [column.parts[part] for part in parts.DECIMALS if part in column.parts]
    if not decimals or settled.type != "float":
        return notes
    if parts.ROUNDED in column.parts or max(map(_magnitude, decimals)) >= EXACT_IN_FLOAT64:
        details = (
            f"Column {name!r} has numbers of more than {FLOAT64_DIGITS} digits, which are rounded "
            "to float64"
        )
        notes.append(Note("rounded", details, name))
    return notes


def _type_notes(name: str, column: SettledColumn) -> list[Note]:
    if column.reason is not None:
        details = f"Column {name!r} is counted as text, since it has {column.reason.details}"
        return [column.reason._replace(details=details, column=name)]
    quantiles = statistics.find(column.part.summarised, Quantiles)
    if quantiles is not None and not quantiles.exact_histogram:
        details = (
            f"Column {name!r} mixes units or types, so its histogram is within the rank error "
            "rather than exact"
        )
        return [Note("inexact_histogram", details, name)]
    return []


def _budget_notes(state: TableState) -> list[Note]:
    if state.groups.room is None:
        return []
    details = "The groups are summarised more coarsely than the whole table, to fit in memory"
    loosest = state.request.epsilon
    for columns in state.groups.columns:
        for column in columns.values():
            for part in column.parts.values():
                if quantiles := statistics.find(part.summarised, Quantiles):
                    loosest = max(loosest, quantiles.sketch.epsilon)
    if loosest > state.request.epsilon:
        details += f": their error in rank may be up to {loosest:g}"
    advice = "; with fewer columns, by {}, they are finer"
    return [Note("coarse_groups", details, None, Option("columns"), advice)]
