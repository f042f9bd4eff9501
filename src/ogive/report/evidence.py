"""What `ogive bins fit --target` prints."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ogive._support.wording import percent, printable
from ogive.binning.bins import ColumnBins
from ogive.binning.evidence import BinEvidence, ColumnEvidence, Evidence
from ogive.report.hist import count_text, edge_text
from ogive.report.screen import GAP, Screen, cell_count, fitted


def evidence_document(evidence: Evidence, notes: Sequence[str]) -> dict[str, object]:
    columns = [each.column.to_dict() | each.to_dict() for each in evidence.ranked()]
    return {"target": evidence.target_dict(), "columns": columns, "notes": list(notes)}


def evidence_lines(evidence: Evidence, screen: Screen) -> Iterator[str]:
    """The ranking, and then each column's bins in that order."""
    event = printable(f"{evidence.target} = {evidence.event}")
    rate = percent(evidence.events / evidence.total)
    counts = f"{count_text(evidence.events)} of {count_text(evidence.total)} ({rate})"
    yield screen.styled(f"The event is {event}, in {counts}", "bold")
    yield "A positive weight of evidence (WoE) means more events than that."
    yield ""
    ranked = evidence.ranked()
    ranking = [
        (printable(each.column.name), f"{each.information_value:.4f}", f"{len(each.bins):,}")
        for each in ranked
    ]
    yield from _aligned([("column", "information value", "bins"), *ranking], "", screen)
    for each in ranked:
        yield ""
        yield screen.styled(printable(each.column.name), "bold cyan")
        yield from _aligned([("bin", "count", "rate", "WoE"), *_bin_rows(each)], GAP, screen)


def _bin_rows(evidence: ColumnEvidence) -> Iterator[tuple[str, ...]]:
    for label, each in zip(_bin_labels(evidence.column), evidence.bins, strict=True):
        yield label, *_figures(each)
    if evidence.missing.total:
        yield "missing", *_figures(evidence.missing)


def _figures(evidence: BinEvidence) -> tuple[str, str, str]:
    if evidence.rate is None:
        return "0", "-", "-"
    rate = percent(evidence.rate) if evidence.rate else "0%"
    return count_text(evidence.total), rate, f"{evidence.woe:+.3f}"


def _bin_labels(column: ColumnBins) -> list[str]:
    if column.medians.dtype.kind == "b":
        return ["true" if value else "false" for value in column.medians]
    if not column.cuts.size:
        return ["any value"] * column.medians.size
    # The digits that a narrow float prints with, which are fewer than float64's.
    cuts = [
        edge_text(float(str(cut)) if isinstance(cut, np.floating) else cut) for cut in column.cuts
    ]
    between = [f"{low} to {high}" for low, high in itertools.pairwise(cuts)]
    return [f"below {cuts[0]}", *between, f"from {cuts[-1]}"]


def _aligned(rows: Sequence[Sequence[str]], indent: str, screen: Screen) -> Iterator[str]:
    """The first row has the headings. The first column is set to the left."""
    first, *sizes = (max(map(cell_count, column)) for column in zip(*rows, strict=True))
    for place, (label, *figures) in enumerate(rows):
        line = indent + GAP.join([fitted(label, first), *map(str.rjust, figures, sizes)])
        yield line if place else screen.styled(line, "dim")
