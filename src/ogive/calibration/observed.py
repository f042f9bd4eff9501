"""What is kept of one tensor: its table, its extremes, and the sums of each batch's extremes."""

from __future__ import annotations

import copy

import numpy as np

from ogive import _core
from ogive._support import upward
from ogive._support.errors import OgiveValueError
from ogive._support.parallel import run_in_order, thread_count
from ogive.arrays.dtypes import FLOAT32, FLOAT64, INT64, INT64_MAX, Array
from ogive.arrays.sources import Source
from ogive.calibration import reading
from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Grid, Range
from ogive.calibration.methods import Method
from ogive.calibration.table import PER_CHANNEL, PER_TENSOR, SPECIALS, ZEROS, FloatTable
from ogive.distributions.locks import lock_for
from ogive.formats.container import Fields, array_field, field, require

# A thread's share of a tensor: enough to repay making and merging a table of its own.
_VALUES_FOR_A_THREAD = 1 << 23
_FINE_BITS = bytes(PER_TENSOR.fine)
_COUNT_DTYPES = tuple(map(np.dtype, ("u1", "u2", "u4", "i8")))


class Observed:
    """`axis` is the channels' axis counted from the front and from the back, or None."""

    def __init__(self, axis: tuple[int, int] | None, channels: int) -> None:
        self.axis, self.channels = axis, channels
        self.table = FloatTable(PER_TENSOR if axis is None else PER_CHANNEL, channels)
        self.extremes = reading.no_extremes(channels)
        # Over the batches in which a channel had a finite value.
        self.sums, self.batches = np.zeros((channels, 2)), np.zeros(channels, INT64)

    def check_like(self, axis: tuple[int, int] | None, channels: int, label: str) -> None:
        ours = self.axis
        if (axis is None) != (ours is None) or (axis and ours and not {*axis} & {*ours}):
            was, now = ("per tensor" if a is None else f"along axis {a[0]}" for a in (ours, axis))
            raise OgiveValueError(f"{label} was observed {was}, and now {now}")
        if channels != self.channels:
            raise OgiveValueError(
                f"{label} had {self.channels:,} channels, and now has {channels:,}"
            )

    def observe(self, source: Source, axis: int | None, threads: int | None) -> None:
        """Add one batch, wholly or not at all."""
        if not source.size:
            return None
        if reading.fits_one_call(source, axis):
            return self._observe_in_place(reading.as_rows(source, axis))
        if axis is not None:
            blocks = reading.channel_blocks(source, axis)
        else:
            source, spans = reading.flat_spans(source)
            if source.size >= 2 * _VALUES_FOR_A_THREAD and thread_count(threads) > 1:
                return self._observe_on_threads(source, spans, threads)
            blocks = reading.flat_blocks(source, spans)
        with lock_for(self):
            table = self.table.copy()
            extremes = reading.count_blocks(table, blocks)
            self.table = table
            return self._note_batch(extremes)

    def observe_plain(self, values: Array) -> None:
        """`observe` with no channels, for values of which `reading.is_plain` holds."""
        with lock_for(self):
            table = self.table
            _core.observe_floats(
                values,
                PER_TENSOR.coarse,
                _FINE_BITS,
                table.ranked,
                table.counts,
                self.extremes,
                self.sums,
                self.batches,
            )

    def _observe_in_place(self, rows: Array) -> None:
        """One call of the kernel needs no spare table. Ctrl-C lands before it, or after it all."""
        extremes = reading.no_extremes(self.channels, FLOAT32)
        with lock_for(self):
            try:
                self.table.add(0, rows, extremes)
            finally:
                self._note_batch(extremes)

    def observe_on_device(self, source: Source, axis: int | None) -> None:
        """`observe`, for a tensor that is not empty, with the kernels of its device."""
        with lock_for(self):
            table = self.table.copy()
            extremes = upward.count_floats_on_device(source, axis, table)
            self.table = table
            self._note_batch(extremes)

    def _observe_on_threads(
        self, source: Source, spans: list[tuple[int, int]], threads: int | None
    ) -> None:
        def count(some: list[tuple[int, int]]) -> tuple[FloatTable, Array]:
            table = FloatTable(PER_TENSOR, 1)
            return table, reading.count_blocks(table, reading.flat_blocks(source, some))

        def take(counted: tuple[FloatTable, Array]) -> None:
            batch.table.merge(counted[0])
            reading.widen(extremes, counted[1])

        batch, extremes = Observed(None, 1), reading.no_extremes(1)
        step = _VALUES_FOR_A_THREAD // spans[0][1]
        run_in_order(
            [spans[i : i + step] for i in range(0, len(spans), step)], count, take, threads
        )
        batch._note_batch(extremes)
        self.merge(batch)

    def _note_batch(self, extremes: Array) -> None:
        if self.channels == 1:  # a tenth of the time that NumPy takes
            (low, high), (least, most) = extremes[0].tolist(), self.extremes[0].tolist()
            if low <= high:
                lows, highs = self.sums[0].tolist()
                self.extremes[0] = min(low, least), max(high, most)
                self.sums[0] = lows + low, highs + high
                self.batches[0] += 1
            return
        is_finite = extremes[:, 0] <= extremes[:, 1]
        reading.widen(self.extremes, extremes)
        with np.errstate(over="ignore"):
            self.sums += np.where(is_finite[:, None], extremes, 0)
        self.batches += is_finite

    def copy(self) -> Observed:
        """A snapshot, which later batches leave alone."""
        with lock_for(self):
            twin = copy.copy(self)
            twin.table, twin.extremes = self.table.copy(), self.extremes.copy()
            twin.sums, twin.batches = self.sums.copy(), self.batches.copy()
        return twin

    @property
    def size(self) -> int:
        """How many values were seen, finite or not."""
        return sum(self.table.counts.sum(axis=1).tolist())

    def merge(self, other: Observed) -> None:
        """`other` is a snapshot."""
        with lock_for(self):
            table = self.table.copy()
            table.merge(other.table)
            self.table = table
            reading.widen(self.extremes, other.extremes)
            with np.errstate(over="ignore", invalid="ignore"):
                self.sums += other.sums
            self.batches += other.batches

    def cells(self, channel: int) -> UniformCells:
        """The finite values, of which there is one. Zero and the extremes are cells of no width."""
        low, high = self.extremes[channel].tolist()
        entries, zeros = self.table.entries(channel), self.table.counts[channel, ZEROS]
        lows, highs = entries.bounds()
        split = int(np.searchsorted(entries.starts, 0))

        def spliced(part: Array, first: float, zero: list[float], last: float) -> Array:
            return np.concatenate(
                [[first], part[:split], zero, part[split:], [last]], dtype=FLOAT64
            )

        at_zero = [0.0] if zeros else []
        counts = spliced(entries.counts, 1, [zeros] if zeros else [], 1)
        if low == high:
            return UniformCells(np.array([low]), np.array([high]), counts[1:-1].sum(keepdims=True))
        lows, highs = (np.clip(spliced(x, low, at_zero, high), low, high) for x in (lows, highs))
        counts[1] -= 1
        counts[-2] -= 1
        occupied = counts > 0
        return UniformCells(lows[occupied], highs[occupied], counts[occupied])

    def choose(self, channel: int, method: Method, grid: Grid) -> Range:
        low, high = self.extremes[channel].tolist()
        if method.name == "min_max":
            return grid.fit(low, high)
        if method.name == "average_min_max":
            means = np.nan_to_num(self.sums[channel] / self.batches[channel])
            return grid.fit(*np.clip(means, low, high).tolist())
        return method.from_cells(self.cells(channel), grid, integers=True)

    def ranges(self, method: Method, grid: Grid, label: str) -> Range:
        if not self.batches.all():
            where = f" in channel {self.batches.argmin()}" if self.batches.any() else ""
            raise OgiveValueError(f"{label} has no finite value{where}, so it has no range")
        chosen = [self.choose(channel, method, grid) for channel in range(self.channels)]
        return chosen[0] if self.axis is None else Range(*map(np.array, zip(*chosen, strict=True)))

    def fields(self) -> Fields:
        entries = [self.table.entries(channel) for channel in range(self.channels)]
        counts = np.concatenate([each.counts for each in entries])
        narrowest = next(d for d in _COUNT_DTYPES if counts.max(initial=0) <= np.iinfo(d).max)
        return {
            "axis": self.axis and list(self.axis),
            "batches": self.batches,
            "extremes": self.extremes.ravel(),
            "sums": self.sums.ravel(),
            "specials": self.table.counts[:, :SPECIALS].ravel(),
            "sizes": np.array([each.counts.size for each in entries], np.uint32),
            "tops": np.concatenate([each.tops() for each in entries]),
            "counts": counts.astype(narrowest),
        }

    @classmethod
    def restore(cls, fields: Fields) -> Observed:
        axis, batches = (
            field(fields, "axis", list, type(None)),
            array_field(fields, "batches", (INT64,)),
        )
        channels = batches.size
        is_pair = axis and len(axis) == 2 and all(type(each) is int for each in axis)
        require(channels == 1 if axis is None else is_pair and channels, "wrong channels")
        sizes = array_field(fields, "sizes", (np.dtype(np.uint32),), channels).astype(INT64)
        tops = array_field(fields, "tops", (FLOAT32,), int(sizes.sum()))
        counts = array_field(fields, "counts", _COUNT_DTYPES, tops.size).astype(INT64)
        specials = array_field(fields, "specials", (INT64,), SPECIALS * channels)
        require((counts > 0).all() and (specials >= 0).all(), "a count is negative")
        require(sum(counts.tolist()) + sum(specials.tolist()) <= INT64_MAX, "the counts overflow")
        restored = cls(axis and (axis[0], axis[1]), channels)
        restored.batches = batches
        restored.extremes, restored.sums = (
            array_field(fields, name, (FLOAT64,), 2 * channels).reshape(-1, 2)
            for name in ("extremes", "sums")
        )
        restored.table.counts[:, :SPECIALS] = specials.reshape(channels, -1)
        stops = np.cumsum(sizes)
        for channel, (start, stop) in enumerate(zip(stops - sizes, stops, strict=True)):
            restored.table.add_entries(channel, tops[start:stop], counts[start:stop])
            restored._check(channel, tops[start:stop])
        return restored

    def _check(self, channel: int, tops: Array) -> None:
        entries, zeros = self.table.entries(channel), self.table.counts[channel, ZEROS]
        require(np.array_equal(entries.tops(), tops), "the cells are not the table's")
        total, (low, high) = entries.counts.sum() + zeros, self.extremes[channel].tolist()
        require(min(total, 1) <= self.batches[channel] <= total, "wrong number of batches")
        if not total:
            is_blank = (low, high) == (np.inf, -np.inf) and not self.sums[channel].any()
            return require(is_blank, "extremes of nothing")
        zero = [0] if zeros else []
        lows, highs = (np.sort(np.append(x, zero)) for x in entries.bounds())
        least, most = reading.to_float32(np.array([low, high])).tolist()
        require(
            -np.inf < low <= high < np.inf
            and (low == high or total > 1)
            and lows[0] <= least <= highs[0]
            and lows[-1] <= most <= highs[-1],
            "the extremes do not fit the cells",
        )
        return None
