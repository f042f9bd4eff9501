"""The few figures of a column that an overview needs, for much less work than all of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ogive.distributions.frequent import keys_of
from ogive.distributions.sketch import QuantileSketch
from ogive.tables.column import Column
from ogive.tables.part import Part


class Glance(NamedTuple):
    """Each figure equals the `Column`'s. `sketch` is None for text, and without values."""

    sketch: QuantileSketch | None
    distinct: int | None
    distinct_exact: bool


def glance(column: Column, part: Part, epsilon: float) -> Glance:
    """A short column's numbers still wait, and only their sketch need be made."""
    if part.summarised is not None or part.waiting is None:
        sketch = column.sketch if column.count else None
        return Glance(sketch, column.distinct, column.distinct_exact)
    sketch = QuantileSketch(epsilon).of_batch(part.waiting)
    _, steps = sketch.dtype_and_steps()
    if steps is not None and not steps.rank_error and not part.totals.weighted:
        return Glance(sketch, steps.values.size, True)
    return Glance(sketch, column.distinct, column.distinct_exact)


def weights_of(column: Column, values: Sequence[str]) -> list[float]:
    """The least weight of each of these different texts, even where the column conceals it."""
    known = column.weights_by_fingerprint()
    return [known.get(key, 0) for key in keys_of(values)]
