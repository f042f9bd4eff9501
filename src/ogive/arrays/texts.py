"""Many texts, without a Python object for each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import INT32, INT64, UINT64, Array


class Texts:
    """Slices of `letters`, which are UTF-8. The slices may overlap, and be in any order."""

    __slots__ = ("letters", "starts", "stops")

    def __init__(self, letters: Array, starts: Array, stops: Array) -> None:
        self.letters = letters
        self.starts = starts
        self.stops = stops

    @staticmethod
    def ending_at(letters: Array, stops: Array) -> Texts:
        """Texts that follow each other from the first letter on."""
        offsets = np.zeros(stops.size + 1, INT64)
        offsets[1:] = stops
        return Texts(letters, offsets[:-1], offsets[1:])

    @staticmethod
    def of(strings: Iterable[str]) -> Texts:
        encoded = [string.encode(errors="replace") for string in strings]
        lengths = np.fromiter(map(len, encoded), INT64, len(encoded))
        return Texts.ending_at(np.frombuffer(b"".join(encoded), np.uint8), lengths.cumsum())

    @staticmethod
    def joined(pieces: Sequence[Texts]) -> Texts:
        shifts = np.cumsum([0, *(piece.letters.size for piece in pieces)]).tolist()
        pairs = list(zip(pieces, shifts, strict=False))
        return Texts(
            np.concatenate([piece.letters for piece in pieces]),
            np.concatenate([piece.starts + shift for piece, shift in pairs]),
            np.concatenate([piece.stops + shift for piece, shift in pairs]),
        )

    def __len__(self) -> int:
        return self.starts.size

    @property
    def nbytes(self) -> int:
        return self.letters.nbytes + self.starts.nbytes + self.stops.nbytes

    def lengths(self) -> Array:
        """In bytes."""
        lengths: Array = self.stops - self.starts
        return lengths

    def characters(self) -> Array:
        """Each one's length in code points."""
        if (
            self.letters.size <= 64 * len(self)
            and _core.ascii_prefix(self.letters) == self.letters.size
        ):
            return self.lengths()
        counts = np.empty(len(self), INT64)
        _core.count_characters(self.letters, self.starts, self.stops, counts)
        return counts

    def fingerprints(self) -> Array:
        found = np.empty(len(self), UINT64)
        _core.fingerprint_texts(self.letters, self.starts, self.stops, found)
        return found

    def string(self, place: int) -> str:
        return str(self.letters[self.starts[place] : self.stops[place]].data, "utf-8", "replace")

    def strings(self) -> list[str]:
        letters = self.letters.data
        slices = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return [str(letters[start:stop], "utf-8", "replace") for start, stop in slices]

    def take(self, chosen: Array) -> Texts:
        """By place, or by a mask. They share these letters."""
        return Texts(self.letters, self.starts[chosen], self.stops[chosen])

    def replaced(self, places: Array, strings: Iterable[str]) -> Texts:
        order = np.arange(len(self))
        order[places] = len(self) + np.arange(places.size)
        return Texts.joined([self, Texts.of(strings)]).take(order)

    def packed(self) -> Texts:
        """With letters of their own, in order, and no others."""
        stops = self.lengths().cumsum()
        letters = np.empty(stops[-1] if stops.size else 0, np.uint8)
        _core.pack_texts(self.letters, self.starts, self.stops, letters)
        return Texts.ending_at(letters, stops)

    def numbered(self) -> tuple[Array, Texts]:
        """Each text's place among the distinct ones, and those, in the order in which they come."""
        numbers = np.empty(len(self), INT32)
        firsts = np.empty(len(self), INT64)
        count = _core.number_texts(self.letters, self.starts, self.stops, numbers, firsts)
        return numbers, self if count == len(self) else self.take(firsts[:count])
