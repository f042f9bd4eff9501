"""What `ogive bins fit` prints."""

from __future__ import annotations

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from ogive._support.wording import printable
from ogive.binning.bins import Bins
from ogive.tables.description import Description


def bins_document(bins: Bins, described: Description, notes: Sequence[str]) -> dict[str, object]:
    columns = [each.to_dict() | {"missing": described[each.name].missing} for each in bins.columns]
    return {"columns": columns, "notes": list(notes)}


def render(bins: Bins, described: Description) -> Table:
    """A row for each binned column."""
    table = Table(box=None, pad_edge=False)
    table.add_column("column", overflow="fold")
    for heading in ("bins", "missing", "rank error"):
        table.add_column(heading, justify="right")
    for column in bins.columns:
        table.add_row(
            Text(printable(column.name)),
            f"{column.medians.size:,}",
            f"{described[column.name].missing:,}",
            f"{column.rank_error:.2g}" if column.rank_error else "exact",
        )
    return table
