"""The backend for tensors that the Triton kernels read where they lie."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.backend import Backend, Buckets, WeightFitter
from ogive.arrays.buckets import bucket_thresholds
from ogive.arrays.counting import Extremes, SlotSurvey, Term, Window
from ogive.arrays.density import bin_widths
from ogive.arrays.dtypes import Array, DType
from ogive.arrays.edges import bin_thresholds
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles.query import Answers, Query
from ogive.arrays.sources import memory_order
from ogive.arrays.tensors import TensorSource
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import narrowed, sum_dtype
from ogive.gpu import counting
from ogive.gpu.bin_lookup import slot_lookup
from ogive.gpu.encoding import bits_of, bytes_of, encoding_of
from ogive.gpu.intake import Call, tensor_of
from ogive.gpu.kernels import tuning
from ogive.gpu.kernels.buckets import write_slots
from ogive.gpu.kernels.launching import launch
from ogive.gpu.launch_plan import LaunchPlan
from ogive.gpu.outputs import DeviceOutput
from ogive.gpu.selection import DeviceSelector
from ogive.gpu.surveys import survey
from ogive.gpu.transfers import download, torch_dtype, upload


class DeviceBackend:
    """Sums and buckets stay on the device. Only a pass that returns a host's value waits for it."""

    def __init__(self, call: Call, weights: TensorSource | None) -> None:
        self.values = call.values
        self.weights = weights
        self.size = call.values.size
        self._call = call
        self._tensor = tensor_of(call.values)
        self._weights = None if weights is None else tensor_of(weights)
        self._encoding = encoding_of(self._tensor.dtype)

    def on_host(self, argument: object, name: str) -> Any:
        return self._call.on_host(argument, name)

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        return self._call.output(given, name, arguments)

    def line_up(self, axes: tuple[int, ...] | None, fit: WeightFitter) -> None:
        if self.weights is None:
            return
        weights = tensor_of(fit(self.values, self.weights))
        # Different shapes, which torch allows, pair in their logical order.
        if weights.shape != self._tensor.shape and self._tensor.is_contiguous():
            self._tensor = self._tensor.view(weights.shape)
        self._weights = weights.reshape(self._tensor.shape)

    def extremes(self, finite: bool) -> Extremes:
        if not self.size:
            return math.inf, -math.inf, False
        window = self._encoding.finite if finite else self._encoding.numbers
        found = survey(self._tensor, window)
        has_nan = bool(found.nans[0])
        if not found.inside[0]:
            return math.inf, -math.inf, has_nan
        low, high = self._encoding.lanes(np.concatenate([found.low, found.high])).tolist()
        return low, high, has_nan

    def survey_slot(self, bounds: Array) -> SlotSurvey:
        past_the_end = self._encoding.highest + 1
        keys = [*self._encoding.keys_reaching(bounds).tolist(), past_the_end, past_the_end]
        if not self.size or keys[0] >= keys[1]:
            return SlotSurvey(0, 0, 0)
        found = survey(self._tensor, (keys[0], keys[1] - 1))
        low, high = self._encoding.lanes(np.concatenate([found.low, found.high])).tolist()
        return SlotSurvey(int(found.inside[0]), low, high)

    def count_slots(self, thresholds: Array) -> Array:
        lookup = slot_lookup(self._tensor, thresholds)
        counts = download(counting.sum_cells(self._tensor, lookup))[0]
        return np.append(counts, self.size - counts.sum())

    def sum_terms(self, term: Term, window: Window, scale: float) -> float:
        values = self._tensor
        low, high, _ = window
        divisor = upload(np.array([scale]), values.device)
        sums = []
        for box in cut_into_boxes(tuple(values.shape), tuning.MOST_SCRATCH_CELLS):
            if self._encoding.is_float:
                numbers = values[box].double()
                is_inside = (numbers >= low) & (numbers <= high)
            else:
                flip = 0 if values.dtype.is_signed else self._encoding.lowest
                keys = bits_of(values[box]).long() ^ flip
                is_inside = (keys >= low + flip) & (keys <= high + flip)
                wrapped = (keys - (low + flip)).double()
                numbers = torch.where(wrapped < 0, wrapped + 2.0**64, wrapped)
            sums.append(torch.where(is_inside, term(numbers / divisor), 0).sum())
        return math.fsum(download(torch.stack(sums)).tolist())

    def sum_by_bin(self, edges: Array, axes: tuple[int, ...] | None) -> Tensor:
        values = self._tensor
        bins = max(edges.size - 1, 0)
        kept = [] if axes is None else [axis for axis in range(values.ndim) if axis not in axes]
        shape = [*(values.shape[axis] for axis in kept), bins]
        dtype = sum_dtype(self.weights)
        if not bins or not self.size:
            return upload(np.zeros(shape, dtype), values.device)
        lookup = slot_lookup(values, bin_thresholds(edges, self.values.dtype), bins)
        if counting.could_overflow(self._weights):
            exact = counting.sum_cells_exactly(values, lookup, kept, self._weights)
            return upload(narrowed(exact, dtype).reshape(shape), values.device)
        sums = counting.sum_cells(values, lookup, kept, self._weights)
        return sums.view(torch_dtype(dtype)).view(shape)

    def density(self, sums: Tensor, edges: Array) -> Tensor:
        """`as_density` in torch's operators, so that nothing waits for the device."""
        sums = sums.double()
        if not sums.numel():
            return sums
        # Extreme weights are brought in by a power of two, which the total divides out again.
        peak = sums.abs().amax(-1, keepdim=True)
        sums = torch.where(peak > 2.0**900, sums * 2.0**-900, sums)
        sums = torch.where(peak < 2.0**-900, sums * 2.0**900, sums)
        host_widths, halving = bin_widths(edges)
        widths = upload(host_widths, sums.device)
        total = sums.sum(-1, keepdim=True)
        density = sums / widths
        is_lost = density.isinf() | ((density == 0) & (sums != 0))
        has_left_float64 = (is_lost & (widths > 0) & widths.isfinite()).any()
        return torch.where(has_left_float64, sums / total / widths, density / total) * halving

    def find_buckets(self, buckets: Buckets, dtype: DType, output: Output | None) -> Any:
        values = self._tensor
        limits, side, missing, descending = buckets
        if isinstance(output, DeviceOutput):
            target = output.tensor
        else:
            order = memory_order(self.values)
            shape = [values.shape[axis] for axis in order]
            target = values.new_empty(shape, dtype=torch_dtype(dtype))
            target = target.permute(np.argsort(order).tolist())
        if self.size:
            lookup = slot_lookup(values, bucket_thresholds(self.values, limits, side))
            locating = self._encoding.kind, *self._encoding.numbers, *lookup[:3], missing
            for planned in LaunchPlan(values, target).by_memory():
                reading = bits_of(values), *planned.sizes, *planned.values
                writing = bytes_of(target), *planned.other, target.element_size()
                programs = planned.programs(values)
                launch(write_slots, tuning.GLOBAL, programs, *reading, *locating, *writing)
        if descending:
            target.neg_().add_(limits.size)
        if output is not None:
            output.written()
        return self._call.hand_back(target, output)

    def selector(self) -> DeviceSelector:
        return DeviceSelector(self._tensor, self._weights)

    def answer_slices(self, axes: tuple[int, ...], query: Query) -> Answers:
        shape = self.values.shape
        length = math.prod(shape[axis] for axis in axes)
        if length == self.size:
            quantiles, emptied = query.answer(self.selector())
            return quantiles[0], emptied
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        slices = [extent if axis in kept else 1 for axis, extent in enumerate(shape)]
        result = np.empty([query.rule.q.size, *slices], query.rule.dtype)
        target = np.moveaxis(result, 0, -1)
        most_ranks = tuning.MOST_SCRATCH_CELLS >> tuning.FEWEST_RADIX_BITS
        most_rows = max(most_ranks // max(2 * query.rule.q.size, 1), 1)
        any_emptied = False
        for box in cut_into_boxes(shape, length * most_rows, first=axes):
            weights = None if self._weights is None else self._weights[box]
            quantiles, emptied = query.answer(DeviceSelector(self._tensor[box], weights, kept))
            target[box] = quantiles.reshape(target[box].shape)
            any_emptied |= emptied
        return result, any_emptied

    def deliver(
        self, result: Tensor | Array, output: Output | None = None, dtype: DType | None = None
    ) -> Any:
        return self._call.deliver(result, output, dtype)


if TYPE_CHECKING:
    _CONFORMS: type[Backend[Tensor]] = DeviceBackend
