"""What the cells of a column say about its type. Votes add up, so rows can be read in any order."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ogive._support.notes import Note
from ogive.readers import parts
from ogive.readers.infer.evidence import NO_EVIDENCE, Evidence, Example
from ogive.readers.parts import PAIRS, READINGS, Wins

Item = TypeVar("Item")


class Remark(NamedTuple):
    """A note that holds if `reading` wins. Its details continue "Column 'x' "."""

    reading: str
    note: Note


class Votes(NamedTuple):
    """Never changed once made, so equal columns can share one.

    Attributes:
        cells: How many cells are present.
        taken: How many of them each reading takes.
        strays: The first cell that each reading refuses.
        doubts: The first cell that both of a pair of readings take, with different results.
        habits: The readings that have won over their twins in earlier results.
        units: The currencies and percent signs that were dropped.
        has_semicolons: Such files come from places that write a decimal comma.
        rare_comma: One of very few cells with a decimal comma, among integers.
        reason: Why cells that seem to be numbers are text.
    """

    cells: int = 0
    taken: Mapping[str, int] = {}
    strays: Mapping[str, Example] = {}
    doubts: Mapping[str, Example] = {}
    remarks: frozenset[Remark] = frozenset()
    habits: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()
    has_plain_integers: bool = False
    has_semicolons: bool = False
    rare_comma: Example | None = None
    reason: str | None = None
    evidence: Evidence = NO_EVIDENCE

    def merged(self, later: Votes) -> Votes:
        if later is NO_VOTES:
            return self
        if self is NO_VOTES:
            return later
        taken = dict(self.taken)
        for reading, count in later.taken.items():
            taken[reading] = taken.get(reading, 0) + count
        return Votes(
            self.cells + later.cells,
            taken,
            _firsts(self.strays, later.strays),
            _firsts(self.doubts, later.doubts),
            _union(self.remarks, later.remarks),
            _union(self.habits, later.habits),
            _union(self.units, later.units),
            self.has_plain_integers or later.has_plain_integers,
            self.has_semicolons or later.has_semicolons,
            self.rare_comma or later.rare_comma,
            self.reason or later.reason,
            self.evidence.merged(later.evidence),
        )

    def in_file(self, file: str) -> Votes:
        """With the file named in each example."""

        def named(examples: Mapping[str, Example]) -> dict[str, Example]:
            return {key: Example(each.line, each.text, file) for key, each in examples.items()}

        evidence = self.evidence.in_file(file)
        return self._replace(
            strays=named(self.strays), doubts=named(self.doubts), evidence=evidence
        )

    def first_stray(self, reading: str) -> Example:
        """Some reading refuses a cell, but a saved result may not say which for each."""
        return self.strays.get(reading) or next(iter(self.strays.values()))

    def suffice_for(self, reading: str) -> bool:
        return 3 * self.taken.get(reading, 0) >= 2 * self.cells

    def habit(self, pair: tuple[str, ...]) -> str | None:
        """The one of two readings that has won before, unless both have."""
        won = [reading for reading in pair if reading in self.habits]
        return won[0] if len(won) == 1 else None

    def winner(self, name: str) -> str | None:
        """The better of one of the `PAIRS`; None if they tie, and disagree about some cell."""
        first, second = pair = PAIRS[name]
        lead = self.taken.get(first, 0) - self.taken.get(second, 0)
        if lead:
            return first if lead > 0 else second
        if habit := self.habit(pair):
            return habit
        return None if name in self.doubts else first

    def wins(self) -> dict[str, str]:
        """The winner of each of the `PAIRS` whose two readings differ on these cells."""
        wins = {}
        for name, (first, second) in PAIRS.items():
            differ = self.taken.get(first, 0) != self.taken.get(second, 0) or name in self.doubts
            if differ and (winner := self.winner(name)):
                wins[name] = winner
        return wins

    def committed(self, wins: Wins) -> Votes:
        """With each pair's winner standing for both, so that later rows cannot undo it.

        Two files or results that each settled their own decimal separator then merge as numbers.
        """
        votes = self
        for name, winner in wins.items():
            votes = votes._won_by(name, winner)
        return votes

    def _won_by(self, name: str, winner: str) -> Votes:
        first, second = PAIRS[name]
        loser = second if winner == first else first
        count = self.taken[winner]
        strays = {reading: each for reading, each in self.strays.items() if reading != loser}
        if winner in strays:
            strays[loser] = strays[winner]
        remarks = {remark for remark in self.remarks if remark.reading != loser}
        remarks |= {Remark(loser, note) for reading, note in remarks if reading == winner}
        # Among integers, one such cell may as well be a row with a field too many.
        is_rare = winner == "comma" and count > self.taken.get(loser, 0) > 0.99 * count
        rare_comma = self.rare_comma
        if is_rare and not (rare_comma or self.doubts or self.has_semicolons):
            rare_comma = self.strays[loser]
        return self._replace(
            taken={**self.taken, loser: count},
            strays=strays,
            doubts={pair: each for pair, each in self.doubts.items() if pair != name},
            remarks=frozenset(remarks),
            habits=self.habits | {winner},
            rare_comma=rare_comma,
        )


NO_VOTES = Votes()


def votes_of_readings(readings: tuple[str, ...], cells: int, first: Example) -> Votes:
    """For cells that all vote alike."""
    return Votes(cells, dict.fromkeys(readings, cells), dict.fromkeys(_others(readings), first))


@functools.cache
def _others(readings: tuple[str, ...]) -> list[str]:
    return [reading for reading in READINGS if reading not in readings]


@functools.lru_cache(maxsize=1024)
def votes_of_type(part: str, cells: int) -> Votes:
    """For one of the `parts.OWN`, in a format that has types and no lines."""
    if not cells or part in (parts.INFINITE, parts.STRAY):
        return NO_VOTES
    first = Example(None, "decimal" if part in parts.DECIMALS else part)
    return votes_of_readings(parts.OWN[part], cells, first)


def interleaved(ballots: Sequence[Votes]) -> Votes:
    """The votes of cells whose rows are mixed, with the examples that are on the earliest lines."""
    if len(ballots) == 1:
        return ballots[0]
    votes = functools.reduce(Votes.merged, ballots)
    strays = _earliest(ballot.strays for ballot in ballots)
    return votes._replace(strays=strays, doubts=_earliest(ballot.doubts for ballot in ballots))


def _earliest(groups: Iterable[Mapping[str, Example]]) -> dict[str, Example]:
    found: dict[str, Example] = {}
    for examples in groups:
        for key, example in examples.items():
            if key not in found or (example.line or 0) < (found[key].line or 0):
                found[key] = example
    return found


def _firsts(earlier: Mapping[str, Example], later: Mapping[str, Example]) -> Mapping[str, Example]:
    return earlier if later.keys() <= earlier.keys() else {**later, **earlier}


def _union(first: frozenset[Item], second: frozenset[Item]) -> frozenset[Item]:
    return first if second <= first else first | second
