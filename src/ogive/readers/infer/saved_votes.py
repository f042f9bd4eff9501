"""Votes and notes as saved fields."""

from __future__ import annotations

from ogive._support.notes import Note, Option
from ogive.formats.container import Fields, count_field, field, require
from ogive.readers.infer.evidence import NO_EVIDENCE, Evidence, Example, Trait
from ogive.readers.infer.votes import Remark, Votes
from ogive.readers.parts import PAIRS, READINGS

_NULL = type(None)


def note_fields(note: Note) -> Fields:
    option = None if note.option is None else note.option._asdict()
    return note._asdict() | {"option": option}


def note_from_fields(fields: object) -> Note:
    option = field(fields, "option", dict, _NULL)
    if option is not None:
        option = Option(field(option, "name", str), field(option, "value", str, int, bool, _NULL))
    return Note(
        field(fields, "code", str),
        field(fields, "details", str),
        field(fields, "column", str, _NULL),
        option,
        field(fields, "advice", str),
    )


def votes_fields(votes: Votes) -> Fields:
    remarks = sorted(votes.remarks, key=lambda remark: (remark.reading, remark.note.details))
    fields = votes._asdict() | {
        "taken": dict(sorted(votes.taken.items())),
        "strays": {reading: each._asdict() for reading, each in sorted(votes.strays.items())},
        "doubts": {pair: each._asdict() for pair, each in sorted(votes.doubts.items())},
        "remarks": [{"reading": reading} | note_fields(note) for reading, note in remarks],
        "habits": sorted(votes.habits),
        "units": sorted(votes.units),
        "rare_comma": None if votes.rare_comma is None else votes.rare_comma._asdict(),
        "evidence": _evidence_fields(votes.evidence),
    }
    if votes.evidence == NO_EVIDENCE:
        del fields["evidence"]
    return fields


def _evidence_fields(evidence: Evidence) -> Fields:
    traits = sorted(evidence.traits.items())
    return evidence._asdict() | {
        "traits": {
            kind: {"cells": cells, "first": first._asdict()} for kind, (cells, first) in traits
        },
        "customs": sorted(evidence.customs),
        "short_years": sorted(evidence.short_years),
        "first_fields": sorted(evidence.first_fields),
    }


def _evidence(fields: Fields) -> Evidence:
    traits = {
        kind: Trait(count_field(each, "cells"), _example(field(each, "first", dict)))
        for kind, each in field(fields, "traits", dict).items()
    }
    return Evidence(
        traits,
        _words(field(fields, "customs", list)),
        field(fields, "has_fractions", bool),
        field(fields, "largest", float),
        _two_digits(field(fields, "short_years", list)),
        _two_digits(field(fields, "first_fields", list)),
    )


def _two_digits(saved: list[int]) -> frozenset[int]:
    require(all(type(each) is int and 0 <= each < 100 for each in saved), "a year is wrong")
    return frozenset(saved)


def votes_from_fields(fields: Fields) -> Votes:
    taken = field(fields, "taken", dict)
    remarks = field(fields, "remarks", list)
    rare_comma = field(fields, "rare_comma", dict, _NULL)
    votes = Votes(
        count_field(fields, "cells"),
        {reading: count_field(taken, reading) for reading in taken},
        _examples(field(fields, "strays", dict)),
        _examples(field(fields, "doubts", dict)),
        frozenset(Remark(field(each, "reading", str), note_from_fields(each)) for each in remarks),
        _words(field(fields, "habits", list)),
        _words(field(fields, "units", list)),
        field(fields, "has_plain_integers", bool),
        field(fields, "has_semicolons", bool),
        None if rare_comma is None else _example(rare_comma),
        field(fields, "reason", str, _NULL),
        _evidence(field(fields, "evidence", dict)) if "evidence" in fields else NO_EVIDENCE,
    )
    counts = {reading: votes.taken.get(reading, 0) for reading in READINGS}
    require(
        votes.taken.keys() <= counts.keys()
        and max(counts.values()) <= votes.cells
        and all(reading in votes.strays for reading, n in counts.items() if 0 < n < votes.cells)
        and bool(votes.strays or not votes.cells)
        and all(pair in PAIRS and all(map(counts.get, PAIRS[pair])) for pair in votes.doubts),
        "the votes do not add up",
    )
    return votes


def _example(fields: Fields) -> Example:
    line = field(fields, "line", int, _NULL)
    return Example(line, field(fields, "text", str), field(fields, "file", str, _NULL))


def _examples(fields: Fields) -> dict[str, Example]:
    return {key: _example(each) for key, each in fields.items()}


def _words(saved: list[object]) -> frozenset[str]:
    require(all(type(word) is str for word in saved), "a word is not text")
    return frozenset(map(str, saved))
