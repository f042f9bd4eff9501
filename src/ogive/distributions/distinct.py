"""How many different values there are: their fingerprints, and beyond those a HyperLogLog."""

from __future__ import annotations

import dataclasses
import math
import zlib

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, FLOAT64, INT64, UINT64, Array, DType, is_time
from ogive.distributions.batches import Batch
from ogive.distributions.statistic import Query, Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, count_field, field, require

MOST_EXACT = 1 << 16
MOST_SAVED = 1 << 12
# The standard error is 1.04 over the root of their number, so 2% is nearly five of them.
_REGISTERS = 1 << 16
_FEWEST_REGISTERS = 1 << 10
_MOST_RANK = 48
_UINT8 = np.dtype(np.uint8)
# Of Python's own objects.
_FIXED_BYTES = 200
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_NANOSECONDS |= {"D": 86_400 * 10**9, "W": 7 * 86_400 * 10**9}


@dataclasses.dataclass(frozen=True, eq=False)
class Distinct(Statistic):
    """It has either `fingerprints`, which are distinct and in any order, or `registers`.

    Attributes:
        exact: The count of the finite values, if it is known. It outlasts the fingerprints.
    """

    NAME = "distinct"

    fingerprints: Array | None
    registers: Array | None
    exact: int | None

    @classmethod
    def of_numbers(cls, batch: Batch, epsilon: float) -> Distinct:
        return cls._of(_fingerprints_of(batch.values, batch.totals.dtype))

    @classmethod
    def of_text(cls, batch: TextBatch) -> Distinct:
        fingerprints = batch.texts.fingerprints()
        if fingerprints.size <= MOST_EXACT:
            return cls(fingerprints, None, fingerprints.size)
        return cls(None, _registers_of(fingerprints, _REGISTERS), None)

    @classmethod
    def _of(cls, fingerprints: Array) -> Distinct:
        """From an array that may have repeats, and that is overwritten."""
        registers = None
        if fingerprints.size > MOST_EXACT:
            registers = _registers_of(fingerprints, _REGISTERS)
            if _estimate(registers) > 1.05 * MOST_EXACT:
                return cls(None, registers, None)
        count = _core.keep_distinct(fingerprints, MOST_EXACT)
        if count > MOST_EXACT:
            return cls(None, registers, None)
        return cls(fingerprints[:count].copy(), None, count)

    def merged(self, other: Distinct) -> Distinct:
        if self.fingerprints is not None and other.fingerprints is not None:
            return Distinct._of(np.concatenate([self.fingerprints, other.fingerprints]))
        size = min(each.registers.size for each in (self, other) if each.registers is not None)
        return Distinct(None, np.maximum(self._registers(size), other._registers(size)), None)

    def _registers(self, size: int) -> Array:
        if self.registers is None:
            assert self.fingerprints is not None
            return _registers_of(self.fingerprints, size)
        if self.registers.size == size:
            return self.registers
        folded: Array = self.registers.reshape(-1, size).max(axis=0)
        return folded

    def converted(self, totals: Totals, dtype: DType) -> Distinct:
        """Large integers may become equal as floats, and the finest units have no common one."""
        assert totals.dtype is not None
        is_large = totals.dtype.kind in "iu" and max(-totals.low, totals.high) > EXACT_IN_FLOAT64
        is_too_fine = is_time(dtype) and np.datetime_data(dtype)[0] not in _NANOSECONDS
        if is_too_fine or (is_large and dtype.kind == "f"):
            return Distinct(None, self._registers(self._most_registers), None)
        return self

    @property
    def _most_registers(self) -> int:
        return _REGISTERS if self.registers is None else self.registers.size

    @property
    def nbytes(self) -> int:
        held = self.fingerprints if self.registers is None else self.registers
        assert held is not None
        return _FIXED_BYTES + held.nbytes

    def shrunk(self, room: int) -> Distinct:
        # The quantiles or the commonest values take the rest.
        room //= 4
        if self.nbytes <= room:
            return self
        size = max(1 << room.bit_length() >> 1, _FEWEST_REGISTERS)
        return Distinct(None, self._registers(min(size, self._most_registers)), self.exact)

    def in_wide_table(self) -> Distinct:
        if self.fingerprints is None or self.fingerprints.nbytes <= _REGISTERS:
            return self
        return Distinct(None, self._registers(_REGISTERS), None)

    def count(self, totals: Totals) -> int:
        infinities = bool(totals.minus.number) + bool(totals.plus.number)
        if self.exact is not None:
            return self.exact + infinities
        assert self.registers is not None
        return round(_estimate(self.registers)) + infinities

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        return {"distinct": self.count(totals), "distinct_exact": self.exact is not None}

    def to_fields(self) -> Fields:
        if self.fingerprints is not None and self.fingerprints.size <= MOST_SAVED:
            return {"fingerprints": np.sort(self.fingerprints)}
        registers = self._registers(self._most_registers)
        packed = np.frombuffer(zlib.compress(registers.tobytes(), 1), _UINT8)
        return {"registers": packed, "size": registers.size, "exact": self.exact}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Distinct:
        if "fingerprints" in fields:
            found = array_field(fields, "fingerprints", (UINT64,))
            require((found[:-1] < found[1:]).all(), "the fingerprints are not in order")
            return cls(found, None, found.size)
        size = count_field(fields, "size")
        require(
            _FEWEST_REGISTERS <= size <= _REGISTERS and size.bit_count() == 1, "a size is wrong"
        )
        try:
            data = zlib.decompressobj().decompress(
                array_field(fields, "registers", (_UINT8,)).data, size
            )
        except zlib.error:
            data = b""
        registers = np.frombuffer(data, _UINT8)
        require(registers.size == size and registers.max() <= _MOST_RANK, "the registers are wrong")
        is_exact = field(fields, "exact", int, type(None)) is not None
        return cls(None, registers, count_field(fields, "exact") if is_exact else None)


def _fingerprints_of(lanes: Array, dtype: DType | None) -> Array:
    if lanes.dtype.kind == "f":
        words = np.ascontiguousarray(lanes, FLOAT64)
    else:
        words = np.ascontiguousarray(lanes, UINT64 if lanes.dtype.kind == "u" else INT64).view(
            UINT64
        )
    if dtype is not None and is_time(dtype):
        # In one unit. The product may wrap, but only times that are aeons apart then meet.
        unit, multiple = np.datetime_data(dtype)
        words = words * np.uint64(_NANOSECONDS.get(unit, 1) * multiple % 2**64)
    found = np.empty(words.size, UINT64)
    _core.fingerprint_numbers(words, found)
    return found


def _registers_of(fingerprints: Array, size: int) -> Array:
    registers = np.zeros(size, _UINT8)
    _core.raise_registers(fingerprints, registers)
    return registers


def _estimate(registers: Array) -> float:
    """Ertl's estimator, which needs no table of corrections for small counts."""
    size = registers.size
    empty, *counts = np.bincount(registers).tolist()
    if empty == size:
        return 0.0
    total = sum(count / 2**rank for rank, count in enumerate(counts, 1))
    power = empty / size
    total += size * power
    for doubling in range(64):
        power *= power
        total += size * power * 2**doubling
    return float(size * size / (2 * math.log(2) * total))
