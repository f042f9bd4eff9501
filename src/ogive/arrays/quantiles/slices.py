"""The quantiles of each slice of a source, by whichever way suits its length."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import map_in_order
from ogive.arrays.dtypes import Array, is_time
from ogive.arrays.intake import pair_up
from ogive.arrays.quantiles.methods import Rule
from ogive.arrays.quantiles.radix import RadixSelector
from ogive.arrays.quantiles.rows import RowSelector
from ogive.arrays.sources import BLOCK, ArraySource, Box, Source, memory_order
from ogive.arrays.tally import tally_whole
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import read_weights

# Up to this length, a slice is searched in memory, which may take two more copies of it.
_MOST_IN_MEMORY = BLOCK // 4
# Slices up to this length are copied together, so that each cache line is fetched once.
_MOST_COPIED = 2 * BLOCK


def put_in_order(
    values: Source, weights: Source | None, threads: int | None
) -> RowSelector | RadixSelector:
    """A whole source, which is not empty, as one row whose ranks can be looked up."""
    if values.resident is not None:
        on_device: RowSelector = values.resident.ordered(weights)
        return on_device
    if weights is None and (tally := tally_whole(values, threads)) is not None:
        distinct, counts = tally
        ordered = RowSelector(distinct[None], None, counts[None])
        ordered.known = ordered.total
        return ordered
    if values.size > _MOST_IN_MEMORY:
        return RadixSelector(values, weights, threads)
    block, present = values.lanes(0, values.size)
    masses = None if weights is None else read_weights(weights, 0, values.size, values)[None]
    return RowSelector(block[None], None if present is None else present[None], masses)


def find_quantiles(
    values: Source,
    weights: Source | None,
    axes: tuple[int, ...],
    rule: Rule,
    omit: bool,
    threads: int | None,
) -> tuple[Array, bool]:
    """The quantiles, along the first axis, and whether `omit` left any slice empty.

    The other axes are those of the values, with length 1 where they were reduced.
    """
    length = math.prod([values.shape[axis] for axis in axes])
    if length == values.size and length:
        ordered = put_in_order(*pair_up(values, weights), threads)
        answers, emptied = answer_rows(ordered, length, rule, omit)
        return answers.reshape(rule.q.size, *[1] * len(values.shape)), emptied
    shape = [1 if axis in axes else extent for axis, extent in enumerate(values.shape)]
    result = np.empty([rule.q.size, *shape], rule.dtype)
    if not length and not omit:
        raise IndexError("a has no values along the axes of the quantile")
    if not values.size:
        return _blanked(result, True, omit), bool(result.size)
    if values.resident is not None:
        return result, _fill_from_device(result, values, weights, axes, rule, omit)
    order = memory_order(values, weights)
    values, target = values.transposed(order), np.moveaxis(result, 0, -1).transpose([*order, -1])
    weights = None if weights is None else weights.transposed(order)
    reduced = [position for position, axis in enumerate(order) if axis in axes]
    whole_slices = length > _MOST_COPIED

    def work(box: Box) -> bool:
        part, masses = values.part(box), None if weights is None else weights.part(box)
        if whole_slices:
            groups = [put_in_order(part, masses, threads)]
        else:
            groups = _order_rows(part, masses, reduced, length)
        answers, emptied = zip(
            *(answer_rows(each, length, rule, omit) for each in groups), strict=True
        )
        target[box] = np.concatenate(answers).reshape(target[box].shape)
        return any(emptied)

    together = max(BLOCK // 8, min(16 * length, values.size // 16))
    boxes = cut_into_boxes(values.shape, max(length, min(together, _MOST_COPIED)), first=reduced)
    return result, any(map_in_order(boxes, work, 1 if whole_slices else threads))


def _fill_from_device(
    result: Array,
    values: Source,
    weights: Source | None,
    axes: tuple[int, ...],
    rule: Rule,
    omit: bool,
) -> bool:
    length = math.prod([values.shape[axis] for axis in axes])
    target, any_emptied = np.moveaxis(result, 0, -1), False
    for box, ordered in values.resident.ordered_slices(weights, axes, 2 * rule.q.size):
        answers, emptied = answer_rows(ordered, length, rule, omit)
        target[box], any_emptied = answers.reshape(target[box].shape), any_emptied or emptied
    return any_emptied


def _order_rows(
    part: Source, weights: Source | None, reduced: list[int], length: int
) -> list[RowSelector | RadixSelector]:
    """Each slice of a box as a row: all in one group, or if they are long, in one each."""

    def as_rows(flat: Array) -> Array:
        moved = np.moveaxis(flat.reshape(part.shape), reduced, range(-len(reduced), 0))
        return np.ascontiguousarray(moved).reshape(-1, length)

    block, present = part.lanes(0, part.size)
    rows, known = as_rows(block), None if present is None else as_rows(present)
    masses = None if weights is None else as_rows(read_weights(weights, 0, part.size, part))
    if length <= _MOST_IN_MEMORY:
        return [RowSelector(rows, known, masses)]
    return [
        RadixSelector(
            ArraySource(row, None if known is None else ~known[index]),
            None if masses is None else ArraySource(masses[index]),
            1,
        )
        for index, row in enumerate(rows)
    ]


def answer_rows(
    ordered: RowSelector | RadixSelector, length: int, rule: Rule, omit: bool
) -> tuple[Array, bool]:
    """Each row's quantiles, and whether `omit` left any row empty."""
    blank = ordered.known < (1 if omit else length)
    if blank is True:
        return _blanked(np.empty((ordered.rows, rule.q.size), rule.dtype), True, omit), omit
    total = ordered.total
    if total is not ordered.known and np.count_nonzero((total == 0) > blank):
        raise OgiveValueError(
            "the weights of a slice's values are all zero, so it has no quantiles"
        )
    ranks, blend = rule.ranks(total)
    answers = rule.answers(ordered.at(ranks), blend)
    if blank is False or not blank.any():
        return answers, False
    return _blanked(answers, blank, omit), omit


def _blanked(answers: Array, where: Any, omit: bool) -> Array:
    if answers.dtype.kind in "biu":
        if not answers.size:
            return answers
        cause = "a slice with only missing values" if omit else "missing values"
        advice = "" if omit else '; pass nan_policy="omit" to leave them out'
        raise OgiveValueError(f"a has {cause}, and {answers.dtype} has no NaN to return{advice}")
    nothing = np.array("NaT" if is_time(answers.dtype) else np.nan, answers.dtype)
    return np.where(where, nothing, answers)
