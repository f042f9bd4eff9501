"""A table's state without the text that would give its rows away. docs/sharing.md has the rules."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Set

from ogive._support.notes import Note
from ogive.distributions.frequent import Frequent
from ogive.readers import parts
from ogive.readers.infer import evidence
from ogive.readers.infer.evidence import Example, Trait
from ogive.readers.infer.votes import Votes
from ogive.tables import statistics
from ogive.tables.column_state import ColumnState
from ogive.tables.settling import SettledColumn, SettledTable, as_text_for_good
from ogive.tables.state import TableState


def concealed(table: SettledTable) -> TableState:
    state = copy.copy(table.state)
    epsilon = state.request.epsilon
    harmless = {name: harmless_values(column) for name, column in table.columns.items()}

    def hidden(columns: Mapping[str, ColumnState]) -> dict[str, ColumnState]:
        return {
            name: _column(column, table.columns[name], harmless[name], epsilon)
            for name, column in columns.items()
        }

    state.columns = hidden(state.columns)
    state.groups = copy.copy(state.groups)
    state.groups.columns = list(map(hidden, state.groups.columns))
    state.groups.votes = {
        name: _votes(votes, harmless.get(name, frozenset()))
        for name, votes in state.groups.votes.items()
    }
    state.log = copy.copy(state.log)
    state.log.notes = dict.fromkeys(map(_note, state.log.notes))
    return state


def harmless_values(column: SettledColumn) -> Set[str]:
    """The texts that files may spell."""
    frequent = statistics.find(column.part.summarised, Frequent)
    return frozenset() if frequent is None else frequent.harmless_values()


def _note(note: Note) -> Note:
    if note.code == "footer":
        return note._replace(details=re.sub("(as a footer): .*", r"\1", note.details))
    if note.code == "ambiguous":
        cell = r"'[^']*'(?=( on line \d+)?( of .*)? is ambiguous)"
        details = re.sub(cell, lambda found: _without_digits(found[0]), note.details)
        return note._replace(details=details)
    return note


def _without_digits(text: str) -> str:
    return re.sub(r"\d", "#", text)


def _column(
    column: ColumnState, settled: SettledColumn, harmless: Set[str], epsilon: float
) -> ColumnState:
    votes = column.votes
    exact_distinct = column.exact_distinct
    if settled.reading is None and settled.is_text_for_good:
        # The sketch of the numbers that they spell would hold the codes themselves.
        column = as_text_for_good(column, epsilon)
        customs = frozenset({evidence.NUMBERS_DROPPED})
        votes = votes._replace(evidence=votes.evidence.with_customs(customs))
    # The part for a bare NA spells only its own name, which a merge may show to be a label.
    found = {
        name: part if name == parts.NA else part.mapped(lambda each: each.concealed(harmless))
        for name, part in column.parts.items()
    }
    return ColumnState(column.size, found, _votes(votes, harmless), exact_distinct)


def _votes(votes: Votes, harmless: Set[str]) -> Votes:
    def hidden(example: Example) -> Example:
        is_shown = example.line is None or example.text in harmless
        return example if is_shown else example._replace(text="")

    def masked(example: Example) -> Example:
        """Its separators still decide how it is read."""
        if example.text in harmless:
            return example
        return example._replace(text=_without_digits(example.text))

    traits = {
        kind: Trait(cells, hidden(first)) for kind, (cells, first) in votes.evidence.traits.items()
    }
    return votes._replace(
        strays={reading: hidden(each) for reading, each in votes.strays.items()},
        doubts={pair: masked(each) for pair, each in votes.doubts.items()},
        rare_comma=None if votes.rare_comma is None else masked(votes.rare_comma),
        evidence=votes.evidence._replace(traits=traits),
    )
