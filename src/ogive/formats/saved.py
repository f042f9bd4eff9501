"""What every object that can be saved shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from ogive.formats import container
from ogive.formats.container import Fields


class Saved(ABC):
    """Gives `to_bytes`, pickling and copying to a class that can list its fields."""

    _KIND: ClassVar[str]

    @abstractmethod
    def to_fields(self) -> Fields: ...

    @abstractmethod
    def _restore(self, fields: Fields) -> None:
        """Initialise from saved fields, checking every invariant that the methods rely on."""

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        restored = cls.__new__(cls)
        with container.as_corruption():
            restored._restore(fields)
        return restored

    def to_bytes(self) -> bytes:
        """The whole state, for `ogive.from_bytes`. The same calls always give the same bytes."""
        return container.pack(self._KIND, self.to_fields())

    def __getstate__(self) -> bytes:
        return container.pack(self._KIND, self.to_fields())

    def __setstate__(self, data: bytes) -> None:
        self._restore(container.unpack(data)[1])
