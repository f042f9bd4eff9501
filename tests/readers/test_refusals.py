"""A format that is not read is refused by its name, and no table is taken for one."""

import gzip
import pickle
import sys
import tarfile
import tempfile
import wave

import numpy as np
import pandas as pd
import pytest
import scipy.io
from matplotlib.figure import Figure
from PIL import Image
from safetensors.numpy import save as safetensors_bytes

import ogive
from tests.helpers.command import assert_one_line, run
from tests.helpers.spreadsheets import zipped
from tests.helpers.untidy import saved

FRAME = pd.DataFrame({"x": [1.5, 2.5]})


def image(kind):
    return saved(lambda file: Image.new("RGB", (4, 4)).save(file, kind))


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))


def sound(file):
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))


def netcdf():
    with tempfile.NamedTemporaryFile() as file:
        with scipy.io.netcdf_file(file.name, "w") as writer:
            writer.createDimension("x", 1)
        return file.read()


def written_files():
    yield from (("pickle", pickle.dumps({"x": [1]}, protocol)) for protocol in (0, 2, 3, 4, 5))
    yield "pickle", pickle.dumps(FRAME)
    for version in (114, 118):
        yield "Stata", saved(lambda file, version=version: FRAME.to_stata(file, version=version))
    yield from ((kind, image(kind)) for kind in ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WebP"))
    yield "MATLAB", saved(lambda file: scipy.io.savemat(file, {"x": [1]}))
    yield "NetCDF", netcdf()
    yield "PDF", saved(lambda file: Figure().savefig(file, format="pdf"))
    yield "tar", saved(tar)
    yield "tar", gzip.compress(saved(tar))
    yield "audio", saved(sound)
    yield "HTML", FRAME.to_html().encode()
    yield "XML", FRAME.to_xml(parser="etree").encode()
    yield "XML", FRAME.to_xml(parser="etree", xml_declaration=False).encode()
    yield "XML", FRAME.to_xml(parser="etree").encode("utf-16")
    with open(sys.executable, "rb") as file:
        yield "executable", file.read(5000)


# As each format's specification starts it.
STARTS = [
    ("Avro", b"Obj\x01\x04\x14avro.codec\x08null"),
    ("HDF5", b"\x89HDF\r\n\x1a\n"),
    ("HDF5", bytes(512) + b"\x89HDF\r\n\x1a\n"),
    ("PyTorch", pickle.dumps(0x1950A86A20F9469CFC6C, 2)),
    ("GGUF", b"GGUF\x03\0\0\0"),
    ("DuckDB", b"checksumDUCK\x40\0\0\0"),
    ("DuckDB", b"checksumDUCK\xe7\x03\0\0"),
    ("SAS", bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf"),
    ("SAS", b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!"),
    ("SPSS", b"$FL2@(#) SPSS DATA FILE"),
    ("R data", b"RDX3\nX\n\0\0\0\x03"),
    ("R data", b"X\n\0\0\0\x02"),
    ("Feather version 1", b"FEA1\0\0\0\0"),
    ("dBase", b"\x03\x7c\x01\x02\x01\0\0\0\x41\0\x09\0" + bytes(20) + b"NAME" + bytes(7) + b"C"),
    ("Access", b"\0\x01\0\0Standard ACE DB\0"),
    ("7z", b"7z\xbc\xaf\x27\x1c\0\x04"),
    ("rar", b"Rar!\x1a\x07\x01\0"),
    ("lz4", b"\x04\x22\x4d\x18\x64\x40"),
    ("snappy", b"\xff\x06\0\0sNaPpY"),
    ("executable", b"MZ\x90\0\x03" + bytes(19) + b"\x40\0"),
]
OTHERS = [
    ("HTML", b"\xef\xbb\xbf\n<!-- saved -->\n<!DOCTYPE html>\n<p>a,b\n"),
    ("Word", zipped({"word/document.xml": "<w/>"})),
    ("PyTorch", zipped({"model/data.pkl": "", "model/version": "3"})),
    ("OpenDocument", zipped({"mimetype": "application/vnd.oasis.opendocument.text"})),
]
FILES = [*written_files(), *((name, start + bytes(64)) for name, start in STARTS), *OTHERS]


@pytest.mark.parametrize(("name", "content"), FILES, ids=[name for name, _ in FILES])
def test_a_known_format_is_refused_by_name(tmp_path, name, content):
    (tmp_path / "t").write_bytes(content)
    result = run("describe", tmp_path / "t")
    assert_one_line(result, "which ogive does not read")
    assert name in result.stderr.partition("this is")[2]


FIRST_NAMES = (
    "BZh BZh9 BZh91AY ORC ORCID Obj CDF GGUF FEA1 MZ BM BMI GIF89a RIFF II MM ID3 Rar! 7z PK RDX2 "
    "X MATLAB SQLite $FL2 %PDF root LZIP SIMPLE HEADER 12345678DUCK <html> <table> <DATE> <5 (dp0 "
    "weight_map ustar <p><b>x</b></p> <div><br/></div>"
)


@pytest.mark.parametrize(
    ("delimiter", "encoding"),
    [(",", "utf-8"), ("\t", "utf-8"), ("\x01", "utf-8"), (",", "utf-16-le"), ("\t", "utf-16")],
)
def test_no_table_is_refused_for_its_first_letters(tmp_path, delimiter, encoding):
    for name in FIRST_NAMES.split():
        content = f"{name},<b>\n1,2\n3,4\n".replace(",", delimiter)
        (tmp_path / "t").write_bytes(content.encode(encoding))
        found = ogive.describe(tmp_path / "t")
        assert (list(found), found.rows) == ([name, "<b>"], 2)


def test_a_column_of_markup_is_text_if_a_delimiter_says_so(tmp_path):
    (tmp_path / "t").write_text("<p><b>a</b></p>\n<p><b>b</b></p>\n")
    assert ogive.describe(tmp_path / "t", delimiter="none", header=False).rows == 2


def test_safetensors_whose_first_bytes_are_those_of_a_pickle(tmp_path):
    contents = (safetensors_bytes({"w" * size: np.ones(1)}) for size in range(550, 640))
    (tmp_path / "t").write_bytes(next(each for each in contents if each.startswith(b"\x80\x02")))
    assert ogive.describe(tmp_path / "t").rows == 1
