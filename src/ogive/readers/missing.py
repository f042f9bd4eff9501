"""The values that a user says stand for no value."""

from __future__ import annotations

import contextlib
import dataclasses
import decimal
import functools
import re
from collections.abc import Iterable

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.arrays.texts import Texts
from ogive.readers.infer.numbers import NumberReading
from ogive.readers.infer.readings import read_plain

# With a leading zero, as in 000, it is a code and not a number.
_NUMBER = re.compile(r"[-+]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?|inf(inity)?)", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_CASES = (str, str.lower, str.upper)
_BOOLEANS = ("true", "false")


@dataclasses.dataclass(frozen=True)
class MissingValues:
    """Each word matches text in any case. One that is a number or an ISO date matches by value."""

    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: object) -> MissingValues:
        """From one value, several, or None."""
        if given is None:
            return cls()
        values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        return cls(tuple(str(value).strip() for value in values))

    def __bool__(self) -> bool:
        return bool(self.words)

    def among(self, values: Array) -> Array:
        """Which of these numbers or times are missing."""
        found = np.zeros(values.shape, bool)
        for code in self._codes(values.dtype):
            found |= values == code
        return found

    def among_texts(self, texts: Texts) -> Array:
        """Which texts are missing, in a column that its writer typed as text."""
        found = np.zeros(len(texts), bool)
        words = {word.casefold() for word in self.words}
        lengths = [
            len(case(word).encode(errors="replace")) for word in self.words for case in _CASES
        ]
        places = np.flatnonzero(np.isin(texts.lengths(), lengths))
        found[places] = [text.casefold() in words for text in texts.take(places).strings()]
        if self._numbers:
            plain = read_plain(texts)
            reading = NumberReading(plain.point_kinds, plain.first)
            found[reading.valid] |= self.among(reading.values(reading.valid))
        return found

    def _codes(self, dtype: np.dtype[np.generic]) -> Iterable[object]:
        if dtype.kind == "b":
            return [word == "true" for word in map(str.lower, self.words) if word in _BOOLEANS]
        if dtype.kind == "M":
            return self._dates
        if dtype.kind in "iu":
            return [int(n) for n in self._numbers if n.is_finite() and n == n.to_integral_value()]
        if dtype.kind != "f":
            return []
        # Each is rounded as its writer rounded it, but a finite one never stands for infinity.
        with np.errstate(over="ignore", under="ignore"):
            codes = np.array([float(number) for number in self._numbers]).astype(dtype)
        return [
            code
            for code, number in zip(codes, self._numbers, strict=True)
            if np.isfinite(code) == number.is_finite() and (code == 0) == (number == 0)
        ]

    @functools.cached_property
    def _numbers(self) -> list[decimal.Decimal]:
        return [decimal.Decimal(word) for word in self.words if _NUMBER.fullmatch(word)]

    @functools.cached_property
    def _dates(self) -> list[np.datetime64]:
        dates = []
        for word in filter(_DATE.fullmatch, self.words):
            with contextlib.suppress(ValueError):  # 0000-00-00 is only a word
                dates.append(np.datetime64(word))
        return dates
