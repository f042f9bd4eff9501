"""Settles what each column holds, once every row has voted."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience, Note, Option
from ogive.readers import parts
from ogive.readers.infer import codes, evidence, meanings
from ogive.readers.infer.evidence import Example
from ogive.readers.infer.votes import Votes
from ogive.readers.options import DATE_ORDERS, YEAR_FIRST
from ogive.readers.parts import NUMBERS, PAIRS, READINGS, Wins

_NOUNS = {
    **{reading: name for name, pair in PAIRS.items() for reading in pair},
    YEAR_FIRST: "date",
    "boolean": "boolean",
    "duration": "duration",
}
_NOUN_OF_TYPE = {"integer": "number", "float": "number", "datetime": "date"}
_OF_ONE_COLUMN = frozenset(
    {evidence.HAS_NO_LISTS, evidence.SPLIT_BY_COMMAS, evidence.NUMBERS_DROPPED}
)
_NO_TYPES: Mapping[str, str] = {}


class Verdict(NamedTuple):
    """The reading, or None for text. If text might have been something else, there is a reason.

    The reason's details continue "it has ".

    Attributes:
        despite: The reading that would have won, if the cells did not look like codes.
        keeps_na: Whether a bare NA is a value.
    """

    reading: str | None
    notes: tuple[Note, ...] = ()
    reason: Note | None = None
    despite: str | None = None
    keeps_na: bool = False

    @property
    def way(self) -> str:
        """What `parts.MISSING_BY` and a group's labels go by."""
        return self.reading or (parts.NA if self.keeps_na else parts.TEXT)


def settle(
    columns: Mapping[str, Votes], types: Mapping[str, str] = _NO_TYPES
) -> dict[str, Verdict]:
    """Each column's verdict. Those that settle themselves say what the others likely mean."""
    committed = {name: votes.committed(votes.wins()) for name, votes in columns.items()}
    customs = _customs_of(committed)
    found = {}
    for name, votes in committed.items():
        verdict = _verdict(name, votes, customs, types.get(name))
        found[name] = verdict._replace(
            notes=_inherited(name, columns[name], verdict) + verdict.notes
        )
    return found


def _inherited(name: str, votes: Votes, verdict: Verdict) -> tuple[Note, ...]:
    """A note if only what other files have settled says how some cells are read."""
    reading = parts.plain(verdict.reading or "")
    noun = _NOUNS.get(reading, "")
    if noun not in votes.doubts or votes.habit(PAIRS[noun]) != reading:
        return ()
    first, second = (votes.taken.get(each) for each in PAIRS[noun])
    if first != second or _is_plainly(reading, votes, votes.doubts[noun]):
        return ()
    return (_guess_note(name, reading, votes.doubts[noun], "files"),)


def _is_plainly(reading: str, votes: Votes, doubt: Example) -> bool:
    """Whether this is just a decimal point, which nobody doubts."""
    return reading == "point" and not (
        "," in doubt.text or votes.has_semicolons or "€" in doubt.text
    )


def customs_of(columns: Mapping[str, Votes]) -> frozenset[str]:
    """What these columns say of how their file is written."""
    return _customs_of({name: votes.committed(votes.wins()) for name, votes in columns.items()})


def _customs_of(committed: Mapping[str, Votes]) -> frozenset[str]:
    customs: set[str] = set()
    has_lone_commas = False
    for votes in committed.values():
        customs |= votes.evidence.customs
        if (
            evidence.BARE_NA in votes.evidence.traits
            and votes.cells
            and any(map(votes.suffice_for, NUMBERS))
        ):
            customs.add(evidence.NUMBERS_USE_NA)
        habits = set(filter(votes.suffice_for, votes.habits))
        if "comma" in habits and codes.may_be_lists(votes):
            has_lone_commas = True
            habits.remove("comma")
        customs |= habits
    if has_lone_commas and "point" not in customs:
        customs.add("comma")
    return frozenset(customs - _OF_ONE_COLUMN)


class Commitment(NamedTuple):
    """What one file has settled about a column, whatever other files hold."""

    wins: Wins
    votes: Votes
    notes: tuple[Note, ...] = ()


