"""Runs the float model batch by batch, and keeps its tensors' statistics."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import map_in_order
from ogive._support.wording import counted
from ogive.arrays.dtypes import Array
from ogive.calibration.calibrator import Calibrator, label
from ogive.onnx.batches import LAST_HELD, Batch, Batches, is_held_out
from ogive.onnx.channels import Channels
from ogive.onnx.graph import Graph
from ogive.onnx.runtime import session_options, start_session, with_outputs
from ogive.onnx.scoring import ENOUGH_INPUTS
from ogive.saving import load

# Enough of a batch to tell whether it repeats another.
_MOST_INPUTS_COMPARED = 256


def _digests(batch: Batch) -> list[int]:
    """One for each of the batch's first inputs, so that a shuffled copy is recognised too."""
    size = batch.size
    arrays = [x for x in batch.feed.values() if getattr(x, "shape", ())[:1] == (size,)]
    # An array of objects holds only the addresses of its strings.
    arrays = [array.astype(str) if array.dtype == object else array for array in arrays]
    rows = range(min(size, _MOST_INPUTS_COMPARED) if arrays else 0)
    return [hash(tuple(array[row : row + 1].tobytes() for array in arrays)) for row in rows]


class Split:
    """Goes once through the batches, giving those for calibration and keeping the held-out ones.

    `spare` has the first few calibration batches. They show how outputs vary between inputs, where
    too few inputs are held out for that.
    """

    def __init__(self, graph: Graph, batches: Any, holdout: Any) -> None:
        inputs = graph.model.graph
        self._batches = None if batches is None else Batches(batches, inputs)
        self.notes: list[str] = []
        self.files = [] if self._batches is None else self._batches.files
        self.held_out: list[Batch] = []
        self.spare: list[Batch] = []
        self.calibration_count = 0
        if holdout is not None:
            held = Batches(holdout, inputs, "held-out batch")
            self.held_out = list(held)
            self.notes += held.notes
            self.files = self.files + held.files
        self.measured_on = self.held_out

    def for_calibration(self, progress: Callable[[int, int | None], None]) -> Iterator[Batch]:
        if self._batches is None:
            return
        must_hold = not self.held_out
        held = collections.Counter(each for batch in self.held_out for each in _digests(batch))
        seen: set[int] = set()
        with_nan = []
        for index, batch in enumerate(self._batches):
            floats = (x for x in batch.feed.values() if getattr(x, "dtype", "") == np.float32)
            if any(np.isnan(each).any() for each in floats):
                with_nan.append(batch.label)
            if must_hold and is_held_out(index):
                self.held_out.append(batch)
                held.update(_digests(batch))
            else:
                # Once all the held-out batches are known, only matches need to be kept.
                is_early = must_hold and index < LAST_HELD
                seen.update(each for each in _digests(batch) if is_early or each in held)
                self.calibration_count += 1
                if sum(max(each.size, 1) for each in self.spare) < ENOUGH_INPUTS:
                    self.spare.append(batch)
                yield batch
            progress(1, self._batches.count)
        self.notes = list(dict.fromkeys(self._batches.notes + self.notes))
        if with_nan:
            others = f", and so do {len(with_nan) - 1:,} more" if len(with_nan) > 1 else ""
            self.notes.append(f"{with_nan[0]} has NaN among its inputs{others}.")
        if repeats := sum(held[each] for each in seen):
            self.notes.append(
                f"Calibration also saw {repeats:,} of {counted(held.total(), 'held-out input')}, "
                "so new inputs may fare worse than the figures say."
            )
        if not self.held_out:
            self.measured_on = [batch]
            self.spare = []
            self.notes.append("With one batch, none is held out: the figures are for that batch.")


def collect(
    graph: Graph,
    names: list[str],
    by_channel: Container[str],
    batches: Iterator[Batch],
    threads: int | None,
) -> tuple[Calibrator, dict[str, Channels]]:
    """The statistics of the named tensors, and of the channels of those in `by_channel`."""
    session = start_session(with_outputs(graph.model, names), session_options(threads), "the model")
    calibrator = Calibrator()
    channels: dict[str, Channels] = {}

    def observe(pair: tuple[str, Array]) -> None:
        name, tensor = pair
        calibrator.observe(name, tensor, threads=1)
        if name in by_channel:
            channels.setdefault(name, Channels(tensor.shape[-1])).observe(tensor)

    for batch in batches:
        tensors = list(zip(names, batch.run(session, names), strict=True))
        # The first batch goes on one thread, which fixes the order of the names.
        map_in_order(tensors, observe, threads if calibrator.names else 1)
        del tensors
    calibrator._model = graph.fingerprint
    return calibrator, channels


def saved_statistics(given: Any, graph: Graph, names: list[str]) -> Calibrator:
    is_path = isinstance(given, str | os.PathLike)
    calibrator = load(given) if is_path else given
    where = f"{os.fsdecode(given)}: " if is_path else ""
    if not isinstance(calibrator, Calibrator):
        kind = type(calibrator).__name__
        refusal = OgiveValueError if is_path else OgiveTypeError
        raise refusal(f"{where}a {kind} is not a Calibrator")
    if calibrator._model not in (None, graph.fingerprint):
        raise OgiveValueError(f"{where}these statistics were collected from another model")
    for name in names:
        if name not in calibrator._tensors or calibrator._tensors[name].axis is not None:
            raise OgiveValueError(f"{where}there are no per-tensor statistics for {label(name)}")
    return calibrator
