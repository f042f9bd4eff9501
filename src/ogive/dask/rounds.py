"""`HostedAccumulators`: a handle on accumulators that live in a cluster's scheduler."""

from __future__ import annotations

import numbers
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Self

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.binning.accumulator_set import AccumulatorSet
from ogive.dask.hosted_state import HostedState, serve
from ogive.dask.workers import check_cluster, import_distributed
from ogive.distributions.sketch import QuantileSketch


class HostedAccumulators:
    """An `AccumulatorSet` that lives in a Dask scheduler, so that any task can add to it.

    Pass this object to your tasks. The state survives the loss of any worker. Each part of the data
    counts once in a round, however often its task runs, and a summary with another round's stamp is
    dropped. Each call is atomic, and changes nothing if it raises an error. Summaries are merged as
    they arrive, so approximate boundaries may differ between runs, within `epsilon`.

    Args:
        accumulators: The set to host a copy of, or the bytes that `checkpoint` returned.
        client: A `distributed.Client`; by default, the current one.

    Examples:
        >>> import ogive.binning
        >>> import ogive.dask
        >>> accumulators = ogive.binning.AccumulatorSet()
        >>> _ = accumulators.create("age", epsilon=0.01, num_quantiles=2)
        >>> features = {"age": [20, 31, 31, 45, 70, 70]}
        >>> summaries = ogive.binning.make_quantile_summaries(features)

        The rest needs a cluster, so create a `distributed.Client` first.

        >>> with ogive.dask.HostedAccumulators(accumulators) as hosted:
        ...     hosted.add_summaries(0, summaries, part=0)
        ...     hosted.flush(0, next_stamp=1)
        ...     hosted.get_buckets(1)
        {'age': True}
        {'age': True}
        {'age': (True, array([20, 45, 70]))}
    """

    __module__ = "ogive.dask"

    def __init__(self, accumulators: AccumulatorSet | bytes, client: Any = None) -> None:
        if isinstance(accumulators, AccumulatorSet):
            state = HostedState(accumulators)
        elif isinstance(accumulators, bytes | bytearray | memoryview):
            state = HostedState.restored(accumulators)
        else:
            raise OgiveTypeError(
                "accumulators must be an AccumulatorSet or a checkpoint, "
                f"not {type(accumulators).__name__}"
            )
        if client is not None and not isinstance(client, import_distributed().Client):
            raise OgiveTypeError(
                f"client must be a distributed.Client, not {type(client).__name__}"
            )
        self._name = f"ogive-rounds-{uuid.uuid4().hex}"
        self._client = _current_client() if client is None else client
        check_cluster(self._client)
        self._call("open", state.checkpoint())

    def add_summaries(
        self, stamp: int, summaries: Mapping[str, QuantileSketch | bytes], *, part: int | str
    ) -> dict[str, bool]:
        """Add one part's summary of each feature to the round `stamp`.

        `part` identifies the rows that were summarised, for example by their partition's number.
        Adding the same part again changes nothing and returns True. Adding different summaries
        under the same `part` is an error.

        Returns:
            For each feature, True, or False if its current stamp is not `stamp`.
        """
        if isinstance(part, bool) or not isinstance(part, numbers.Integral | str):
            raise OgiveTypeError(f"part must be an integer or a string, not {type(part).__name__}")
        if not isinstance(summaries, Mapping):
            raise OgiveTypeError(
                f"summaries must map names to sketches, not be a {type(summaries).__name__}"
            )
        sent = {
            name: each.to_bytes() if isinstance(each, QuantileSketch) else each
            for name, each in summaries.items()
        }
        label = repr(str(part) if isinstance(part, str) else int(part))
        added: dict[str, bool] = self._call("add_summaries", stamp, sent, label)
        return added

    def flush(
        self,
        stamp: int,
        next_stamp: int,
        names: Iterable[str] | None = None,
        *,
        parts: int | None = None,
    ) -> dict[str, bool]:
        """End the round for the features in `names`, by default all, and compute their boundaries.

        `next_stamp` must be greater than `stamp`, so that a late summary can never match a later
        round. If you pass `parts` and the round has received a different number of parts, the call
        raises an error and the round stays open.

        Returns:
            For each feature, True, or False if its current stamp is not `stamp`.
        """
        flushed: dict[str, bool] = self._call("flush", stamp, next_stamp, _listed(names), parts)
        return flushed

    def get_buckets(
        self, stamp: int, names: Iterable[str] | None = None
    ) -> dict[str, tuple[bool, Array]]:
        """Return `(True, boundaries)` from the latest flush of each feature.

        A feature gets `(False, [])` before its first flush, or if its current stamp is not `stamp`.
        """
        buckets: dict[str, tuple[bool, Array]] = self._call("get_buckets", stamp, _listed(names))
        return buckets

    def checkpoint(self) -> bytes:
        """Return the whole state as bytes, including which parts each round has counted.

        Pass the bytes to `HostedAccumulators` to resume on any cluster.
        """
        saved: bytes = self._call("checkpoint")
        return saved

    def close(self) -> None:
        """Remove the state from the scheduler. After this, any call but `close` is an error."""
        self._call("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"_name": self._name, "_client": None}

    def __repr__(self) -> str:
        return f"<HostedAccumulators {self._name}>"

    def _call(self, method: str, *arguments: Any) -> Any:
        client = _current_client() if self._client is None else self._client
        outcome = client.run_on_scheduler(serve, self._name, method, arguments)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _current_client() -> Any:
    try:
        return import_distributed().get_client()
    except ValueError:
        raise OgiveValueError(
            "hosted accumulators need a cluster; start a distributed.Client first"
        ) from None


def _listed(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)
