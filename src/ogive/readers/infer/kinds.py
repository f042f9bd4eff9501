"""Whether one cell is a value or a word, for judging a file's first and last rows."""

from __future__ import annotations

import functools
import re

from ogive.arrays.texts import Texts
from ogive.readers.infer import dates, numbers
from ogive.readers.infer.null_words import is_missing
from ogive.readers.infer.readings import BOOLEANS, LONGEST_VALUE, Hint, read_plain

_PLAIN_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")
_TIME_OF_DAY = re.compile(r"[0-9]+(:[0-9]{2})+(\.[0-9]+)?( ?[AaPp][Mm])?")
_CELLS_TO_JUDGE = 400


@functools.lru_cache(maxsize=4096)
def kind_of(text: str) -> str | None:
    """Roughly whether one text is a "number", a "date" or some "other" value, and not a name."""
    text = text.strip()
    if len(text) > LONGEST_VALUE:
        return None
    if _PLAIN_NUMBER.fullmatch(text) and text.count(".") < 2:
        return "number"
    if text.lower() in BOOLEANS or _TIME_OF_DAY.fullmatch(text):
        return "other"
    plain = read_plain(Texts.of([text]))
    if plain.time_kinds[0]:
        return "date"
    # The long patterns take time even to compile.
    if not (plain.hints[0] & Hint.MAY_BE_VALUE or plain.point_kinds[0] or plain.comma_kinds[0]):
        return None
    if dates.may_be_date(text):
        return "date"
    return "number" if re.fullmatch(numbers.MAYBE, text) else None


def typed_fraction(cells: list[str]) -> float:
    given = [cell for cell in cells[-_CELLS_TO_JUDGE:] if not is_missing(cell)]
    return sum(kind_of(cell) is not None for cell in given) / max(len(given), 1)
