"""A description as a flat table, with a record for each column of the whole and of each group."""

from __future__ import annotations

import decimal
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ogive.arrays.exact import ATTOSECONDS
from ogive.arrays.plain import plain_value
from ogive.report.view import ColumnView, DescriptionView, quantile_label

if TYPE_CHECKING:
    from ogive.tables.findings import Finding

# A "value" has the type of the column that is described, which differs from record to record.
FieldType = Literal["text", "integer", "float", "boolean", "value"]
Record = dict[str, Any]

_EXACT = decimal.Context(prec=60)


def fields(view: DescriptionView) -> dict[str, FieldType]:
    """cli/kinds.py knows a CSV file of ogive's by these names."""
    found: dict[str, FieldType] = {}
    if view.keys:
        found["is_group"] = "boolean"
        found |= {f"by_{key}": "text" for key in view.keys}
    found |= {"name": "text", "type": "text", "rows": "integer", "count": "integer"}
    found |= {"missing": "integer", "strays": "integer"}
    found |= {"distinct": "integer", "distinct_exact": "boolean"}
    found |= {"mean": "value", "std": "float", "min": "value"}
    found |= {quantile_label(q): "value" for q in view.quantiles}
    found |= {"max": "value", "rank_error": "float", "infinities": "integer"}
    found |= {"total_weight": "float", "zeros": "float", "fraction_true": "float"}
    found |= {"lengths_min": "integer", "lengths_mean": "float", "lengths_max": "integer"}
    found |= {"frequent_value": "text", "frequent_count": "float", "frequent_error": "float"}
    found |= {"frequent_concealed": "boolean", "finding": "text", "finding_message": "text"}
    return found


def records(view: DescriptionView) -> Iterator[Record]:
    """Values keep their dtypes. A figure that does not exist is absent, None or NaN."""
    findings = {finding.column: finding for finding in view.findings}
    for column in view.columns():
        yield _record(column, view.rows, findings.get(column.name)) | {"is_group": False}
    for group in view.groups():
        labels = {f"by_{key}": label for key, label in zip(view.keys, group.labels, strict=True)}
        for column in group.table.columns():
            yield _record(column, group.table.rows, None) | {"is_group": True} | labels


def _record(column: ColumnView, rows: int, finding: Finding | None) -> Record:
    record = {"rows": rows, "strays": 0, **column.brief_figures}
    for key, value in record.get("quantiles", {}).items():
        record[quantile_label(key)] = value
    for key, length in (record.get("lengths") or {}).items():
        record[f"lengths_{key}"] = length
    frequent = column.frequent()
    record["total_weight"] = frequent.total_weight
    record["frequent_concealed"] = frequent.is_concealed
    if commonest := column.commonest():
        value, count, error = commonest
        record["frequent_value"] = value if isinstance(value, str) else exact_text(value)
        record["frequent_count"] = count
        record["frequent_error"] = error
    if finding is not None:
        record["finding"] = finding.kind
        record["finding_message"] = finding.message
    return record


def is_absent(figure: Any) -> bool:
    return figure is None or bool(figure != figure)


def exact_text(value: Any) -> str:
    """A number or a time as the JSON spells it, and a duration's seconds with every digit."""
    if not isinstance(value, np.timedelta64):
        return str(plain_value(value))
    unit, count = np.datetime_data(value.dtype)
    attoseconds = int(value.astype(np.int64)) * count * ATTOSECONDS.get(unit, ATTOSECONDS["s"])
    return f"{_EXACT.divide(attoseconds, ATTOSECONDS['s']):f}"
