"""Sketches of the blocks of a table in memory, from which only bins will be cut."""

from __future__ import annotations

from ogive.distributions.batches import Batch
from ogive.distributions.blocks import Budget
from ogive.distributions.sketch import QuantileSketch


def uniform_sketch_of(batch: Batch, epsilon: float) -> QuantileSketch:
    """A sketch of one batch, to be merged into an ordinary one and then dropped."""
    return _UniformSketch(batch, epsilon)


class _UniformSketch(QuantileSketch):
    """A table in memory is no leaf of a deep tree of merges, so its blocks can spend more.

    Bins are cut from the uniform summary alone, so none is made of the tails.
    """

    def __init__(self, batch: Batch, epsilon: float) -> None:
        super().__init__(epsilon)
        self._state = self._state_of(batch)

    def _budget(self, count: int) -> Budget:
        usual = super()._budget(count)
        return Budget(min(2 * usual.gap, 1.5 * self._epsilon), None, usual.exact_entries)
