"""What a user can say about a file, in place of a guess."""

from __future__ import annotations

import codecs
import dataclasses
import datetime
from collections.abc import Iterable
from typing import Any

from ogive._support.errors import OgiveTypeError, OgiveValueError

MAX_COLUMNS = 100_000
MAX_NESTING = 64
# Runs of spaces, runs of two or more, and the delimiter of a file of one column.
SPACES, WIDE_SPACES, NO_DELIMITER = " ", "  ", "\x1f"
_NAMED_DELIMITERS = {
    "tab": "\t",
    "\\t": "\t",
    "space": SPACES,
    "spaces": WIDE_SPACES,
    "none": NO_DELIMITER,
}
DATE_ORDERS = ("dmy", "mdy")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file. `header` is a line number, or whether there is one."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    header: int | bool | None = None
    missing: tuple[str, ...] = ()
    sheet: str | int | None = None
    skip_bad_rows: bool = False

    @classmethod
    def checked(cls, **given: Any) -> ReadOptions:
        for name in ("delimiter", "decimal", "encoding", "date_format"):
            if not isinstance(given.get(name), str | None):
                raise OgiveTypeError(f"{name} must be a string, not {type(given[name]).__name__}")
        missing = given.pop("missing", None) or ()
        words = (
            missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
        )
        delimiter = given.pop("delimiter", None)
        delimiter = _NAMED_DELIMITERS.get(delimiter, delimiter)
        texts = [str(word).strip() for word in words]
        # A column of floats spells the code -999 as -999.0.
        codes = [text for text in texts if text.lstrip("-").isdecimal()]
        texts += [code + end for code in codes for end in (".0", ".00", ",0", ",00")]
        options = cls(delimiter, missing=tuple(texts), **given)
        options._check()
        return options

    def _check(self) -> None:
        mark = self.delimiter
        if mark not in (None, WIDE_SPACES) and not (
            mark and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise OgiveValueError(
                f"the delimiter must be one character, tab or space, not {mark!r}"
            )
        if self.decimal not in (None, ".", ","):
            raise OgiveValueError(f"the decimal mark must be . or , and not {self.decimal!r}")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise OgiveValueError(f"the header must be a line number, or none, not {self.header!r}")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, ValueError):
                raise OgiveValueError(f"there is no encoding {self.encoding!r}") from None
        if (pattern := self.date_format) not in (None, *DATE_ORDERS):
            assert pattern is not None
            example = datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC)
            try:
                is_valid = (
                    datetime.datetime.strptime(example.strftime(pattern), pattern).year == 2001
                )
            except Exception:
                is_valid = False
            if not is_valid:
                raise OgiveValueError(
                    f"the date format must be dmy, mdy or such as %d/%m/%Y, not {pattern!r}"
                )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise OgiveValueError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
