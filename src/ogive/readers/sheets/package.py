"""The zip files that hold workbooks, whose members are called parts."""

from __future__ import annotations

import io
import posixpath
import zipfile
from collections.abc import Iterable
from xml.etree import ElementTree

from ogive._support.errors import OgiveValueError
from ogive.readers import zips
from ogive.readers.sheets.grid import damaged

MAX_UNPACKED_BYTES = 2_000_000_000
_SHARED_FOLDERS = ("", "_rels", "xl", "xl/_rels")


def _key(name: str) -> str:
    """Parts are found whatever their case, and some writers separate folders as Windows does."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/").lower()


def check_unpacked_size(members: Iterable[zipfile.ZipInfo]) -> None:
    if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise OgiveValueError(
            f"the workbook unpacks to {size / 1e9:,.1f} GB, and the limit is "
            f"{MAX_UNPACKED_BYTES / 1e9:g} GB"
        )


def parsed(xml: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise damaged(error) from error


class Package:
    """An xlsx or xlsb file, whose main part is `workbook`.

    calamine gets a copy of the parts that it needs, so it sees only bytes that were checked.
    """

    def __init__(self, archive: zipfile.ZipFile, workbook: str) -> None:
        self._archive = archive
        self._members = {_key(member.filename): member for member in archive.infolist()}
        links = parsed(self.read(f"xl/_rels/{workbook}.rels"))
        self._targets = {link.get("Id"): link.get("Target", "") for link in links}
        self._shared = [
            member
            for key, member in self._members.items()
            if posixpath.dirname(key) in _SHARED_FOLDERS
        ]
        check_unpacked_size(self._shared)

    def _member(self, name: str) -> zipfile.ZipInfo:
        if _key(name) not in self._members:
            raise damaged(f"it lacks its part {name!r}")
        return self._members[_key(name)]

    def read(self, name: str) -> bytes:
        member = self._member(name)
        check_unpacked_size([member])
        with zips.open_member(self._archive, member) as stream:
            # With a size, a part that is larger than it claims is not unpacked any further.
            return stream.read(member.file_size + 1)

    def target(self, link: str) -> str:
        """The name of the part that one of the workbook's links leads to."""
        if link not in self._targets:
            raise damaged(f"it lacks its link {link!r}")
        target = self._targets[link]
        return target if target.startswith(("/", "xl/")) else f"xl/{target}"

    def with_sheet(self, name: str | None = None, sheet: bytes = b"") -> io.BytesIO:
        """A workbook of the shared parts, and of one sheet if that is named."""
        replaced = None if name is None else self._member(name)
        check_unpacked_size([*self._shared, *filter(None, [replaced])])
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as archive:
            for member in self._shared:
                if member is not replaced:
                    archive.writestr(member.filename, self.read(member.filename))
            if replaced is not None:
                archive.writestr(replaced.filename, sheet)
        copy.seek(0)
        return copy
