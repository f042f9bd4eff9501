"""Runs the float model batch by batch, and keeps its tensors' statistics."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import map_in_order
from ogive.calibration.calibrator import Calibrator, label
from ogive.onnx.batches import Batch, Batches, is_held_out
from ogive.onnx.graph import Graph
from ogive.onnx.runtime import session_options, start_session, with_outputs
from ogive.saving import load


class Split:
    """Goes once through the batches, giving those for calibration and keeping the held-out ones."""

    def __init__(self, graph: Graph, batches: Any, holdout: Any) -> None:
        inputs = graph.model.graph
        self._batches = None if batches is None else Batches(batches, inputs)
        self.notes = [] if self._batches is None else list(self._batches.notes)
        self.files = [] if self._batches is None else self._batches.files
        self.held_out: list[Batch] = []
        self.calibration_count = 0
        if holdout is not None:
            held = Batches(holdout, inputs, "held-out batch")
            self.held_out = list(held)
            self.notes = self.notes + held.notes
            if {*map(os.path.realpath, held.files)} & {*map(os.path.realpath, self.files)}:
                self.notes.append("Calibration also saw some of the held-out batches.")
            self.files = self.files + held.files
        self.measured_on = self.held_out

    def for_calibration(self, progress: Callable[[int, int | None], None]) -> Iterator[Batch]:
        if self._batches is None:
            return
        must_hold = not self.held_out
        with_nan = []
        for index, batch in enumerate(self._batches):
            floats = (x for x in batch.feed.values() if getattr(x, "dtype", "") == np.float32)
            if any(np.isnan(each).any() for each in floats):
                with_nan.append(batch.label)
            if must_hold and is_held_out(index):
                self.held_out.append(batch)
            else:
                self.calibration_count += 1
                yield batch
            progress(1, self._batches.count)
        if with_nan:
            others = f", and so do {len(with_nan) - 1:,} more" if len(with_nan) > 1 else ""
            self.notes.append(f"{with_nan[0]} has NaN among its inputs{others}.")
        if not self.held_out:
            self.measured_on = [batch]
            self.notes.append("With one batch, none is held out: the figures are for that batch.")


def collect(
    graph: Graph, names: list[str], batches: Iterator[Batch], threads: int | None
) -> Calibrator:
    session = start_session(with_outputs(graph.model, names), session_options(threads), "the model")
    calibrator = Calibrator()
    for batch in batches:
        tensors = list(zip(names, batch.run(session, names), strict=True))
        # The first batch goes on one thread, which fixes the order of the names.
        team = threads if calibrator.names else 1
        map_in_order(tensors, lambda pair: calibrator.observe(*pair, threads=1), team)
        del tensors
    calibrator._model = graph.fingerprint
    return calibrator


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
