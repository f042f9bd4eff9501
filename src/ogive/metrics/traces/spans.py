"""A trace's events, paired into spans of time and held as columns."""

from __future__ import annotations

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import INT64, INT64_MAX, Array
from ogive.formats.chrome_trace import nanoseconds

# Any two times differ by less than an int64 holds.
_LATEST = INT64_MAX // 2
# An event with no partner is on another clock if it lies this many lengths from the timed spans.
_FARTHEST_UNPAIRED = 10
_BEGINS = ("B", "b", "S")
_ENDS = ("E", "e", "F")
_UNFINISHED = -1000  # Perfetto writes a `dur` of -1 for a span with no end
_TORCH_CALL = "python_function"
_TORCH_PROFILE = re.compile(r"PyTorch Profiler \(\d+\)")
_TORCH_START = re.compile(r".*autograd[/\\]profiler\.py\(\d+\): _start_trace")


class Label(NamedTuple):
    """An event's name and category, and the innermost entry of its `stack`, or else its `sf`.

    Only the Python calls that torch records have a `process`.
    """

    name: str
    category: str
    place: str = ""
    frame: str = ""
    process: str = ""


class Spans(NamedTuple):
    """Span `i` has `labels[label[i]]`. The complete ones come first.

    The others have the start or the end of the `period`, or of torch's profile, for the end that
    they lack.
    """

    labels: list[Label]
    label: Array
    starts: Array
    ends: Array
    period: tuple[int, int] | None
    events: int
    only_began: int
    only_ended: int
    unordered: int
    malformed: int
    far_off: int

    @property
    def complete(self) -> int:
        return self.label.size - self.only_began - self.only_ended


def gather(batches: Iterable[list[Any]]) -> Spans:
    """The spans of these events, in 24 bytes each."""
    gatherer = _Gatherer()
    for batch in batches:
        gatherer.add(batch)
    return gatherer.finish()


class _Gatherer:
    def __init__(self) -> None:
        self._labels: dict[tuple[str, ...], int] = {}
        self._tracks: dict[tuple[str, ...], int] = {}
        self._spans = array("q")  # label, start and end
        self._cut_short = array("q")  # the same, for those that torch says did not finish
        self._marks = array("q")  # track, time, label, and 1 for an end
        self._began = array("q")  # label and time
        self._ended = array("q")  # the same
        self._events = self._malformed = 0

    def add(self, events: list[Any]) -> None:
        self._events += len(events)
        for event in events:
            try:
                phase = event["ph"]
                if phase == "M":
                    continue
                start = end = nanoseconds(event["ts"])
                length = _UNFINISHED
                if phase == "X" and (length := nanoseconds(event.get("dur", -1))) != _UNFINISHED:
                    end += length
                if not -_LATEST < start <= end < _LATEST or type(phase) is not str:
                    raise OgiveValueError(event)
                if length == _UNFINISHED:
                    self._add_instant(phase, event, start)
                elif type(args := event.get("args")) is dict and args.get("finished") is False:
                    self._cut_short.extend((self._label(event), start, end))
                else:
                    self._spans.extend((self._label(event), start, end))
            except (KeyError, TypeError, ValueError, OverflowError):
                self._malformed += 1

    def _add_instant(self, phase: str, event: dict[str, Any], time: int) -> None:
        if phase == "X":
            self._began.extend((self._label(event), time))
            return
        if phase in _BEGINS or phase in _ENDS:
            track = _track_of(phase, event)
            is_end = phase in _ENDS
        elif phase == "C" and event.get("name") == "garbage collection":
            # viztracer's --log_gc marks each collection by a counter that goes to 1 and back.
            track = ("gc", _id(event.get("pid")))
            is_end = float(event["args"]["collecting"]) == 0
        else:
            return
        number = self._tracks.setdefault(track, len(self._tracks))
        self._marks.extend((number, time, self._label(event), is_end))

    def _label(self, event: dict[str, Any]) -> int:
        name = event.get("name", "")
        category = event.get("cat", "")
        key: tuple[str, ...] = name, category
        if type(name) is not str or type(category) is not str or "sf" in event or "stack" in event:
            stack = event.get("stack")
            place = stack[-1] if isinstance(stack, list) and stack else None
            key = tuple(map(_text, (name, category, place, event.get("sf"))))
        elif category == _TORCH_CALL:
            key = name, category, "", "", str(event.get("pid"))
        return self._labels.setdefault(key, len(self._labels))

    def finish(self) -> Spans:
        labels = [Label(*key) for key in self._labels]
        marks = np.frombuffer(self._marks, INT64).reshape(-1, 4)
        marks = marks[np.argsort(marks[:, 0], kind="stable")]
        on_same_track = marks[1:, 0] == marks[:-1, 0]
        # Order means nothing on a track with no ends; viztracer lists open calls innermost first.
        has_ends = np.isin(marks[1:, 0], marks[marks[:, 3] == 1, 0])
        unordered = int(np.count_nonzero(on_same_track & has_ends & (marks[1:, 1] < marks[:-1, 1])))
        if unordered:
            marks = marks[np.lexsort((marks[:, 1], marks[:, 0]))]
        pairer = _Pairer(labels, self._spans, self._began, self._ended)
        for start in range(0, len(marks), 1 << 16):
            for track, time, label, is_end in marks[start : start + (1 << 16)].tolist():
                pairer.add(track, time, label, is_end)
        pairer.end_track()
        timed = len(self._spans) // 3
        self._spans.extend(self._cut_short)
        period, far_off = self._period()
        if period is not None:
            self._add_unpaired(*period)
        spans = np.frombuffer(self._spans, INT64).reshape(-1, 3)
        no_end, no_start = _cut_by_torch(labels, spans[:timed])
        cut = np.flatnonzero(no_end | no_start)
        # They change places with the last of the complete ones.
        early = cut[cut < timed - cut.size]
        late = np.setdiff1d(np.arange(timed - cut.size, timed), cut)
        spans[early], spans[late] = spans[late], spans[early]
        label, starts, ends = spans.T
        began = len(self._began) // 2 + len(self._cut_short) // 3 + int(no_end.sum())
        ended = len(self._ended) // 2 + int((no_start & ~no_end).sum())
        counts = began, ended, unordered, self._malformed, far_off
        return Spans(labels, label, starts, ends, period, self._events, *counts)

    def _period(self) -> tuple[tuple[int, int] | None, int]:
        """From the first time to the last, and how many unpaired events were too far off to count.

        What has no duration is left out, since it is often stamped 0 or by another clock.
        """
        _, starts, ends = np.frombuffer(self._spans, INT64).reshape(-1, 3).T
        has_duration = starts < ends
        first = int(starts.min(where=has_duration, initial=_LATEST))
        last = int(ends.max(where=has_duration, initial=-_LATEST))
        unpaired = np.frombuffer(self._began + self._ended, INT64)[1::2]
        near = unpaired
        if first < last:
            reach = _FARTHEST_UNPAIRED * (last - first)
            near = unpaired[(unpaired >= first - reach) & (unpaired <= last + reach)]
        first = int(near.min(initial=first))
        last = int(near.max(initial=last))
        if first > last:
            return None, 0
        return (first, last), unpaired.size - near.size

    def _add_unpaired(self, first: int, last: int) -> None:
        for label, time in np.reshape(self._began, (-1, 2)).tolist():
            self._spans.extend((label, min(max(time, first), last), last))
        for label, time in np.reshape(self._ended, (-1, 2)).tolist():
            self._spans.extend((label, first, min(max(time, first), last)))


