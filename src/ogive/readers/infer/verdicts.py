"""Settles what each column holds, once every row has voted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ogive._support.notes import Note, Option
from ogive.readers.infer.votes import Example, Votes
from ogive.readers.options import DATE_ORDERS
from ogive.readers.parts import NUMBERS, PAIRS, READINGS

_NOUNS = {
    **{reading: name for name, pair in PAIRS.items() for reading in pair},
    "boolean": "boolean",
    "duration": "duration",
}


class Verdict(NamedTuple):
    """The reading, or None for text. If text might have been something else, there is a reason.

    The reason's details continue "it has ".
    """

    reading: str | None
    notes: tuple[Note, ...] = ()
    reason: Note | None = None


def settle(columns: Mapping[str, Votes]) -> dict[str, Verdict]:
    """Each column's verdict. Those that settle themselves say what the others likely mean."""
    committed = {name: votes.committed() for name, votes in columns.items()}
    habits = {
        reading
        for votes in committed.values()
        for reading in votes.habits
        if _suffices(votes, reading)
    }
    return {name: _verdict(name, votes, habits) for name, votes in committed.items()}


def _suffices(votes: Votes, reading: str) -> bool:
    return 3 * votes.taken.get(reading, 0) >= 2 * votes.cells


def _verdict(name: str, votes: Votes, habits: set[str]) -> Verdict:
    count = max(votes.taken.values(), default=0)
    if not count:
        return _text(votes.reason)
    best = [each for each in READINGS if votes.taken.get(each) == count]
    reading = next((each for each in best if each in votes.habits), best[0])
    noun = _NOUNS[reading]
    if not _suffices(votes, reading):
        stray = votes.strays[reading]
        if stray.line is not None and 10 * count < votes.cells:
            return _text(votes.reason)
        return _text(f"{_value(stray)} among its {noun}s")
    if noun not in PAIRS:
        return Verdict(reading, _notes(name, votes, reading))
    if winner := votes.winner(noun):
        return Verdict(winner, _notes(name, votes, winner))
    doubt = votes.doubts[noun]
    by_habit = [each for each in PAIRS[noun] if each in habits]
    guess = by_habit[0] if len(by_habit) == 1 else _likelier(votes, noun, doubt)
    if guess is None:
        details = f"dates such as {doubt}, which may have the day or the month first"
        option = Option("date_format", "dmy")
        return Verdict(None, (), Note("text", details, name, option, "; {} or mdy says which"))
    notes = _notes(name, votes, guess)
    if guess != "point" or "," in doubt.text or votes.has_semicolons or "€" in doubt.text:
        notes = (_guess_note(name, guess, doubt, len(by_habit) == 1), *notes)
    return Verdict(guess, notes)


def _text(reason: str | None) -> Verdict:
    return Verdict(None, (), None if reason is None else Note("text", reason))


def _value(example: Example) -> str:
    return f"values {example}" if example.line is None else f"the value {example}"


def _likelier(votes: Votes, noun: str, doubt: Example) -> str | None:
    if noun == "date":
        return "dmy" if "." in doubt.text[:3] else None
    if not votes.has_semicolons:
        return "point"
    return "comma" if "," in doubt.text or votes.has_plain_integers else "point"


def _guess_note(name: str, reading: str, doubt: Example, by_habit: bool) -> Note:
    if reading in DATE_ORDERS:
        how = "the day first" if reading == "dmy" else "the month first"
        option = Option("date_format", "mdy" if reading == "dmy" else "dmy")
    else:
        separator = "comma" if "," in doubt.text else "point"
        how = f"a decimal {reading}" if separator == reading else f"a {separator} between thousands"
        option = Option("decimal", "," if reading == "point" else ".")
    if by_habit:
        how += ", as in other columns"
    details = f"In column {name!r}, {doubt} is ambiguous, and was read with {how}"
    return Note("ambiguous", details, name, option, ". If that is wrong, pass {}")


def _notes(name: str, votes: Votes, reading: str) -> tuple[Note, ...]:
    notes = []
    if reading in NUMBERS and votes.rare_comma is not None:
        details = f"In column {name!r}, {votes.rare_comma} was read with a decimal comma"
        notes.append(Note("rare_comma", details, name, Option("decimal")))
    if strays := votes.cells - votes.taken[reading]:
        notes.append(_strays_note(name, strays, _NOUNS[reading], votes.strays[reading]))
    remarks = [note for each, note in votes.remarks if each == reading]
    for remark in sorted(remarks, key=lambda note: note.details):
        notes.append(remark._replace(details=f"Column {name!r} {remark.details}", column=name))
    if reading in NUMBERS and len(votes.units) > 1:
        units = " and ".join(sorted(votes.units))
        notes.append(Note("mixed_units", f"Column {name!r} mixes {units}, unconverted", name))
    elif reading in NUMBERS and "%" in votes.units:
        notes.append(Note("percent", f"Column {name!r} is in percent: 12% is read as 12", name))
    return tuple(notes)


def _strays_note(name: str, strays: int, noun: str, first: Example) -> Note:
    if strays == 1:
        cells = f"one cell that is not a {noun}, and is left out:"
    else:
        cells = f"{strays:,} cells that are not {noun}s, and are left out; the first is"
    return Note("strays", f"Column {name!r} has {cells} {first}", name)
