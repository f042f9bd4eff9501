"""Weights are needed at once, so each batch's own cells must settle what they mean."""

from __future__ import annotations

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.arrays.sources import Source
from ogive.arrays.weights import check_weight_dtype
from ogive.distributions.batches import checked_weights
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, Text
from ogive.readers.infer.verdicts import settle


def read_weights(column: ColumnBatch, name: str | None) -> Array:
    """Weights that are all present, finite and not negative. `name` is that of their column."""
    try:
        cells = _as_numbers(column)
        check_weight_dtype(cells)
        return checked_weights(cells, 0, cells.size)[0] if cells.size else np.empty(0)
    except (OgiveTypeError, OgiveValueError) as error:
        raise OgiveValueError(f"column {name!r}: {error}" if name else str(error)) from None


def _as_numbers(column: ColumnBatch) -> Source:
    votes = column.votes
    if votes is None:
        if isinstance(column.first_part, Text):
            raise OgiveValueError("weights must be numbers, not text")
        return column.first_part
    verdict = settle({"": votes})[""]
    reading = verdict.reading or verdict.despite
    if stray := votes.strays.get(parts.plain(reading or "point")):
        raise OgiveValueError(f"weights must be numbers, not {stray}")
    if votes.winner("number") is None:
        doubt = votes.doubts["number"]
        if "," in doubt.text or reading == "comma":
            raise OgiveValueError(f"the weight {doubt} is ambiguous; pass --decimal")
    # Other batches may have fractions where this one has percentages.
    return column.values(parts.otherwise(parts.plain(reading or "point")))
