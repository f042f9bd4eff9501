"""MinIO's tables of object sizes and of version counts."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Iterable, Mapping, Set
from typing import ClassVar, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import INT64, INT64_MAX
from ogive.formats.container import Fields
from ogive.metrics.sizes.intervals import Closed, IntervalHistogram

_KIB = 2**10
_MIB = 2**20
_LEGACY_ROW = 5
_OLD_ROWS = (0, *range(_LEGACY_ROW, 11))


class _FixedTable(IntervalHistogram):
    _TABLE: ClassVar[tuple[tuple[str, int, int], ...]]
    _CLOSED: ClassVar[Closed]
    # The rows that each accepted number of slots stands for.
    _LAYOUTS: ClassVar[dict[int, Iterable[int]]]

    def __init__(self) -> None:
        super().__init__(self._TABLE, closed=self._CLOSED)

    @classmethod
    def from_slots(cls, slots: Iterable[int]) -> Self:
        """Build a histogram from a list of counts that came from MinIO or from `to_slots()`."""
        counts = _integers(slots)
        if len(counts) not in cls._LAYOUTS:
            wanted = " or ".join(map(str, cls._LAYOUTS))
            raise OgiveValueError(f"slots must have {wanted} counts, not {len(counts)}")
        if not 0 <= min(counts) <= sum(counts) <= INT64_MAX:
            raise OgiveValueError("slots must not be negative, nor add up to more than int64 holds")
        histogram = cls()
        cells = histogram._owners.tolist()
        histogram._counts[[cells.index(row) for row in cls._LAYOUTS[len(counts)]]] = counts
        return histogram

    def _settings(self) -> Fields:
        return {}

    def _restore_settings(self, fields: Fields) -> None:
        vars(self).update(vars(type(self)()))


class SizeHistogram(_FixedTable):
    """Counts sizes in bytes under the eleven labels that the MinIO object store uses.

    Units are binary, so KB means 1,024 bytes. Each interval includes its lower end. The legacy
    label `BETWEEN_1024B_AND_1_MB` overlaps the four labels before it, so `to_dict()` counts those
    sizes twice. `count` and `to_slots()` count each size once.

    `from_slots` also accepts the seven counts that older MinIO versions keep. The second of those
    cannot be split, so it is counted only under the legacy label, even after a merge or a save.

    Examples:
        >>> from ogive.metrics import SizeHistogram
        >>> sizes = SizeHistogram().update([100, 900, 5_000_000])
        >>> {label: count for label, count in sizes.to_dict().items() if count}
        {'LESS_THAN_1024_B': 2, 'BETWEEN_1_MB_AND_10_MB': 1}
    """

    __module__ = "ogive.metrics"
    _KIND = "SizeHistogram"
    _CLOSED = "left"
    _TABLE = (
        ("LESS_THAN_1024_B", 0, _KIB),
        ("BETWEEN_1024_B_AND_64_KB", _KIB, 64 * _KIB),
        ("BETWEEN_64_KB_AND_256_KB", 64 * _KIB, 256 * _KIB),
        ("BETWEEN_256_KB_AND_512_KB", 256 * _KIB, 512 * _KIB),
        ("BETWEEN_512_KB_AND_1_MB", 512 * _KIB, _MIB),
        ("BETWEEN_1024B_AND_1_MB", _KIB, _MIB),
        *(
            (f"BETWEEN_{low}_MB_AND_{high}_MB", low * _MIB, high * _MIB)
            for low, high in itertools.pairwise((1, 10, 64, 128, 512))
        ),
        ("GREATER_THAN_512_MB", 512 * _MIB, INT64_MAX + 1),
    )
    _LAYOUTS: ClassVar = {11: range(11), 7: _OLD_ROWS}

    def __init__(self) -> None:
        super().__init__()
        # One more cell, for migrated sizes that are known only to be in the legacy interval.
        self._owners = np.append(self._owners, _LEGACY_ROW)
        self._counts = np.zeros(self._owners.size + 1, INT64)


class VersionHistogram(_FixedTable):
    """Counts objects by their number of versions, under the seven labels that MinIO uses.

    Each interval includes its lower end.

    Examples:
        >>> from ogive.metrics import VersionHistogram
        >>> versions = VersionHistogram().update([1, 1, 10])
        >>> {label: count for label, count in versions.to_dict().items() if count}
        {'SINGLE_VERSION': 2, 'BETWEEN_10_AND_100': 1}
    """

    __module__ = "ogive.metrics"
    _KIND = "VersionHistogram"
    _CLOSED = "both"
    _TABLE = (
        ("UNVERSIONED", 0, 0),
        ("SINGLE_VERSION", 1, 1),
        *(
            (f"BETWEEN_{low}_AND_{high}", low, high - 1)
            for low, high in itertools.pairwise((2, 10, 100, 1000, 10_000))
        ),
        ("GREATER_THAN_10000", 10_000, INT64_MAX),
    )
    _LAYOUTS: ClassVar = {7: range(7)}


def _integers(slots: Iterable[int]) -> list[int]:
    if not isinstance(slots, Mapping | Set):  # these would give keys, or no order
        with contextlib.suppress(TypeError):
            return [operator.index(count) for count in slots]
    raise OgiveTypeError(f"slots must be a sequence of integers, not {slots!r:.80}")
