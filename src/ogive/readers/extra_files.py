"""The files that lie among a table's parts and hold none of its rows."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from ogive._support.errors import OgiveValueError
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.readers.paths import Input
from ogive.readers.peeking import EmptyFileError
from ogive.readers.streams import OpenFile
from ogive.readers.walking import Entry

# In lower case, `authors.txt` and the like may well be tables.
_DOCUMENTATION = re.compile(
    r"((?i:read_?me|licen[cs]e)|(README|LICEN[CS]E)[-_][A-Za-z-]+"
    r"|AUTHORS|CHANGELOG|CITATION|CONTRIBUTING|COPYING|NOTICE)"
    r"(?i:\.(md|markdown|rst|txt|cff|html?|pdf))?"
)
# Room for the header of any compression. Opening each larger part an extra time would be slow.
_LARGEST_EMPTY_BYTES = 512
_WORD = re.compile(rb"[0-9A-Za-z]")


def why_no_part(given: Input, entry: Entry) -> str | None:
    """Why a regular file is to be left out of a table of several, if it is."""
    if _DOCUMENTATION.fullmatch(entry.name):
        return "is documentation"
    if entry.size <= _LARGEST_EMPTY_BYTES and _is_empty(given):
        return "is empty"
    return None


def _is_empty(given: Input) -> bool:
    if given.origin is not None and given.origin.size == 0:
        return True
    options = ReadOptions()
    # Any other fault is reported when the file is read, with the user's options.
    with (
        contextlib.suppress(OgiveValueError),
        contextlib.ExitStack() as stack,
        files.naming(given.label),
    ):
        try:
            if not _WORD.search(OpenFile(given, options, stack, stack).head):
                stack.enter_context(files.open_input(given, options, stack))
        except EmptyFileError:
            return True
    return False


def model_files(entries: Sequence[Entry]) -> list[Entry]:
    """If these are what a downloaded model's folder holds, the files that stand for its tensors."""
    found = [entry for entry in entries if not entry.is_folder]
    if indexes := [entry for entry in found if entry.name.endswith(".safetensors.index.json")]:
        return indexes
    if any(entry.name.endswith(".json") for entry in found):
        return [entry for entry in found if entry.name.endswith(".safetensors")]
    return []
