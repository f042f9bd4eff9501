"""What `ogive hist` prints: a line for each bin."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ogive.report.terminal import Glyphs, column_heading, note_lines
from ogive.report.words import digits_to_tell_apart, printable, value_text

if TYPE_CHECKING:
    from ogive.tables.closeup import Closeup


def _edge_texts(edges: Any) -> list[str]:
    digits = (
        digits_to_tell_apart(float(edges[0]), float(edges[-1])) if edges.dtype.kind == "f" else 4
    )
    while (
        len({*(texts := [value_text(edge, digits) for edge in edges])}) < edges.size and digits < 17
    ):
        digits += 1
    return texts


def _rows(closeup: Closeup, most: int) -> list[tuple[str, Any]]:
    if not closeup.edges.size:
        return [(printable(value), count) for value, count in closeup.column.frequent(most)]
    edges = closeup.edges
    texts = _edge_texts(edges)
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
    label_size = min(max((cell_len(label) for label, _ in rows), default=0), width * 2 // 3)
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
