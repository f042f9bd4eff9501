"""A zip file is a workbook, NumPy's arrays, another program's document, or a table's wrapping."""

from __future__ import annotations

import zipfile

from ogive._support.errors import OgiveValueError
from ogive.readers import refusals, zip_members, zips
from ogive.readers.joined import check_one_zip_file
from ogive.readers.protocols import Reader
from ogive.readers.streams import OpenFile

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."
_SPREADSHEET = _OPEN_DOCUMENT + b"spreadsheet"
_OTHER_FILES = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a document of Numbers, Pages or Keynote",
    "META-INF/MANIFEST.MF": "a Java archive",
    "model.weights.h5": "a Keras model",
}


def open_table(file: OpenFile) -> Reader:
    check_one_zip_file(file.path)
    file.stack.enter_context(zips.refusing_damage())
    archive = file.stack.enter_context(zips.open_archive(file.path))
    names = set(archive.namelist())
    media_type = _media_type(archive)
    if names & _WORKBOOK_PARTS or media_type.startswith(_SPREADSHEET):
        from ogive.readers import workbooks

        _refuse_table_option(file)
        return workbooks.open_table(file)
    if names and all(name.endswith(".npy") for name in names):
        from ogive.readers import npy

        _refuse_table_option(file)
        return npy.open_npz(file, archive)
    if media_type.startswith(_OPEN_DOCUMENT):
        raise refusals.refusal("an OpenDocument file other than a spreadsheet")
    _refuse_other_files(names)
    if isinstance(file, zip_members.Member):
        raise OgiveValueError("this is a zip archive inside another; unpack the outer one first")
    return zip_members.open_table(file, archive)


def _media_type(archive: zipfile.ZipFile) -> bytes:
    if "mimetype" not in archive.namelist():
        return b""
    with zips.open_member(archive, archive.getinfo("mimetype")) as stream:
        return stream.read(256)


def _refuse_table_option(file: OpenFile) -> None:
    if file.options.table is not None:
        raise refusals.no_tables_to_name()


def _refuse_other_files(names: set[str]) -> None:
    for name, kind in _OTHER_FILES.items():
        if name in names:
            raise refusals.refusal(kind)
    for folder in (name.removesuffix("data.pkl") for name in names if name.endswith("/data.pkl")):
        if f"{folder}version" in names or f"{folder}.data/version" in names:
            raise refusals.refusal("a PyTorch checkpoint")
