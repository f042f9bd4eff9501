"""Runs models in onnxruntime, and turns its failures into errors that name their cause."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import onnx
import onnxruntime

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import thread_count

_FATAL_ONLY = 4
_PREFIX = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ")


@contextlib.contextmanager
def failing_as(what: str) -> Iterator[None]:
    """For calls that parse or run a user's file, whose exceptions have no base but `Exception`."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(_PREFIX.sub("", str(error)).split()) or type(error).__name__
        raise OgiveValueError(f"{what}: {cause}") from error


def session_options(threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = thread_count(threads)
    # Waiting threads would take the cores from the counting that follows each run.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def start_session(model: onnx.ModelProto, options: Any, what: str, **settings: Any) -> Any:
    with failing_as(f"onnxruntime cannot load {what}"):
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"], **settings
        )


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    twin = onnx.ModelProto()
    twin.CopyFrom(model)
    return twin


def with_outputs(model: onnx.ModelProto, names: list[str]) -> onnx.ModelProto:
    """A copy that also gives out these tensors."""
    twin = copy_of(model)
    known = {output.name for output in model.graph.output}
    twin.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in known)
    return twin
