"""What `ogive sizes` prints: a chart, JSON or Prometheus text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ogive._support.wording import counted, printable
from ogive.metrics.sizes.gauges import Gauge, IntervalCollector, exposition
from ogive.report.screen import Screen

if TYPE_CHECKING:
    from ogive.metrics.sizes.tree import Tree

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_QUANTILES = {"min": 0.0, "p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
_MOST_FAULTS = 5
_LONGEST_PATH = 200


def size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    scaled = size / 1024**power
    return f"{scaled:{'.3g' if scaled < 100 else '.0f'}} {_UNITS[power]}"


def notes(tree: Tree) -> list[str]:
    """What the counts leave out, or may have twice."""
    others = [
        counted(number, kind)
        for number, kind in (
            (tree.symbolic_links, "symbolic link"),
            (tree.special, "special file"),
            (tree.mount_points, "mount point"),
        )
        if number
    ]
    said = []
    if others:
        said.append(f"Not followed or counted: {', '.join(others)}.")
    if tree.hard_linked:
        linked = counted(tree.hard_linked, "file has", "files have")
        said.append(f"{linked} other hard links; each name in the tree counts as a file.")
    if tree.vanished:
        said.append(f"{counted(tree.vanished, 'entry', 'entries')} vanished during the walk.")
    return said + fault_notes(tree)


def fault_notes(tree: Tree) -> list[str]:
    said = []
    for path, cause in tree.faults[:_MOST_FAULTS]:
        if len(path) > _LONGEST_PATH:
            path = f"{path[: _LONGEST_PATH // 2]}...{path[-_LONGEST_PATH // 2 :]}"
        said.append(f"Could not read {path}: {cause}.")
    if (more := tree.unreadable - len(said)) > 0:
        said.append(f"Could not read {counted(more, 'more entry', 'more entries')}.")
    return said


def to_dict(tree: Tree) -> dict[str, Any]:
    counts = ("hard_linked", "symbolic_links", "special", "mount_points", "vanished", "unreadable")
    return {
        "path": tree.path,
        "files": tree.histogram.count,
        "bytes": tree.total_bytes,
        "folders": tree.folders,
        "ranges": tree.histogram.to_dict(),
        "quantiles": {f"{_QUANTILES[name]:g}": size for name, size in _quantiles(tree).items()},
        "rank_error": tree.sketch.rank_error,
        **{name: getattr(tree, name) for name in counts},
        "errors": [{"path": path, "error": cause} for path, cause in tree.faults],
    }


def to_prometheus(tree: Tree) -> str:
    labels = {"path": tree.path}
    ranges = IntervalCollector("ogive_files_size_distribution", "Files by size.", labels)
    totals = [
        Gauge("ogive_files_bytes", "The sum of the files' sizes.", [(labels, tree.total_bytes)]),
        Gauge("ogive_files_unreadable", "Entries that were not read.", [(labels, tree.unreadable)]),
    ]
    return ranges.add(tree.histogram).to_text() + exposition(totals)


def lines(tree: Tree, screen: Screen) -> Iterator[str]:
    path = screen.styled(printable(tree.path), "bold cyan")
    held = f"{counted(tree.histogram.count, 'file')} in {counted(tree.folders, 'folder')}"
    yield from screen.flow([path, f"{held}, {size_text(tree.total_bytes)}"], indent="")
    if tree.histogram.count:
        yield from _chart(tree, screen)
        figures = [(name, size_text(size)) for name, size in _quantiles(tree).items()]
        yield from screen.flow(screen.labelled(figures))
    yield from screen.note_lines(notes(tree))


def _quantiles(tree: Tree) -> dict[str, int]:
    if not tree.sketch.count:
        return {}
    return dict(zip(_QUANTILES, tree.sketch.quantile([*_QUANTILES.values()]).tolist(), strict=True))


def _chart(tree: Tree, screen: Screen) -> Iterator[str]:
    histogram = tree.histogram
    slots = zip(histogram._table, histogram.to_slots(), histogram._overlaps(), strict=True)
    rows = [(int(row.low), count) for row, count, overlaps in slots if not overlaps]
    ends = [f"to {size_text(low):>7}" for low, _ in rows[1:]] + ["or more"]
    tallest = max(count for _, count in rows)
    count_size = len(f"{tallest:,}")
    for (low, count), end in zip(rows, ends, strict=True):
        start = f"  {size_text(low):>7} {end:<10}  {count:>{count_size},}"
        yield screen.with_bar(start, count, tallest, screen.width - len(start) - 2, "green")
