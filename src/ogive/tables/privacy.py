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
    state.columns = _columns(state.columns, table.columns, epsilon)
    state.groups = copy.copy(state.groups)
    state.groups.columns = [_columns(each, table.columns, epsilon) for each in state.groups.columns]
    state.log = copy.copy(state.log)
    state.log.notes = dict.fromkeys(map(_note, state.log.notes))
    return state


def _note(note: Note) -> Note:
    if note.code == "footer":
        return note._replace(details=re.sub("(as a footer): .*", r"\1", note.details))
    return note


def _columns(
    states: Mapping[str, ColumnState], whole: Mapping[str, SettledColumn], epsilon: float
) -> dict[str, ColumnState]:
    return {name: _column(each, whole[name], epsilon) for name, each in states.items()}


def _column(column: ColumnState, settled: SettledColumn, epsilon: float) -> ColumnState:
    votes = column.votes
    if settled.reading is None and settled.is_text_for_good:
        # The sketch of the numbers that they spell would hold the codes themselves.
        column = as_text_for_good(column, epsilon)
        customs = frozenset({evidence.NUMBERS_DROPPED})
        votes = votes._replace(evidence=votes.evidence.with_customs(customs))
    found = {
        name: part.mapped(lambda each: each.concealed()) for name, part in column.parts.items()
    }
    text = found.get(parts.TEXT)
    frequent = None if text is None else statistics.find(text.summarised, Frequent)
    harmless = set() if frequent is None else frequent.harmless_values()
    return ColumnState(column.size, found, _votes(votes, harmless, settled.reading is None))


def _votes(votes: Votes, harmless: Set[str], is_text: bool) -> Votes:
    def hidden(example: Example) -> Example:
        is_shown = example.line is None or example.text in harmless
        return example if is_shown else example._replace(text="")

    def masked(example: Example) -> Example:
        """Its separators still decide how it is read."""
        if not is_text or example.text in harmless:
            return example
        return example._replace(text=re.sub(r"\d", "#", example.text))

    traits = {
        kind: Trait(cells, hidden(first)) for kind, (cells, first) in votes.evidence.traits.items()
    }
    return votes._replace(
        strays={reading: hidden(each) for reading, each in votes.strays.items()},
        doubts={pair: masked(each) for pair, each in votes.doubts.items()},
        rare_comma=None if votes.rare_comma is None else masked(votes.rare_comma),
        evidence=votes.evidence._replace(traits=traits),
    )
