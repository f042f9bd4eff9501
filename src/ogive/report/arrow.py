"""A description as an Arrow table, whose types do not depend on those of the data."""

from __future__ import annotations

import decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.report.records import exact_text, fields, is_absent, records
from ogive.report.view import DescriptionView

_TYPES = {"text": pa.string(), "integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


def description_table(view: DescriptionView) -> pa.Table:
    """A value that float64 cannot hold is null, and is spelled in a column such as `min_text`."""
    found = list(records(view))
    arrays = {}
    spelled = {}
    for name, kind in fields(view).items():
        figures = [None if is_absent(each.get(name)) else each[name] for each in found]
        if kind == "value":
            pairs = [_float_or_text(figure) for figure in figures]
            arrays[name] = pa.array([number for number, _ in pairs], pa.float64())
            spelled[f"{name}_text"] = pa.array([text for _, text in pairs], pa.string())
        elif kind == "float":
            numbers = [None if each is None else float(exact_text(each)) for each in figures]
            arrays[name] = pa.array(numbers, pa.float64())
        else:
            arrays[name] = pa.array(figures, _TYPES[kind])
    return pa.table(arrays | spelled)


def _float_or_text(value: Any) -> tuple[float | None, str | None]:
    if value is None:
        return None, None
    if isinstance(value, float | np.floating):
        return float(value), None
    text = exact_text(value)
    if isinstance(value, np.datetime64):
        return None, text
    number = float(text)
    if isinstance(value, np.timedelta64):
        is_held = decimal.Decimal(repr(number)) == decimal.Decimal(text)
    else:
        is_held = number == int(value)
    return (number, None) if is_held else (None, text)
