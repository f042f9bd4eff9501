"""Delta tables. The log gives the current files and columns, and the files are read as Parquet."""

from __future__ import annotations

import contextlib
import io
import os
import re
import urllib.parse
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive._support.extras import how_to_install
from ogive.formats import urls
from ogive.formats.remote.stores import Bucket, StoredObject, s3_endpoint
from ogive.readers import open_files
from ogive.readers.paths import Input

try:
    import deltalake
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"a Delta table needs deltalake: {how_to_install('delta')}", name=error.name
    ) from error

# These change nothing in how a file is read, unless they are in use, which is checked.
_KNOWN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
}


def current_files(folder: str, bucket: Bucket | None) -> list[Input]:
    """`bucket` is the one that holds the folder, unless that is on this machine."""
    with _errors(folder):
        if bucket is None:
            table = deltalake.DeltaTable(os.path.realpath(folder))
        else:
            table = deltalake.DeltaTable(bucket.plain(folder), storage_options=_options(bucket))
        feature = _unread_feature(table)
        schema = pa.schema(table.schema().to_arrow())
        actions = pa.table(table.get_add_actions())
    if feature is not None:
        raise OgiveValueError(
            f"{folder}: this Delta table uses {feature}, which ogive does not read; in Python, "
            "pass it deltalake.DeltaTable(path).scan()"
        )
    if not actions.num_rows:
        return [_without_rows(folder, schema)]
    # A column that was added after a file was written is null in all its rows.
    nulls = tuple((field.name, pa.nulls(1, field.type)[0]) for field in schema)
    inputs = []
    for row in range(actions.num_rows):
        values = dict(actions["partition"][row]) if "partition" in actions.column_names else {}
        path = _path_of(actions["path"][row].as_py(), folder)
        origin = (
            None
            if bucket is None
            else StoredObject(bucket, path, actions["size_bytes"][row].as_py())
        )
        inputs.append(Input(path, path, tuple(values.items()), origin=origin, columns=nulls))
    return sorted(inputs, key=lambda each: each.path)


def _unread_feature(table: deltalake.DeltaTable) -> str | None:
    features = set(table.protocol().reader_features or ())
    if unknown := features - _KNOWN_FEATURES:
        return f"the feature {min(unknown)}"
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        return "column mapping"
    if "deletionVectors" in features and pa.table(table.deletion_vectors()).num_rows:
        return "deletion vectors"
    return None


def _path_of(logged: str, folder: str) -> str:
    if urllib.parse.urlsplit(logged).scheme or logged.startswith("/"):
        raise OgiveValueError(
            f"{folder}: this Delta table has files outside its folder, as a shallow clone does; "
            "ogive does not read those"
        )
    return os.path.join(folder, urllib.parse.unquote(logged))


def _without_rows(folder: str, schema: pa.Schema) -> Input:
    file = io.BytesIO()
    pq.write_table(pa.Table.from_batches([], schema), file)
    file.seek(0)
    return open_files.input_of(file)._replace(label=folder)


def _options(bucket: Bucket) -> dict[str, str]:
    """So that the log is read from the same place as the files."""
    if bucket.scheme == "gs":
        return {"google_skip_signature": "true"} if bucket.is_anonymous else {}
    options = {"aws_region": bucket.files.region}
    if bucket.is_anonymous:
        options["aws_skip_signature"] = "true"
    if endpoint := s3_endpoint():
        options["aws_endpoint_url"] = endpoint
        options["allow_http"] = str(endpoint.startswith("http://")).lower()
    return options


@contextlib.contextmanager
def _errors(folder: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # deltalake raises even the base class
        # A store's answer in XML may repeat the key or the token that it was sent.
        cause = urls.without_secrets(re.split("[\n<]", str(error).strip())[0])
        raise OgiveValueError(f"{folder}: the Delta log cannot be read: {cause}") from None
