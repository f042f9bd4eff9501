"""Protocol buffer messages, built from a table of their fields.

Each package has a pool of its own, so that it cannot clash with TensorFlow's in one process.
"""

from __future__ import annotations

import functools
from typing import Any

from ogive._support.errors import MissingExtraError, OgiveTypeError, OgiveValueError
from ogive._support.extras import how_to_install


class Package:
    """`messages` gives each field's type, with `repeated` first if it is. Fields count from 1.

    `extra` is the one that installs protobuf for these messages.
    """

    def __init__(
        self,
        name: str,
        messages: dict[str, dict[str, str]],
        syntax: str = "proto3",
        extra: str = "tensorflow-formats",
    ) -> None:
        self._name = name
        self._messages = messages
        self._syntax = syntax
        self._extra = extra

    @functools.cached_property
    def _pool(self) -> Any:
        try:
            from google.protobuf import descriptor_pb2, descriptor_pool
        except ModuleNotFoundError as error:
            raise MissingExtraError(
                f"these messages need protobuf: {how_to_install(self._extra)}",
                name=error.name,
            ) from error
        kinds = descriptor_pb2.FieldDescriptorProto
        file = descriptor_pb2.FileDescriptorProto(
            name=f"{self._name}.proto", package=self._name, syntax=self._syntax
        )
        for name, fields in self._messages.items():
            message = file.message_type.add(name=name)
            for number, (field, declared) in enumerate(fields.items(), 1):
                kind = declared.removeprefix("repeated ")
                label = kinds.LABEL_OPTIONAL if kind == declared else kinds.LABEL_REPEATED
                added = message.field.add(name=field, number=number, label=label)
                if kind in self._messages:
                    added.type = kinds.TYPE_MESSAGE
                    added.type_name = f".{self._name}.{kind}"
                else:
                    added.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
        pool: Any = descriptor_pool.DescriptorPool()
        pool.Add(file)
        return pool

    def make(self, name: str, /, **fields: Any) -> Any:
        descriptor = self._pool.FindMessageTypeByName(f"{self._name}.{name}")
        from google.protobuf import message_factory

        return message_factory.GetMessageClass(descriptor)(**fields)

    def write(self, name: str, /, **fields: Any) -> bytes:
        return bytes(self.make(name, **fields).SerializeToString())

    def parse(self, name: str, data: Any, *, may_grow: bool = False) -> Any:
        """With `may_grow`, fields that a later version added are let by, beside known ones."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise OgiveTypeError(f"a {name} must be bytes, not {type(data).__name__}")
        message = self.make(name)
        from google.protobuf.message import DecodeError

        try:
            message.ParseFromString(bytes(data))
        except DecodeError as error:
            raise OgiveValueError(f"the bytes cannot be parsed as a {name}") from error
        # Another message often parses, as nothing but unknown fields, and would pass for empty.
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size and not (may_grow and message.ByteSize()):
            raise OgiveValueError(f"the bytes hold fields that a {name} does not have")
        return message
