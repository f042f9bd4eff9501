"""Counts each bin's rows by a target that has two values, in a second pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import counted, listed
from ogive.arrays.dtypes import Array
from ogive.binning.bins import Bins
from ogive.binning.evidence import ColumnEvidence, Evidence
from ogive.readers.batches import RowBatch
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Task
from ogive.tables.keys import labels_of, not_binary
from ogive.tables.scan import Scan
from ogive.tables.second_pass import SettledRows
from ogive.tables.settling import SettledTable

# Labels that are plainly the event, if the other is one of these.
_OPPOSITES = {"1": ("0", "-1"), "true": ("false",), "yes": ("no",), "y": ("n",), "t": ("f",)}
_NON_EVENT = 0
_EVENT = 1
_LEFT_OUT = 2
# What is added to both counts of a bin that lacks one kind of row, in rows.
_SMOOTHING = 0.5


class Target(NamedTuple):
    """A column, and the labels of its two values."""

    name: str
    event: str
    non_event: str
    notes: list[Note]

    @staticmethod
    def of(table: SettledTable, event: str | None) -> Target:
        """The one that the table is grouped by. `event` is as the user spelled it."""
        (name,) = table.state.request.keys
        rows = {
            label: sum(table.state.groups.rows[place] for place in places)
            for label, places in table.group_places.items()
        }
        labels = [label for label in rows if isinstance(label, str)]
        if len(labels) != 2:
            raise not_binary(name, f"{len(labels)}: {listed(labels, 5)}" if labels else "none")
        notes = []
        if event is not None:
            event = _label_spelled(table, event, labels)
        elif (event := _plain_event(labels)) is None:
            event = min(reversed(labels), key=rows.__getitem__)
            which = "later" if rows[labels[0]] == rows[labels[1]] else "rarer"
            details = f"The event is {event!r}, the {which} value of {name!r}"
            notes.append(Note("event", details, name, Option("event"), "; {} can choose the other"))
        if missing := rows.get(None):
            verb = "is" if missing == 1 else "are"
            details = f"{counted(missing, 'row')} in which {name!r} is missing {verb} left out"
            notes.append(Note("no_target", details, name))
        labels.remove(event)
        return Target(name, event, labels[0], notes)


def _plain_event(labels: Sequence[str]) -> str | None:
    for event, other in (labels, labels[::-1]):
        if other.lower() in _OPPOSITES.get(event.lower(), ()):
            return event
    return None


def _label_spelled(table: SettledTable, spelling: str, labels: Sequence[str]) -> str:
    """A value may be given as the file spells it: "True" has the label "true"."""
    if spelling in labels:
        return spelling
    for keys in table.state.groups.keys:
        (key,) = keys
        (label,) = labels_of(keys, table.key_ways)
        if key is not None and label is not None and key.text.lower() == spelling.lower():
            return label
    raise OgiveValueError(f"the target has no value {spelling!r}; it has {listed(labels)}")


class Tallies:
    """The rows and the weight of the non-events and of the events, in each slot.

    Each bin of each column has a slot, and the last one has all the rows.
    """

    def __init__(self, slots: int) -> None:
        self.rows = np.zeros((slots, 2), np.int64)
        self.weights = np.zeros((slots, 2))

    def add(self, slots: slice, codes: Array, kinds: Array, weights: Array | None) -> None:
        """A code beyond these slots, and a kind beyond the two, is not counted."""
        count = slots.stop - slots.start
        shape = (count + 1, _LEFT_OUT + 1)
        cells = np.minimum(codes.astype(np.intp), count) * shape[1] + kinds
        rows = np.bincount(cells, None, shape[0] * shape[1])
        sums = rows if weights is None else np.bincount(cells, weights, rows.size)
        self.rows[slots] += rows.reshape(shape)[:count, :_LEFT_OUT]
        self.weights[slots] += sums.reshape(shape)[:count, :_LEFT_OUT]

    def merge(self, later: Tallies) -> None:
        self.rows += later.rows
        self.weights += later.weights


def merged_tallies(tallies: Iterable[Tallies]) -> Tallies:
    each = list(tallies)
    whole = Tallies(len(each[0].rows))
    for later in each:
        whole.merge(later)
    return whole


class TargetCounter:
    """Never changed once made, so its pass may be shared out among copies."""

    def __init__(self, table: SettledTable, bins: Bins, target: Target) -> None:
        self._bins = bins
        self._target = target
        self._rows = SettledRows(table)
        self._indexes = {column.name: index for index, column in enumerate(bins.columns)}
        # The target is read as a column too, since one batch of it then has each row's weight.
        self.request = table.state.request.only([*self._indexes, target.name])
        kinds = {target.non_event: _NON_EVENT, target.event: _EVENT}
        labels = (label if isinstance(label, str) else None for label in table.group_places)
        self._kinds = np.array([_LEFT_OUT if each is None else kinds[each] for each in labels])
        self._starts = np.cumsum([0, *(column.medians.size for column in bins.columns)]).tolist()

    def new_tallies(self) -> Tallies:
        return Tallies(self._starts[-1] + 1)

    def count(self, batch: RowBatch, tallies: Tallies) -> None:
        if not batch.columns or not batch.size:
            return
        kinds = self._kinds[self._rows.groups(batch)]
        weights = self._rows.weights(batch)
        codes = np.zeros(batch.size, self._bins.dtype)
        if self._target.name in batch.columns:
            tallies.add(slice(self._starts[-1], self._starts[-1] + 1), codes, kinds, weights)
        for name in batch.columns.keys() & self._indexes.keys():
            index = self._indexes[name]
            self._bins.encode(index, self._rows.values(batch, name), codes)
            tallies.add(self._slots(index), codes, kinds, weights)

    def _slots(self, index: int) -> slice:
        return slice(self._starts[index], self._starts[index + 1])

    def evidence(self, tallies: Tallies) -> Evidence:
        """A row that is in no bin is missing, even if its file lacks the column."""
        target = self._target
        all_rows = tallies.rows[-1]
        totals = tallies.weights[-1]
        for label, total in zip((target.non_event, target.event), totals, strict=True):
            if not total:
                raise OgiveValueError(f"no row in which {target.name!r} is {label!r} has weight")
        # Weights above 1 may stand for repeated rows, and smaller ones have no scale of their own.
        smoothing = _SMOOTHING * min(totals.sum() / all_rows.sum(), 1)
        columns = []
        for index, column in enumerate(self._bins.columns):
            slots = self._slots(index)
            rest = np.maximum(totals - tallies.weights[slots].sum(axis=0), 0)
            missing = np.where(tallies.rows[slots].sum(axis=0) < all_rows, rest, 0)
            non_events, events = np.vstack([tallies.weights[slots], missing]).T
            columns.append(ColumnEvidence.of(column, events, non_events, smoothing))
        return Evidence(
            target.name,
            target.event,
            target.non_event,
            float(totals.sum()),
            float(totals[_EVENT]),
            columns,
        )


class _Counting:
    gathers_files = True

    def __init__(self, counter: TargetCounter) -> None:
        self._counter = counter
        self.tallies = counter.new_tallies()

    def tasks(self, reader: Reader) -> Iterator[Task]:
        return reader.tasks(self._counter.request.selection(reader.schema))

    def summariser(self) -> _Counting:
        return _Counting(self._counter)

    def take(self, summariser: _Counting) -> None:
        self.tallies.merge(summariser.tallies)

    def add(self, batch: RowBatch) -> None:
        self._counter.count(batch, self.tallies)


def tally_files(
    counter: TargetCounter,
    inputs: Sequence[Input],
    threads: int | None,
    has_several_files: bool = False,
) -> Tallies:
    counting = _Counting(counter)
    Scan(counting, counter.request.options, threads, has_several_files).run_files(inputs)
    return counting.tallies
