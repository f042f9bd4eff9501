"""What `ogive trace` finds: a table of regions, and utilization for a range of windows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import INT64, Array
from ogive.formats.chrome_trace import EventReader
from ogive.metrics.traces.region_table import QUANTILES, RegionRow, RegionTable, count_buckets
from ogive.metrics.traces.spans import Label, gather
from ogive.metrics.traces.windows import covered_steps, utilization

_MOST_WINDOWS = 6
_MOST_NAMES = 3
# How viztracer, and then torch.profiler, put a function's place in its name.
_NAMES_WITH_PLACES = (
    re.compile(r"(?P<name>.+?) \((?P<file>(?:[^()]|\([^()]*\))+):(?P<line>\d+)\)"),
    re.compile(r"(?P<name>\S+) \((?P<file>.+):(?P<line>\d+)\)"),
    re.compile(r"(?P<file>.+)\((?P<line>\d+)\): (?P<name>\S+)"),
)
# What would give each of torch's steps, and each object that has a method called, its own group.
_STEP_NUMBER = re.compile(r"(?<=^ProfilerStep)#\d+$")
_ADDRESS = re.compile(r"(?<= object) at 0x[0-9a-fA-F]+(?=>$)")


class Window(NamedTuple):
    window_ns: int
    worst: float
    p1: float
    median: float


class Match(NamedTuple):
    """How many spans, of how many names, one pattern chose. `role` is "busy" or "pause".

    `commonest` has a few of those names. `by_place` says that only files and lines matched.
    """

    role: str
    pattern: str
    regions: int
    names: int
    commonest: list[str]
    by_place: bool


class Utilization(NamedTuple):
    matches: list[Match]
    overall: float
    windows: list[Window]


class Trace:
    """A whole trace, read from a binary stream. `advance` is told of the bytes read."""

    def __init__(self, stream: Any, advance: Callable[[int], None] = lambda _: None) -> None:
        self.reader = EventReader(stream, advance)
        self.spans = spans = gather(self.reader.batches())
        if spans.malformed and spans.malformed == spans.events:
            raise OgiveValueError("this is not a Chrome trace: no event has a ph and a ts")
        self.length = spans.period[1] - spans.period[0] if spans.period else 0

    def table(self) -> RegionTable:
        """Every figure in it is exact."""
        spans = self.spans
        numbers = dict[tuple[str, str, str], int]()
        group_of = [numbers.setdefault(self._group(label), len(numbers)) for label in spans.labels]
        groups = np.array(group_of, np.min_scalar_type(len(numbers)))[spans.label]
        counts = np.bincount(groups, minlength=len(numbers)).tolist()
        groups = groups[: spans.complete]
        durations = (spans.ends - spans.starts)[np.argsort(groups, kind="stable")]
        parts = np.split(durations, np.bincount(groups, minlength=len(numbers)).cumsum())
        found = zip(numbers, counts, parts, strict=False)
        return RegionTable(_row(group, count, part) for group, count, part in found if count)

    def utilization(
        self,
        busy: Sequence[re.Pattern[str]],
        pause: Sequence[re.Pattern[str]],
        windows: Sequence[int],
    ) -> Utilization:
        """Without `busy`, all that is not paused is. Without `windows`, some powers of ten."""
        if self.spans.period is None or not self.length:
            raise OgiveValueError("the trace spans no time, so it has no utilization")
        matches: list[Match] = []
        active = self._chosen("busy", busy, matches)
        paused = self._chosen("pause", pause, matches)
        steps = covered_steps(self.spans.period, active if busy else None, paused)
        decades = [10**power for power in range(len(str(self.length - 1)))][-_MOST_WINDOWS:]
        found = [
            Window(window, *utilization(*steps, window).quantile([0, 0.01, 0.5]).tolist())
            for window in sorted({min(window, self.length) for window in windows or decades})
        ]
        return Utilization(matches, utilization(*steps, self.length).min, found)

    def silence_at_middle(self) -> int:
        """The time between two complete regions around the middle, or 0 if one is open there.

        Any silence of more than half of the trace is this one.
        """
        spans = self.spans
        if spans.period is None:
            return 0
        middle = sum(spans.period) // 2
        starts = spans.starts[: spans.complete]
        ends = spans.ends[: spans.complete]
        has_duration = starts < ends
        before = ends[has_duration & (starts <= middle)]
        after = starts[has_duration & (starts > middle)]
        if not before.size or not after.size or before.max() > middle:
            return 0
        return int(after.min() - before.max())

    def faults(self) -> dict[str, Any]:
        """What was incomplete. Every value is false or zero for a sound trace."""
        reader = self.reader
        spans = self.spans
        counted = ("only_began", "only_ended", "unordered", "malformed")
        return {
            "cut_off": reader.is_cut_off or reader.gzip_fault is not None,
            "overflowed": reader.has_overflowed,
            "damaged": reader.damaged,
            **{name: getattr(spans, name) for name in counted},
        }

    def _group(self, label: Label) -> tuple[str, str, str]:
        name, place = _name_and_place(label)
        if place:
            return name, place, label.category
        frame = self.reader.stack_frames.get(label.frame)
        place = label.place or (frame.get("name", "") if isinstance(frame, dict) else label.frame)
        return _ADDRESS.sub("", _STEP_NUMBER.sub("*", name)), str(place), label.category

    def _chosen(
        self, role: str, patterns: Sequence[re.Pattern[str]], matches: list[Match]
    ) -> tuple[Array, Array]:
        spans = self.spans
        chosen = np.zeros(spans.label.size, bool)
        counts = np.bincount(spans.label, minlength=len(spans.labels))
        for pattern in patterns:
            own, by_place = self._matching(pattern, counts > 0)
            names = Counter[str]()
            for at in np.flatnonzero(own):
                names[self._group(spans.labels[at])[0]] += int(counts[at])
            commonest = [name for name, _ in names.most_common(_MOST_NAMES)]
            matches.append(
                Match(role, pattern.pattern, names.total(), len(names), commonest, by_place)
            )
            chosen |= own[spans.label]
        return spans.starts[chosen], spans.ends[chosen]

    def _matching(self, pattern: re.Pattern[str], is_used: Array) -> tuple[Array, bool]:
        """Which labels match, and whether that is by place.

        Places come last, or `train` would choose every function in train.py along with `train`.
        """

        def finds(*texts: str) -> bool:
            return any(text == pattern.pattern or pattern.search(text) for text in texts)

        labels = self.spans.labels
        named = [
            finds(_name_and_place(label)[0], self._group(label)[0])
            or any(map(pattern.fullmatch, label.category.split(",")))
            for label in labels
        ]
        if (by_name := is_used & np.array(named, bool)).any():
            return by_name, False
        placed = [finds(label.name, self._group(label)[1] or label.name) for label in labels]
        by_place = is_used & np.array(placed, bool)
        return by_place, bool(by_place.any())


def _name_and_place(label: Label) -> tuple[str, str]:
    for form in _NAMES_WITH_PLACES:
        if found := form.fullmatch(label.name):
            return found["name"], f"{found['file']}:{found['line']}"
    return label.name, ""


def _row(group: tuple[str, str, str], count: int, durations: Array) -> RegionRow:
    durations.sort()
    ranks = np.ceil(np.multiply(QUANTILES, durations.size)).astype(INT64) - 1
    # In two halves, since overlapping spans can add up to more than an int64 holds.
    total = (int((durations >> 32).sum()) << 32) + int((durations & 0xFFFFFFFF).sum())
    quantiles = durations[ranks] if durations.size else durations
    return RegionRow.of(group, count, total, count_buckets(durations), quantiles)
