"""Kinds of file that are known by their first bytes, and are not read."""

from __future__ import annotations

import re

from ogive._support.errors import OgiveValueError
from ogive.formats import container

# Most start with letters that a header could have, so they are tried only on what is not text.
_BINARY = {
    "an Avro file": rb"Obj\x01.{1,400}avro\.",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 or NetCDF-4 file": rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n",
    "an HDF4 file": rb"\x0e\x03\x13\x01",
    "a NetCDF file": rb"CDF[\x01\x02\x05][\x00\xff]",
    "a PyTorch checkpoint": rb"\x80.(\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19",
    "a pickle": rb"\x80[\x02\x03][c}\]()XCBKJMG]|\x80[\x04\x05](\x95|[}\]()])",
    "a GGUF model": rb"GGUF([\x01-\x09]\0\0\0|\0\0\0[\x01-\x09])",
    "a DuckDB database": rb".{8}DUCK..\0{6}",
    "a Stata file": rb"[\x68-\x73][\x01\x02]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81[\x60\x63]",
    "an SPSS file": rb"\$FL[23]@\(#\)|\$FL[23].{60}(\0\0\0)?[\x02\x03]",
    "an R data file": rb"(RD[XB][23]\n)?[XB]\n(\0\0\0[\x02\x03]|[\x02\x03]\0\0\0)",
    "a Feather version 1 file": rb"FEA1(?![ -~]{8})",
    # Its version, its date, and the first field's name and type.
    "a dBase file": (
        rb"[\x02-\x05\x30-\x32\x43\x83\x8b\xcb\xf5].[\0-\x0c][\0-\x1f].{28}"
        rb"[^\0].{9}\0[BCDFGILMNPTVY]"
    ),
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "a write-ahead log of SQLite": rb"\x37\x7f\x06[\x82\x83]",
    "a workbook of Excel 4 or earlier": rb"\x09[\0\x02\x04][\x04\x06]\0..[\x10\x20\x40]\0",
    "a ROOT file": rb"root\0",
    "a shapefile": rb"\0\0\x27\x0a\0{20}",
    "a tar archive": rb".{257}ustar(\0|  \0)",
    "a 7z archive": rb"7z\xbc\xaf\x27\x1c",
    "a rar archive": rb"Rar!\x1a\x07",
    "a file compressed with lz4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
    "a file compressed with snappy": rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0",
    "a file compressed with lzip": rb"LZIP\x01[\x0c-\x1d]",
    "a file compressed with lzma": rb"\x5d\0\0..(\xff{8}|.{5}\0\0\0)\0",
    "a file compressed with lzop": rb"\x89LZO\0",
    "a file compressed with Unix compress": rb"\x1f\x9d",
    "a PNG image": rb"\x89PNG\r\n",
    "a JPEG image": rb"\xff\xd8\xff",
    "a GIF image": rb"GIF8[79]a",
    "a TIFF image": rb"II[*+]\0|MM\0[*+]",
    "a BMP image": rb"BM.{4}\0{4}",
    "a WebP image": rb"RIFF.{4}WEBP",
    "a HEIF or AVIF image": rb"\0\0\0.ftyp(hei[cx]|mif1|avif)",
    "an audio or video file": (
        rb"RIFF.{4}(WAVE|AVI )|\0\0\0.ftyp|OggS\0|fLaC\0|ID3[\x02-\x04]\0|\x1a\x45\xdf\xa3"
    ),
    "an executable": (
        rb"\x7fELF|MZ.{22}[\x1c-\x40]\0.{36}\0\0|MZ.{60}\0\0.*PE\0\0|"
        rb"[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|\0asm"
    ),
}
_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
_MARKUP = rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)*+"
# A row of text may start with markup, but then a delimiter follows it, or the line ends in no tag.
_NO_FIELDS = rb"(?![^\n]*>[,;\t|\x01])(?![^\n]*[^>\s][ \r]*\n)"
_HTML_TAGS = rb"<(html|head|body|meta|table|div)(\s+[\w:-]+=[^<>]*)?>\s*<.*</\w+>"
_NESTED_TAGS = rb"<[\w:.-]+(\s+[\w:.-]+=[^<>]*)?>\s*<[\w!].*(</[\w:.-]+|/)>"
# No header starts as these do. Each is tried only after its first letter, to spare compiling it.
_TEXTUAL = {
    "a PDF document": (b"%", rb"%PDF-\d\.\d"),
    "an RTF document": (b"{", rb"\{\\rtf1"),
    "a SAS file": (b"H", rb"HEADER RECORD\*{7}LIB(RARY|V8  ) HEADER"),
    "a FITS file": (b"S", rb"SIMPLE  = {20}T"),
    "an R data file": (b"R", rb"RDA[23]\nA\n"),
    "a pickle": (b"(", rb"\([dl]p[01]\n"),
    "a Stata file": (b"<", rb"<stata_dta>"),
    "an HTML page": (b"<", _MARKUP + rb"(?i:<!doctype\s+html|%b%b)" % (_NO_FIELDS, _HTML_TAGS)),
    "an XML file": (
        b"<",
        _MARKUP + rb"(<\?xml\s|<!DOCTYPE\s|<[\w:.-]+\s+xmlns|%b%b)" % (_NO_FIELDS, _NESTED_TAGS),
    ),
}


def refusal(kind: str) -> OgiveValueError:
    return OgiveValueError(f"this is {kind}, which ogive does not read")


def no_tables_to_name() -> OgiveValueError:
    return OgiveValueError(
        "--table names a table of a SQLite database or a file in a zip archive, and this is "
        "neither; for a workbook, see --sheet"
    )


def refuse_known(head: bytes) -> None:
    """For what no format may try."""
    if head.startswith(container.MAGIC):
        raise OgiveValueError("this is a saved result; read it with `ogive show` or `ogive.load`")


def kind_of(head: bytes) -> str | None:
    return _textual_kind(head) or _binary_kind(head)


def _binary_kind(head: bytes) -> str | None:
    if not _CONTROL.search(head):
        return None
    return next((kind for kind, start in _BINARY.items() if re.match(start, head, re.DOTALL)), None)


def _textual_kind(head: bytes) -> str | None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "replace").encode()
    first = head.removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    for kind, (letter, start) in _TEXTUAL.items():
        if first == letter and re.match(start, head, re.DOTALL):
            return kind
    return None
