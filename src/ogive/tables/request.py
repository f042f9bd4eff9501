"""What is asked of a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive._support.wording import listed
from ogive.distributions.sketch import QuantileSketch
from ogive.readers.options import ReadOptions
from ogive.readers.protocols import Schema, Selection


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `ogive.describe`. `weights` is the name of a column."""

    columns: Sequence[str] | None = None
    weights: str | None = None
    by: str | None = None
    epsilon: float = 0.001
    threads: int | None = None
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    has_array_of_weights: bool = False

    def __post_init__(self) -> None:
        check_threads(self.threads)
        if not isinstance(self.by, str | None):
            raise OgiveTypeError(f"by must be the name of a column, not {type(self.by).__name__}")
        object.__setattr__(self, "epsilon", QuantileSketch(self.epsilon).epsilon)
        if self.columns is not None:
            given = [self.columns] if isinstance(self.columns, str) else self.columns
            object.__setattr__(self, "columns", tuple(dict.fromkeys(map(str, given))))
            if not self.columns:
                raise OgiveValueError("columns must name at least one column")

    @property
    def weighted_by(self) -> str | None:
        """The name of the column of weights; "" for an array of them."""
        return "" if self.has_array_of_weights else self.weights

    def without_groups(self) -> Request:
        return dataclasses.replace(self, by=None)

    def check_columns(self, whole: Schema) -> None:
        """Refuse any name that none of the table's files has."""
        check_present([*(self.columns or ()), self.weights, self.by, *self.options.types], whole)
        if not whole.names:
            raise OgiveValueError("the table has no columns")

    def selection(self, schema: Schema) -> Selection:
        """What to read of one file, which may lack any column but the weights."""
        needs_rows = self.by is not None or self.weighted_by is not None
        if schema.is_open:
            names = self.columns or ()
            return Selection(names, self.weights, self.by, not names, not needs_rows)
        check_present([self.weights], schema)
        held = [*schema.names, *schema.leaves]
        present = set(held)
        # Its rows count even if it has none of the columns.
        names = [name for name in self.columns or held if name in present] or held[:1]
        by = self.by if self.by in present else None
        return Selection(names, self.weights, by, takes_tallies=not needs_rows)


def check_present(names: Iterable[str | None], schema: Schema) -> None:
    present = {*schema.names, *schema.leaves}
    for name in names:
        if name is not None and name not in present:
            held = [each for each in (*schema.names, *schema.leaves) if each not in schema.spare]
            raise OgiveValueError(f"there is no column {name!r}; there are {listed(held)}")


def check_same_names(before: Sequence[str], now: Sequence[str]) -> None:
    """Refuse a result whose columns are not those of the one that it is merged into."""
    earlier = set(before)
    present = set(now)
    faults = []
    if lacking := [name for name in before if name not in present]:
        faults.append(f"it lacks {listed(lacking)}")
    if added := [name for name in now if name not in earlier]:
        faults.append(f"it adds {listed(added)}")
    if faults:
        raise OgiveValueError(f"the columns differ from those before: {' and '.join(faults)}")
