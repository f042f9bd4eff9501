"""What `ogive trace` prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.text import Text

from ogive._support.wording import counted, printable
from ogive.report.regions import columns, duration_text, name_text, table_lines
from ogive.report.terminal import Glyphs, flow, note_lines

if TYPE_CHECKING:
    from ogive.metrics.traces.trace import Trace, Utilization


def notes(trace: Trace, found: Utilization | None, windows: Sequence[int]) -> list[str]:
    """What was incomplete, or not as it was asked for."""
    reader, spans = trace.reader, trace.spans
    stretched = " In utilization, those reach to the recording's {}." * (found is not None)
    # Neither torch nor viztracer writes events in order of time.
    rest = "so any events further on in the file are missing, and they may be from any time."
    said = {
        f"The gzip stream {reader.gzip_fault}, {rest}": reader.gzip_fault,
        f"The trace is cut off, {rest}": reader.is_cut_off and not reader.gzip_fault,
        "viztracer's buffer overflowed, so the events that ended earliest are missing; "
        "--tracer_entries sets its size.": reader.has_overflowed,
        f"Skipped text that is not JSON in {counted(reader.damaged, 'place')}, the first at "
        f"character {reader.first_damage + 1:,}.": reader.damaged,
        f"Skipped {counted(spans.malformed, 'event')} with a missing or impossible ph, ts, dur "
        "or id.": spans.malformed,
        f"{counted(spans.only_began, 'region')} began and never ended: counted, but not timed."
        + stretched.format("end"): spans.only_began,
        f"{counted(spans.only_ended, 'region')} ended with no beginning: counted, but not timed."
        + stretched.format("start"): spans.only_ended,
        f"{counted(spans.unordered, 'event')} came out of order, so beginnings and ends were "
        "paired by their times.": spans.unordered,
        "Some names are not UTF-8, and have U+FFFD for those bytes.": any(
            "\ufffd" in label.name for label in spans.labels
        ),
        "A window longer than the trace is shortened to it.": max(windows, default=0)
        > trace.length,
    }
    for match in found.matches if found else ():
        option = f"--{match.role} '{match.pattern}'"
        said[f"No region matches {option}."] = not match.regions
        said[f"No name or category matches {option}, so it chose by place."] = match.by_place
    return [note for note, applies in said.items() if applies]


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


def render(
    trace: Trace, found: Utilization | None, said: list[str], top: int, width: int, glyphs: Glyphs
) -> Text:
    table = trace.table()
    heading = f"{counted(trace.spans.events, 'event')} over {duration_text(trace.length)}"
    lines = [Text(f"{heading}, {counted(trace.spans.label.size, 'region')}", "bold"), Text()]
    lines += table_lines(table, top or None, width, glyphs)
    if 0 < top < len(table):
        more = counted(len(table) - top, "more group")
        lines.append(Text(f"and {more}, with less total time; --top 0 shows all", "dim"))
    if found is not None:
        lines += [Text(), *_utilization_lines(found, width)]
    elif len(table):
        lines += [Text(), Text("For utilization, give --busy PATTERN or --pause PATTERN.", "dim")]
    return Text("\n").join(lines + note_lines(said, width))


def _utilization_lines(found: Utilization, width: int) -> list[Text]:
    lines = [Text(f"Utilization, {_percent(found.overall)} overall", "bold")]
    for role, pattern, regions, names, commonest, _ in found.matches:
        chosen = f"{counted(regions, 'region')}, {counted(names, 'name')}"
        items = [Text(f"{role} '{printable(pattern)}': {chosen}")]
        if commonest != [pattern]:
            items += [Text(name_text(name), "cyan") for name in commonest]
        lines += flow(items + [Text("...")] * (names > len(commonest)), "  ", width)
    lines += columns(["window", "worst", "1%", "median"], width, "dim")
    for window, *shares in found.windows:
        lines += columns([duration_text(window), *map(_percent, shares)], width)
    return lines


def _percent(share: float) -> str:
    """Never rounded to 0% or 100%, so that those mean none and all."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
