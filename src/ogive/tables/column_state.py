"""All that is known of a column while more rows may come."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, Text
from ogive.readers.infer.votes import NO_VOTES, Votes, votes_of_type
from ogive.readers.parts import Wins
from ogive.tables.part import Part


class ColumnState(NamedTuple):
    """Never changed once made. `size` counts the missing cells too."""

    size: int = 0
    parts: Mapping[str, Part] = {}
    votes: Votes = NO_VOTES
    # Of the settled column, when it was saved. Its parts may no longer add up to that exactly.
    exact_distinct: int | None = None

    @staticmethod
    def of(column: ColumnBatch, weights: Array | None, epsilon: float) -> ColumnState:
        found = {name: Part.of(cells, weights, epsilon) for name, cells in column.parts.items()}
        for name, tally in column.tallies.items():
            found[name] = Part.of_tally(tally, epsilon)
        if column.votes is not None:
            return ColumnState(column.size, found, column.votes)
        first = column.first_part
        return ColumnState.typed(
            first.size, found, first.reason if isinstance(first, Text) else None
        )

    @staticmethod
    def typed(size: int, found: Mapping[str, Part], reason: str | None) -> ColumnState:
        """Each cell votes for the type of its part. `reason` says why numbers are text."""
        votes = NO_VOTES
        for name, part in found.items():
            votes = votes.merged(votes_of_type(name, part.cells))
        return ColumnState(size, found, votes if reason is None else votes._replace(reason=reason))

    def merged(self, later: ColumnState, epsilon: float) -> ColumnState:
        found = dict(self.parts)
        for name, part in later.parts.items():
            found[name] = found[name].merged(part, epsilon) if name in found else part
        return ColumnState(self.size + later.size, found, self.votes.merged(later.votes))

    def committed(self, wins: Wins, votes: Votes, epsilon: float) -> ColumnState:
        """With the winner of each of these pairs standing for both, as it does in the `votes`."""
        if not wins:
            return ColumnState(self.size, self.parts, votes)
        new_names = parts.names_after(wins)
        state = ColumnState(self.size, {}, votes)
        for name, part in self.parts.items():
            if (new_name := new_names.get(name, name)) is not None:
                state = state.merged(ColumnState(0, {new_name: part}), epsilon)
        return state

    def in_wide_table(self) -> ColumnState:
        found = {
            name: part.mapped(lambda each: each.in_wide_table())
            for name, part in self.parts.items()
        }
        return ColumnState(self.size, found, self.votes)

    def shrunk(self, room: int, epsilon: float) -> ColumnState:
        """With each part in about `room` bytes at most."""
        found = {name: part.shrunk(room, epsilon) for name, part in self.parts.items()}
        return ColumnState(self.size, found, self.votes)


NO_CELLS = ColumnState()


def merge_column(
    columns: dict[str, ColumnState], name: str, later: ColumnState, epsilon: float
) -> None:
    earlier = columns.get(name)
    try:
        columns[name] = later if earlier is None else earlier.merged(later, epsilon)
    except (OgiveTypeError, OgiveOverflowError) as error:
        raise OgiveValueError(f"column {name!r}: {error}") from error
