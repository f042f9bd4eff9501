"""The streaming JSON reader, against `json` itself."""

import io
import json

import pytest

from ogive._support.errors import OgiveValueError
from ogive.formats.json_stream import CHUNK_SIZE, JsonStream, utf8_chunks

VALUES = [{"é": [1.5e-7, None], "\U0001f600": "a\nb"}, 1234567890123, -2.25, "x" * 50, [], True]


@pytest.fixture(params=[1, 7, CHUNK_SIZE])
def stream_of(request):
    def make(data, **options):
        chunks = utf8_chunks(io.BytesIO(data), request.param)
        return JsonStream(chunks, chunk_size=request.param, **options)

    return make


def read_all(stream):
    found = []
    while stream.peek():
        found.append(stream.numbered_value())
    return found


def test_values_come_with_their_lines(stream_of):
    text = ""
    expected = []
    for value in VALUES:
        expected.append((text.count("\n") + 1, value))
        text += json.dumps(value, indent=1, ensure_ascii=False) + "\r\n\n"
    assert read_all(stream_of(text.encode())) == expected


def test_commas_and_floats_are_read_as_asked(stream_of):
    stream = stream_of(b"0.10,, 2", skip_commas=True, parse_float=str)
    assert read_all(stream) == [(1, "0.10"), (1, 2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"1\n, 2", "not valid on line 2"),
        (b'1\n{"a":\n oops}' + b" 1" * 20, "not valid on line 3"),
        (b'1\n{"a": \n', "cut short on line 3"),
        (b'"abc', "cut short on line 1"),
        (b'"\xff"', "not UTF-8"),
        (b'"\xc3', "not UTF-8"),
        (b"1\n" + b"9" * 5000, "too long an integer on line 2"),
    ],
    ids=range(7),
)
def test_faults_are_named(stream_of, data, message):
    with pytest.raises(OgiveValueError, match=message):
        read_all(stream_of(data))


def test_a_value_beyond_the_limit_is_refused(stream_of):
    with pytest.raises(OgiveValueError, match="longer than 1 MiB"):
        read_all(stream_of(b'"' + b"x" * (3 << 20) + b'"', max_value_size=1 << 20))
