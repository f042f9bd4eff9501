"""Widths, colours and styles are found without Rich, and agree with it."""

import os
import pty
import termios

import pytest
from rich.cells import cell_len, set_cell_size
from rich.style import Style

from ogive.cli import display
from ogive.report.screen import BLOCKS, Screen, cell_count, fitted

VARIABLES = ["COLUMNS", "FORCE_COLOR", "NO_COLOR", "TERM", "TTY_COMPATIBLE"]


@pytest.mark.parametrize(
    ("on_terminal", "settings", "width", "coloured"),
    [
        (True, {}, 120, True),
        (True, {"COLUMNS": "50"}, 50, True),
        (True, {"COLUMNS": "0"}, 120, True),
        (True, {"NO_COLOR": "1"}, 120, False),
        (True, {"TERM": "dumb"}, 80, False),
        (True, {"TTY_COMPATIBLE": "0"}, 120, False),
        (False, {}, 80, False),
        (False, {"FORCE_COLOR": "1"}, 80, True),
        (False, {"FORCE_COLOR": "1", "TERM": "dumb"}, 80, False),
    ],
)
def test_width_and_colour(on_terminal, settings, width, coloured, monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(writer, (24, 120))
    with open(reader, "rb"), open(writer, "w") as stream, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", stream)
        patch.setattr(display, "_STANDARD_DESCRIPTORS", [writer])
        assert (display.width(), display.has_colour()) == (width, coloured)


@pytest.mark.parametrize(
    "text", ["", "plain", "".join(BLOCKS), "宽 █", "e\N{COMBINING ACUTE ACCENT}"]
)
def test_cells(text):
    assert cell_count(text) == cell_len(text)
    for cells in (0, 1, 3, 30):
        assert fitted(text, cells) == set_cell_size(text, cells)


@pytest.mark.parametrize(
    "style", ["bold", "dim", "underline", "green", "yellow", "cyan", "bold cyan"]
)
def test_styles(style):
    for text in ("", "x"):
        assert Screen(coloured=True).styled(text, style) == Style.parse(style).render(text)
