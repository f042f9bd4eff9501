"""Reads parts of a remote object in few requests, several at a time."""

from __future__ import annotations

import bisect
import io
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ogive._support.parallel import map_in_order
from ogive.formats.remote.origins import Ranges

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

REQUEST_BYTES = 8 << 20
# These threads only wait, so their number does not follow the cores.
CONNECTIONS = 4
# Fetching a gap of this size takes less time than another request.
_LARGEST_GAP = 1 << 15


def fetch_parts(source: Ranges, parts: Iterable[range]) -> dict[int, bytes]:
    """Pieces that cover the parts, by their starts. All are of the version that was opened."""
    requests = [
        (start, min(start + REQUEST_BYTES, run.stop))
        for run in _coalesced(parts)
        for start in run[::REQUEST_BYTES]
    ]
    try:
        pieces = map_in_order(requests, lambda request: source.fetch(*request), CONNECTIONS)
    except OSError:
        source.check_unchanged()  # a change outranks any error that it caused
        raise
    source.check_unchanged()
    return {start: piece for (start, _), piece in zip(requests, pieces, strict=True)}


def _coalesced(parts: Iterable[range]) -> list[range]:
    runs: list[range] = []
    for part in sorted(parts, key=lambda part: part.start):
        if runs and part.start <= runs[-1].stop + _LARGEST_GAP:
            runs[-1] = range(runs[-1].start, max(runs[-1].stop, part.stop))
        else:
            runs.append(part)
    return runs


class RangedFile(io.RawIOBase):
    """A remote object as a file, for one thread. What is not among the `held` pieces is fetched."""

    def __init__(self, source: Ranges, held: Mapping[int, bytes]) -> None:
        self._source = source
        self._held = held
        self._starts = sorted(held)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._source.size}[whence]
        self._position = max(base + offset, 0)
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        first = self._position
        stop = min(first + len(view), self._source.size)
        while self._position < stop:
            piece = self._piece_until(stop)
            done = self._position - first
            view[done : done + len(piece)] = piece
            self._position += len(piece)
        return self._position - first

    def _piece_until(self, stop: int) -> memoryview:
        if place := bisect.bisect_right(self._starts, self._position):
            start = self._starts[place - 1]
            if piece := memoryview(self._held[start])[self._position - start : stop - start]:
                return piece
        fetched = fetch_parts(self._source, [range(self._position, stop)])
        return memoryview(b"".join(fetched.values()))
