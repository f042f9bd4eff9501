"""What `ogive trace` prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ogive._support.wording import counted, printable
from ogive.report.regions import columns, duration_text, name_text, table_lines
from ogive.report.screen import Screen

if TYPE_CHECKING:
    from ogive.metrics.traces.trace import Trace, Utilization

_SUSPECT_SILENCE = 0.999


def notes(trace: Trace, found: Utilization | None, windows: Sequence[int]) -> list[str]:
    """What was incomplete, or not as it was asked for."""
    said = _reading_notes(trace)
    spans = trace.spans
    if spans.malformed:
        events = counted(spans.malformed, "event")
        said.append(f"Skipped {events} with a missing or impossible ph, ts, dur or id.")
    for count, fault, end in (
        (spans.only_began, "began and never ended", "end"),
        (spans.only_ended, "ended with no beginning", "start"),
    ):
        if count:
            note = f"{counted(count, 'region')} {fault}: counted, but not timed."
            if found is not None:
                note += f" In utilization, those reach to the recording's {end}."
            said.append(note)
    if spans.far_off:
        said.append(
            f"The trace is not stretched to {counted(spans.far_off, 'event')} with no partner, "
            "stamped far from every timed region."
        )
    if found is not None and trace.silence_at_middle() > _SUSPECT_SILENCE * trace.length:
        said.append(
            "Nearly all of the trace is one gap with no region in it. If some events are stamped "
            "0 or by another clock, the utilization means nothing."
        )
    if spans.unordered:
        said.append(
            f"{counted(spans.unordered, 'event')} came out of order, so beginnings and ends were "
            "paired by their times."
        )
    if any("\ufffd" in label.name for label in spans.labels):
        said.append("Some names are not UTF-8, and have U+FFFD for those bytes.")
    if max(windows, default=0) > trace.length:
        said.append("A window longer than the trace is shortened to it.")
    for match in found.matches if found else ():
        option = f"--{match.role} '{match.pattern}'"
        if not match.regions:
            said.append(f"No region matches {option}.")
        if match.by_place:
            said.append(f"No name or category matches {option}, so it chose by place.")
    # A pattern may have been given twice.
    return list(dict.fromkeys(said))


def _reading_notes(trace: Trace) -> list[str]:
    reader = trace.reader
    said = []
    # Neither torch nor viztracer writes events in order of time.
    rest = "so any events further on in the file are missing, and they may be from any time."
    if reader.gzip_fault:
        said.append(f"The gzip stream {reader.gzip_fault}, {rest}")
    elif reader.is_cut_off:
        said.append(f"The trace is cut off, {rest}")
    if reader.has_overflowed:
        said.append(
            "viztracer's buffer overflowed, so the events that ended earliest are missing; "
            "--tracer_entries sets its size."
        )
    if reader.damaged:
        said.append(
            f"Skipped text that is not JSON in {counted(reader.damaged, 'place')}, the first at "
            f"character {reader.first_damage + 1:,}."
        )
    return said


def to_dict(trace: Trace, found: Utilization | None, said: list[str]) -> dict[str, Any]:
    plain: dict[str, Any] = {
        "events": trace.spans.events,
        "duration_ns": trace.length,
        "regions": trace.table().to_dict()["regions"],
        "utilization": None,
    }
    if found is not None:
        plain["utilization"] = {
            "matches": [match._asdict() for match in found.matches],
            "overall": found.overall,
            "windows": [window._asdict() for window in found.windows],
        }
    return plain | {"incomplete": trace.faults(), "notes": said}


def lines(
    trace: Trace, found: Utilization | None, said: list[str], top: int, screen: Screen
) -> Iterator[str]:
    table = trace.table()
    heading = f"{counted(trace.spans.events, 'event')} over {duration_text(trace.length)}"
    yield screen.styled(f"{heading}, {counted(trace.spans.label.size, 'region')}", "bold")
    yield ""
    yield from table_lines(table, top or None, screen)
    if 0 < top < len(table):
        more = counted(len(table) - top, "more group")
        yield screen.styled(f"and {more}, with less total time; --top 0 shows all", "dim")
    if found is not None:
        yield ""
        yield from _utilization_lines(found, screen)
    elif len(table):
        yield ""
        yield screen.styled("For utilization, give --busy PATTERN or --pause PATTERN.", "dim")
    yield from screen.note_lines(said)


def _utilization_lines(found: Utilization, screen: Screen) -> Iterator[str]:
    yield screen.styled(f"Utilization, {_percent(found.overall)} overall", "bold")
    for role, pattern, regions, names, commonest, _ in found.matches:
        chosen = f"{counted(regions, 'region')}, {counted(names, 'name')}"
        items = [f"{role} '{printable(pattern)}': {chosen}"]
        if commonest != [pattern]:
            items += [screen.styled(name_text(name), "cyan") for name in commonest]
        if names > len(commonest):
            items.append("...")
        yield from screen.flow(items)
    for line in columns(["window", "worst", "1%", "median"], screen.width):
        yield screen.styled(line, "dim")
    for window, *fractions in found.windows:
        yield from columns([duration_text(window), *map(_percent, fractions)], screen.width)


def _percent(fraction: float) -> str:
    """Never rounded to 0% or 100%, so that those mean none and all."""
    if fraction in (0, 1):
        return f"{fraction:.0%}"
    if fraction < 0.001:
        return "<0.1%"
    if fraction > 0.999:
        return ">99.9%"
    return f"{fraction:.1%}"
