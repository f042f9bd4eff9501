"""A text column's most frequent values, in bounded memory: the summary of Misra and Gries."""

from __future__ import annotations

import dataclasses
import re
import zlib
from collections.abc import Iterable, Sequence, Set

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.texts import Texts
from ogive.distributions.statistic import Query, Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require

KEPT = 4096
_LONGEST = 200
_SHOWN = 120
_MOST_SPELLED = 100
_CONCEALED_BYTES = 17
_STAND_IN = r"\(concealed ([0-9a-f]{16})\)"
# Of Python's own objects.
_FIXED_BYTES = 700


@dataclasses.dataclass(frozen=True, eq=False)
class Frequent(Statistic):
    """Each value's true weight is from its `weights` up to `error` more; any other's, to `error`.

    `error` is 0 while there are at most `KEPT` distinct values, and at most 1 / `KEPT` of the total
    weight, plus that of any cells that were not read as text.

    A value that was concealed is a NUL and its fingerprint. It still merges with its spelling.
    """

    NAME = "frequent"

    values: Texts
    weights: Array
    error: float
    total: float
    heaviest_row: float = 1.0

    @classmethod
    def of_text(cls, batch: TextBatch) -> Frequent:
        weights = batch.weights.astype(FLOAT64)
        found = cls(batch.texts, weights, 0.0, float(weights.sum()), batch.heaviest_row)._reduced(
            KEPT
        )
        long = np.flatnonzero(found.values.lengths() > _LONGEST)
        if not long.size:
            return found
        shortened = map(_shortened, found.values.take(long).strings())
        return dataclasses.replace(found, values=found.values.replaced(long, shortened).packed())

    @classmethod
    def unknown(cls, weight: float) -> Frequent:
        return cls(Texts.of([]), np.empty(0), weight, weight)

    def merged(self, other: Frequent) -> Frequent:
        values = _revealed(Texts.joined([self.values, other.values]))
        both = TextBatch.of(values, np.append(self.weights, other.weights))
        return Frequent(
            both.texts,
            both.weights,
            self.error + other.error,
            self.total + other.total,
            max(self.heaviest_row, other.heaviest_row),
        )._reduced(KEPT)

    def concealed(self, harmless: Set[str]) -> Frequent:
        is_hidden = np.array([value not in harmless for value in self.values.strings()], bool)
        places = np.flatnonzero(is_hidden & ~_are_concealed(self.values))
        values = self.values.replaced(places, _concealments(self.values.take(places)))
        return dataclasses.replace(self, values=values.packed())

    def harmless_values(self) -> set[str]:
        """Those of the commonest that are certainly in more than one row."""
        return {value for value, weight in self.top(_MOST_SPELLED) if weight > self.heaviest_row}

    def by_fingerprint(self) -> dict[str, float]:
        """The weight of every value that is kept, concealed or not, the heaviest first."""
        places = np.flatnonzero(~_are_concealed(self.values))
        keys = self.values.replaced(places, _concealments(self.values.take(places))).strings()
        return dict(_heaviest_first(keys, self.weights))

    def _reduced(self, most: int) -> Frequent:
        """The same weight comes off every value, so that at most `most` stay above zero."""
        if self.weights.size <= most:
            return dataclasses.replace(self, values=self.values.packed())
        floor = self.weights.min()
        # Where most values come once, selecting among the ties would be slow and find only that.
        heavier = self.weights[self.weights > floor]
        if heavier.size > most:
            floor = np.partition(heavier, -most - 1)[-most - 1]
        kept = np.flatnonzero(self.weights > floor)
        values = self.values.take(kept).packed()
        weights = self.weights[kept] - floor
        return Frequent(values, weights, self.error + float(floor), self.total, self.heaviest_row)

    @property
    def nbytes(self) -> int:
        return _FIXED_BYTES + self.values.nbytes + self.weights.nbytes

    def shrunk(self, room: int) -> Frequent:
        return self._reduced(self.weights.size * room // self.nbytes)

    def top(self, most: int) -> list[tuple[str, int | float]]:
        """The heaviest first, and equals in order of their text.

        A concealed value keeps its rank under a stand-in, lest a rarer one seem the commonest.
        Those that may be in one row only are left off the end.
        """
        is_concealed = _are_concealed(self.values)
        lightest_spelled = self.weights[~is_concealed].min(initial=np.inf)
        chosen = ~is_concealed | (self.weights > min(self.heaviest_row, lightest_spelled))
        if np.count_nonzero(chosen) > most:
            chosen &= self.weights >= np.sort(self.weights[chosen])[-most]
        spelled = chosen & ~is_concealed
        hidden = chosen & is_concealed
        stand_ins = [f"(concealed {each[1:]})" for each in self.values.take(hidden).strings()]
        ordered = _heaviest_first(self.values.take(spelled).strings(), self.weights[spelled])
        ordered += _heaviest_first(stand_ins, self.weights[hidden])
        ordered.sort(key=lambda pair: -pair[1])
        return [(text, integer_if_exact(weight)) for text, weight in ordered[:most]]

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        return frequent_figures(self.top(query.most), self.error)

    def to_fields(self) -> Fields:
        """Not in the order of the rows, by which the columns' values could be matched up."""
        ordered = _heaviest_first(self.values.strings(), self.weights)
        weights = np.array([*(weight for _, weight in ordered), self.error, self.total], FLOAT64)
        values = [value for value, _ in ordered]
        return {"values": values, "weights": weights, "heaviest_row": float(self.heaviest_row)}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Frequent:
        values = field(fields, "values", list)
        saved = array_field(fields, "weights", (FLOAT64,), len(values) + 2)
        weights = saved[:-2]
        error, total = saved[-2:].tolist()
        require(all(type(value) is str for value in values), "a value is not text")
        require(
            ((saved >= 0) & (saved < 1e300)).all()
            and ((weights > 0) & (weights <= total * 1.01)).all(),
            "a value's weight is wrong",
        )
        heaviest_row = field(fields, "heaviest_row", float)
        require(heaviest_row >= 0, "a row's weight is wrong")
        return cls(Texts.of(values), weights, error, total, heaviest_row)


def frequent_figures(top: Iterable[tuple[object, float]], error: float) -> dict[str, object]:
    values = [{"value": value, "count": count} for value, count in top]
    return {"frequent": {"values": values, "exact": not error, "error": integer_if_exact(error)}}


def _heaviest_first(values: list[str], weights: Array) -> list[tuple[str, float]]:
    return sorted(zip(values, weights.tolist(), strict=True), key=lambda pair: (-pair[1], pair[0]))


def _are_concealed(values: Texts) -> Array:
    found: Array = values.lengths() == _CONCEALED_BYTES
    if found.any():
        found[found] = values.letters[values.starts[found]] == 0
    return found


def _concealments(values: Texts) -> list[str]:
    return [f"\0{fingerprint:016x}" for fingerprint in values.fingerprints().tolist()]


def keys_of(values: Sequence[str]) -> list[str]:
    """The keys in `Frequent.by_fingerprint` of values that `Frequent.top` has listed."""
    stand_ins = [re.fullmatch(_STAND_IN, value) for value in values]
    keys = zip(stand_ins, _concealments(Texts.of(values)), strict=True)
    return [key if stand_in is None else f"\0{stand_in[1]}" for stand_in, key in keys]


def _revealed(values: Texts) -> Texts:
    """With each concealed value spelled, if one of the others is its spelling."""
    is_concealed = _are_concealed(values)
    if not is_concealed.any():
        return values
    spelled = values.take(~is_concealed)
    known = dict(zip(_concealments(spelled), spelled.strings(), strict=True))
    concealed = values.take(is_concealed).strings()
    return values.replaced(
        np.flatnonzero(is_concealed), (known.get(each, each) for each in concealed)
    )


def integer_if_exact(weight: float) -> int | float:
    return int(weight) if weight.is_integer() else weight


def _shortened(text: str) -> str:
    """The checksum tells long texts with one start apart."""
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_SHOWN]}... ({len(text):,} characters, {zlib.crc32(text.encode()):08x})"
