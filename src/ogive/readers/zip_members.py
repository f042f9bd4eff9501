"""The table in a zip archive, which is read as any other file is."""

from __future__ import annotations

import contextlib
import dataclasses
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import cast

from ogive._support.errors import OgiveValueError, prefixed
from ogive._support.notes import Note, Option
from ogive._support.wording import listed
from ogive.readers import zips
from ogive.readers.compression import compression_of, unpacked
from ogive.readers.formats import FORMATS
from ogive.readers.peeking import Peekable, Readable
from ogive.readers.protocols import Reader
from ogive.readers.refusals import refuse_known
from ogive.readers.streams import OpenFile

# What systems and writers leave behind, which nobody put there.
_LITTER = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*|Thumbs\.db|desktop\.ini|_SUCCESS|)", re.DOTALL)
_DOCUMENT = re.compile(
    r"read_?me([-_ ].*)?(\.txt)?(?<!\.csv)|(licen[cs]e|copying|notice)(\.txt)?|"
    r".*\.(md|rst|pdf|html?|docx?|rtf|png|jpe?g)",
    re.IGNORECASE,
)
_HEAD_BYTES = 4096


class Member(OpenFile):
    """The archive's own `OpenFile`, with a member's bytes in the place of any unpacked ones."""

    def __init__(self, outer: OpenFile, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        vars(self).update(vars(outer))
        for cached in ("path", "text"):
            vars(self).pop(cached, None)
        self._archive = archive
        self._member = member
        stream = outer.stack.enter_context(zips.open_member(archive, member))
        self._stream = Peekable(cast(Readable, stream))
        if compression := compression_of(self._stream.peek(_HEAD_BYTES)):
            self._stream = Peekable(unpacked(self._stream, compression))
        self.head = self._stream.peek(_HEAD_BYTES)
        if compression_of(self.head):
            raise OgiveValueError("the file is compressed twice")

    def position(self) -> int:
        assert self._archive.fp is not None
        return self._archive.fp.tell()

    @property
    def can_reopen(self) -> bool:
        return True

    @contextlib.contextmanager
    def reopened(self) -> Iterator[OpenFile]:
        yield Member(self, self._archive, self._member)


def open_table(file: OpenFile, archive: zipfile.ZipFile) -> Reader:
    """If `--table` names no member, it is left for the only one, which may be a database."""
    members = [member for member in archive.infolist() if not _LITTER.fullmatch(member.filename)]
    wanted = file.options.table
    named = [member for member in members if member.filename == wanted] or [
        member for member in members if posixpath.basename(member.filename) == wanted
    ]
    member = _only(named or [each for each in members if not _is_document(each)], members, wanted)
    with prefixed(repr(member.filename)):
        inner = Member(file, archive, member)
    if named:
        inner.options = dataclasses.replace(file.options, table=None)
    elif wanted is not None and not inner.head.startswith(b"SQLite format"):
        raise _absent(wanted, members)
    elif others := [other.filename for other in members if other is not member]:
        details = f"Of the files in the archive, {member.filename!r} was read"
        advice = f"; {{}} can name {listed(others)}"
        file.notes.append(Note("table", details, None, Option("table"), advice))
    with prefixed(repr(member.filename)):
        refuse_known(inner.head)
        return next(each for each in FORMATS if each.recognises(inner)).open_table(inner)


def _is_document(member: zipfile.ZipInfo) -> bool:
    return _DOCUMENT.fullmatch(posixpath.basename(member.filename)) is not None


def _only(
    tables: list[zipfile.ZipInfo], members: list[zipfile.ZipInfo], wanted: str | None
) -> zipfile.ZipInfo:
    if len(tables) == 1:
        return tables[0]
    names = dict.fromkeys(table.filename for table in tables)
    if len(names) == 1:
        raise OgiveValueError(f"the archive holds several files named {tables[0].filename!r}")
    if wanted is not None and wanted not in map(posixpath.basename, names):
        raise _absent(wanted, members)
    if names:
        raise OgiveValueError(f"the archive holds several files; --table can name {listed(names)}")
    others = listed(member.filename for member in members)
    raise OgiveValueError(f"the archive holds no table; its files are {others}")


def _absent(wanted: str, members: list[zipfile.ZipInfo]) -> OgiveValueError:
    names = listed(member.filename for member in members)
    return OgiveValueError(f"the archive holds no file {wanted!r}; there are {names}")
