"""Reads a table's rows again, in the types and the groups that a first pass has settled."""

from __future__ import annotations

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.arrays.sources import Source
from ogive.readers import parts
from ogive.readers.batches import RowBatch
from ogive.readers.infer.weights import read_weights
from ogive.tables.keys import as_label, committed_keys, labels_of, row_keys, settled_keys
from ogive.tables.part import in_fixed_units
from ogive.tables.settling import SettledTable


class SettledRows:
    """It holds none of the table's statistics, so it is small enough to send to workers."""

    def __init__(self, table: SettledTable) -> None:
        self._request = table.state.request
        self._wins = table.state.wins
        self._readings = {name: each.reading for name, each in table.columns.items()}
        self._dtypes = {name: each.part.totals.dtype for name, each in table.columns.items()}
        self._groupings = table.groupings
        self._key_ways = table.key_ways
        self._places = {label: place for place, label in enumerate(table.group_places)}

    def values(self, batch: RowBatch, name: str) -> Source:
        """A column of numbers or times, with its strays absent."""
        wins = self._wins.get(batch.file, {}).get(name, {})
        reading = parts.reading_after(wins, self._readings[name])
        return in_fixed_units(batch.columns[name].values(reading, self._dtypes[name]))

    def weights(self, batch: RowBatch) -> Array | None:
        return None if batch.weights is None else read_weights(batch.weights, self._request.weights)

    def groups(self, batch: RowBatch) -> Array:
        """The place of each row's group among the table's."""
        by = self._request.keys
        wins = self._wins.get(batch.file, {})
        codes, keys = row_keys(batch, by)
        places = np.zeros(len(keys), np.intp)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            own = settled_keys(committed_keys(keys[code], by, wins), self._groupings)
            label = as_label(labels_of(own, self._key_ways))
            if label not in self._places:
                raise OgiveValueError("the table changed while it was read")
            places[code] = self._places[label]
        groups: Array = places[codes]
        return groups
