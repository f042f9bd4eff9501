"""Objects on web servers, read whole and in one version however many requests that takes."""

from __future__ import annotations

import contextlib
import email.utils
import functools
import gzip
import hashlib
import http.client
import itertools
import re
import urllib.error
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.formats.remote.origins import CHANGED, FIRST_BYTES, Opened, PieceStream
from ogive.formats.remote.requests import Client

_PIECE_BYTES = 1 << 20
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype\s+html|html[\s>])", re.IGNORECASE)
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<[!?A-Za-z]")


class _Headers(NamedTuple):
    """What a response says of its body and of the whole object.

    Attributes:
        start: Where the body starts in the object; None if it is no range.
        is_versioned: Whether `version` is certain to change when the object does.
        is_framed: Whether the body's end can be told from a dropped connection.
    """

    start: int | None
    size: int | None
    version: tuple[str | None, str | None]
    is_versioned: bool
    is_framed: bool
    encoding: str
    is_html: bool

    @staticmethod
    def of(response: http.client.HTTPResponse) -> _Headers:
        headers = response.headers
        start = None
        size = response.length
        if response.status == http.HTTPStatus.PARTIAL_CONTENT:
            found = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))
            if found is None:
                raise OgiveValueError("the server sent part of the object, and did not say which")
            start = int(found[1])
            size = None if found[2] == "*" else int(found[2])
        elif response.status not in (200, 203):
            raise OgiveValueError(f"the server answered {response.status}, and sent no data")
        tag = headers["ETag"]
        modified = headers["Last-Modified"]
        has_strong_tag = tag is not None and not tag.startswith("W/")
        encoding = headers.get("Content-Encoding", "").strip().lower()
        return _Headers(
            start,
            size,
            (tag, modified),
            start is not None and (has_strong_tag or _is_earlier(modified, headers["Date"])),
            size is not None or response.chunked,
            "" if encoding == "identity" else encoding,
            headers.get_content_type() == "text/html",
        )

    def check_same_object(self, later: _Headers) -> None:
        """A server without ranges may make its body anew, with a new date, for each request."""
        is_resized = None not in (self.size, later.size) and self.size != later.size
        if is_resized or (self.start is not None and self.version != later.version):
            raise OgiveValueError(CHANGED)


def _is_earlier(modified: str | None, now: str | None) -> bool:
    """Dates have whole seconds, so an object may change again within the same one."""
    before = email.utils.parsedate(modified)
    after = email.utils.parsedate(now)
    return before is not None and after is not None and before < after


class WebObject:
    size = None
    can_reopen = True

    def __init__(self, url: str) -> None:
        self._client = Client(url)
        self._first: _Headers | None = None
        self._digest: bytes | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[Opened]:
        with contextlib.closing(_Download(self._client)) as download:
            headers = download.headers
            self._first = self._first or headers
            self._first.check_same_object(headers)
            pieces = _decoded(self._pieces(download), headers.encoding)
            first = next(pieces, b"")
            if _PAGE.match(first) or (headers.is_html and _MARKUP.match(first)):
                raise OgiveValueError(
                    "the server sent a web page; the file may need a login, or have another link "
                    "for its raw contents"
                )
            size = None if headers.encoding else headers.size
            ranges = None
            if size is not None and headers.start is not None:
                ranges = _WebRanges(self._client, headers, size)
            stream = PieceStream(itertools.chain([first], pieces))
            yield Opened(stream, size, ranges, headers.is_versioned, notes=self._notes(headers))

    def _pieces(self, download: _Download) -> Iterator[bytes]:
        while piece := self._client.retrying(download.read):
            yield piece
        if not download.headers.is_versioned:
            self._digest = self._digest or download.digest.digest()
            if self._digest != download.digest.digest():
                raise OgiveValueError(CHANGED)

    def _notes(self, headers: _Headers) -> tuple[Note, ...]:
        if headers.is_framed:
            return ()
        details = (
            f"The server does not say how long {self._client.label} is, so it was taken to end "
            "where two downloads did"
        )
        return (Note("unknown_length", details),)


