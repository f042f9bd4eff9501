"""Views as plain data that strict JSON can hold, and as JSON.

A document is a dict of plain data, in which a generator may stand for a list.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from types import GeneratorType
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive._support.notes import Audience
from ogive.arrays.plain import plain_value
from ogive.report.view import DescriptionView, HistView

if TYPE_CHECKING:
    from ogive.tables.description import Description

Document = dict[str, Any]

_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)
_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_HIST_FIGURES = ("name", "type", "count", "missing", "strays", "frequent")


def description_dict(description: Description, quantiles: Sequence[float]) -> dict[str, Any]:
    """As the command prints it, notes included."""
    notes = description.notes_for(Audience.COMMAND_LINE)
    return _filled(description_document(DescriptionView(description, quantiles, notes)))


def description_document(view: DescriptionView) -> Document:
    """cli/kinds.py knows a file of ogive's by the first two keys."""
    findings = [finding._asdict() for finding in view.findings]
    document = {"rows": view.rows, "findings": findings} | _table(view) | {"notes": view.notes}
    if view.by is not None:
        document["by"] = plain(view.by)
        document["groups"] = (
            {"value": plain(group.label)} | _table(group.table) for group in view.groups()
        )
    return document


def _table(view: DescriptionView) -> Document:
    return {
        "rows": view.rows,
        "columns": (plain(column.all_figures()) for column in view.columns()),
    }


def hist_document(view: HistView) -> Document:
    figures = view.column.all_figures()
    document = {name: plain(figures[name]) for name in _HIST_FIGURES if name in figures}
    if view.column.type != "text":
        document["edges"] = plain(view.edges)
        document["counts"] = [_integer_if_exact(count) for count in view.counts]
        document["below"] = _integer_if_exact(view.below)
        document["above"] = _integer_if_exact(view.above)
        document["error"] = _integer_if_exact(view.error)
    document["notes"] = view.notes
    return document


def _integer_if_exact(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(weight)


def plain(figure: Any) -> Any:
    """The commonest cases come first, since a wide table has millions of figures."""
    if type(figure) in _PLAIN_TYPES:
        return figure
    if isinstance(figure, float) and math.isfinite(figure):
        return float(figure)
    if type(figure) is np.int64:
        return int(figure)
    if isinstance(figure, (list, tuple)):
        return [plain(value) for value in figure]
    if isinstance(figure, dict):
        return {key: plain(value) for key, value in figure.items()}
    if isinstance(figure, np.ndarray):
        return _plain_array(figure)
    if isinstance(figure, str):
        return str(figure)
    return plain_value(figure)


def _plain_array(array: np.ndarray[Any, Any]) -> Any:
    kind = array.dtype.kind
    if kind in "iu" or (kind == "f" and np.isfinite(array).all()):
        return array.tolist()
    return [plain(value) for value in array]


def _filled(document: Document) -> dict[str, Any]:
    """The document with a list for each generator."""
    return {
        key: [_filled(item) for item in value] if isinstance(value, GeneratorType) else value
        for key, value in document.items()
    }


def json_pieces(document: Document) -> Iterator[str]:
    """The document as one line of JSON, with a generator's items made and encoded one by one."""
    if GeneratorType not in map(type, document.values()):
        yield _ENCODER.encode(document)
        return
    before_key = "{"
    for key, value in document.items():
        yield f"{before_key}{_ENCODER.encode(key)}: "
        before_key = ", "
        if isinstance(value, GeneratorType):
            yield from _list_pieces(value)
        else:
            yield _ENCODER.encode(value)
    yield "}"


def _list_pieces(documents: Iterator[Document]) -> Iterator[str]:
    yield "["
    for index, document in enumerate(documents):
        if index:
            yield ", "
        yield from json_pieces(document)
    yield "]"
