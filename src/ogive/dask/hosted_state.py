"""The scheduler's side of hosted accumulators: the set, and which parts each round has counted."""

from __future__ import annotations

import asyncio
import hashlib
import threading
from typing import Any

from ogive._support.errors import OgiveError, OgiveTypeError, OgiveValueError, prefixed
from ogive.arrays.dtypes import Array
from ogive.binning.accumulator import check_stamp
from ogive.binning.accumulator_set import AccumulatorSet
from ogive.formats import container
from ogive.formats.container import field, require

_KIND = "HostedAccumulators"


class HostedState:
    """One lock covers the set and its parts, so a checkpoint never has one without the other."""

    def __init__(self, accumulators: AccumulatorSet) -> None:
        self._set = accumulators
        self._lock = threading.Lock()
        # For each feature, the digest of each part's summary in its current round.
        self._parts: dict[str, dict[str, str]] = {name: {} for name in accumulators}

    @staticmethod
    def restored(checkpoint: bytes | bytearray | memoryview) -> HostedState:
        kind, fields = container.unpack(checkpoint)
        if kind != _KIND:
            raise OgiveValueError(
                f"the bytes hold a {kind}, not a checkpoint of hosted accumulators"
            )
        state = HostedState(AccumulatorSet.from_fields(field(fields, "accumulators", dict)))
        saved = field(fields, "parts", list)
        require(len(saved) == len(state._parts), "a feature has no list of parts")
        for name, entry in zip(state._set, saved, strict=True):
            parts = field(entry, "parts", list)
            digests = field(entry, "digests", list)
            are_text = all(type(each) is str for each in parts + digests)
            require(are_text and len(parts) == len(digests), "a part is wrong")
            state._parts[name] = dict(zip(parts, digests, strict=True))
        return state

    def checkpoint(self) -> bytes:
        with self._lock:
            parts = [{"parts": [*e], "digests": [*e.values()]} for e in self._parts.values()]
            return container.pack(_KIND, {"accumulators": self._set.to_fields(), "parts": parts})

    def add_summaries(self, stamp: int, summaries: dict[str, Any], part: str) -> dict[str, bool]:
        stamp = check_stamp(stamp)
        digests = {name: _digest(name, summary) for name, summary in summaries.items()}
        with self._lock:
            current = {name: self._set[name].stamp == stamp for name in summaries}
            counted = [name for name in summaries if current[name] and part in self._parts[name]]
            for name in counted:
                if self._parts[name][part] != digests[name]:
                    raise OgiveValueError(
                        f"feature {name!r}: round {stamp} already has another summary as part "
                        f"{part}; each part needs its own name, and a task that is run again must "
                        "give the same summary"
                    )
            new = {name: summaries[name] for name in summaries.keys() - counted}
            for name, is_added in self._set.add_summaries(stamp, new).items():
                if is_added:
                    self._parts[name][part] = digests[name]
        return current

    def flush(
        self, stamp: int, next_stamp: int, names: list[str] | None, parts: int | None
    ) -> dict[str, bool]:
        if check_stamp(stamp) >= check_stamp(next_stamp, "next_stamp"):
            raise OgiveValueError(f"next_stamp must be greater than {stamp}, not {next_stamp}")
        with self._lock:
            for name in self._set if names is None else names:
                is_current = self._set[name].stamp == stamp
                held = len(self._parts[name])
                if parts is not None and is_current and held != check_stamp(parts, "parts"):
                    raise OgiveValueError(
                        f"feature {name!r}: round {stamp} has {held:,} parts, not {parts:,}"
                    )
            flushed = self._set.flush(stamp, next_stamp, names)
            self._parts |= {name: {} for name, is_flushed in flushed.items() if is_flushed}
        return flushed

    def get_buckets(self, stamp: int, names: list[str] | None) -> dict[str, tuple[bool, Array]]:
        return self._set.get_buckets(stamp, names)


def _digest(name: str, summary: Any) -> str:
    if not isinstance(summary, bytes | bytearray | memoryview):
        raise OgiveTypeError(
            f"feature {name!r}: a summary must be a QuantileSketch or bytes, "
            f"not {type(summary).__name__}"
        )
    if bytes(summary[: len(container.MAGIC)]) == container.MAGIC:
        with prefixed(f"feature {name!r}"):
            summary = _in_format_2(summary)
    return hashlib.sha256(summary).hexdigest()[:16]


def _in_format_2(sketch: bytes | bytearray | memoryview) -> bytes:
    """Checkpoints hold digests, so a part must have the same one in every release."""
    kind, fields = container.unpack(sketch)
    if isinstance(body := fields.get("body"), dict):
        body.pop("tails", None)
    return container.pack(kind, fields, version=2)


async def serve(
    name: str, method: str, arguments: tuple[Any, ...], dask_scheduler: Any = None
) -> Any:
    """Runs in the scheduler. A caller's mistake is returned, so that it is not logged there."""
    states = dask_scheduler.extensions
    try:
        if method == "open":
            states[name] = await asyncio.to_thread(HostedState.restored, *arguments)
        elif method == "close":
            states.pop(name, None)
        elif name not in states:
            raise OgiveValueError(
                "this scheduler does not have these accumulators: they were closed, or it has "
                "restarted; host a checkpoint to go on"
            )
        else:
            # A thread leaves the scheduler free to schedule while sketches are merged.
            return await asyncio.to_thread(getattr(states[name], method), *arguments)
    except OgiveError as error:
        return error
    return None
