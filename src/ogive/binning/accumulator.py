"""`QuantileAccumulator`: one feature's summaries, gathered in stamped rounds."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import Array, is_supported
from ogive.arrays.edges import check_count, check_edges
from ogive.binning import generators, protos
from ogive.distributions.locks import lock_for
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.tensorflow_stream import Stream
from ogive.formats import container
from ogive.formats.container import Fields, field
from ogive.formats.saved import Saved


class Round(NamedTuple):
    """All that changes in an accumulator. It is replaced whole, so readers need no lock."""

    stamp: int
    gathered: Stream
    boundaries: Array | None = None  # of the last flush, if there was one


def check_stamp(stamp: Any, name: str = "stamp") -> int:
    if isinstance(stamp, bool) or not hasattr(stamp, "__index__"):
        raise OgiveTypeError(f"{name} must be an integer, not {type(stamp).__name__}")
    if not -(2**63) <= (checked := operator.index(stamp)) < 2**63:
        raise OgiveValueError(f"{name} must fit in int64, not {checked}")
    return checked


class QuantileAccumulator(Saved):
    """Merges summaries of one feature from many workers, and turns them into bucket boundaries.

    It works in rounds, and each round has an integer ID called its stamp. A call with any other
    stamp is stale: it changes nothing, and its return value says so. The accumulator is
    thread-safe. A summary that is added during a flush is either included or reported as stale.

    Args:
        epsilon: The largest error in rank, above 0 and below 1.
        num_quantiles: The `k` to pass to `generate_boundaries` or `generate_quantiles`.
        stamp: The stamp of the first round.
        max_elements: The maximum number of values in a round. It also determines how many distinct
            values are kept exactly, which is at least as many as TensorFlow keeps.
        generate_quantiles: Flush with `generate_quantiles` instead of `generate_boundaries`.

    Examples:
        >>> from ogive import QuantileSketch
        >>> from ogive.binning import QuantileAccumulator
        >>> accumulator = QuantileAccumulator(epsilon=0.01, num_quantiles=4)
        >>> accumulator.add_summary(0, QuantileSketch().update([20, 31, 45]))
        True
        >>> accumulator.flush(0, next_stamp=1)
        True
        >>> accumulator.get_buckets(1)
        (True, array([20, 31, 45]))
    """

    __module__ = "ogive.binning"
    _KIND = "QuantileAccumulator"

    def __init__(
        self,
        epsilon: float,
        num_quantiles: int,
        *,
        stamp: int = 0,
        max_elements: int = 2**40,
        generate_quantiles: bool = False,
    ) -> None:
        self._max_elements = check_stamp(max_elements, "max_elements")
        if self._max_elements < 1:
            raise OgiveValueError(f"max_elements must be positive, not {max_elements}")
        self._empty = Stream(QuantileSketch(epsilon).epsilon, self._max_elements)
        self._num_quantiles = check_count(num_quantiles, name="num_quantiles")
        self._generate_quantiles = bool(generate_quantiles)
        self._round = Round(check_stamp(stamp), self._empty)
        # Whose lock to take. The members of a set share one, so that it changes them all or none.
        self._guard = object()

    @property
    def stamp(self) -> int:
        """The current round's stamp."""
        return self._round.stamp

    def add_summary(self, stamp: int, sketch: QuantileSketch | bytes) -> bool:
        """Add a summary to the current round. Return False if the stamp is stale.

        The summary is a sketch, its `to_bytes()` or a serialized `QuantileSummaryState`. It raises
        ValueError if its error is above `epsilon`, or if the round would exceed `max_elements`.
        """
        stamp = check_stamp(stamp)
        added = self._take_in(sketch)
        with lock_for(self._guard):
            if (after := self._round_with(stamp, added)) is not None:
                self._round = after
        return after is not None

    def flush(self, stamp: int, next_stamp: int) -> bool:
        """End the round, store its boundaries for `get_buckets`, and start an empty round.

        If the stamp is stale, this changes nothing and returns False.
        """
        stamp = check_stamp(stamp)
        next_stamp = check_stamp(next_stamp, "next_stamp")
        generate = (
            generators.generate_quantiles
            if self._generate_quantiles
            else generators.generate_boundaries
        )
        with lock_for(self._guard):
            if (ended := self._round).stamp != stamp:
                return False
            boundaries = generate(ended.gathered.plain(), self._num_quantiles)
            self._round = Round(next_stamp, self._empty, boundaries)
        return True

    def flush_summary(self, stamp: int, next_stamp: int) -> QuantileSketch | None:
        """End the round and return its sketch, without changing the stored boundaries.

        If the stamp is stale, this changes nothing and returns None.
        """
        stamp = check_stamp(stamp)
        next_stamp = check_stamp(next_stamp, "next_stamp")
        with lock_for(self._guard):
            if (ended := self._round).stamp != stamp:
                return None
            self._round = Round(next_stamp, self._empty, ended.boundaries)
        return ended.gathered.plain()

    def get_buckets(self, stamp: int) -> tuple[bool, Array]:
        """Return `(True, boundaries)` from the last flush.

        Before the first flush, or if the stamp is stale, the result is False and an empty array.
        """
        now = self._round
        if now.stamp != check_stamp(stamp) or now.boundaries is None:
            return False, np.empty(0)
        return True, now.boundaries.copy()

    def serialize(self) -> bytes:
        """Serialize the whole state without rounding, for `deserialize` or `ogive.from_bytes`."""
        return self.to_bytes()

    def deserialize(self, state: bytes | tuple[int, bytes, bool, Any]) -> None:
        """Replace the stamp, the round's summaries and the boundaries, but not the settings.

        `state` is the result of `serialize` or `to_tensorflow`, or the four outputs of TensorFlow's
        serialize op. If the call raises, the accumulator is unchanged.
        """
        if isinstance(state, tuple | list):
            if len(state) != 4:
                raise OgiveValueError(
                    "state must be (stamp, stream_state, are_buckets_ready, buckets)"
                )
            stamp, stream, ready, buckets = state
            sketch = protos.stream_from_proto(stream, self._empty.epsilon)
            boundaries = _checked_boundaries(buckets) if ready else None
        else:
            kind, fields = container.unpack(state)
            if kind != self._KIND:
                raise OgiveValueError(f"state holds a {kind}, not a {self._KIND}")
            saved = QuantileAccumulator.from_fields(fields)
            stamp, gathered, boundaries = saved._round
            sketch = gathered.plain()
        restored = Round(check_stamp(stamp), self._empty.holding(self._take_in(sketch)), boundaries)
        self._check_room(restored.gathered.count)
        with lock_for(self._guard):
            self._round = restored

    def to_tensorflow(self) -> tuple[int, bytes, bool, Array]:
        """Return the four inputs of TensorFlow's deserialize op.

        They are the stamp, a serialized `QuantileStreamState`, whether the boundaries are ready,
        and the boundaries. Values and ranks become float32, with a RuntimeWarning if any rounds.
        """
        stamp, gathered, boundaries = self._round
        buckets = protos.narrowed_values(np.empty(0) if boundaries is None else boundaries)
        return (
            stamp,
            protos.stream_to_proto(gathered.plain()),
            boundaries is not None,
            buckets,
        )

    def __repr__(self) -> str:
        now = self._round
        ready = "not ready" if now.boundaries is None else f"{now.boundaries.size} boundaries"
        return (
            f"<QuantileAccumulator(epsilon={self._empty.epsilon}, "
            f"num_quantiles={self._num_quantiles}): stamp {now.stamp}, "
            f"{now.gathered.count:,} values, {ready}>"
        )

    def _take_in(self, summary: Any) -> QuantileSketch:
        epsilon = self._empty.epsilon
        if isinstance(summary, bytes | bytearray | memoryview):
            if bytes(summary[: len(container.MAGIC)]) != container.MAGIC:
                summary = protos.summary_from_proto(bytes(summary), epsilon)
            elif (saved := container.unpack(summary))[0] == QuantileSketch._KIND:
                summary = QuantileSketch.from_fields(saved[1])
            else:
                raise OgiveValueError(f"the summary holds a {saved[0]}, not a QuantileSketch")
        if not isinstance(summary, QuantileSketch):
            raise OgiveTypeError(
                f"a summary must be a QuantileSketch or bytes, not {type(summary).__name__}"
            )
        sketch = summary.__copy__()  # so that the state that is checked is the one that is added
        if sketch.epsilon > epsilon and sketch.rank_error > epsilon:
            raise OgiveValueError(
                f"the summary's error in rank, {sketch.rank_error:.3g}, is above the "
                f"accumulator's epsilon={epsilon}"
            )
        return sketch

    def _round_with(self, stamp: int, added: QuantileSketch) -> Round | None:
        """The round as it would be after an add; None if the stamp is stale."""
        now = self._round
        if now.stamp != stamp:
            return None
        self._check_room(now.gathered.count + added.count)
        return now._replace(gathered=now.gathered.merged(added))

    def _check_room(self, count: int) -> None:
        if count > self._max_elements:
            raise OgiveValueError(
                f"the round would have {count:,} values, and max_elements is {self._max_elements:,}"
            )

    def to_fields(self) -> Fields:
        stamp, gathered, boundaries = self._round
        return {
            "num_quantiles": self._num_quantiles,
            "max_elements": self._max_elements,
            "generate_quantiles": self._generate_quantiles,
            "stamp": stamp,
            "sketch": gathered.plain().to_fields(),
            "boundaries": boundaries,
        }

    def _restore(self, fields: Fields) -> None:
        sketch = QuantileSketch.from_fields(field(fields, "sketch", dict))
        boundaries = field(fields, "boundaries", np.ndarray, type(None))
        QuantileAccumulator.__init__(
            self,
            sketch.epsilon,
            field(fields, "num_quantiles", int),
            stamp=field(fields, "stamp", int),
            max_elements=field(fields, "max_elements", int),
            generate_quantiles=field(fields, "generate_quantiles", bool),
        )
        boundaries = None if boundaries is None else _checked_boundaries(boundaries)
        self._round = Round(self._round.stamp, self._empty.holding(sketch), boundaries)


def _checked_boundaries(given: Any) -> Array:
    boundaries = check_edges(given, "boundaries")
    if not is_supported(boundaries.dtype):
        raise OgiveTypeError(
            f"boundaries must hold numbers of at most 64 bits, not {boundaries.dtype}"
        )
    return boundaries
