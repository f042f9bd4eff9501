"""Settles what each column of a text file holds, once every row has had its say.

Blocks are read apart, so a block is read in every way that suits it. Evidence counts the cells that
each reading takes, and at the end the best reading wins.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from ogive.tables.options import DATE_ORDERS, ReadOptions

NUMBERS = ("point", "comma")
# For each type that Arrow finds unaided, the readings that take all its cells.
AGREEING = {
    "integer": NUMBERS,
    "float": NUMBERS[:1],
    "datetime": DATE_ORDERS,
    "boolean": ("boolean",),
}
READINGS = (*NUMBERS, *DATE_ORDERS, "boolean")
_NOUNS = (
    dict.fromkeys(NUMBERS, "number") | dict.fromkeys(DATE_ORDERS, "date") | {"boolean": "boolean"}
)


class Spot(NamedTuple):
    line: int
    text: str
    file: str | None = None

    def __str__(self) -> str:
        return f"{self.text[:40]!r} on line {self.line}" + (f" of {self.file}" if self.file else "")


@dataclasses.dataclass
class Evidence:
    """`strays` has the first cell that each reading refuses, and `doubts` the first that both of a
    pair take, with different results."""

    cells: int = 0
    taken: dict[str, int] = dataclasses.field(default_factory=dict)
    strays: dict[str, Spot] = dataclasses.field(default_factory=dict)
    doubts: dict[str, Spot] = dataclasses.field(default_factory=dict)
    remarks: frozenset[tuple[str, str]] = frozenset()  # each with the reading that it is about
    units: frozenset[str] = frozenset()
    has_plain_integers: bool = False
    # Such files come from places that write a decimal comma.
    has_semicolons: bool = False

    def add(self, later: Evidence, file: str | None = None) -> None:
        self.cells += later.cells
        for reading, count in later.taken.items():
            self.taken[reading] = self.taken.get(reading, 0) + count
        for ours, theirs in ((self.strays, later.strays), (self.doubts, later.doubts)):
            for reading in theirs.keys() - ours.keys():
                ours[reading] = theirs[reading]._replace(file=file or theirs[reading].file)
        self.remarks, self.units = self.remarks | later.remarks, self.units | later.units
        self.has_plain_integers |= later.has_plain_integers
        self.has_semicolons |= later.has_semicolons


class Verdict(NamedTuple):
    """The reading, or None for text, with the reason if it might have been something else."""

    reading: str | None
    notes: tuple[str, ...] = ()
    reason: str | None = None


def allowed_readings(options: ReadOptions) -> list[str]:
    refused = {".": "comma", ",": "point"}.get(options.decimal or "")
    other_order = options.date_format and ("dmy" if options.date_format == "mdy" else "mdy")
    return [reading for reading in READINGS if reading not in (refused, other_order)]


def _best(evidence: Evidence, allowed: list[str]) -> list[str]:
    most = max(evidence.taken.get(reading, 0) for reading in allowed)
    return [reading for reading in allowed if evidence.taken.get(reading, 0) == most > 0]


def settle(found: Mapping[str, Evidence], options: ReadOptions) -> dict[str, Verdict]:
    allowed = allowed_readings(options)
    best = {name: _best(evidence, allowed) for name, evidence in found.items()}
    # What the columns that settle themselves say of the file's habits.
    habits = {b[0] for name, b in best.items() if len(b) == 1 and _suffices(found[name], b[0])}
    return {name: _verdict(name, found[name], best[name], habits) for name in found}


def _suffices(evidence: Evidence, reading: str) -> bool:
    return 3 * evidence.taken[reading] >= 2 * evidence.cells


def _verdict(name: str, evidence: Evidence, best: list[str], habits: set[str]) -> Verdict:
    if not best:
        return Verdict(None)
    reading, notes = best[0], []
    noun, count = _NOUNS[reading], evidence.taken[reading]
    if not _suffices(evidence, reading):
        reason = f"the value {evidence.strays[reading]} among its {noun}s"
        return Verdict(None, (), reason if 10 * count >= evidence.cells else None)
    pair = NUMBERS if reading in NUMBERS else DATE_ORDERS
    if set(pair) <= set(best) and (doubt := evidence.doubts.get(pair[0])):
        habit = [each for each in pair if each in habits]
        guess = habit[0] if len(habit) == 1 else _likelier(evidence, pair, doubt)
        if guess is None:
            either = "may have the day or the month first; --date-format dmy or mdy says which"
            return Verdict(None, (), f"dates such as {doubt}, which {either}")
        reading = guess
        if reading != "point" or "," in doubt.text or evidence.has_semicolons or "€" in doubt.text:
            notes.append(_guess_note(name, reading, doubt, len(habit) == 1))
    # Among integers, one such cell may as well be a row with a field too many.
    is_rare = count > evidence.taken.get("point", 0) > 0.99 * count
    if reading == "comma" and is_rare and not (evidence.doubts or evidence.has_semicolons):
        spot = evidence.strays["point"]
        notes.append(f"In column {name!r}, {spot} was read with a decimal comma; see --decimal.")
    if strays := evidence.cells - count:
        cells = f"{strays:,} cells that are not {noun}s, and are left out; the first is"
        if strays == 1:
            cells = f"one cell that is not a {noun}, and is left out:"
        notes.append(f"Column {name!r} has {cells} {evidence.strays[reading]}.")
    notes += [f"Column {name!r} {text}." for of, text in sorted(evidence.remarks) if of == reading]
    if reading in NUMBERS and len(evidence.units) > 1:
        notes.append(f"Column {name!r} mixes {' and '.join(sorted(evidence.units))}, unconverted.")
    elif reading in NUMBERS and "%" in evidence.units:
        notes.append(f"Column {name!r} is in percent: 12% is read as 12.")
    return Verdict(reading, tuple(notes))


def _likelier(evidence: Evidence, pair: tuple[str, ...], doubt: Spot) -> str | None:
    if pair == DATE_ORDERS:
        return "dmy" if "." in doubt.text[:3] else None
    if not evidence.has_semicolons:
        return "point"
    return "comma" if "," in doubt.text or evidence.has_plain_integers else "point"


def _guess_note(name: str, reading: str, doubt: Spot, by_habit: bool) -> str:
    if reading in DATE_ORDERS:
        other = "mdy" if reading == "dmy" else "dmy"
        how, option = (
            f"the {'day' if reading == 'dmy' else 'month'} first",
            f"--date-format {other}",
        )
    else:
        mark = "comma" if "," in doubt.text else "point"
        how = f"a decimal {mark}" if mark == reading else f"a {mark} between thousands"
        option = "--decimal " + ("','" if reading == "point" else "'.'")
    why = ", as in other columns" if by_habit else ""
    return (
        f"In column {name!r}, {doubt} is ambiguous, and was read with {how}{why}. "
        f"If that is wrong, pass {option}."
    )
