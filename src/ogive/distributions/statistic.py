"""What a summary must do to be kept for every column of a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ogive.arrays.dtypes import Array, DType
from ogive.arrays.texts import Texts
from ogive.distributions.batches import Batch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields


class TextBatch(NamedTuple):
    """Distinct texts, with positive weights. No single row weighs more than `heaviest_row`."""

    texts: Texts
    weights: Array
    heaviest_row: float = 1.0

    @staticmethod
    def of(texts: Texts, weights: Array) -> TextBatch:
        """From texts that may repeat."""
        numbers, distinct = texts.numbered()
        if len(distinct) == len(texts):
            return TextBatch(texts, weights)
        return TextBatch(distinct, np.bincount(numbers, weights))


class Query(NamedTuple):
    """Which quantiles to give, and how many of the commonest values.

    If it `is_brief`, figures that only the JSON has may be left out.
    """

    quantiles: Sequence[float]
    most: int
    is_brief: bool = False


class Statistic(ABC):
    """A mergeable summary of a column, which is never changed once made.

    `totals` are those of the values that it has summarised; for text, they are empty.
    """

    NAME: ClassVar[str]  # its key in a saved file

    @classmethod
    def of_numbers(cls, batch: Batch, epsilon: float) -> Self | None:
        """None if it does not apply to numbers and times. The batch may be empty."""
        return None

    @classmethod
    def of_text(cls, batch: TextBatch) -> Self | None:
        """None if it does not apply to text."""
        return None

    @abstractmethod
    def merged(self, other: Self) -> Self:
        """The statistic of the values of both, which have one dtype."""

    @abstractmethod
    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        """Its figures, under their keys in the JSON."""

    @abstractmethod
    def to_fields(self) -> Fields: ...

    @classmethod
    @abstractmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Self:
        """Undo `to_fields`, checking every invariant that the methods rely on."""

    def converted(self, totals: Totals, dtype: DType) -> Self:
        """The statistic of the same values in a wider dtype, or a finer unit of time."""
        return self

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        return 0

    def shrunk(self, room: int) -> Self:
        """A statistic of about `room` bytes at most, which states its larger error."""
        return self

    def in_wide_table(self) -> Self:
        """The statistic as a table of hundreds of columns can afford to keep it."""
        return self

    def concealed(self, harmless: Set[str]) -> Self:
        """The statistic with no text but the `harmless`."""
        return self
