"""`AccumulatorSet`: named accumulators that are added to and read together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ogive._support.errors import OgiveKeyError, OgiveTypeError, prefixed
from ogive._support.wording import counted
from ogive.arrays.dtypes import Array
from ogive.binning.accumulator import QuantileAccumulator, check_stamp
from ogive.distributions.locks import lock_for
from ogive.distributions.sketch import QuantileSketch
from ogive.formats.container import Fields, field, require
from ogive.formats.saved import Saved


class AccumulatorSet(Saved, Mapping[str, QuantileAccumulator]):
    """A read-only mapping from feature names to accumulators, which `create` adds to.

    Each accumulator has its own stamp. A call on several accumulators returns a result for each
    name, and a stale accumulator does not affect the others. Such a call is atomic: if it raises,
    no accumulator has changed.

    Examples:
        >>> from ogive import binning
        >>> accumulators = binning.AccumulatorSet()
        >>> _ = accumulators.create("age", epsilon=0.01, num_quantiles=4)
        >>> accumulators.add_summaries(0, binning.make_quantile_summaries({"age": [20, 31, 45]}))
        {'age': True}
        >>> accumulators.flush(0, next_stamp=1)
        {'age': True}
        >>> accumulators.get_buckets(1)
        {'age': (True, array([20, 31, 45]))}
    """

    __module__ = "ogive.binning"
    _KIND = "AccumulatorSet"

    def __init__(self) -> None:
        self._members: dict[str, QuantileAccumulator] = {}
        self._guard = object()

    def create(
        self,
        name: str,
        epsilon: float,
        num_quantiles: int,
        *,
        stamp: int = 0,
        max_elements: int = 2**40,
        generate_quantiles: bool = False,
    ) -> QuantileAccumulator:
        """Create and return an accumulator. If the name exists, return that one unchanged."""
        if not isinstance(name, str):
            raise OgiveTypeError(f"name must be a string, not {type(name).__name__}")
        with prefixed(f"feature {name!r}"):
            made = QuantileAccumulator(
                epsilon,
                num_quantiles,
                stamp=stamp,
                max_elements=max_elements,
                generate_quantiles=generate_quantiles,
            )
        return self._adopt(str(name), made)

    def is_initialized(self, name: str) -> bool:
        """Return whether the set has an accumulator with this name."""
        return name in self._members

    def add_summaries(
        self, stamp: int, summaries: Mapping[str, QuantileSketch | bytes]
    ) -> dict[str, bool]:
        """Add each summary to the accumulator with its name. A result of False means stale."""
        stamp = check_stamp(stamp)
        if not isinstance(summaries, Mapping):
            raise OgiveTypeError(
                f"summaries must map names to sketches, not be a {type(summaries).__name__}"
            )
        members = self._chosen(summaries)
        added = {}
        rounds = {}
        for name, member in members.items():
            with prefixed(f"feature {name!r}"):
                added[name] = member._take_in(summaries[name])
        with lock_for(self._guard):
            for name, member in members.items():
                with prefixed(f"feature {name!r}"):
                    rounds[name] = member._round_with(stamp, added[name])
            for name, member in members.items():
                member._round = rounds[name] or member._round
        return {name: after is not None for name, after in rounds.items()}

    def flush(
        self, stamp: int, next_stamp: int, names: Iterable[str] | None = None
    ) -> dict[str, bool]:
        """Call `flush` on the named accumulators, or on all, and return the results by name."""
        with lock_for(self._guard):
            return {
                name: each.flush(stamp, next_stamp) for name, each in self._chosen(names).items()
            }

    def get_buckets(
        self, stamp: int, names: Iterable[str] | None = None
    ) -> dict[str, tuple[bool, Array]]:
        """Call `get_buckets` on the named accumulators, or on all, and return results by name."""
        with lock_for(self._guard):
            return {name: each.get_buckets(stamp) for name, each in self._chosen(names).items()}

    def __getitem__(self, name: str) -> QuantileAccumulator:
        if name not in self._members:
            raise OgiveKeyError(f"there is no accumulator for the feature {name!r}")
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._members))

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<AccumulatorSet: {counted(len(self), 'accumulator')}>"

    def _chosen(self, names: Iterable[str] | None) -> dict[str, QuantileAccumulator]:
        if names is None:
            names = self
        elif isinstance(names, str):
            names = [names]
        return {name: self[name] for name in names}

    def _adopt(self, name: str, made: QuantileAccumulator) -> QuantileAccumulator:
        made._guard = self._guard
        with lock_for(self._guard):
            return self._members.setdefault(name, made)

    def to_fields(self) -> Fields:
        with lock_for(self._guard):
            return {"members": [{"name": name, **each.to_fields()} for name, each in self.items()]}

    def _restore(self, fields: Fields) -> None:
        AccumulatorSet.__init__(self)
        for saved in field(fields, "members", list):
            made = QuantileAccumulator.from_fields(saved)
            require(self._adopt(field(saved, "name", str), made) is made, "a name is repeated")
