"""The libraries of the `metrics` extra, which load on first use."""

from __future__ import annotations

import importlib
from typing import Any

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install


class _DefaultRegistry:
    """Stands for prometheus_client's `REGISTRY` in signatures, so that they need not import it."""

    def __repr__(self) -> str:
        return "REGISTRY"


REGISTRY: Any = _DefaultRegistry()


def load(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}: {how_to_install('metrics')}", name=error.name
        ) from error


def resolved(registry: Any) -> Any:
    return load("prometheus_client").REGISTRY if registry is REGISTRY else registry
