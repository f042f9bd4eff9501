"""The folder that processes share in prometheus_client's multiprocess mode.

Its `MultiProcessCollector` reads files and nothing else, perhaps in a process that never imports
ogive. So each change is written at once, in files of its form. Native buckets have no place in
those, and go in a file beside them.
"""

from __future__ import annotations

import functools
import os
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ogive._support.errors import OgiveValueError
from ogive.distributions.locks import lock_for
from ogive.metrics.export import extras, scrapes
from ogive.metrics.export.bucket_files import Bucket, BucketFile, MergedBuckets, series_id

if TYPE_CHECKING:
    from prometheus_client.metrics_core import Metric
    from prometheus_client.mmap_dict import MmapedDict

# How prometheus_client names its kinds of file. Gauges of this kind are added up.
HISTOGRAM = "histogram"
COUNTER = "counter"
GAUGE = "gauge_sum"
_NATIVE = ".native"


def shared_folder() -> str | None:
    """The folder, if the mode is on."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR", os.environ.get("prometheus_multiproc_dir"))  # noqa: SIM112
    if not folder:
        return None
    if not os.path.isdir(folder):
        raise OgiveValueError(f"PROMETHEUS_MULTIPROC_DIR is {folder!r}, which is not a folder")
    return os.path.abspath(folder)


def sample_key(family: str, suffix: str, labels: Mapping[str, str], description: str) -> str:
    make_key = extras.load("prometheus_client.mmap_dict").mmap_key
    key: str = make_key(family, family + suffix, list(labels), list(labels.values()), description)
    return key


class ProcessFiles:
    """What one process writes. Every change goes through `write`."""

    def __init__(self, folder: str) -> None:
        self.pid = os.getpid()
        # For each owner, the amounts by key that it may have to take out of the gauges again.
        self.gauge_amounts = defaultdict[Hashable, Counter[str]](Counter)
        self._folder = Path(folder)
        # Process ids are used again, and repeat between containers.
        self._id = f"ogive-{self.pid}-{os.urandom(6).hex()}"
        self._samples: dict[str, MmapedDict] = {}
        self._buckets: BucketFile | None = None
        self._lock = threading.RLock()
        self._queue = deque[Callable[[], None]]()
        self._is_writing = False

    def write(self, change: Callable[[], None]) -> None:
        """Make a change, with no other thread, signal handler or finalizer in the middle of it."""
        with self._lock:
            self._queue.append(change)
            # If this thread was interrupted in a change, it finds the new one when it goes on.
            while self._queue and not self._is_writing:
                try:
                    self._is_writing = True
                    while self._queue:
                        self._queue.popleft()()
                finally:
                    self._is_writing = False

    def add_to_sample(self, kind: str, key: str, amount: float) -> None:
        if kind not in self._samples:
            path = self._folder / f"{kind}_{self._id}.db"
            self._samples[kind] = extras.load("prometheus_client.mmap_dict").MmapedDict(str(path))
        samples = self._samples[kind]
        value, _ = samples.read_value(key)  # type: ignore[no-untyped-call]
        samples.write_value(key, value + amount, 0.0)  # type: ignore[no-untyped-call]

    def add_to_bucket(self, bucket: Bucket, weight: float) -> None:
        if self._buckets is None:
            self._buckets = BucketFile(str(self._folder / f"{HISTOGRAM}_{self._id}{_NATIVE}"))
        self._buckets.add(bucket, weight)


_files: dict[str, ProcessFiles] = {}


def process_files(folder: str) -> ProcessFiles:
    """A forked child gets files of its own, so what its parent counted is in the folder once.

    The process id tells, since servers that fork in C do not run Python's hooks.
    """
    with lock_for(_files):
        if folder not in _files or _files[folder].pid != os.getpid():
            _files[folder] = ProcessFiles(folder)
        return _files[folder]


def add_native_buckets(metrics: Sequence[Metric], registry: object) -> None:
    """Give native buckets to the histograms that the registry read from a shared folder.

    A series has native buckets before it has classic ones, so call this after collecting.
    """
    paths = [
        # A folder is often emptied by `rm *.db`, which leaves the native files of an earlier run.
        str(path)
        for folder in _folders_of(registry)
        for path in sorted(Path(folder).glob(f"{HISTOGRAM}_ogive-*{_NATIVE}"))
        if path.with_suffix(".db").exists()
    ]
    if not paths:
        return
    merged = MergedBuckets(paths)
    for metric in metrics:
        ids = {
            at: series_id(metric.name, sample.labels)
            for at, sample in enumerate(metric.samples)
            if metric.type == HISTOGRAM and sample.name == f"{metric.name}_count"
        }
        # Prometheus 2.42 takes a whole family as native or as classic.
        if all(series in merged for series in ids.values()):
            for at, series in ids.items():
                buckets = functools.partial(merged.of, series)
                metric.samples[at] = scrapes.with_native_buckets(metric.samples[at], buckets)


def _folders_of(registry: object) -> Iterable[str]:
    # prometheus_client has no public way to list a registry's collectors, or to ask for the folder.
    collectors = list(getattr(registry, "_collector_to_names", [registry]))
    kind = extras.load("prometheus_client.multiprocess").MultiProcessCollector
    return {collector._path for collector in collectors if isinstance(collector, kind)}