def commit(columns: Mapping[str, Votes]) -> dict[str, Commitment]:
    """For the columns of one file, or of one saved result."""
    wins = {name: votes.wins() for name, votes in columns.items()}
    committed = {name: votes.committed(wins[name]) for name, votes in columns.items()}
    customs = _customs_of(committed)
    found = {}
    for name, votes in committed.items():
        notes: tuple[Note, ...] = ()
        doubt = votes.doubts.get("number")
        if doubt is not None and votes.suffice_for("point"):
            guess, notes = _guess(name, votes, "number", customs)
            # Its other columns or its delimiter speak for the guess.
            is_shown = len(customs & set(NUMBERS)) == 1 or (
                votes.has_semicolons and guess == "comma"
            )
            is_shown |= evidence.SPLIT_BY_COMMAS in votes.evidence.customs and "." in doubt.text
            if guess is not None and is_shown:
                wins[name]["number"] = guess
                votes = votes.committed({"number": guess})
            else:
                notes = ()
        if "point" not in customs and codes.may_be_lists(votes):
            votes = votes._replace(
                evidence=votes.evidence.with_customs(frozenset({evidence.HAS_NO_LISTS}))
            )
        found[name] = Commitment(wins[name], votes, notes)
    return found


def _verdict(name: str, votes: Votes, customs: Set[str], given: str | None) -> Verdict:
    if given is None:
        verdict = _inferred(name, votes, customs)
        if verdict.reading is not None and evidence.NUMBERS_DROPPED in votes.evidence.customs:
            verdict = _text("rows that were saved as text")
    elif given != parts.TEXT and evidence.NUMBERS_DROPPED in votes.evidence.customs:
        raise OgiveValueError(
            f"column {name!r} cannot be read as {given}, since it was saved as text"
        )
    elif given == parts.TEXT or not votes.cells:
        verdict = Verdict(None if given == parts.TEXT else PAIRS[_NOUN_OF_TYPE[given]][0])
    else:
        return _as_given(name, votes, customs, given)
    if verdict.reading is not None or not codes.keeps_na(votes, customs):
        return verdict
    details = f"Column {name!r} has NA among codes of two letters, and it was read as one of them"
    note = Note("na", details, name, Option("missing", "NA"), ". If it is missing, pass {}")
    return verdict._replace(notes=(note,), keeps_na=True)


def _inferred(name: str, votes: Votes, customs: Set[str]) -> Verdict:
    reading = _leader(votes, None)
    if reading is None:
        return _text(votes.reason)
    if not votes.suffice_for(reading):
        stray = votes.first_stray(reading)
        is_rare = stray.line is not None and 10 * votes.taken[reading] < votes.cells
        if is_rare or codes.is_plainly_text(votes, reading):
            return _text(votes.reason)
        return _text(f"{_value(stray)} among its {_NOUNS[reading]}s")
    if codes.is_plainly_text(votes, reading):
        return _text(None)
    verdict = _read_as(name, votes, reading, customs)
    if reason := codes.why_text(name, votes, reading, customs):
        return Verdict(None, (), reason, verdict.reading)
    return verdict


def _as_given(name: str, votes: Votes, customs: Set[str], given: str) -> Verdict:
    noun = _NOUN_OF_TYPE[given]
    reading = _leader(votes, noun)
    refusal = f"column {name!r} cannot be read as {given}, since"
    if reading is None:
        first = _value(votes.first_stray(PAIRS[noun][0]))
        raise OgiveValueError(f"{refusal} it has {first}, and no {noun}")
    verdict = _read_as(name, votes, reading, customs)
    if verdict.reason is not None:
        raise OgiveValueError(f"{refusal} it has {verdict.reason.clause(Audience.COMMAND_LINE)}")
    return verdict


def _leader(votes: Votes, noun: str | None) -> str | None:
    """The reading that takes the most cells, of all or of those for one noun; None if none does."""
    readings = [each for each in READINGS if each in votes.taken and noun in (None, _NOUNS[each])]
    if YEAR_FIRST in readings:
        dropped = DATE_ORDERS if meanings.has_year_first(votes) else (YEAR_FIRST,)
        readings = [each for each in readings if each not in dropped]
    leader = max(readings, key=lambda each: (votes.taken[each], each in votes.habits), default=None)
    return leader if leader is not None and votes.taken[leader] else None


