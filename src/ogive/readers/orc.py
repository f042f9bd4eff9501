"""ORC files."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import orc

from ogive._support.errors import OgiveValueError
from ogive.readers.projected import ProjectedReader
from ogive.readers.streams import OpenFile

# The first three, which not every writer counts as content, and the last.
_UNCOUNTED_BYTES = 4


def open_table(file: OpenFile) -> ProjectedReader:
    # Arrow may still be reading ahead after an error, so it is left to close the file itself.
    source = pa.OSFile(file.path)
    footer = orc.ORCFile(source)
    _check_one_file(footer)
    size = source.size()
    rows = footer.nrows or 1
    # `ORCFile` would decode a whole stripe at a time.
    fragment = ds.OrcFileFormat().make_fragment(source)
    return ProjectedReader(
        fragment, footer.schema, file.options.sizes, lambda some: size * some // rows
    )


def _check_one_file(footer: orc.ORCFile) -> None:
    """Of files that were joined with `cat`, a reader would see only the last one's footer."""
    tail = footer.stripe_statistics_length + footer.file_footer_length
    known = footer.content_length + tail + footer.file_postscript_length + _UNCOUNTED_BYTES
    if footer.file_length > known:
        raise OgiveValueError(
            "the ORC file is longer than its footer says; is this several files joined into one?"
        )
