"""Tells URLs from paths, and keeps their secrets out of whatever is shown."""

from __future__ import annotations

import contextlib
import io
import re
import urllib.parse
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from ogive._support.errors import OgiveValueError

if TYPE_CHECKING:
    from ogive.formats.remote.origins import Origin

WEB_SCHEMES = ("http", "https")
STORE_SCHEMES = ("s3", "gs")
# Before the name of a bucket, it asks for no credentials to be sent.
ANONYMOUS = "anonymous@"
_SCHEME = r"([A-Za-z][A-Za-z0-9+.-]+)://"
# A password may hold a slash that was not escaped. Then its colon is followed by no port.
_USER = r"[^/?#]*@|[^/?#:\[]*:(?!\d*(?:[/?#]|$)).*@"
# In a store, any other question mark is a wildcard.
STORE_QUERY = r"\?[\w.-]+="


def scheme_of(path: str) -> str | None:
    found = re.match(_SCHEME, path) if "://" in path else None
    return None if found is None else found[1].lower()


def is_remote(path: str) -> bool:
    return scheme_of(path) not in (None, "file")


def shown(path: str) -> str:
    """A URL without its user, password, query and fragment. A path stays as it is."""
    if not is_remote(path):
        return path
    scheme, _, rest = path.partition("://")
    user = re.match(_USER, rest, re.DOTALL)
    if user is not None and user[0] != ANONYMOUS:
        rest = rest[user.end() :]
    query = STORE_QUERY if scheme.lower() in STORE_SCHEMES else "[?#]"
    return f"{scheme}://{re.split(query, rest)[0]}"


def plain(path: str) -> str:
    """The name by which a URL is compared with others."""
    return shown(path).replace(f"://{ANONYMOUS}", "://", 1)


def without_secrets(message: str) -> str:
    """With each URL in it as it is `shown`."""
    return re.sub(rf"{_SCHEME}\S*[^\s:;,.)'\"]", lambda found: shown(found[0]), message)


def resolved(path: str) -> str:
    """The path that a file:// URL stands for. Other URLs stay, if ogive knows their scheme."""
    scheme = scheme_of(path)
    if scheme is None:
        return path
    rest = path.partition("://")[2]
    if scheme in (*WEB_SCHEMES, *STORE_SCHEMES):
        return f"{scheme}://{rest}"
    if scheme != "file":
        raise OgiveValueError(
            f"{shown(path)}: {scheme}:// is not supported; "
            "the schemes are http, https, s3, gs and file"
        )
    local = rest.removeprefix("localhost")
    if not local.startswith("/"):
        raise OgiveValueError("a file URL needs a whole path on this machine, as in file:///data")
    return urllib.parse.unquote(local, errors="surrogateescape")


def origin_at(url: str) -> Origin:
    """The object at a URL that is `resolved`."""
    if scheme_of(url) in WEB_SCHEMES:
        from ogive.formats.remote.web import WebObject

        return WebObject(url)
    from ogive.formats.remote.stores import StoredObject

    return StoredObject.at(url)


@contextlib.contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    """A file or the object at a URL, to be read from its start."""
    path = resolved(path)
    if is_remote(path):
        with origin_at(path).open() as opened:
            yield io.BufferedReader(opened.stream)
    else:
        with open(path, "rb") as file:
            yield file
