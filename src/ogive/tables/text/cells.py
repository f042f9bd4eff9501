"""What one block's cells of a column mean. The work is done once for each distinct text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import Array
from ogive.arrays.sources import ArraySource, Source
from ogive.tables import strings
from ogive.tables.arrow_tables import arrow_cells
from ogive.tables.column import TYPE_OF_KIND
from ogive.tables.options import DATE_ORDERS, ReadOptions
from ogive.tables.pieces import Cells, Readings, Text
from ogive.tables.text import dates, numbers
from ogive.tables.text.evidence import AGREEING, NUMBERS, READINGS, Evidence, Spot, allowed_readings
from ogive.tables.text.numbers import Reading

_MISSING = ["", "NA", "N/A", "#N/A", "null", "NaN", "-NaN", "<NA>"]
MISSING = sorted(
    {
        "".join(letters)
        for word in _MISSING
        for letters in itertools.product(*({c.lower(), c.upper()} for c in word))
    }
)
_BOOLEAN = "(?i:true|false)"
_TYPED = f"^(?:{numbers.MAYBE}|{dates.MAYBE}|{_BOOLEAN})$"
_PADDING = "^[\\s\\x00\u00a0]+|[\\s\\x00\u00a0]+$"
_ACCENT = "[\u0300-\u036f]"
_IS_ALPHANUMERIC = np.array([chr(code).isalnum() and code < 128 for code in range(256)])
_LONGEST_TYPED = 80


def is_missing(text: str) -> bool:
    return text.strip() in MISSING


def kind_of(text: str) -> str | None:
    """Roughly whether one text is a "number", a "date" or some "other" value, and not a name."""
    text = text.strip()
    if len(text) > _LONGEST_TYPED:
        return None
    if re.fullmatch(dates.MAYBE, text):
        return "date"
    if re.fullmatch(f"{_BOOLEAN}|[0-9]+(:[0-9]{{2}})+", text):
        return "other"
    return "number" if re.fullmatch(numbers.MAYBE, text) else None


def tidy_text(column: Any, options: ReadOptions) -> Text:
    """The cells without the spaces around them, with accents composed and the missing absent."""
    cells = arrow_cells(column)
    assert isinstance(cells, Text) and cells.codes is not None
    texts, present = cells.texts, cells.present
    if options.missing or strings.matches(texts, f"{_PADDING}|{_ACCENT}").any():
        texts = strings.composed(strings.replaced(texts, _PADDING, ""))
        words = "|".join(_escaped(word) for word in (*_MISSING, *options.missing))
        known = ~strings.matches(texts, f"(?i)^(?:{words})$")[cells.codes]
        present = known if present is None else present & known
    return cells._replace(present=present, texts=texts)


def _escaped(word: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in word)


def interpret(
    column: Any, options: ReadOptions, line_of: Callable[[int], int]
) -> tuple[Cells | Readings, Evidence]:
    """`column` is as Arrow parsed it, and `line_of` gives a row's line."""
    if not strings.is_text(column.type):
        cells = arrow_cells(column)
        assert isinstance(cells, Source)
        return cells, _of_typed(column, cells, line_of)
    text = arrow_cells(column)
    assert isinstance(text, Text)
    is_plain = not (options.missing or options.date_format) and _are_plain_words(text.texts)
    text = text if is_plain else tidy_text(column, options)
    codes, texts = text.codes, text.texts
    assert codes is not None

    def first(rows: Array | None) -> Spot:
        row = 0 if rows is None else int(rows.argmax())
        return Spot(line_of(row), strings.take(texts, codes[row : row + 1]).to_pylist()[0][:40])

    evidence = Evidence(text.size if text.present is None else int(np.count_nonzero(text.present)))
    if not evidence.cells:
        return ArraySource(np.full(text.size, np.nan)), evidence
    evidence.strays = dict.fromkeys(READINGS, first(text.present))
    readings = {} if is_plain else _readings(texts, options, evidence)
    present = np.ones(text.size, bool) if text.present is None else text.present
    sources: dict[str, Source] = {}
    for name, reading in readings.items():
        taken = reading.valid[codes] & present
        if taken.any():
            sources[name] = ArraySource(reading.values[codes], ~taken)
            evidence.taken[name] = int(np.count_nonzero(taken))
            evidence.remarks |= {(name, remark) for remark in reading.remarks}
            del evidence.strays[name]
            if evidence.taken[name] < evidence.cells:
                evidence.strays[name] = first(present & ~taken)
    for pair in (NUMBERS, DATE_ORDERS):
        if sources.keys() >= set(pair):
            one, other = (readings[name] for name in pair)
            both = one.valid & other.valid
            differ = (both & (one.values != other.values))[codes] & present
            evidence.has_plain_integers |= bool((both & (one.values == other.values)).any())
            if differ.any():
                evidence.doubts[pair[0]] = first(differ)
    return Readings(text, sources) if sources else text, evidence


