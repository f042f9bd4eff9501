"""Which of a table's columns are wanted, by name or by pattern."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.wording import listed, no_column

# A bracket starts a set only if it is closed, with something between.
_WILDCARD = re.compile(r"[*?]|\[.+\]", re.DOTALL)
_STEP_INSIDE = re.compile(r"[.\[]")


class LateNameError(OgiveValueError):
    """Columns were skipped for matching what only later proved to be a column's own name."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = frozenset(names)

    @staticmethod
    def of(names: Sequence[str]) -> LateNameError:
        escaped = re.sub(r"[*?\[]", r"[\g<0>]", names[0])
        message = (
            f"{names[0]!r} is a column's name in only some of the data, and a pattern in the rest; "
            f"to exclude that column alone, write {escaped!r}"
        )
        return LateNameError(message, names)


class ColumnChoice(NamedTuple):
    """`columns` is empty if all are wanted. Those that are `known` to be names are no patterns."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    known: frozenset[str] = frozenset()

    def is_pattern(self, entry: str) -> bool:
        return entry not in self.known and _WILDCARD.search(entry) is not None

    @property
    def names_every_column(self) -> bool:
        """Whether the wanted columns can be listed without seeing the table."""
        return bool(self.columns) and not any(map(self.is_pattern, self.columns))

    def knowing(self, held: Iterable[str]) -> ColumnChoice:
        """With no pattern that is the name of one of these columns."""
        named = {*self.columns, *self.exclude}.intersection(held)
        return self._replace(known=self.known | named)

    def takes(self, name: str) -> bool:
        is_wanted = not self.columns or self._covers(self.columns, name)
        return is_wanted and not self._covers(self.exclude, name)

    def among(self, names: Sequence[str], leaves: Sequence[str] = ()) -> list[str]:
        """The wanted ones of these. The `leaves` inside an excluded column are excluded too."""
        held = dict.fromkeys([*names, *leaves])
        choice = self.knowing(held)
        wanted = choice._matches(self.columns, held) if self.columns else held
        if not self.exclude:
            return list(wanted)
        excluded = choice._matches(self.exclude, held)
        inside = {leaf for leaf in leaves if any(each in excluded for each in _parents(leaf))}
        return [name for name in wanted if name not in excluded and name not in inside]

    def check(self, names: Sequence[str], leaves: Sequence[str] = (), where: str = "") -> None:
        """Refuse an entry that fits none of these columns, and a choice that leaves none."""
        held = dict.fromkeys([*names, *leaves])
        choice = self.knowing(held)
        for entry in (*self.columns, *self.exclude):
            if choice._matches([entry], held):
                continue
            if choice.is_pattern(entry):
                raise OgiveValueError(
                    f"no column{where} matches {entry!r}; there are {listed(held)}"
                )
            raise OgiveValueError(no_column(entry, held, where))
        if self.exclude and not self.among(names, leaves):
            raise OgiveValueError("every column is excluded")

    def mistaken_for_patterns(self, lacking: Collection[str], chosen: Sequence[str]) -> list[str]:
        """The excluded names that, in rows `lacking` them, shut out one of the `chosen` columns."""
        return [
            entry
            for entry in self.exclude
            if entry in lacking and any(self._covers([entry], name) for name in chosen)
        ]

    def _covers(self, entries: Sequence[str], name: str) -> bool:
        patterns = filter(self.is_pattern, entries)
        return name in entries or any(fnmatch.fnmatchcase(name, each) for each in patterns)

    def _matches(self, entries: Sequence[str], held: Collection[str]) -> dict[str, None]:
        """In the order of the entries, and for each pattern in that of the table."""
        found: dict[str, None] = {}
        for entry in entries:
            if self.is_pattern(entry):
                found |= {name: None for name in held if fnmatch.fnmatchcase(name, entry)}
            elif entry in held:
                found[entry] = None
        return found


def _parents(leaf: str) -> list[str]:
    return [leaf[: step.start()] for step in _STEP_INSIDE.finditer(leaf)]


class Side(NamedTuple):
    """One of two tables that are compared: the columns that it has, and those that were read."""

    names: Sequence[str]
    leaves: Sequence[str]
    read: Sequence[str]


def compared_names(
    choice: ColumnChoice, sides: Sequence[Side], where: str = " in either"
) -> list[str]:
    """A pattern, or a name to exclude, need fit only one of the sides."""
    names = list(dict.fromkeys(name for side in sides for name in side.names))
    leaves = list(dict.fromkeys(leaf for side in sides for leaf in side.leaves))
    choice.check(names, leaves, where)
    read = {name for side in sides for name in side.read}
    chosen = choice.among(names, leaves)
    for side in sides:
        held = {*side.names, *side.leaves}
        skipped = list(held.intersection(chosen).difference(side.read))
        if late := choice.mistaken_for_patterns({*names, *leaves} - held, skipped):
            raise LateNameError.of(late)
    return [name for name in chosen if name in read]
