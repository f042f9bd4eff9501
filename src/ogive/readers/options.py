"""What a user can say about a file, in place of a guess."""

from __future__ import annotations

import codecs
import dataclasses
import datetime
import re
from typing import NamedTuple

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.readers.missing import MissingValues

MAX_COLUMNS = 100_000
MAX_NESTING = 64
MAX_ROW_BYTES = 1 << 26
DATE_ORDERS = ("dmy", "mdy")
SPACES = " "  # runs of spaces
WIDE_SPACES = "  "  # runs of two or more
NO_DELIMITER = "\x1f"  # for a file of one column
_NAMED_DELIMITERS = {
    "tab": "\t",
    "\\t": "\t",
    "space": SPACES,
    "spaces": WIDE_SPACES,
    "none": NO_DELIMITER,
}


class Sizes(NamedTuple):
    """How input is cut up, and how much is held. No type, count or extreme depends on these."""

    # Of text: how much is read to find its dialect, and how much a task parses.
    sniff_bytes: int = 1 << 16
    block_bytes: int = 1 << 23
    # Rows that are summarised at a time: enough to hide Python's cost, and still in cache.
    batch_rows: int = 1 << 17
    # Wide tables get fewer rows, to bound the memory.
    batch_cells: int = 1 << 22
    # Python's own objects are several times as large.
    object_cells: int = 1 << 19
    # A task reads a run of Parquet's row groups that has about this many rows.
    span_rows: int = 1 << 20
    # Files of up to this size are gathered, and one task opens and reads many of them.
    small_file_bytes: int = 1 << 18
    span_files: int = 64
    # Rows wait until there are this many bytes of them, since each group has a fixed cost.
    grouping_bytes: int = 48_000_000
    # For the statistics of all the groups.
    group_budget_bytes: int = 200_000_000

    # Each column of a block has a fixed cost, so wide tables get larger blocks.
    block_bytes_per_column: int = 1 << 10

    def text_at_a_time(self, columns: int) -> int:
        return max(
            self.block_bytes, min(columns * self.block_bytes_per_column, 4 * self.block_bytes)
        )

    def rows_at_a_time(self, columns: int) -> int:
        return min(self.batch_rows, max(self.batch_cells // max(columns, 1), 1024))


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file. `header` is a line number, or whether there is one."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    header: int | bool | None = None
    missing: MissingValues = dataclasses.field(default_factory=MissingValues)
    sheet: str | int | None = None
    skip_bad_rows: bool = False
    sizes: Sizes = dataclasses.field(default_factory=Sizes)

    def __post_init__(self) -> None:
        for name in ("delimiter", "decimal", "encoding", "date_format"):
            if not isinstance(value := getattr(self, name), str | None):
                raise OgiveTypeError(f"{name} must be a string, not {type(value).__name__}")
        if self.delimiter in _NAMED_DELIMITERS:
            object.__setattr__(self, "delimiter", _NAMED_DELIMITERS[self.delimiter])
        _check_delimiter(self.delimiter)
        if self.decimal not in (None, ".", ","):
            raise OgiveValueError(f"the decimal mark must be . or , and not {self.decimal!r}")
        _check_header(self.header)
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.date_pattern is not None:
            _check_date_pattern(self.date_pattern)

    @property
    def date_pattern(self) -> str | None:
        """The date format, if it is one for `strptime`."""
        return None if self.date_format in DATE_ORDERS else self.date_format

    @property
    def header_line(self) -> int:
        """The first line that may be the header."""
        return 1 if self.header is None or isinstance(self.header, bool) else self.header

    @property
    def are_for_text(self) -> bool:
        """Whether any option is given that means nothing for a table with types of its own."""
        return self != ReadOptions(missing=self.missing, sizes=self.sizes)


def _check_delimiter(delimiter: str | None) -> None:
    if delimiter is None or delimiter == WIDE_SPACES:
        return
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise OgiveValueError(
            f"the delimiter must be one character, tab or space, not {delimiter!r}"
        )


def _check_header(header: object) -> None:
    if header is None or isinstance(header, bool):
        return
    if not isinstance(header, int) or header < 0:
        raise OgiveValueError(f"the header must be a line number, or none, not {header!r}")
    if header == 0:
        raise OgiveValueError(
            "header=0 is ambiguous, since lines count from 1; pass header=1 (--header 1) for "
            "names on the first line, or header=False (--header none) for no names"
        )


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError):
        raise OgiveValueError(f"there is no encoding {name!r}") from None


def _check_date_pattern(pattern: str) -> None:
    example = datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC)
    try:
        is_valid = datetime.datetime.strptime(example.strftime(pattern), pattern).year == 2001
    except (ValueError, re.error):
        is_valid = False
    if not is_valid:
        raise OgiveValueError(
            f"the date format must be dmy, mdy or such as %d/%m/%Y, not {pattern!r}"
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise OgiveValueError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