def _are_plain_words(texts: Any) -> bool:
    """A quick way to clear columns of codes, since the patterns take time even to compile."""
    starts, letters = strings.bytes_of(texts)
    if not letters.size or not _IS_ALPHANUMERIC[letters].all():
        return False
    first, second = (letters.take(starts + step, mode="clip") for step in (0, 1))
    some = strings.take(texts, np.flatnonzero((first <= ord("9")) | (second > ord("9"))))
    return not strings.matches(some, "^([0-9]|[A-Z]{3}[0-9]|kr|(?i:true|false|inf))").any()


def _of_typed(column: Any, cells: Source, line_of: Callable[[int], int]) -> Evidence:
    count, kind = len(column) - column.null_count, TYPE_OF_KIND[cells.dtype.kind]
    if not count:
        return Evidence()
    row = 0
    if not column[0].is_valid:
        present = cells.read(0, cells.size)[1]
        row = 0 if present is None else int(present.argmax())
    value = cells.read(row, row + 1)[0][0] if kind == "datetime" else column[row].as_py()
    spot = Spot(line_of(row), str(value))
    remarks = [(order, dates.IN_UTC) for order in DATE_ORDERS if getattr(column.type, "tz", None)]
    return Evidence(
        count,
        dict.fromkeys(AGREEING[kind], count),
        {reading: spot for reading in READINGS if reading not in AGREEING[kind]},
        remarks=frozenset(remarks),
        has_plain_integers=kind == "integer",
    )


def _readings(texts: Any, options: ReadOptions, evidence: Evidence) -> dict[str, Reading]:
    pattern = None if options.date_format in DATE_ORDERS else options.date_format
    places = np.arange(len(texts))
    if not numbers.are_bare(texts):
        places = places[strings.matches(texts, "[0-9]|" + _TYPED if pattern else _TYPED)]
    if not places.size:
        return {}
    some, allowed = strings.take(texts, places), allowed_readings(options)
    found, evidence.units = numbers.read_numbers(some, [r for r in allowed if r in NUMBERS])
    if pattern or not any(reading.valid.all() for reading in found.values()):
        found |= dates.read_dates(some, [r for r in allowed if r in DATE_ORDERS])
        truths = strings.matches(some, "(?i)^true$"), strings.matches(some, f"^{_BOOLEAN}$")
        found["boolean"] = Reading(*truths)
    if pattern:
        # A date that misses the pattern, as by having a time, still has the pattern's order.
        order = "mdy" if re.match(r"[^%]*%[mbB]", pattern) else "dmy"
        found["dmy"] = dates.read_formatted(some, pattern, dates.read_dates(some, [order])[order])
        if found["dmy"].valid.all():
            found = {"dmy": found["dmy"]}  # 20240131 is a number too, but this was asked for

    def spread(values: Array) -> Array:
        whole = np.zeros(len(texts), values.dtype)
        whole[places] = values
        return whole

    return {
        name: Reading(spread(r.values), spread(r.valid), r.remarks) for name, r in found.items()
    }


def under(cells: Cells | Readings, reading: str | None) -> Cells:
    """The cells of a text file, once their reading is settled. Those that it refuses are absent."""
    if reading is None:
        return cells.text if isinstance(cells, Readings) else cells
    if isinstance(cells, Readings):
        cells = cells.sources.get(reading, cells.text)
    elif isinstance(cells, Source) and reading not in AGREEING[TYPE_OF_KIND[cells.dtype.kind]]:
        cells = Text(cells.size, None)
    return ArraySource(np.full(cells.size, np.nan)) if isinstance(cells, Text) else cells


AS_TEXT = pa.dictionary(pa.int32(), pa.string())
