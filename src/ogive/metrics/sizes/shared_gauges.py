"""An interval histogram's gauges in prometheus_client's multiprocess mode."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from ogive.metrics.export.multiprocess import GAUGE, ProcessFiles, process_files
from ogive.metrics.sizes.intervals import IntervalHistogram

Samples = Callable[[IntervalHistogram], dict[str, int]]

_followers: dict[tuple[str, Hashable], _Follower] = {}


def share(folder: str, owner: Hashable, histogram: IntervalHistogram, samples: Samples) -> None:
    """Add a histogram, and each later change of it, to the gauges in the shared folder.

    It replaces what this process has written for the same `owner`. `samples` gives values by key.
    """
    files = process_files(folder)

    def replace() -> None:
        if (folder, owner) in _followers:
            _followers[folder, owner].stop()
        follower = _followers[folder, owner] = _Follower(folder, owner, histogram, samples)
        follower.start(files)

    files.write(replace)


class _Follower:
    """Writes only changes, so a forked child adds nothing that its parent counted."""

    def __init__(
        self, folder: str, owner: Hashable, histogram: IntervalHistogram, samples: Samples
    ) -> None:
        self._folder = folder
        self._owner = owner
        self._histogram = histogram
        self._samples = samples
        self._written: dict[str, int] = {}

    def start(self, files: ProcessFiles) -> None:
        amounts = files.gauge_amounts[self._owner]
        self._histogram._listeners += (self._changed,)
        self._written = self._samples(self._histogram)
        # One step for each gauge, so that a scrape finds its old value or its new one.
        for key in self._written | amounts:
            files.add_to_sample(GAUGE, key, self._written.get(key, 0) - amounts[key])
            amounts[key] = self._written.get(key, 0)

    def stop(self) -> None:
        listeners = self._histogram._listeners
        self._histogram._listeners = tuple(each for each in listeners if each != self._changed)

    def _changed(self) -> None:
        files = process_files(self._folder)
        files.write(lambda: self._add_changes(files))

    def _add_changes(self, files: ProcessFiles) -> None:
        if _followers[self._folder, self._owner] is not self:  # replaced while this waited
            return
        for key, value in self._samples(self._histogram).items():
            if change := value - self._written.get(key, 0):
                files.add_to_sample(GAUGE, key, change)
                files.gauge_amounts[self._owner][key] += change
                self._written[key] = value
