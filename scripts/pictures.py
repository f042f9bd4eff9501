"""Draws the pictures in docs/images: a page that ogive wrote, and a chart of its speed."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
COLUMNS = "year,month,dep_time,dep_delay,arr_delay,carrier,origin,dest,distance,time_hour"
QUIET_BROWSER = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
]


def photograph_page() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        table = ROOT / "examples" / "flights.csv"
        describe = [sys.executable, "-m", "ogive", table, "--columns", COLUMNS, "--html", page]
        subprocess.run(describe, check=True, stdout=subprocess.DEVNULL)
        browser = ["chromium", *QUIET_BROWSER, f"--user-data-dir={folder}/profile"]
        if os.geteuid() == 0:
            browser.append("--no-sandbox")  # Chromium will not start as root otherwise
        picture = ["--window-size=1000,640", f"--screenshot={IMAGES / 'page.png'}"]
        subprocess.run([*browser, *picture, page.as_uri()], check=True, capture_output=True)


def table_ratios() -> dict[str, float]:
    """From the page on performance, so that the chart cannot disagree with it."""
    text = (ROOT / "docs" / "performance.md").read_text()
    section = text.partition("## Describing a table")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\S+)` \|.* \| ([\d.]+)x \|", section, re.M)
    return {name: float(ratio) for name, ratio in sorted(rows, key=lambda row: float(row[1]))}


def draw_speed() -> None:
    ratios = table_ratios()
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    colours = ["#2f7ed8" if ratio >= 1 else "#e0752d" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), list(ratios.values()), color=colours)
    axes.bar_label(bars, fmt="{:.2f}x", padding=-36, color="white")
    axes.axvline(1, color="#888888", linewidth=1, zorder=0)
    axes.set_xlabel("Speed of ogive describe over that of the fastest of polars, DuckDB and pandas")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(IMAGES / "speed.png", dpi=110)


if __name__ == "__main__":
    photograph_page()
    draw_speed()
