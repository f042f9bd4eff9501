"""`ogive hist --by`: each group's counts in the same bins, as JSON and as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ogive._support.wording import counted, percent, printable
from ogive.readers.parts import TEXT
from ogive.report.hist import bin_labels, count_text
from ogive.report.screen import Screen, cell_count, fitted
from ogive.tables.hist import ColumnHistogram, GroupHistogram


class GroupCounts(NamedTuple):
    """`counts` has one for each bin, or for each of the column's commonest values."""

    group: GroupHistogram
    counts: list[float]
    error: float


class GroupedHistView:
    """For text, it has the `most` commonest values of the whole column."""

    def __init__(self, found: ColumnHistogram, most: int, notes: Sequence[str]) -> None:
        self.found = found
        self.is_text = found.column.type == TEXT
        self.values = [value for value, _ in found.column.frequent(most)] if self.is_text else []
        self.groups = [self._counted(group) for group in found.groups]
        self.notes = list(notes)

    def _counted(self, group: GroupHistogram) -> GroupCounts:
        if not self.is_text:
            return GroupCounts(group, group.counts.tolist(), group.error)
        if not group.column.count:
            return GroupCounts(group, [0] * len(self.values), 0)
        known = dict(group.column.frequent(group.column.count))
        counts = [known.get(value, 0) for value in self.values]
        error = group.column.frequent_error
        return GroupCounts(group, counts, error if error > 0 else 0)

    def heading(self, group: GroupHistogram) -> str:
        labels = group.label if isinstance(group.label, tuple) else (group.label,)
        conditions = [
            f"{key} is missing" if label is None else f"{key} = {label}"
            for key, label in zip(self.found.keys, labels, strict=True)
        ]
        heading = f"{', '.join(conditions)}: {counted(group.column.count, 'value')}"
        if group.column.missing:
            heading += f", {group.column.missing:,} missing"
        if group.column.strays:
            heading += f", {group.column.strays:,} stray"
        return heading


def group_fields(view: GroupedHistView) -> dict[str, object]:
    """What the groups add to the column's own JSON."""
    keys = view.found.keys
    return {
        "by": keys[0] if len(keys) == 1 else list(keys),
        "groups": [_group_document(each, view.is_text) for each in view.groups],
    }


def _group_document(counted: GroupCounts, is_text: bool) -> dict[str, object]:
    group = counted.group
    document: dict[str, object] = {
        "value": list(group.label) if isinstance(group.label, tuple) else group.label,
        "rows": group.rows,
        "count": group.column.count,
        "missing": group.column.missing,
    }
    if group.column.strays:
        document["strays"] = group.column.strays
    document["counts"] = list(map(_plain_count, counted.counts))
    if not is_text:
        document["below"] = _plain_count(group.below)
        document["above"] = _plain_count(group.above)
    document["error"] = _plain_count(counted.error)
    return document


def _plain_count(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(weight)


def grouped_hist_lines(view: GroupedHistView, screen: Screen) -> Iterator[str]:
    """Every group has the same lines, and a bar's length means the same count in all."""
    found = view.found
    name = screen.styled(printable(found.column.name), "bold cyan")
    by = f"{counted(len(view.groups), 'group')} by {printable(', '.join(found.keys))}"
    kind = screen.styled(found.column.type, "dim")
    yield from screen.flow([name, kind, counted(found.column.count, "value"), by], indent="")
    labels = _labels(view, screen)
    rows = [_weights(view, each) for each in view.groups]
    tallest = max((max(weights, default=0) for weights in rows), default=0)
    count_size = max((len(count_text(weight)) for each in rows for weight in each), default=0)
    for each, weights in zip(view.groups, rows, strict=True):
        yield ""
        yield screen.styled(printable(view.heading(each.group)), "bold")
        total = each.group.column.total_weight
        if not total > 0:
            continue
        for (label, style), weight in zip(labels, weights, strict=True):
            start = f"  {label}  {count_text(weight):>{count_size}}"
            if weight:
                start += f" {percent(weight / total):>6}"
            room = screen.width - cell_count(start) - 1
            yield screen.with_bar(start, weight, tallest, room, style)
    notes = list(view.notes)
    error = max((each.error for each in view.groups), default=0)
    if view.is_text and error > 0:
        notes.append(f"The counts are approximate: low by up to {error:.3g}.")
    yield from screen.note_lines(notes)


def _labels(view: GroupedHistView, screen: Screen) -> list[tuple[str, str]]:
    """Each line's, all equally long, with the style of its bar."""
    found = view.found
    if found.edges.size:
        texts = bin_labels(found.edges, found.plain_edges())
        most = max(map(len, [*texts, "below"]))
    else:  # text may be cut short, but an edge may not
        texts = list(map(printable, view.values))
        most = screen.width // 2
    labels = [(text, "green") for text in texts]
    if found.below:
        labels.insert(0, ("below", "yellow"))
    if found.above:
        labels.append(("above", "yellow"))
    size = min(max((cell_count(text) for text, _ in labels), default=0), most)
    return [(_in_cells(text, size), style) for text, style in labels]


def _in_cells(text: str, size: int) -> str:
    if cell_count(text) > size:
        return fitted(text, size - len("...")) + "..."
    return fitted(text, size)


def _weights(view: GroupedHistView, counted: GroupCounts) -> list[float]:
    below = [counted.group.below] if view.found.below else []
    above = [counted.group.above] if view.found.above else []
    return [*below, *counted.counts, *above]
