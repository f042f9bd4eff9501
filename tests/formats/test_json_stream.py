"""The streaming JSON reader, against `json` itself."""

import io
import json

import pytest

from ogive._support.errors import OgiveValueError
from ogive.formats.json_stream import CHUNK_SIZE, JsonStream, SalvagedChunks

VALUES = [{"é": [15, None], "\U0001f600": "a\nb"}, 1234567890123, -225, "x" * 50, [], True]


@pytest.fixture(params=[1, 7, CHUNK_SIZE])
def stream_of(request):
    def make(data):
        chunks = SalvagedChunks(io.BytesIO(data), lambda _: None, request.param)
        return JsonStream(chunks, request.param)

    return make


def read_all(stream):
    found = []
    while stream.peek():
        found.append((stream.line(), stream.value()))
    return found


def test_values_come_with_their_lines(stream_of):
    text = ""
    expected = []
    for value in VALUES:
        expected.append((text.count("\n") + 1, value))
        text += json.dumps(value, indent=1, ensure_ascii=False) + "\r\n\n"
    assert read_all(stream_of(text.encode())) == expected


def test_commas_are_skipped_and_fractions_stay_text(stream_of):
    stream = stream_of(b"0.10,, 2")
    assert read_all(stream) == [(1, "0.10"), (1, 2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"1\n: 2", "not valid on line 2"),
        (b'1\n{"a":\n oops}' + b" 1" * 20, "not valid on line 3"),
        (b'1\n{"a": \n', "cut short on line 3"),
        (b'"abc', "cut short on line 1"),
        (b"1\n" + b"9" * 5000, "too long an integer on line 2"),
    ],
    ids=range(5),
)
def test_faults_are_named(stream_of, data, message):
    with pytest.raises(OgiveValueError, match=message):
        read_all(stream_of(data))
