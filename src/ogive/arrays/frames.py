"""A data frame's columns as one matrix, put together a block at a time."""

from __future__ import annotations

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, Array, DType, from_lanes, is_supported, is_time
from ogive.arrays.sources import Box, Source


class FrameSource(Source):
    """Columns of one length. Those of different dtypes convert exactly, or raise TypeError."""

    __slots__ = ("_columns", "_name")

    def __init__(self, columns: list[Source], name: str, dtype: DType | None = None) -> None:
        dtypes = [column.dtype for column in columns] or [FLOAT64]
        kinds = {dtype.kind if is_time(dtype) else "number" for dtype in dtypes}
        if len(kinds) > 1 or not all(map(is_supported, dtypes)):
            found = ", ".join(sorted({str(dtype) for dtype in dtypes}))
            raise OgiveTypeError(f"{name} must hold numbers or times of one kind, not {found}")
        self._columns, self._name = columns, name
        self.dtype = np.result_type(*set(dtypes)) if dtype is None else dtype
        self.shape = (columns[0].size if columns else 0, len(columns))
        self.size = self.shape[0] * self.shape[1]

    def part(self, box: Box) -> FrameSource:
        parts = [column.part(box[:1]) for column in self._columns[box[1]]]
        return FrameSource(parts, self._name, self.dtype)

    def overlaps(self, array: Array) -> bool:
        return any(column.overlaps(array) for column in self._columns)

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        width = len(self._columns)
        first, last = start // width, -(-stop // width)
        values = np.empty((last - first, width), self.dtype)
        present = np.ones(values.shape, bool)
        for index, column in enumerate(self._columns):
            lanes, known = column.lanes(first, last)
            part = from_lanes(lanes, column.dtype)
            if known is not None:
                present[:, index] = known
            if column.dtype != self.dtype:
                lanes, lowered, raised = exact.convert(part, self.dtype)
                if ((lowered | raised) & present[:, index]).any():
                    raise OgiveTypeError(
                        f"{self._name} has a column of {column.dtype} that {self.dtype}, which "
                        "its other columns need, cannot hold exactly"
                    )
                part = from_lanes(lanes, self.dtype)
            values[:, index] = part
        wanted = slice(start - first * width, stop - first * width)
        return values.ravel()[wanted], None if present.all() else present.ravel()[wanted]