def _decoded(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """An object that is stored in gzip is sent so, even to a client that asks for no encoding."""
    if not encoding:
        yield from pieces
    elif encoding in ("gzip", "x-gzip"):
        try:
            with gzip.open(PieceStream(pieces)) as file:
                yield from iter(functools.partial(file.read, _PIECE_BYTES), b"")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise OgiveValueError(f"the server sent damaged gzip: {error}") from error
    else:
        raise OgiveValueError(f"the server sent the encoding {encoding!r}, which is not supported")


class _Download:
    """A body from start to end. After a break it goes on only if the object is the same.

    The proof is its version, or else a digest of the bytes so far, which are fetched again.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._position = 0
        self._last_end: int | None = None
        self._response: http.client.HTTPResponse | None = None
        self.digest = hashlib.sha256()
        try:
            self.headers = client.retrying(self._begin)
        except BaseException:
            self.close()
            raise

    def _begin(self) -> _Headers:
        try:
            headers = self._request(f"0-{FIRST_BYTES - 1}")
        except urllib.error.HTTPError as error:
            if error.code != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            return self._request(None)  # an empty object has no ranges
        if headers.start is not None and (headers.size is None or headers.encoding):
            return self._request(None)
        return headers

    def _request(self, byte_range: str | None) -> _Headers:
        self.close()
        self._response = self._client.get(byte_range)
        headers = _Headers.of(self._response)
        if headers.start not in (None, 0, self._position):
            raise OgiveValueError("the server sent other bytes than were asked for")
        return headers

    def read(self) -> bytes:
        """One attempt at the next piece, which is empty only at the end."""
        try:
            piece = b"" if self._response is None else self._response.read(_PIECE_BYTES)
            if not piece and not self._is_finished():
                piece = self._resumed().read(_PIECE_BYTES)
                if not piece and not self._is_finished():
                    raise http.client.IncompleteRead(b"")
        except BaseException:
            self.close()
            raise
        self._position += len(piece)
        if not self.headers.is_versioned:
            self.digest.update(piece)
        return piece

    def _is_finished(self) -> bool:
        """Called when the response, if there is one, has no more to give."""
        if self.headers.size is not None:
            if self._position > self.headers.size:
                raise OgiveValueError(CHANGED)
            return self._position == self.headers.size
        if self._response is None or self._response.length:
            return False
        if self._response.chunked or self._response.length == 0:
            return True  # a chunked body that lacks its last chunk has raised
        is_confirmed = self._last_end == self._position
        self._last_end = self._position
        return is_confirmed

    def _resumed(self) -> http.client.HTTPResponse:
        headers = self._request(f"{self._position}-" if self.headers.is_versioned else None)
        self.headers.check_same_object(headers)
        assert self._response is not None
        again = hashlib.sha256()
        behind = self._position - (headers.start or 0)
        while behind:
            piece = self._response.read(min(behind, _PIECE_BYTES))
            if not piece:
                raise http.client.IncompleteRead(b"")
            again.update(piece)
            behind -= len(piece)
        if not self.headers.is_versioned and again.digest() != self.digest.digest():
            raise OgiveValueError(CHANGED)
        return self._response

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None


class _WebRanges:
    """Each response shows the version. Without one, the last bytes stand in: Parquet's footer."""

    def __init__(self, client: Client, headers: _Headers, size: int) -> None:
        self._client = client
        self._headers = headers
        self._tail: bytes | None = None
        self.size = size

    def fetch(self, start: int, stop: int) -> bytes:
        tail_start = max(self.size - FIRST_BYTES, 0)
        data = self._client.retrying(functools.partial(self._attempt, start, stop))
        if (start, stop) == (tail_start, self.size):
            self._tail = self._tail or data
            if data != self._tail:
                raise OgiveValueError(CHANGED)
        return data

    def _attempt(self, start: int, stop: int) -> bytes:
        try:
            response = self._client.get(f"{start}-{stop - 1}")
        except urllib.error.HTTPError as error:
            if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise OgiveValueError(CHANGED) from None
            raise
        with response:
            headers = _Headers.of(response)
            self._headers.check_same_object(headers)
            if headers.start != start or headers.encoding:
                raise OgiveValueError("the server sent other bytes than were asked for")
            data = response.read(stop - start)
        if len(data) < stop - start:
            raise http.client.IncompleteRead(b"")
        return data

    def check_unchanged(self) -> None:
        if not self._headers.is_versioned:
            self.fetch(max(self.size - FIRST_BYTES, 0), self.size)
