"""Tells the lines below a table, such as (3 rows) or Source: ..., from its last rows."""

from __future__ import annotations

import re

from ogive.readers.infer.kinds import kind_of, typed_fraction
from ogive.readers.text.headers import COLUMNS_TO_JUDGE, cells_under
from ogive.readers.text.layout import Layout
from ogive.readers.text.rows import Row

_ROW_COUNT = (
    r"(?i)\(?[\d,]+ (rows?|records?|row\(s\))( (affected|selected|returned|in set).*)?[).]?"
)
_HEADED = (
    r"(?i)(data )?(sources?|notes?|footnotes?|quelle|fuente|fonte|disclaimer) ?:|©"
    r"|copyright[ (©]+\d|[*†‡]+ |[-=_+]{3}"
    r"|(generated|exported|downloaded|retrieved|last updated)( ?:| on\b| at\b)"
)
# These are also how names start, so they count only in a line that lacks its separators.
_LABELLED = r"(?i)[^\W\d][\w ]{0,30}:( |$)|[*†‡]|[(\[]?\w[)\]] |end of\b|eof$"
_WORD = r"[^\W\d_]{2,}"
# How many more words than the first column's cells make a line prose.
_PROSE = 3
_PROSE_AMONG_VALUES = 2
_PROSE_WITH_SEPARATORS = 6


def find_start(last: list[Row], first: list[Row], layout: Layout, is_unfinished: bool) -> int:
    """The place among the `last` rows of the first footer, or else their number."""
    start = len(last)
    for place in reversed(range(len(last))):
        row = last[place]
        table = _Table([each for each in first if each.line < row.line], layout)
        if table.holds(row):
            break
        is_apart = place > 0 and row.is_apart_from(last[place - 1])
        # Prose goes only if all the lines after it do.
        may_be_prose = start == place + 1
        may_be_cut_off = is_unfinished and row is last[-1]
        if table.heads_footer(row, is_apart) or (
            may_be_prose and table.is_prose(row, may_be_cut_off)
        ):
            start = place
    return start


class _Table:
    """What the first rows of data are like."""

    def __init__(self, rows: list[Row], layout: Layout) -> None:
        self._fields = layout.least_fields
        self._is_one_column = len(layout.names) - len(layout.spare) == 1
        self._rows = rows

    def _above(self, place: int) -> list[str]:
        return [cell.strip() for cell in cells_under(place, self._rows)]

    def holds(self, row: Row) -> bool:
        """Whether the row has a value where the rows above have such values."""
        if not self._rows:
            return True
        text = " ".join(row.fields).strip()
        if "r" in text.lower() and text[0] in "(0123456789" and re.fullmatch(_ROW_COUNT, text):
            return False
        label = row.fields[row.filled[0]].strip()
        for place in row.filled[:COLUMNS_TO_JUDGE]:
            cell = row.fields[place]
            kind = kind_of(cell)
            if kind is not None and kind in map(kind_of, self._above(place)):
                # A year in a sentence follows its comma and a space.
                is_in_sentence = cell.startswith(" ") or label.endswith(":")
                return not (is_in_sentence and self._stands_out(row, _HEADED))
        return False

    def _stands_out(self, row: Row, pattern: str) -> bool:
        place = row.filled[0]
        if not re.match(pattern, row.fields[place].strip()):
            return False
        above = cells_under(
            place, [each for each in self._rows if len(each.filled) > 1] or self._rows
        )
        return not any(re.match(pattern, cell.strip()) for cell in above)

    def heads_footer(self, row: Row, is_apart: bool) -> bool:
        """Whether this line, which holds no value, and all that follow it are no rows."""
        if re.fullmatch(_ROW_COUNT, " ".join(row.fields).strip()):
            return True
        if self._fills_text(row):
            return False
        if self._stands_out(row, _HEADED):
            return True
        is_spaced = len(self._rows) > 1 and self._rows[1].is_apart_from(self._rows[0])
        return (
            is_apart
            and not is_spaced
            and not self._is_one_column
            and re.search(_WORD, row.fields[row.filled[0]]) is not None
        )

    def _fills_text(self, row: Row) -> bool:
        """Whether it has as many fields as a row, and fills a later column of text."""
        if len(row.fields) < self._fields or row.fields[row.filled[0]].rstrip().endswith(":"):
            return False
        return any(
            not row.fields[place].startswith(" ")
            and any(self._above(place))
            and typed_fraction(self._above(place)) < 0.5
            for place in row.filled[1:COLUMNS_TO_JUDGE]
        )

    def is_prose(self, row: Row, may_be_cut_off: bool) -> bool:
        """For a line that holds no value."""
        place = row.filled[0]
        if self._is_one_column or self._fills_text(row) or place > self._rows[0].filled[0]:
            return False
        text = ",".join(row.fields).rstrip(", ")
        if may_be_cut_off and not text.endswith((".", ")")) and ":" not in text[:30]:
            return False
        above = self._above(place)
        lacks_separators = len(row.fields) != self._fields and all(
            len(each.fields) >= self._fields for each in self._rows[:20] if len(each.filled) > 1
        )
        if lacks_separators and self._stands_out(row, _LABELLED):
            return True
        more = _PROSE if lacks_separators else _PROSE_WITH_SEPARATORS
        if typed_fraction(above) > 0.8:
            more = _PROSE_AMONG_VALUES
        longest = max((len(re.findall(_WORD, cell)) for cell in above), default=0)
        return len(re.findall(_WORD, text)) >= longest + more
