"""TensorFlow's boosted-trees quantile messages, to and from plain arrays.

They are built in a pool of their own, so that they cannot clash with TensorFlow's in one process.
A summary is a float32 array with a row of value, weight, min_rank and max_rank for each entry.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PACKAGE = "boosted_trees"
_ENTRY_FIELDS = ("value", "weight", "min_rank", "max_rank")
# Fields are numbered from 1. One whose type is a message is repeated.
_MESSAGES = {
    "QuantileConfig": {"eps": "double", "num_quantiles": "int64"},
    "QuantileEntry": dict.fromkeys(_ENTRY_FIELDS, "float"),
    "QuantileSummaryState": {"entries": "QuantileEntry"},
    "QuantileStreamState": {"summaries": "QuantileSummaryState"},
}


@functools.cache
def _classes() -> dict[str, Any]:
    try:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "TensorFlow's messages need protobuf: pip install 'ogive[tensorflow-formats]'",
            name=error.name,
        ) from error
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="quantiles.proto", package=_PACKAGE, syntax="proto3"
    )
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field, kind) in enumerate(fields.items(), 1):
            added = message.field.add(name=field, number=number, label=kinds.LABEL_OPTIONAL)
            if kind in _MESSAGES:
                added.label, added.type = kinds.LABEL_REPEATED, kinds.TYPE_MESSAGE
                added.type_name = f".{_PACKAGE}.{kind}"
            else:
                added.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
        for name in _MESSAGES
    }


def _parse(name: str, data: Any) -> Any:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"a {name} must be bytes, not {type(data).__name__}")
    message = _classes()[name]()
    from google.protobuf.message import DecodeError

    try:
        message.ParseFromString(bytes(data))
    except DecodeError as error:
        raise ValueError(f"the bytes cannot be parsed as a {name}") from error
    # Another message often parses, as nothing but unknown fields, and would pass for an empty one.
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise ValueError(f"the bytes hold fields that a {name} does not have")
    return message


def _entries(summary: Any) -> NDArray[np.float32]:
    rows = [(e.value, e.weight, e.min_rank, e.max_rank) for e in summary.entries]
    return np.array(rows, np.float32).reshape(-1, len(_ENTRY_FIELDS))


def _summary(entries: NDArray[np.float32]) -> Any:
    rows = [dict(zip(_ENTRY_FIELDS, row, strict=True)) for row in entries.tolist()]
    return _classes()["QuantileSummaryState"](entries=rows)


def read_config(data: bytes) -> tuple[float, int]:
    config = _parse("QuantileConfig", data)
    return config.eps, config.num_quantiles


def write_config(eps: float, num_quantiles: int) -> bytes:
    config = _classes()["QuantileConfig"](eps=eps, num_quantiles=num_quantiles)
    return bytes(config.SerializeToString())


def read_summary(data: bytes) -> NDArray[np.float32]:
    return _entries(_parse("QuantileSummaryState", data))


def write_summary(entries: NDArray[np.float32]) -> bytes:
    return bytes(_summary(entries).SerializeToString())


def read_stream(data: bytes) -> list[NDArray[np.float32]]:
    return [_entries(summary) for summary in _parse("QuantileStreamState", data).summaries]


def write_stream(summaries: list[NDArray[np.float32]]) -> bytes:
    stream = _classes()["QuantileStreamState"](summaries=map(_summary, summaries))
    return bytes(stream.SerializeToString())
