"""What is asked of a table."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive._support.wording import listed, no_column
from ogive.distributions.sketch import QuantileSketch
from ogive.readers.options import ReadOptions
from ogive.readers.peeking import EmptyFileError
from ogive.readers.protocols import Schema, Selection
from ogive.tables.choosing import ColumnChoice
from ogive.tables.periods import Grouping


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `ogive.describe`. `weights` is the name of a column.

    Attributes:
        known_names: Those of the `columns` and of `exclude` that are certainly no patterns.
        is_one_side: Whether another table is compared with this, and may have what this lacks.
        is_by_target: Whether `by` is a target, which may have only two values.
    """

    columns: Sequence[str] | None = None
    weights: str | None = None
    by: Sequence[str] | None = None
    epsilon: float = 0.001
    threads: int | None = None
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    has_array_of_weights: bool = False
    exclude: Sequence[str] | None = None
    known_names: frozenset[str] = frozenset()
    is_one_side: bool = False
    is_by_target: bool = False

    def __post_init__(self) -> None:
        check_threads(self.threads)
        object.__setattr__(self, "by", _checked_keys(self.by) or None)
        object.__setattr__(self, "epsilon", QuantileSketch(self.epsilon).epsilon)
        if self.columns is not None:
            object.__setattr__(self, "columns", _names(self.columns, "columns"))
            if not self.columns:
                raise OgiveValueError("columns must name at least one column")
        if self.exclude is not None:
            object.__setattr__(self, "exclude", _names(self.exclude, "exclude"))

    @property
    def keys(self) -> tuple[str, ...]:
        """What groups the rows: columns' names, each perhaps with a period."""
        return tuple(self.by or ())

    @property
    def grouped_by(self) -> str | tuple[str, ...] | None:
        """The keys as a result gives them, in a tuple only if there are several."""
        return self.keys[0] if len(self.keys) == 1 else self.keys or None

    @functools.cached_property
    def choice(self) -> ColumnChoice:
        return ColumnChoice(self.columns or (), self.exclude or (), self.known_names)

    @property
    def weighted_by(self) -> str | None:
        """The name of the column of weights; "" for an array of them."""
        return "" if self.has_array_of_weights else self.weights

    def without_groups(self) -> Request:
        return dataclasses.replace(self, by=None)

    def only(self, names: Sequence[str]) -> Request:
        """For exactly these columns, none of which is a pattern."""
        return dataclasses.replace(self, columns=names, exclude=None, known_names=frozenset(names))

    def check_columns(self, whole: Schema) -> None:
        """Refuse any name or pattern that fits none of the table's files."""
        if not whole.names:
            check_present([*(self.columns or ()), self.weights, *self.keys], whole)
            raise EmptyFileError("the table has no columns")
        if self.is_one_side:
            named = [name for name in self.choice.columns if not self.choice.is_pattern(name)]
            check_present(named, whole)
        elif self.columns or self.exclude:
            self.choice.check(_shown_names(whole, self), whole.leaves)
        check_present([self.weights, *self.options.types], whole)
        self.groupings(whole)

    def groupings(self, whole: Schema) -> tuple[Grouping, ...]:
        """What each key means in a table whose files have these columns."""
        if not self.keys:
            return ()
        if self.is_by_target:
            check_present(self.keys, whole)
        held = dict.fromkeys([*_shown_names(whole, self), *whole.leaves])
        return tuple(Grouping.of(key, held) for key in self.keys)

    def selection(self, schema: Schema) -> Selection:
        """What to read of one file, which may lack any column but the weights."""
        takes_tallies = not self.keys and self.weighted_by is None
        choice = self.choice
        if schema.is_open:
            by, timed = self._key_columns(None)
            if choice.names_every_column:
                names = choice.among(choice.columns)
                return Selection(names, self.weights, by, None, takes_tallies, timed)
            return Selection((), self.weights, by, choice.takes, takes_tallies, timed)
        check_present([self.weights], schema)
        held = [*schema.names, *schema.leaves]
        # Its rows count even if it has none of the columns.
        names = choice.among(schema.names, schema.leaves) or held[:1]
        by, timed = self._key_columns(set(held))
        return Selection(names, self.weights, by, None, takes_tallies, timed)

    def _key_columns(self, held: set[str] | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """All that may group the rows, and those that only periods need. `held` may be unknown."""
        plain = [key for key in self.keys if held is None or key in held]
        timed: dict[str, None] = {}
        for key in self.keys:
            grouping = Grouping.by_period(key)
            if grouping is None or grouping.column in plain:
                continue
            if held is None or (key not in held and grouping.column in held):
                timed[grouping.column] = None
        return (*plain, *timed), tuple(timed)


def _names(given: Iterable[object], argument: str) -> tuple[str, ...]:
    if isinstance(given, str):
        return (given,)
    if not isinstance(given, Iterable):
        raise OgiveTypeError(f"{argument} must be names of columns, not {type(given).__name__}")
    return tuple(dict.fromkeys(map(str, given)))


def _checked_keys(by: object) -> tuple[str, ...]:
    if by is None:
        return ()
    keys: dict[str, None] = {}
    for key in by if isinstance(by, list | tuple) else [by]:
        if not isinstance(key, str):
            raise OgiveTypeError(
                f"by must be the name of a column, or a list of names, not {type(key).__name__}"
            )
        if key in keys:
            raise OgiveValueError(f"the rows cannot be grouped by {key!r} twice")
        keys[key] = None
    return tuple(keys)


def _shown_names(schema: Schema, request: Request) -> list[str]:
    """Without the spare columns, but for those that were asked for."""
    hidden = set(schema.spare) - {*request.choice.columns, *request.choice.exclude, *request.keys}
    return [name for name in schema.names if name not in hidden]


def check_present(names: Iterable[str | None], schema: Schema) -> None:
    present = {*schema.names, *schema.leaves}
    for name in names:
        if name is not None and name not in present:
            held = [each for each in (*schema.names, *schema.leaves) if each not in schema.spare]
            raise OgiveValueError(no_column(name, held))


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
