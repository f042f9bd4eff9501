"""HTTP requests, with their credentials, redirects and retries.

No error from urllib is passed on or chained, since some of them quote the URL.
"""

from __future__ import annotations

import base64
import errno
import http.client
import ssl
import string
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import IO, TypeVar

from ogive._support.errors import OgiveValueError
from ogive.formats.urls import WEB_SCHEMES, shown

TIMEOUT_SECONDS = 30.0
# Before each attempt after the first.
PAUSES_SECONDS = (0.25, 1.0, 2.0)
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_ERROR_NUMBERS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}

Result = TypeVar("Result")


class Client:
    """Asks for one URL. A user and a password in it go to that server alone."""

    def __init__(self, url: str) -> None:
        self.label = shown(url)
        try:
            parts = urllib.parse.urlsplit(url)
            server = _server_of(url)
            host = parts.netloc.rpartition("@")[2].encode("idna").decode()
        except ValueError:
            raise OgiveValueError(f"{self.label}: this is not a valid URL") from None
        path = urllib.parse.quote(parts.path, string.punctuation, errors="surrogateescape")
        query = urllib.parse.quote(parts.query, string.punctuation, errors="surrogateescape")
        self._url = urllib.parse.urlunsplit((parts.scheme, host, path, query, ""))
        self._opener = urllib.request.build_opener(_Redirects, _Credentials(server, parts))

    def get(self, byte_range: str | None = None) -> http.client.HTTPResponse:
        """One attempt, to be made inside `retrying`."""
        headers = {"User-Agent": "ogive", "Accept-Encoding": "identity"}
        if byte_range is not None:
            headers["Range"] = f"bytes={byte_range}"
        request = urllib.request.Request(self._url, headers=headers)
        try:
            response: http.client.HTTPResponse = self._opener.open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            raise
        return response

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        pauses = iter(PAUSES_SECONDS)
        while True:
            try:
                return attempt()
            except OgiveValueError:
                raise
            except (OSError, http.client.HTTPException, ValueError) as error:
                pause = next(pauses, None)
                if pause is None or not _is_transient(error):
                    raise self._failure(error) from None
            time.sleep(pause)

    def _failure(self, error: Exception) -> OSError:
        if isinstance(error, urllib.error.HTTPError):
            cause = f"the server answered {error.code} {http.client.responses.get(error.code, '')}"
            if error.code == 404 and "*" in self.label:
                cause += "; a web server cannot list the matches of a glob"
            return OSError(_ERROR_NUMBERS.get(error.code, errno.EIO), cause.strip(), self.label)
        reason = _reason_of(error)
        if isinstance(reason, TimeoutError):
            cause = f"the server sent nothing for {TIMEOUT_SECONDS:g} seconds"
            return OSError(errno.ETIMEDOUT, cause, self.label)
        if isinstance(reason, http.client.IncompleteRead | ConnectionResetError):
            cause = "the connection was dropped before the end of the data"
            return OSError(errno.ECONNRESET, cause, self.label)
        if isinstance(reason, OSError):
            cause = f"the connection failed: {reason.strerror or reason}"
            return OSError(errno.EIO, cause, self.label)
        return OSError(errno.EIO, f"the request failed ({type(reason).__name__})", self.label)


def _reason_of(error: Exception) -> object:
    return error.reason if isinstance(error, urllib.error.URLError) else error


def _is_transient(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code in _TRANSIENT_STATUSES
    lasting = ssl.SSLCertVerificationError | http.client.InvalidURL | ValueError | str
    return not isinstance(_reason_of(error), lasting)


def _server_of(url: str) -> tuple[str, str | None, int | None]:
    parts = urllib.parse.urlsplit(url)
    return parts.scheme, parts.hostname, parts.port


class _Credentials(urllib.request.BaseHandler):
    def __init__(self, server: object, parts: urllib.parse.SplitResult) -> None:
        self._server = server
        self._header = None
        if parts.username is not None:
            pair = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._header = f"Basic {base64.b64encode(pair).decode()}"

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if self._header is not None and _server_of(request.full_url) == self._server:
            request.add_unredirected_header("Authorization", self._header)
        return request

    https_request = http_request


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: http.client.HTTPMessage,
        newurl: str,
    ) -> urllib.request.Request | None:
        allowed = ("https",) if req.full_url.startswith("https:") else WEB_SCHEMES
        if (scheme := urllib.parse.urlsplit(newurl).scheme) not in allowed:
            fp.close()
            raise OgiveValueError(f"the server redirects to {scheme}://, which is not followed")
        return super().redirect_request(req, fp, code, msg, headers, newurl)
