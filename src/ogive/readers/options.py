"""What a user can say about a file, in place of a guess."""

from __future__ import annotations

import codecs
import dataclasses
import datetime
import re
from collections.abc import Mapping
from typing import NamedTuple

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.readers.missing import MissingValues

MAX_COLUMNS = 100_000
MAX_NESTING = 64
MAX_ROW_BYTES = 1 << 26
DATE_ORDERS = ("dmy", "mdy")
YEAR_FIRST = "ymd"
# As date formats, these say what 12:34 means.
HOURS_AND_MINUTES = "%H:%M"
MINUTES_AND_SECONDS = "%M:%S"
TYPES = ("text", "integer", "float", "datetime")
_NAMED_DATE_FORMATS = (*DATE_ORDERS, YEAR_FIRST, HOURS_AND_MINUTES, MINUTES_AND_SECONDS)
SPACES = " "  # runs of spaces
WIDE_SPACES = "  "  # runs of two or more
NO_DELIMITER = "\n"  # for a file of one column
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
    block_bytes: int = 1 << 24
    # How much of a block is split into cells at a time, which then stay in cache.
    chunk_bytes: int = 1 << 17
    # Columns that are not chosen still show, in this much, how the file writes its values.
    customs_bytes: int = 1 << 16
    # A column with more spellings than this in one block has its values parsed.
    most_spellings: int = 4096
    # A JSON file that is one larger object is read a piece at a time.
    json_object_bytes: int = 1 << 22
    # Rows that are summarised at a time: enough for a sketch to sample them rather than sort them.
    batch_rows: int = 1 << 19
    # Rows that wait for their groups gain nothing from that, and Arrow keeps large buffers.
    grouped_batch_rows: int = 1 << 17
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
    grouping_bytes: int = 40_000_000
    # For the statistics of all the groups.
    group_budget_bytes: int = 170_000_000

    # Each column of a block has a fixed cost, so wide tables get larger blocks.
    block_bytes_per_column: int = 1 << 13

    @property
    def ending_bytes(self) -> int:
        """The last block has at least this much, in which totals and footers are sought."""
        return max(self.block_bytes >> 10, 64)

    def text_at_a_time(self, columns: int) -> int:
        return max(
            self.block_bytes, min(columns * self.block_bytes_per_column, 2 * self.block_bytes)
        )

    def rows_at_a_time(self, columns: int) -> int:
        return min(self.batch_rows, max(self.batch_cells // max(columns, 1), 1024))


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file. `header` is a line number, or whether there is one."""

    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    header: int | bool | None = None
    missing: MissingValues = dataclasses.field(default_factory=MissingValues)
    sheet: str | int | None = None
    table: str | None = None
    skip_bad_rows: bool = False
    keep_blank_rows: bool = False
    keep_extra_rows: bool = False
    types: Mapping[str, str] = dataclasses.field(default_factory=dict)
    sizes: Sizes = dataclasses.field(default_factory=Sizes)

    def __post_init__(self) -> None:
        for name in ("delimiter", "quote", "escape", "decimal", "encoding", "date_format", "table"):
            if not isinstance(value := getattr(self, name), str | None):
                raise OgiveTypeError(f"{name} must be a string, not {type(value).__name__}")
        object.__setattr__(self, "delimiter", _delimiter_of(self.delimiter))
        object.__setattr__(self, "quote", _mark_of(self.quote, "quote"))
        object.__setattr__(self, "escape", _mark_of(self.escape, "escape"))
        if self.delimiter is not None and self.delimiter in (self.quote, self.escape):
            raise OgiveValueError("the delimiter must differ from the quote and the escape")
        if self.escape and self.escape == ('"' if self.quote is None else self.quote):
            object.__setattr__(self, "escape", "")  # a doubled quote is always one
        if self.decimal not in (None, ".", ","):
            raise OgiveValueError(f"the decimal mark must be . or , and not {self.decimal!r}")
        _check_header(self.header)
        object.__setattr__(self, "types", _types_of(self.types))
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.date_pattern is not None:
            _check_date_pattern(self.date_pattern)

    @property
    def date_pattern(self) -> str | None:
        """The date format, if it is one for `strptime`."""
        return None if self.date_format in _NAMED_DATE_FORMATS else self.date_format

    @property
    def decimal_readings(self) -> tuple[str, ...]:
        if self.decimal is None:
            return ("point", "comma")
        return ("point",) if self.decimal == "." else ("comma",)

    @property
    def date_orders(self) -> dict[str, str]:
        """The order of the fields in each reading. Only one of `DATE_ORDERS` takes every date."""
        if self.date_format in DATE_ORDERS:
            return {self.date_format: self.date_format}
        if self.date_format == YEAR_FIRST:
            return {"dmy": YEAR_FIRST}
        return {order: order for order in (*DATE_ORDERS, YEAR_FIRST)}

    @property
    def header_line(self) -> int:
        """The first line that may be the header."""
        return 1 if self.header is None or isinstance(self.header, bool) else self.header

    @property
    def are_for_text(self) -> bool:
        """Whether any option is given that means nothing for a table with types of its own."""
        general = ReadOptions(
            missing=self.missing, table=self.table, types=self.types, sizes=self.sizes
        )
        if self.types:
            # They say how to read the text that is given another type.
            general = dataclasses.replace(
                general, decimal=self.decimal, date_format=self.date_format
            )
        return self != general


def _delimiter_of(given: str | None) -> str | None:
    if given is None or given == WIDE_SPACES:
        return given
    if given in _NAMED_DELIMITERS:
        return _NAMED_DELIMITERS[given]
    # A shell passes no NUL, and Python holds a byte that is not UTF-8 as a surrogate.
    if re.fullmatch(r"\\x[0-9a-fA-F]{2}", given):
        given = chr(int(given[2:], 16))
    elif re.fullmatch("[\udc80-\udcff]", given):
        given = chr(ord(given) - 0xDC00)
    if len(given) != 1 or given == "\r" or "\ud800" <= given <= "\udfff":
        raise OgiveValueError(f"the delimiter must be one character, tab or space, not {given!r}")
    return given


def _mark_of(given: str | None, name: str) -> str | None:
    """The empty string for none."""
    if given in (None, "", "none"):
        return given and ""
    if given is None or len(given) != 1 or not "!" <= given <= "~":
        raise OgiveValueError(f"the {name} must be one ASCII character or none, not {given!r}")
    return given


def _types_of(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise OgiveTypeError(f"types must map names to types, and not be {type(given).__name__}")
    for name, kind in given.items():
        if not isinstance(kind, str) or kind not in TYPES:
            raise OgiveValueError(
                f"the type of {name!r} must be text, integer, float or datetime, not {kind!r}"
            )
    return {str(name): kind for name, kind in given.items()}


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
            f"the date format must be dmy, mdy, ymd or such as %d/%m/%Y, not {pattern!r}"
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise OgiveValueError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
