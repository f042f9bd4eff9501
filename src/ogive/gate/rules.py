"""What a person has laid down for a table, in TOML. docs/check.md lists the keys."""

from __future__ import annotations

import dataclasses
import datetime
import os
from collections.abc import Collection, Mapping
from typing import Any

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.wording import listed, no_column
from ogive.formats import urls
from ogive.gate.result import COLUMN_CHECKS, TABLE_CHECKS

Bound = int | float | datetime.date

_TYPES = ("number", "integer", "float", "boolean", "datetime", "duration", "text")
_MOST_BYTES = 1 << 24


@dataclasses.dataclass(frozen=True)
class ColumnRules:
    type: str | None = None
    min: Bound | None = None
    max: Bound | None = None
    allowed: list[str | int | float | bool] | None = None
    max_missing: float | None = None
    unique: bool | None = None
    skip: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True)
class Rules:
    ignore: tuple[str, ...] = ()
    skip: frozenset[str] = frozenset()
    min_rows: int | None = None
    max_rows: int | None = None
    columns: Mapping[str, ColumnRules] = dataclasses.field(default_factory=dict)
    label: str = "rules"

    def of(self, name: str) -> ColumnRules:
        return self.columns.get(name, _NONE)

    @property
    def states_anything(self) -> bool:
        return bool(self.columns) or (self.min_rows, self.max_rows) != (None, None)

    def check_names(self, held: Collection[str]) -> None:
        for name in self.columns:
            if name not in held:
                raise OgiveValueError(f"{self.label}: {no_column(name, held)}")


_NONE = ColumnRules()


def read_rules(source: object) -> Rules:
    """From a path, or from a mapping such as `tomllib` gives."""
    if source is None:
        return Rules()
    if isinstance(source, Mapping):
        with prefixed("rules"):
            return _rules(source, "rules")
    if not isinstance(source, str | os.PathLike):
        raise OgiveTypeError(f"rules must be a path or a mapping, not {type(source).__name__}")
    import tomllib

    path = urls.resolved(os.fsdecode(source))
    with prefixed(urls.shown(path)):
        with urls.reading(path) as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise OgiveValueError("this is too large for a file of rules")
        try:
            document = tomllib.loads(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise OgiveValueError("rules must be saved as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise OgiveValueError(f"this is not TOML: {error}") from None
        return _rules(document, urls.shown(path))


def _rules(document: Mapping[str, Any], label: str) -> Rules:
    _check_keys(document, ("ignore", "skip", "rows", "columns"))
    with prefixed("[rows]"):
        rows = document.get("rows", {})
        _check_keys(rows, ("min", "max"))
        fewest, most = _bounds(rows, (int,), "an integer")
    columns = {}
    for name, own in (_value(document, "columns", (dict,), "a table") or {}).items():
        with prefixed(f"column {name!r}"):
            columns[name] = _column_rules(own)
    ignore = tuple(_list(document, "ignore", (str,), "names") or ())
    # An empty table never passes.
    skip = _skipped(document, TABLE_CHECKS[1:] + COLUMN_CHECKS)
    return Rules(ignore, skip, fewest, most, columns, label)


def _column_rules(table: Mapping[str, Any]) -> ColumnRules:
    _check_keys(table, [field.name for field in dataclasses.fields(ColumnRules)])
    kind = _value(table, "type", (str,), "text")
    if kind not in (None, *_TYPES):
        raise OgiveValueError(f"there is no type {kind!r}; there are {listed(_TYPES)}")
    low, high = _bounds(table, (int, float, datetime.date), "a number or a date, without quotes")
    max_missing = _value(table, "max_missing", (int, float), "a number")
    if max_missing is not None and not 0 <= max_missing <= 1:
        raise OgiveValueError(f"max_missing is a fraction from 0 to 1, not {max_missing}")
    return ColumnRules(
        kind,
        low,
        high,
        _list(table, "allowed", (str, int, float, bool), "texts or numbers"),
        max_missing,
        _value(table, "unique", (bool,), "true or false"),
        _skipped(table, COLUMN_CHECKS),
    )


def _check_keys(table: object, known: Collection[str]) -> None:
    if not isinstance(table, Mapping):
        raise OgiveValueError(f"this must be a table with the keys {listed(known)}, not {table!r}")
    for key in table:
        if key not in known:
            raise OgiveValueError(f"there is no key {key!r}; there are {listed(known)}")


def _is_one_of(value: object, types: tuple[type, ...]) -> bool:
    if isinstance(value, bool):
        return bool in types
    return isinstance(value, types) and value == value


def _value(table: Mapping[str, Any], key: str, types: tuple[type, ...], wanted: str) -> Any:
    value = table.get(key)
    if value is not None and not _is_one_of(value, types):
        raise OgiveValueError(f"{key} must be {wanted}, not {value!r}")
    return value


def _list(table: Mapping[str, Any], key: str, types: tuple[type, ...], wanted: str) -> Any:
    values = _value(table, key, (list, tuple), f"a list of {wanted}")
    for value in values or ():
        if not _is_one_of(value, types):
            raise OgiveValueError(f"{key} must be a list of {wanted}, but holds {value!r}")
    return values


def _bounds(table: Mapping[str, Any], types: tuple[type, ...], wanted: str) -> tuple[Any, Any]:
    low = _value(table, "min", types, wanted)
    high = _value(table, "max", types, wanted)
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise OgiveValueError(f"min is {low}, which is above max, {high}")
    return low, high


def _skipped(table: Mapping[str, Any], known: Collection[str]) -> frozenset[str]:
    names = _list(table, "skip", (str,), "checks") or ()
    for name in names:
        if name not in known:
            raise OgiveValueError(f"there is no check {name!r} to skip; there are {listed(known)}")
    return frozenset(names)
