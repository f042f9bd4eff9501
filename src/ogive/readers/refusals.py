"""Kinds of file that are known by their first bytes, and are not read."""

from __future__ import annotations

from ogive._support.errors import OgiveValueError
from ogive.formats import container

_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"
_REFUSALS = {
    container.MAGIC: "this is a saved result; read it with `ogive show` or `ogive.load`",
    _OFFICE_MAGIC: "this is an old .xls file, or a workbook with a password; save it as .xlsx",
}


def refuse_known(head: bytes) -> None:
    for magic, refusal in _REFUSALS.items():
        if head.startswith(magic):
            raise OgiveValueError(refusal)
