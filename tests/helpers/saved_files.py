"""Saved objects, and bytes with a true checksum."""

import struct
import zlib

from tests.helpers.paths import FIXTURES

SAVED = sorted(FIXTURES.glob("format*/*.ogive"))


def signed(body):
    return body + struct.pack("<I", zlib.crc32(body))