def _read_as(name: str, votes: Votes, reading: str, customs: Set[str]) -> Verdict:
    noun = _NOUNS[reading]
    guessed: tuple[Note, ...] = ()
    if reading == YEAR_FIRST:
        guessed = _year_first_notes(name, votes)
    elif noun in PAIRS:
        winner = votes.winner(noun)
        if winner is None:
            winner, guessed = _guess(name, votes, noun, customs)
        if winner is None:
            details = (
                f"dates such as {votes.doubts[noun]}, which may have the day or the month first"
            )
            option = Option("date_format", "dmy")
            return Verdict(None, (), Note("text", details, name, option, "; {} or mdy says which"))
        reading = winner
        if noun == "date" and meanings.may_have_year_first(votes):
            details = (
                f"The dates of column {name!r} are ambiguous, and were read with the year last"
            )
            option = Option("date_format", YEAR_FIRST)
            guessed += (Note("ambiguous", details, name, option, ". If that is wrong, pass {}"),)
    meaning = meanings.meaning_of(name, votes, reading)
    notes = (*guessed, *_notes(name, votes, reading), *meaning.notes)
    return Verdict(parts.otherwise(reading) if meaning.is_second else reading, notes)


def _guess(
    name: str, votes: Votes, noun: str, customs: Set[str]
) -> tuple[str | None, tuple[Note, ...]]:
    doubt = votes.doubts[noun]
    by_habit = [each for each in PAIRS[noun] if each in customs]
    guess = by_habit[0] if len(by_habit) == 1 else _likelier(votes, noun, doubt)
    if guess is None or _is_plainly(guess, votes, doubt):
        return guess, ()
    return guess, (_guess_note(name, guess, doubt, "columns" if len(by_habit) == 1 else None),)


def _year_first_notes(name: str, votes: Votes) -> tuple[Note, ...]:
    rival = max(DATE_ORDERS, key=lambda order: votes.taken.get(order, 0))
    if votes.taken.get(rival, 0) < votes.taken[YEAR_FIRST]:
        return ()
    details = f"The dates of column {name!r} are ambiguous, and were read with the year first"
    return (
        Note(
            "ambiguous", details, name, Option("date_format", rival), ". If that is wrong, pass {}"
        ),
    )


def _text(reason: str | None) -> Verdict:
    return Verdict(None, (), None if reason is None else Note("text", reason))


def _value(example: Example) -> str:
    if example.line is None:
        return f"values {example}"
    return (
        f"the value {example}" if example.text else str(example).replace("the one", "other text", 1)
    )


def _likelier(votes: Votes, noun: str, doubt: Example) -> str | None:
    if noun == "date":
        return "dmy" if "." in doubt.text[:3] else None
    if not votes.has_semicolons:
        return "point"
    return "comma" if "," in doubt.text or votes.has_plain_integers else "point"


def _guess_note(name: str, reading: str, doubt: Example, as_in: str | None) -> Note:
    if reading in DATE_ORDERS:
        how = "the day first" if reading == "dmy" else "the month first"
        option = Option("date_format", "mdy" if reading == "dmy" else "dmy")
    else:
        separator = "comma" if "," in doubt.text else "point"
        how = f"a decimal {reading}" if separator == reading else f"a {separator} between thousands"
        option = Option("decimal", "," if reading == "point" else ".")
    if as_in is not None:
        how += f", as in other {as_in}"
    details = f"In column {name!r}, {doubt} is ambiguous, and was read with {how}"
    return Note("ambiguous", details, name, option, ". If that is wrong, pass {}")


def _notes(name: str, votes: Votes, reading: str) -> tuple[Note, ...]:
    notes = []
    if reading in NUMBERS and votes.rare_comma is not None:
        details = f"In column {name!r}, {votes.rare_comma} was read with a decimal comma"
        notes.append(Note("rare_comma", details, name, Option("decimal")))
    if strays := votes.cells - votes.taken[reading]:
        notes.append(_strays_note(name, strays, _NOUNS[reading], votes.first_stray(reading)))
    if reading in NUMBERS and (strings := votes.evidence.traits.get(evidence.NUMBER_IN_STRING)):
        details = f"In column {name!r}, strings such as {strings.first} were read as numbers"
        notes.append(
            Note("strings", details, name, Option.of_type(name, "text"), "; {} keeps them")
        )
    remarks = [note for each, note in votes.remarks if each == reading]
    for remark in sorted(remarks, key=lambda note: note.details):
        notes.append(remark._replace(details=f"Column {name!r} {remark.details}", column=name))
    return tuple(notes)


def _strays_note(name: str, strays: int, noun: str, first: Example) -> Note:
    if strays == 1:
        cells = f"one cell that is not a {noun}, and is left out:"
    else:
        cells = f"{strays:,} cells that are not {noun}s, and are left out; the first is"
    return Note("strays", f"Column {name!r} has {cells} {first}", name)