def _cut_by_torch(labels: list[Label], spans: Array) -> tuple[Array, Array]:
    """The Python calls that were open when a torch profile stopped, and those when it started.

    Torch writes them as whole events. The first kind end with the profile, and the second are open
    when the call that started it returns.
    """
    label, starts, ends = spans.T
    no_end, no_start = np.zeros((2, label.size), bool)

    def where(chosen: Iterable[object]) -> Array:
        found: Array = np.array([bool(each) for each in chosen], bool)[label]
        return found

    if any(each.process for each in labels):
        profiles = where(_TORCH_PROFILE.fullmatch(each.name) for each in labels)
        no_end = where(each.process for each in labels) & np.isin(ends, ends[profiles])
        for at in np.flatnonzero(where(_TORCH_START.fullmatch(each.name) for each in labels)):
            if process := labels[label[at]].process:
                own = where(each.process == process for each in labels)
                no_start |= own & (starts <= ends[at]) & (ends[at] <= ends)
    return no_end, no_start


class _Pairer:
    """Takes one track after another, each in order of time.

    An end closes the latest open span of its name, or of any name if it has none. So a lost event
    costs one span, and does not shift every pair around it.
    """

    def __init__(
        self, labels: list[Label], spans: array[int], began: array[int], ended: array[int]
    ) -> None:
        self._names = [label.name for label in labels]
        self._spans = spans
        self._began = began
        self._ended = ended
        self._track = -1
        self._serial = 0
        self._open: dict[int, tuple[int, int]] = {}
        self._open_by_name: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, track: int, time: int, label: int, is_end: int) -> None:
        if track != self._track:
            self.end_track()
            self._track = track
        name = self._names[label]
        if not is_end:
            self._serial += 1
            self._open[self._serial] = label, time
            self._open_by_name[name].append(self._serial)
        elif not name and self._open:
            _, begun = self._open.popitem()
            self._open_by_name[self._names[begun[0]]].pop()
            self._spans.extend((*begun, time))
        elif serials := self._open_by_name[name]:
            self._spans.extend((*self._open.pop(serials.pop()), time))
        else:
            self._ended.extend((label, time))

    def end_track(self) -> None:
        for begun in self._open.values():
            self._began.extend(begun)
        self._open.clear()
        self._open_by_name.clear()


def _track_of(phase: str, event: dict[str, Any]) -> tuple[str, ...]:
    """What a beginning shares with its end: a thread, or an asynchronous id in its scope."""
    if phase in ("B", "E"):
        return "thread", _id(event.get("pid")), _id(event.get("tid"))
    ids = event["id2"] if "id2" in event else {"global": event["id"]}
    own = (event.get("pid"), ids["local"]) if "local" in ids else (ids["global"],)
    return "async", *map(_id, (event.get("cat"), event.get("scope"), *own))


def _id(value: Any) -> str:
    """The same for 7, "7" and 7.0, which is what a data frame makes of an integer."""
    return _text(value).removesuffix(".0")


def _text(value: Any) -> str:
    if type(value) in (str, int):
        return str(value)
    return "" if value is None else json.dumps(value)
