"""Lines for a terminal, as plain strings. Rich's own layout takes a millisecond for every few.

Users' text must pass through `printable` first, so that every escape in a line is a style.
Rich is slow to import, so it is loaded only for text in which a character may not take one cell.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ogive._support.wording import printable

if TYPE_CHECKING:
    from ogive.report.bars import Bars

GAP = "  "
_INDENT = "  "
_THICKEST_BAR = 4
# The parameters of ANSI's "select graphic rendition".
_STYLE_CODES = {
    "bold": "1",
    "dim": "2",
    "underline": "4",
    "green": "32",
    "yellow": "33",
    "cyan": "36",
    "bold cyan": "1;36",
}
_STYLE_ESCAPE = re.compile(r"\x1b\[[\d;]*m")


class Glyphs(NamedTuple):
    heights: str
    fence: str
    plus_minus: str
    lengths: str


BLOCKS = Glyphs(" ▁▂▃▄▅▆▇█", "┊", "±", "▏▎▍▌▋▊▉█")
ASCII = Glyphs(" _.-:=+*#", "|", "+/-", "#")
_SINGLE_CELLS = re.compile(f"[ -~{''.join(BLOCKS)}]*")


def cell_count(text: str) -> int:
    """How many cells text without styles takes."""
    if text.isascii() or _SINGLE_CELLS.fullmatch(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fitted(text: str, cells: int) -> str:
    """Text without styles, cut or padded to this many cells."""
    if _SINGLE_CELLS.fullmatch(text):
        return text[:cells].ljust(cells)
    from rich.cells import set_cell_size

    return set_cell_size(text, cells)


class Screen(NamedTuple):
    """What a terminal can show."""

    width: int = 80
    glyphs: Glyphs = BLOCKS
    coloured: bool = False

    def styled(self, text: str, style: str) -> str:
        """The text in one of the styles of `_STYLE_CODES`."""
        if not self.coloured or not text:
            return text
        return f"\x1b[{_STYLE_CODES[style]}m{text}\x1b[0m"

    def measure(self, text: str) -> int:
        """How many cells the text takes."""
        if self.coloured:
            text = _STYLE_ESCAPE.sub("", text)
        return cell_count(text)

    def labelled(self, figures: Iterable[tuple[str, str]]) -> list[str]:
        """Each figure as "label value"."""
        if not self.coloured:
            return [f"{label} {value}" for label, value in figures]
        return [f"{self.styled(label, 'dim')} {value}" for label, value in figures]

    def flow(self, items: Sequence[str], indent: str = _INDENT, gap: str = GAP) -> list[str]:
        """Lines of as many unbroken items as fit. `indent` is that of the first line."""
        if not items:
            return []
        line = indent + gap.join(items)
        if self.measure(line) <= self.width:
            return [line]
        lines = [indent + items[0]]
        used = self.measure(lines[0])
        for item in items[1:]:
            size = self.measure(item)
            used += len(gap) + size
            if used <= self.width:
                lines[-1] += gap + item
            else:
                lines.append(_INDENT + item)
                used = len(_INDENT) + size
        return lines

    def note_lines(self, notes: Sequence[str]) -> Iterator[str]:
        if notes:
            yield ""
        for note in notes:
            words = [self.styled(word, "yellow") for word in f"Note: {printable(note)}".split()]
            yield from self.flow(words, indent="", gap=" ")

    def paragraph(self, text: str, indent: str = "") -> list[str]:
        """Later lines are indented, and a word that would fit on none is broken."""
        # A character takes at most two cells.
        size = max((self.width - len(_INDENT)) // 2, 1)
        words = []
        for word in printable(text).split(" "):
            if cell_count(word) > self.width - len(_INDENT):
                words += [word[start : start + size] for start in range(0, len(word), size)]
            else:
                words.append(word)
        return self.flow(words, indent=indent, gap=" ")

    def upright_bars(self, counts: Iterable[float], tallest: float) -> list[str]:
        """A glyph for each count. Only a count of zero is blank."""
        heights = self.glyphs.heights
        levels = len(heights) - 1
        return [
            heights[round(levels * count / tallest) or 1] if count > 0 else " " for count in counts
        ]

    def histogram(self, bars: Bars, cells: int) -> str:
        """Bars as thick as `cells` allows, and outside those each tail behind a fence."""
        fractions = [bars.below, *bars.fractions, bars.above]
        first, *glyphs, last = self.upright_bars(fractions, max(fractions))
        thickness = min(max(cells // len(glyphs), 1), _THICKEST_BAR)
        chart = self.styled("".join([glyph * thickness for glyph in glyphs]), "green")
        fence = self.styled(self.glyphs.fence, "dim")
        if bars.has_tails[0]:
            chart = self.styled(first, "yellow") + fence + chart
        if bars.has_tails[1]:
            chart += fence + self.styled(last, "yellow")
        return chart

    def with_bar(self, label: str, count: float, tallest: float, room: int, style: str) -> str:
        """The label, and a level bar that would take `room` cells if the count were the tallest."""
        if count <= 0:
            return label
        lengths = self.glyphs.lengths
        parts = round(count / tallest * max(room, 1) * len(lengths))
        full, rest = divmod(max(parts, 1), len(lengths))
        bar = lengths[-1] * full
        if rest:
            bar += lengths[rest - 1]
        return f"{label} {self.styled(bar, style)}"
