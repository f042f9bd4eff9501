"""A tensor that the kernels read where it lies: the passes that the CPU's code asks it for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, Number
from ogive.arrays.edges import bin_thresholds
from ogive.arrays.outputs import HistogramOutput, Output
from ogive.arrays.sources import Box, Source, memory_order
from ogive.arrays.tensors import TensorSource
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import narrowed, sum_dtype
from ogive.calibration.table import FloatTable
from ogive.gpu import batches, counting, floats
from ogive.gpu.bin_lookup import slot_lookup
from ogive.gpu.density import as_density
from ogive.gpu.encoding import bits_of, bytes_of, encoding_of
from ogive.gpu.kernels import buckets, tuning
from ogive.gpu.kernels.launching import launch
from ogive.gpu.launch_plan import LaunchPlan
from ogive.gpu.outputs import DeviceOutput
from ogive.gpu.selection import DeviceSelector
from ogive.gpu.surveys import survey
from ogive.gpu.transfers import download, torch_dtype, upload


class ResidentSource(TensorSource):
    """Weights that go with it are of this class too, and on its device."""

    __slots__ = ()

    @property
    def resident(self) -> ResidentSource:
        return self

    def outer_values(self, finite: bool) -> Array:
        """A few lanes with the same extremes, finite or not, and a NaN if there is any."""
        encoding = encoding_of(self.tensor.dtype)
        found = survey(self.tensor, encoding.finite if finite else encoding.numbers)
        keys = [found.low[0], found.high[0]] if found.inside[0] else []
        lanes = encoding.lanes(np.array(keys, INT64))
        return np.append(lanes, lanes.dtype.type(np.nan)) if found.nans[0] else lanes

    def survey_slot(self, bounds: Array) -> tuple[int, Number, Number]:
        """The number and the extremes of the values in slot 1 of one or two thresholds."""
        encoding = encoding_of(self.tensor.dtype)
        keys = [*encoding.keys_reaching(bounds).tolist(), *[encoding.highest + 1] * 2]
        if keys[0] >= keys[1]:
            return 0, 0, 0
        found = survey(self.tensor, (keys[0], keys[1] - 1))
        low, high = encoding.lanes(np.concatenate([found.low, found.high])).tolist()
        return int(found.inside[0]), low, high

    def sum_terms(
        self, term: Callable[[Any], Any], low: Number, high: Number, scale: float
    ) -> list[float]:
        """Partial sums of `term(x / scale)` from `low` to `high`. Integers count from `low`."""
        encoding, device = encoding_of(self.tensor.dtype), self.tensor.device
        divisor, sums = upload(np.array([scale]), device), []
        for box in cut_into_boxes(self.shape, tuning.MOST_SCRATCH_CELLS):
            if encoding.is_float:
                numbers = self.tensor[box].double()
                is_inside = (numbers >= low) & (numbers <= high)
            else:
                flip = 0 if self.tensor.dtype.is_signed else encoding.lowest
                keys = bits_of(self.tensor[box]).long() ^ flip
                is_inside = (keys >= low + flip) & (keys <= high + flip)
                wrapped = (keys - (low + flip)).double()
                numbers = torch.where(wrapped < 0, wrapped + 2.0**64, wrapped)
            sums.append(torch.where(is_inside, term(numbers / divisor), 0).sum())
        partial: list[float] = download(torch.stack(sums)).tolist()
        return partial

    def sum_by_slot(self, thresholds: Array) -> Array:
        """`count_slots`, without weights."""
        counts = download(counting.sum_cells(self.tensor, slot_lookup(self.tensor, thresholds)))[0]
        return np.append(counts, self.size - counts.sum())

    def histogram(
        self,
        weights: Source | None,
        edges: Array,
        axes: tuple[int, ...] | None,
        density: bool,
        output: HistogramOutput | None,
        dtype: DType | None,
    ) -> tuple[Tensor, Tensor]:
        """The sums and the edges on the device: in `output`, or else with the sums as `dtype`."""
        # A tensor must be able to hold the edges, so that is tried before any counting.
        limits = edges if output is None else output.edges.fitted(edges)
        placed = upload(limits, self.tensor.device)
        sums, found = self._sum_by_bin(weights, edges, axes), sum_dtype(weights)
        if density:
            sums, found = as_density(sums.double(), edges), FLOAT64
        if output is None:
            return sums.to(torch_dtype(found if dtype is None else dtype)), placed
        assert isinstance(output.hist, DeviceOutput) and isinstance(output.edges, DeviceOutput)
        fitted = output.hist.fitted_tensor(sums, found)
        return output.hist.copy_from(fitted), output.edges.copy_from(placed)

    def _sum_by_bin(
        self, weights: Source | None, edges: Array, axes: tuple[int, ...] | None
    ) -> Tensor:
        values, masses, bins = self.tensor, _tensor_of(weights), max(edges.size - 1, 0)
        kept = [] if axes is None else [axis for axis in range(values.ndim) if axis not in axes]
        shape, dtype = [*(self.shape[axis] for axis in kept), bins], sum_dtype(weights)
        if not bins or not self.size:
            return upload(np.zeros(shape, dtype), values.device)
        lookup = slot_lookup(values, bin_thresholds(edges, self.dtype), bins)
        if counting.could_overflow(masses):
            exact = narrowed(counting.sum_cells_exactly(values, lookup, kept, masses), dtype)
            return upload(exact.reshape(shape), values.device)
        return counting.sum_cells(values, lookup, kept, masses).view(torch_dtype(dtype)).view(shape)

    def buckets(self, thresholds: Array, missing: int, result: Output | DType) -> Tensor:
        """Each value's slot, or `missing` for NaN: in an output, or a new tensor of a dtype."""
        values = self.tensor
        if isinstance(result, Output):
            out = result.given
        else:
            order = memory_order(self)
            out = values.new_empty([self.shape[axis] for axis in order], dtype=torch_dtype(result))
            out = out.permute(np.argsort(order).tolist())
        if self.size:
            encoding, lookup = encoding_of(values.dtype), slot_lookup(values, thresholds)
            locating = encoding.kind, *encoding.numbers, *lookup[:3], missing
            for planned in LaunchPlan(values, out).by_memory():
                reading = bits_of(values), *planned.sizes, *planned.values
                writing = bytes_of(out), *planned.other, out.element_size()
                programs = planned.programs(values)
                launch(buckets.write_slots, tuning.GLOBAL, programs, *reading, *locating, *writing)
        written: Tensor = result.written() if isinstance(result, Output) else out
        return written

    def ordered(self, weights: Source | None) -> DeviceSelector:
        """The whole tensor as one row."""
        return DeviceSelector(self.tensor, _tensor_of(weights))

    def ordered_slices(
        self, weights: Source | None, axes: tuple[int, ...], ranks: int
    ) -> Iterator[tuple[Box, DeviceSelector]]:
        """Boxes of whole slices along `axes`, each with its slices as rows, in C order."""
        masses = _tensor_of(weights)
        kept = [axis for axis in range(len(self.shape)) if axis not in axes]
        most = (tuning.MOST_SCRATCH_CELLS >> tuning.FEWEST_RADIX_BITS) // max(ranks, 1)
        length = math.prod(self.shape[axis] for axis in axes)
        for box in cut_into_boxes(self.shape, length * max(most, 1), first=axes):
            yield (
                box,
                DeviceSelector(self.tensor[box], None if masses is None else masses[box], kept),
            )

    def batch(self, weights: Source | None) -> batches.DeviceBatch:
        return batches.read_batch(self.tensor, _tensor_of(weights), self.dtype)

    def count_floats(self, axis: int | None, table: FloatTable) -> Array:
        return floats.count_floats(self.tensor, axis, table)


def _tensor_of(weights: Source | None) -> Tensor | None:
    if weights is None:
        return None
    assert isinstance(weights, TensorSource)
    tensor: Tensor = weights.tensor
    return tensor
