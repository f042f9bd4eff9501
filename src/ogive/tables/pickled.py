"""What 0.1.0 put inside a pickled `Column`, as the fields that it saved in files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

    from ogive.arrays.dtypes import Array
    from ogive.distributions.dynamic import DynamicHistogram
    from ogive.distributions.sketch import QuantileSketch
    from ogive.formats.container import Fields

# Those pickles look for the classes below in these modules of this package, and in `column`.
FORMER_MODULES = ("moments", "frequent")


class Moments(NamedTuple):
    weight: float
    origin: int | float
    offset: float
    spread: float


class Frequent(NamedTuple):
    values: pa.Array
    weights: Array
    error: float
    total: float


class Numbers:
    sketch: QuantileSketch
    histogram: DynamicHistogram
    moments: Moments
    exact_histogram: bool


def table_fields(attributes: Mapping[str, Any]) -> Fields:
    """A table of the one column that had these attributes."""
    column = _column_fields(attributes)
    epsilon = column["sketch"]["epsilon"] if "sketch" in column else 0.001
    return {"rows": 0, "columns": [column], "epsilon": epsilon, "weights": None, "notes": []}


def _column_fields(attributes: Mapping[str, Any]) -> Fields:
    names = ("name", "type", "count", "missing", "strays")
    fields = {name: attributes[name] for name in names if name in attributes}
    fields["stray"] = attributes["_stray"]
    frequent: Frequent | None = attributes.get("_frequent")
    if frequent is not None:
        from ogive.readers import strings

        fields["frequent"] = {
            "values": strings.texts_of(frequent.values).strings(),
            "weights": np.append(frequent.weights, [frequent.error, frequent.total]),
        }
    numbers: Numbers | None = attributes["_numbers"]
    if numbers is not None:
        weight, origin, offset, spread = numbers.moments
        fields["sketch"] = numbers.sketch.to_fields()
        fields["histogram"] = numbers.histogram.to_fields()
        fields["exact_histogram"] = numbers.exact_histogram
        fields["origin"] = origin
        fields["moments"] = np.array([weight, offset, spread])
    return fields
