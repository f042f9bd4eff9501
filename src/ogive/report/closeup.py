"""What `ogive hist` prints: a line for each bin."""

from __future__ import annotations

import itertools
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ogive._support.wording import printable
from ogive.arrays.exact import ATTOSECONDS
from ogive.report.terminal import Glyphs, column_heading, note_lines
from ogive.report.words import value_text
from ogive.tables.decimal_bins import LEAST_SCIENTIFIC, as_decimal

if TYPE_CHECKING:
    from ogive.tables.closeup import Closeup

_LEAST_PLAIN = 1e-4


def _edge_text(edge: Any) -> str:
    """The edge without any rounding, since the counts go by it."""
    if isinstance(edge, float):
        if edge and not _LEAST_PLAIN <= abs(edge) < LEAST_SCIENTIFIC:
            return np.format_float_scientific(edge, trim="-")
        return _plain_text(as_decimal(edge))
    if isinstance(edge, np.timedelta64):
        return _duration_text(edge)
    return value_text(edge)


def _plain_text(number: Decimal) -> str:
    integer, _, fraction = f"{number.copy_abs():f}".partition(".")
    sign = "-" if number < 0 else ""
    return f"{sign}{value_text(int(integer))}.{fraction.rstrip('0')}".removesuffix(".")


def _duration_text(duration: np.timedelta64) -> str:
    """As "1 h 20 min", where a decimal number of hours would never end."""
    unit, count = np.datetime_data(duration.dtype)
    attoseconds = int(duration.astype(np.int64)) * count * ATTOSECONDS.get(unit, ATTOSECONDS["s"])
    parts, rest = [], abs(attoseconds)
    for unit, name in (("D", "d"), ("h", "h"), ("m", "min")):
        number, rest = divmod(rest, ATTOSECONDS[unit])
        if number:
            parts.append(f"{value_text(number)} {name}")
    if rest:
        unit = (
            "s" if parts else next((u for u in ("s", "ms", "us") if rest >= ATTOSECONDS[u]), "ns")
        )
        parts.append(f"{_plain_text(Decimal(rest) / ATTOSECONDS[unit])} {unit}")
    sign = "-" if attoseconds < 0 else ""
    return sign + (" ".join(parts) or "0 s")


def _rows(closeup: Closeup, most: int) -> list[tuple[str, Any]]:
    if not closeup.edges.size:
        return [(printable(value), count) for value, count in closeup.column.frequent(most)]
    edges = closeup.edges
    texts = [_edge_text(edge) for edge in closeup.plain_edges()]
    size = max(map(len, texts))
    labels = [f"{low:>{size}} to {high:>{size}}" for low, high in itertools.pairwise(texts)]
    if edges.dtype.kind in "mM" or (edges.dtype.kind == "i" and (np.diff(edges) == 1).all()):
        labels = [f"{'from ' * (edges.dtype.kind != 'i')}{low:>{size}}" for low in texts[:-1]]
    rows = list(zip(labels, closeup.counts.tolist(), strict=True))
    return (
        [("below", closeup.below)] * bool(closeup.below)
        + rows
        + [("above", closeup.above)] * bool(closeup.above)
    )


def render(closeup: Closeup, most: int, width: int, glyphs: Glyphs) -> Text:
    lines, rows = column_heading(closeup.column, width), _rows(closeup, most)
    notes = list(closeup.notes)
    if closeup.column.frequent_error > 0:
        notes.append(
            f"The counts are approximate: low by up to {closeup.column.frequent_error:.3g}."
        )
    counts = [f"{count:,.0f}" if count == int(count) else value_text(count) for _, count in rows]
    label_size = max((cell_len(label) for label, _ in rows), default=0)
    if not closeup.edges.size:  # text may be cut short, but an edge may not
        label_size = min(label_size, width * 2 // 3)
    count_size, tallest = max(map(len, counts), default=0), max((n for _, n in rows), default=0)
    room, parts = max(width - label_size - count_size - 5, 1), len(glyphs.lengths)
    for (label, count), shown in zip(rows, counts, strict=True):
        full, rest = divmod(
            max(round(count / tallest * room * parts), 1) if count > 0 else 0, parts
        )
        bar = glyphs.lengths[-1] * full + glyphs.lengths[rest - 1] * bool(rest)
        is_tail = bool(closeup.edges.size) and label in ("below", "above")
        if cell_len(label) > label_size:
            label = set_cell_size(label, label_size - 3) + "..."
        start = f"  {set_cell_size(label, label_size)}  {shown:>{count_size}}" + " " * bool(bar)
        lines.append(Text.assemble(start, (bar, "yellow" if is_tail else "green")))
    return Text("\n").join(lines + note_lines(notes, width))
