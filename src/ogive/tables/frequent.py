"""A text column's most frequent values, in bounded memory: the summary of Misra and Gries."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.formats.container import Fields, array_field, field, require
from ogive.tables import strings

KEPT = 4096
_LONGEST, _SHOWN = 200, 120


class Frequent(NamedTuple):
    """Each value's true weight is from its `weights` up to `error` more; any other's, to `error`.

    `error` is 0 while there are at most `KEPT` distinct values, and at most 1 / `KEPT` of the total
    weight, plus that of any cells that were not read as text.
    """

    values: Any  # an Arrow array of distinct texts
    weights: Array
    error: float
    total: float

    @classmethod
    def of(cls, codes: Array, texts: Any, weights: Array | None) -> Frequent:
        """`texts` may repeat, and may be many more than the codes."""
        used = np.arange(len(texts))
        if codes.size < used.size:
            used, codes = np.unique(codes, return_inverse=True)
        sums = np.bincount(codes, weights, used.size).astype(FLOAT64)
        if used.size != len(texts) or not sums.all():
            texts, sums = strings.take(texts, used[sums > 0]), sums[sums > 0]
        summary = _reduced(texts, sums, 0.0, float(sums.sum()))
        starts, letters = strings.bytes_of(summary.values)
        if np.diff(starts, append=letters.size).max(initial=0) <= _LONGEST:
            return summary
        return summary._replace(values=strings.from_strings([*map(_short, _texts(summary.values))]))

    @classmethod
    def unknown(cls, weight: float) -> Frequent:
        return cls(strings.from_strings([]), np.empty(0), float(weight), float(weight))

    def merged(self, other: Frequent) -> Frequent:
        values = pa.concat_arrays([self.values, other.values])
        return _reduced(
            values,
            np.append(self.weights, other.weights),
            self.error + other.error,
            self.total + other.total,
        )

    def top(self, most: int = KEPT) -> list[tuple[str, int | float]]:
        """The heaviest first, and equals in order of their text."""
        floor = np.sort(self.weights)[-most:][:1]
        chosen = np.flatnonzero(self.weights >= floor) if floor.size else np.empty(0, np.intp)
        pairs = zip(
            _texts(strings.take(self.values, chosen)), self.weights[chosen].tolist(), strict=True
        )
        return [
            (text, whole(weight)) for text, weight in sorted(pairs, key=lambda p: (-p[1], p[0]))
        ][:most]

    def fields(self) -> Fields:
        return {
            "values": _texts(self.values),
            "weights": np.append(self.weights, [self.error, self.total]),
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Frequent:
        values = field(fields, "values", list)
        weights = array_field(fields, "weights", (FLOAT64,), len(values) + 2)
        require(all(type(value) is str for value in values), "a value is not text")
        require(
            (weights >= 0).all()
            and (weights < 1e300).all()
            and (weights[:-2] <= weights[-1] * 1.01).all()
            and weights[:-2].all(),
            "a value's weight is wrong",
        )
        return cls(strings.from_strings(values), weights[:-2], *weights[-2:].tolist())


def whole(weight: float) -> int | float:
    return int(weight) if weight.is_integer() else weight


def _texts(values: Any) -> list[str]:
    return [value.decode(errors="replace") for value in values.view(pa.large_binary()).to_pylist()]


def _short(text: str) -> str:
    """The checksum keeps long texts with one start apart."""
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_SHOWN]}... ({len(text):,} characters, {zlib.crc32(text.encode()):08x})"


def _reduced(texts: Any, weights: Array, error: float, total: float) -> Frequent:
    if not weights.size:
        return Frequent(texts, weights, error, total)
    codes, texts = strings.coded(texts)
    weights = np.bincount(codes, weights)
    if weights.size <= KEPT:
        return Frequent(texts, weights, error, total)
    floor = np.partition(weights, -KEPT - 1)[-KEPT - 1]
    kept = np.flatnonzero(weights > floor)
    return Frequent(strings.take(texts, kept), weights[kept] - floor, error + float(floor), total)
