"""The native buckets of one process, in a mapped file that any other can read at any moment.

A file is the number of its entries, and then those. An entry is written before it is counted, and
after that only its weight changes, by one aligned store. So a reader needs no lock, and a writer
that is killed leaves a sound file. The files last for one run of a server, and are no saved format.
"""

from __future__ import annotations

import hashlib
import json
import mmap
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import INT64, Array
from ogive.distributions import log_counting, log_scale
from ogive.metrics.export.exchange import Exchanged, infinite_key, scale_within

_WORD = 8
_ENTRY = struct.Struct("=qqiid")
_ENTRIES = np.dtype(
    [("series", "i8"), ("max_buckets", "i8"), ("scale", "i4"), ("key", "i4"), ("weight", "f8")]
)
_FIRST_SIZE = 1 << 16


class Bucket(NamedTuple):
    """`key` is as in `log_scale`. A series may have buckets at several scales, as its own falls."""

    series: int
    max_buckets: int
    scale: int
    key: int


def series_id(name: str, labels: Mapping[str, str]) -> int:
    """The same in every process."""
    text = json.dumps([name, labels], sort_keys=True)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=_WORD).digest(), signed=True)


class BucketFile:
    """The writing end, for one thread at a time."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._weight_at: dict[Bucket, int] = {}  # in words
        self._grow(_FIRST_SIZE)

    def add(self, bucket: Bucket, weight: float) -> None:
        if bucket not in self._weight_at:
            self._append(bucket)
        self._floats[self._weight_at[bucket]] += weight

    def _append(self, bucket: Bucket) -> None:
        end = _WORD + (self._integers[0] + 1) * _ENTRY.size
        if end > len(self._bytes):
            self._grow(len(self._bytes))
        _ENTRY.pack_into(self._bytes, end - _ENTRY.size, *bucket, 0.0)
        self._integers[0] += 1
        self._weight_at[bucket] = end // _WORD - 1

    def _grow(self, size: int) -> None:
        with open(self._path, "a+b") as file:
            # Written out, so that a full disk is an OSError here and not a SIGBUS later.
            file.write(bytes(size))
            file.flush()
            mapped = memoryview(mmap.mmap(file.fileno(), 0))
        self._integers = mapped.cast("q")
        self._floats = mapped.cast("d")
        self._bytes = mapped


class MergedBuckets:
    """Every series of these files, as they stand."""

    def __init__(self, paths: Iterable[str]) -> None:
        entries = np.concatenate([np.empty(0, _ENTRIES), *map(_read, paths)])
        entries = entries[entries["series"].argsort(kind="stable")]
        ids, starts = np.unique(entries["series"], return_index=True)
        self._entries = dict(zip(ids.tolist(), np.split(entries, starts)[1:], strict=True))

    def __contains__(self, series: int) -> bool:
        return series in self._entries

    def of(self, series: int) -> Exchanged:
        """The buckets that one process would have, had it observed everything."""
        entries = self._entries[series]
        scale = int(entries["scale"].min())
        keys = entries["key"].astype(INT64)
        for own in np.unique(entries["scale"]).tolist():
            chosen = entries["scale"] == own
            keys[chosen] = log_scale.coarsened(keys[chosen], own - scale)
        keys, (weights,) = log_counting.sum_by_key(keys, [entries["weight"]])
        finite = keys[(weights > 0) & (np.abs(keys) < infinite_key(scale))]
        lowered = scale_within(finite, scale, int(entries["max_buckets"].min()))
        keys = log_scale.coarsened(keys, scale - lowered)
        keys, (weights,) = log_counting.sum_by_key(keys, [weights])
        if not (weights % 1).any() and weights.sum() < 2**62:
            weights = weights.astype(INT64)
        return Exchanged.of_keys(lowered, keys, weights)


def _read(path: str) -> Array:
    with open(path, "rb", buffering=0) as file:
        header = np.fromfile(file, INT64, 1)
        if not header.size:  # the writer has only just made the file
            return np.empty(0, _ENTRIES)
        return np.fromfile(file, _ENTRIES, int(header[0]))
