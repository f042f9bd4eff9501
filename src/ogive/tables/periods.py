"""The hours, days, weeks, months and years by which a column of times can group rows."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.wording import no_column
from ogive.arrays.dtypes import INT64, Array

_DTYPES = {"hour": "M8[h]", "day": "M8[D]", "week": "M8[D]", "month": "M8[M]", "year": "M8[Y]"}
PERIODS = tuple(_DTYPES)
# Day 0 was a Thursday, and an ISO week belongs to the year that its Thursday is in.
_MONDAY_TO_THURSDAY = 3


class Grouping(NamedTuple):
    """What one key goes by: a column's values, or else the periods that they lie in."""

    column: str
    period: str | None = None

    @staticmethod
    def by_period(key: str) -> Grouping | None:
        """What a key such as "time:day" means, unless a column has that very name."""
        column, colon, period = key.rpartition(":")
        return Grouping(column, period) if colon and period in PERIODS else None

    @staticmethod
    def of(key: str, held: Collection[str]) -> Grouping:
        """What a key means in a table that has these columns."""
        if key in held:
            return Grouping(key)
        grouping = Grouping.by_period(key) or Grouping(key)
        if grouping.column in held:
            return grouping
        column, colon, period = key.rpartition(":")
        if colon and column in held:
            raise OgiveValueError(
                f"{period!r} is no period to group {column!r} by; there are {', '.join(PERIODS)}"
            )
        raise OgiveValueError(no_column(grouping.column, held))


def period_numbers(times: Array, period: str) -> Array:
    """Which period each time lies in, counted from the one in which 1970 began."""
    numbers = times.astype(_DTYPES[period]).view(INT64)
    return (numbers + _MONDAY_TO_THURSDAY) // 7 if period == "week" else numbers


def period_label(number: int, period: str) -> str:
    if period != "week":
        return str(np.array(number).astype(_DTYPES[period]))
    thursday = np.datetime64(7 * number, "D")
    year = thursday.astype("M8[Y]")
    week = int((thursday - year).astype(INT64)) // 7 + 1
    return f"{year}-W{week:02}"


def place_in_time(label: str) -> tuple[int, str]:
    """Orders labels, whose years may have a sign or more than four digits."""
    year, _, rest = label[1:].partition("-")
    return int(label[0] + year), rest
