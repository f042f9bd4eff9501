"""What `ogive.check` returns."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from ogive._support import upward
from ogive._support.wording import counted
from ogive.gate.history import named
from ogive.tables.keys import Label, labels_in

TABLE_CHECKS = ("empty", "rows", "duplicates", "groups")
COLUMN_CHECKS = (
    *("columns", "type", "missing", "strays", "infinite", "stale", "range", "constant"),
    *("categories", "unique", "distinct", "frequency", "shape", "length"),
)


class Failure(NamedTuple):
    """`check` stays the same when the wording of `message` changes.

    Attributes:
        column: None for the whole table.
        group: None for all the rows, or else each key's value, which is None if it is missing.
    """

    column: str | None
    check: str
    message: str
    group: dict[str, str | None] | None = None

    @staticmethod
    def of(column: str | None, check: str, what: str) -> Failure:
        return Failure(column, check, what if column is None else f"{column}: {what}")

    def in_group(self, keys: tuple[str, ...], label: Label) -> Failure:
        group = dict(zip(keys, labels_in(label), strict=True))
        where = " and ".join(
            f"{key} is {'missing' if value is None else repr(value)}"
            for key, value in group.items()
        )
        return self._replace(message=f"{self.message} (where {where})", group=group)


@dataclasses.dataclass(frozen=True, repr=False)
class CheckResult:
    """It is true if it `passed`. `notes` say what was guessed, and what could not be checked."""

    failures: list[Failure]
    notes: list[str]
    rows: int
    columns: list[str]
    periods: int
    groups: int = 0

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def heading(self) -> str:
        verdict = "Passed" if self.passed else f"Failed {counted(len(self.failures), 'check')}"
        parts = [counted(self.rows, "row"), counted(len(self.columns), "column")]
        if self.groups:
            parts.append(counted(self.groups, "group"))
        against = named(self.periods) if self.periods else "the rules"
        return f"{verdict}: {', '.join(parts)}, against {against}"

    def to_dict(self) -> dict[str, Any]:
        """What `ogive check --json` prints."""
        return {
            "passed": self.passed,
            "failures": [failure._asdict() for failure in self.failures],
            "rows": self.rows,
            "columns": list(self.columns),
            "periods": self.periods,
            "groups": self.groups,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return upward.check_text(self)
