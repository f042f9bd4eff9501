"""A zip file is a workbook, or holds NumPy's arrays."""

from __future__ import annotations

from ogive.readers import npy, workbooks, zips
from ogive.readers.joined import check_one_zip_file
from ogive.readers.protocols import Reader
from ogive.readers.streams import OpenFile


def open_table(file: OpenFile) -> Reader:
    check_one_zip_file(file.path)
    with zips.open_archive(file.path) as archive:
        is_workbook = "xl/workbook.xml" in archive.namelist()
    return workbooks.open_table(file) if is_workbook else npy.open_npz(file)
