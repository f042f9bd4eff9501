"""Loads the saved results that are given as a command's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ogive import saving
from ogive._support.errors import OgiveValueError
from ogive.readers import files
from ogive.readers.paths import Input
from ogive.tables.description import Description


def load_saved(inputs: Sequence[Input], kinds: tuple[str, ...]) -> Any:
    """The saved results, merged."""
    merged = None
    for each in inputs:
        loaded = saving.load(each.path)
        with files.naming(each.label):
            if (kind := loaded._KIND) not in kinds:
                raise OgiveValueError(
                    f"this holds a {kind}, not a {kinds[0].lower()}; read it with ogive.load"
                )
            merged, kinds = loaded if merged is None else merged.merge(loaded), (kind,)
    return merged


def load_description(inputs: Sequence[Input]) -> Description:
    description: Description = load_saved(inputs, ("Description",))
    return description


def check_saved_weights(description: Description, weights: str | None, label: str) -> None:
    if weights not in (None, description.weights):
        raise OgiveValueError(f"{label}: this result was not saved with the weights {weights!r}")
