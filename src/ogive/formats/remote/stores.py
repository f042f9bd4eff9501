"""Objects in S3 and Google Cloud Storage, through Arrow's file systems."""

from __future__ import annotations

import contextlib
import datetime
import errno
import os
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.fs

from ogive._support.errors import OgiveValueError
from ogive.formats.remote.origins import CHANGED, FIRST_BYTES, Opened, PieceStream
from ogive.formats.remote.ranges import CONNECTIONS, REQUEST_BYTES, fetch_parts
from ogive.formats.urls import ANONYMOUS, STORE_QUERY, shown, without_secrets

_TIMEOUT_SECONDS = 30
# Arrow gives its errors no numbers, so they are told apart by the store's own codes.
_DENIED = re.compile(
    "ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 40[13]|"
    "PERMISSION_DENIED|UNAUTHENTICATED"
)
_ABSENT = re.compile("NO_SUCH_BUCKET|NO_SUCH_KEY|NOT_FOUND")


class Bucket:
    """A connection to one bucket. Its methods take URLs that start with `root`."""

    def __init__(self, url: str) -> None:
        self.scheme, _, rest = url.partition("://")
        authority = rest.partition("/")[0]
        self.root = f"{self.scheme}://{authority}"
        self.is_anonymous = authority.startswith(ANONYMOUS)
        self.name = authority.removeprefix(ANONYMOUS)
        self.check_url(url)
        with self.errors(url):
            self.files = self._s3() if self.scheme == "s3" else self._gcs()

    def check_url(self, url: str) -> None:
        if "@" in self.name or ":" in self.name or re.search(STORE_QUERY, url):
            raise OgiveValueError(
                f"{shown(url)}: keys and options for {self.scheme}:// come from the environment, "
                "not from the URL"
            )
        if not re.fullmatch(r"[\w.-]+", self.name):
            raise OgiveValueError(f"{shown(url)}: this needs the name of one bucket")

    def _s3(self) -> pyarrow.fs.FileSystem:
        endpoint = s3_endpoint()
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if endpoint is None and not region:
            region = pyarrow.fs.resolve_s3_region(self.name)
        return pyarrow.fs.S3FileSystem(
            anonymous=self.is_anonymous,
            region=region,
            endpoint_override=endpoint,
            connect_timeout=_TIMEOUT_SECONDS,
            request_timeout=_TIMEOUT_SECONDS,
        )

    def _gcs(self) -> pyarrow.fs.FileSystem:
        scheme, _, host = os.environ.get("STORAGE_EMULATOR_HOST", "").rpartition("://")
        return pyarrow.fs.GcsFileSystem(
            anonymous=self.is_anonymous,
            scheme=scheme or None,
            endpoint_override=host or None,
            retry_time_limit=datetime.timedelta(seconds=_TIMEOUT_SECONDS),
        )

    def path_of(self, url: str) -> str:
        """Arrow's name for what is at a URL."""
        return self.name + url.removeprefix(self.root).rstrip("/")

    def plain(self, url: str) -> str:
        """The URL as it is, whether or not credentials are sent."""
        return f"{self.scheme}://{self.path_of(url)}"

    def info(self, url: str) -> pyarrow.fs.FileInfo:
        with self.errors(url):
            return self.files.get_file_info(self.path_of(url))

    def listing(self, url: str, recursive: bool) -> list[pyarrow.fs.FileInfo]:
        """What a folder holds; nothing if there is none."""
        selector = pyarrow.fs.FileSelector(self.path_of(url), True, recursive)
        with self.errors(url):
            found: list[pyarrow.fs.FileInfo] = self.files.get_file_info(selector)
        return found

    def url_of(self, info: pyarrow.fs.FileInfo) -> str:
        path: str = info.path
        return self.root + path.removeprefix(self.name)

    @contextlib.contextmanager
    def errors(self, url: str) -> Iterator[None]:
        """Make Arrow's errors name the URL, in one line that quotes no request."""
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            cause = without_secrets(str(error).partition("\n")[0])
            if isinstance(error, FileNotFoundError) or _ABSENT.search(cause):
                raise OSError(errno.ENOENT, "No such object", shown(url)) from None
            if isinstance(error, PermissionError) or _DENIED.search(cause):
                raise OSError(errno.EACCES, self._denial(), shown(url)) from None
            raise OSError(errno.EIO, cause, shown(url)) from None

    def _denial(self) -> str:
        if self.is_anonymous:
            return "Access is denied without credentials"
        public = f"{self.scheme}://{ANONYMOUS}{self.name}"
        return f"Access is denied; check the credentials, or name a public bucket as {public}"


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


class StoredObject:
    """`size` is what a listing gave."""

    can_reopen = True

    def __init__(self, bucket: Bucket, url: str, size: int | None = None) -> None:
        self._bucket = bucket
        self._url = url
        self._version: tuple[object, ...] | None = None
        self.size = size
        # Arrow asks Google's store for the very generation that it opened.
        self.is_pinned = bucket.scheme == "gs"

    @staticmethod
    def at(url: str) -> StoredObject:
        return StoredObject(Bucket(url), url)

    @contextlib.contextmanager
    def open(self) -> Iterator[Opened]:
        ranges = _StoredRanges(self, self.open_file())
        yield Opened(PieceStream(_pieces(ranges)), ranges.size, ranges, is_versioned=True)

    def open_file(self) -> pa.NativeFile:
        """Raises unless the object is as it was the first time."""
        with self.errors():
            file = self._bucket.files.open_input_file(self._bucket.path_of(self._url))
            metadata = file.metadata()
        version = (file.size(), metadata.get("ETag"), metadata.get("generation"))
        self._version = self._version or version
        if version != self._version:
            raise OgiveValueError(CHANGED)
        return file

    def errors(self) -> contextlib.AbstractContextManager[None]:
        return self._bucket.errors(self._url)


class _StoredRanges:
    """S3 gives each range from whichever version is there at the time."""

    def __init__(self, stored: StoredObject, file: pa.NativeFile) -> None:
        self._stored = stored
        self._file = file
        self.size: int = file.size()

    def fetch(self, start: int, stop: int) -> bytes:
        with self._stored.errors():
            data: bytes = self._file.read_at(stop - start, start)
            if len(data) != stop - start:
                raise OSError("the store sent fewer bytes than were asked for")
        return data

    def check_unchanged(self) -> None:
        if not self._stored.is_pinned:
            self._stored.open_file()


def _pieces(ranges: _StoredRanges) -> Iterator[bytes]:
    start = 0
    step = FIRST_BYTES
    while start < ranges.size:
        yield from fetch_parts(ranges, [range(start, min(start + step, ranges.size))]).values()
        start += step
        step = CONNECTIONS * REQUEST_BYTES
