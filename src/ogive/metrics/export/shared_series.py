"""A series of a histogram metric in prometheus_client's multiprocess mode."""

from __future__ import annotations

import bisect
import functools
import math
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ogive.arrays.dtypes import INT64_MAX
from ogive.distributions import log_scale
from ogive.distributions.locks import lock_for
from ogive.distributions.logarithmic import LogHistogram
from ogive.metrics.export import exchange
from ogive.metrics.export.bucket_files import Bucket, series_id
from ogive.metrics.export.exchange import FINEST_SCHEMA, NAN_SUFFIX
from ogive.metrics.export.multiprocess import (
    COUNTER,
    HISTOGRAM,
    process_files,
    sample_key,
)
from ogive.metrics.export.series import Counts, HistogramSeries, as_float


class SeriesKeys:
    """How the shared files name the parts of one series. The last of `bounds` is infinite."""

    def __init__(
        self,
        name: str,
        description: str,
        labels: Mapping[str, str],
        bounds: Sequence[float],
        max_buckets: int | None,
    ) -> None:
        self.bounds = bounds
        self.classic = [
            sample_key(name, "_bucket", {**labels, "le": repr(bound)}, description)
            for bound in bounds
        ]
        self.sum = sample_key(name, "_sum", labels, description)
        self.nans = sample_key(name + NAN_SUFFIX, "_total", labels, exchange.nan_description(name))
        limit = min(max_buckets or INT64_MAX, INT64_MAX)
        self.native = functools.partial(Bucket, series_id(name, labels), limit)


class SharedSeries(HistogramSeries):
    """Also writes each observation to the shared folder, before the call returns.

    Its own counts are those of this process alone, so a forked child begins with none.
    """

    __slots__ = ("_files", "_folder", "_keys")

    def __init__(
        self, empty: Counts, empty_snapshot: LogHistogram, folder: str, keys: SeriesKeys
    ) -> None:
        super().__init__(empty, empty_snapshot)
        self._folder = folder
        self._keys = keys
        self._files = process_files(folder)
        self._files.write(self._write_zeros)

    def observe(self, value: Any) -> None:
        number = as_float(value)
        self._follow_fork()
        self._files.write(functools.partial(self._write_one, number))
        super().observe(number)

    def _count(self, added: Counts) -> None:
        self._follow_fork()
        super()._count(added)
        self._files.write(functools.partial(self._write_many, added))

    def _read(self) -> Counts:
        self._follow_fork()
        return super()._read()

    def _follow_fork(self) -> None:
        if self._files.pid == os.getpid():
            return
        files = process_files(self._folder)
        created = time.time_ns()
        with lock_for(self):
            if self._files.pid == files.pid:
                return
            self._counts = self._empty
            self._waiting = []
            self._created = created
            self._files = files
        files.write(self._write_zeros)

    def _scale(self) -> int:
        """Following this process's own scale keeps the file within a few times `max_buckets`."""
        return min(self._counts.log.scale, FINEST_SCHEMA)

    def _write_zeros(self) -> None:
        """Every bound must be exported from the start, or `rate` would miss its first count."""
        files = self._files
        keys = self._keys
        files.add_to_bucket(keys.native(self._scale(), 0), 0)
        files.add_to_sample(COUNTER, keys.nans, 0)
        # The infinite bound goes first, so that a scrape in between finds a valid histogram.
        for key in [*reversed(keys.classic), keys.sum]:
            files.add_to_sample(HISTOGRAM, key, 0)

    def _write_one(self, value: float) -> None:
        files = self._files
        keys = self._keys
        if math.isnan(value):
            files.add_to_sample(COUNTER, keys.nans, 1)
            return
        scale = self._scale()
        files.add_to_bucket(keys.native(scale, _key_of(value, scale)), 1)
        files.add_to_sample(HISTOGRAM, keys.classic[bisect.bisect_left(keys.bounds, value)], 1)
        if math.isfinite(value):
            files.add_to_sample(HISTOGRAM, keys.sum, value)

    def _write_many(self, added: Counts) -> None:
        files = self._files
        keys = self._keys
        scale = min(self._scale(), added.log.scale)
        native_keys, weights = exchange.keys_and_weights(added.log, scale, infinities=True)
        for key, weight in zip(native_keys.tolist(), weights.tolist(), strict=True):
            if weight:
                files.add_to_bucket(keys.native(scale, key), weight)
        classic = added.classic.values()
        for at in np.flatnonzero(classic).tolist():
            files.add_to_sample(HISTOGRAM, keys.classic[at], float(classic[at]))
        files.add_to_sample(HISTOGRAM, keys.sum, exchange.finite_sum(added.log))
        files.add_to_sample(COUNTER, keys.nans, added.log.nan_count)


def _key_of(value: float, scale: int) -> int:
    if value == 0:
        return 0
    if value < 0:
        return -_key_of(-value, scale)
    if value == math.inf:
        return exchange.infinite_key(scale)
    if scale < 0:
        return int(log_scale.keys_of(np.array([value]), scale)[0])
    return log_scale.key_of(value, scale)
