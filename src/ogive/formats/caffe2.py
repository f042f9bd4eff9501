"""Caffe2's dump of activation histograms, to and from plain values.

A line is `op_index op_type output_index name min max nbins count...`. An older form has no
`op_type`, and a dump of extremes stops after `max`.
"""

from __future__ import annotations

import collections
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._support.errors import OgiveValueError, prefixed

_OPERATOR = "Observed"
_LIMIT = float(np.finfo(np.float32).max)


class Record(NamedTuple):
    """A tensor that was never seen has `low` above `high`."""

    low: float
    high: float
    counts: NDArray[np.float64] | None


def write_dump(records: dict[str, Record]) -> str:
    lines = []
    for index, (name, (low, high, counts)) in enumerate(records.items()):
        if name.split() != [name]:
            raise OgiveValueError(
                f"the tensor {name!r} needs a name without white space in this format"
            )
        if max(-low, high) > _LIMIT:
            raise OgiveValueError(f"the tensor {name!r} has values that float32 cannot hold")
        tail = [] if counts is None else [counts.size, *map(int, counts.tolist())]
        lines.append(" ".join(map(str, [index, _OPERATOR, 0, name, low, high, *tail])) + "\n")
    return "".join(lines)


def read_dump(data: bytes, delimiter: str | None) -> dict[str, Record]:
    if delimiter == "":
        raise OgiveValueError("delimiter must not be empty; None splits at white space")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise OgiveValueError("this is not UTF-8 text, and so not a Caffe2 dump") from error
    records: dict[str, Record] = {}
    repeats: collections.Counter[str] = collections.Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        words = line.strip().removesuffix(delimiter or "").split(delimiter)
        with prefixed(f"line {number}"):
            name, record = _read_line([word.strip() for word in words])
            if records and (record.counts is None) != (next(iter(records.values())).counts is None):
                raise OgiveValueError("only some lines have counts, so one may be cut short")
        unique = name
        while unique in records:
            repeats[name] += 1
            unique = f"{name}#{repeats[name] + 1}"
        records[unique] = record
    if not records:
        raise OgiveValueError("the file is empty")
    return records


def _read_line(words: list[str]) -> tuple[str, Record]:
    if len(words) > 1 and not words[1].isdecimal():
        del words[1]
    if len(words) < 5 or not (words[0].isdecimal() and words[1].isdecimal()):
        raise OgiveValueError("it does not start as a line of a Caffe2 dump does")
    name = words[2]
    low = _read_bound(words[3])
    high = _read_bound(words[4])
    tail = words[5:]
    if not all(word.isdecimal() and len(word) <= 20 for word in tail):
        raise OgiveValueError("a count is not a whole number of at most 64 bits")
    if tail and int(tail[0]) != len(tail) - 1:
        raise OgiveValueError(f"it promises {int(tail[0]):,} counts, and has {len(tail) - 1:,}")
    counts = np.array([float(word) for word in tail[1:]]) if tail else None
    is_unseen = low > high and (counts is None or not counts.any())
    if not (is_unseen or -2 * _LIMIT < low <= high < 2 * _LIMIT):
        raise OgiveValueError(
            f"the bounds must be finite float32 and in order, not {low} and {high}"
        )
    return name, Record(low, high, counts)


def _read_bound(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise OgiveValueError(f"the bound {word[:60]!r} is not a number") from None
