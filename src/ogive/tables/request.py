"""What is asked of a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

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

    def selection(self, schema: Schema) -> Selection:
        held = [*schema.names, *schema.leaves]
        present = set(held)
        for name in [*(self.columns or ()), self.weights, self.by]:
            if name is not None and name not in present:
                raise OgiveValueError(f"there is no column {name!r}; there are {listed(held)}")
        if not held:
            raise OgiveValueError("the table has no columns")
        return Selection(self.columns or held, self.weights, self.by)


def check_same_names(before: Sequence[str], now: Sequence[str]) -> None:
    """Refuse a part of a table whose columns are not those of the earlier parts."""
    earlier = set(before)
    present = set(now)
    faults = []
    if lacking := [name for name in before if name not in present]:
        faults.append(f"it lacks {listed(lacking)}")
    if added := [name for name in now if name not in earlier]:
        faults.append(f"it adds {listed(added)}")
    if faults:
        raise OgiveValueError(f"the columns differ from those before: {' and '.join(faults)}")
