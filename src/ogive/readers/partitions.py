"""The values of `key=value` folders, in the narrowest type that loses nothing of any."""

from __future__ import annotations

import datetime
import os
import re
import urllib.parse
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ogive.arrays.dtypes import EXACT_IN_FLOAT64
from ogive.arrays.texts import Texts
from ogive.readers.paths import Partition

if TYPE_CHECKING:
    import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"
# Months, days and hours are padded to two digits. More digits with a leading zero are a code.
_INTEGER = re.compile(r"0[0-9]?|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def keys_in(path: str) -> dict[str, str]:
    """Those of the folders on the path of a file."""
    steps = [step.partition("=") for step in os.path.dirname(path).split(os.sep)]
    return {_decoded(key): _decoded(value) for key, separator, value in steps if key and separator}


def _decoded(step: str) -> str:
    return urllib.parse.unquote(os.fsencode(step))


def typed_partitions(keys: Sequence[Mapping[str, str]]) -> list[Partition]:
    """For each file's keys, their values. A key has one type in all the files."""
    spellings: dict[str, set[str]] = {}
    for own in keys:
        for key, text in own.items():
            spellings.setdefault(key, set()).add(text)
    values = {key: _values(texts - {_NULL}) for key, texts in spellings.items()}
    return [tuple((key, values[key][text]) for key, text in own.items()) for own in keys]


def _values(texts: Collection[str]) -> dict[str, pa.Scalar]:
    """By spelling. `pa.array` is not used, since it loads pandas."""
    import pyarrow as pa

    from ogive.readers import strings

    if not texts:
        return {_NULL: pa.nulls(1)[0]}
    if all(map(_INTEGER.fullmatch, texts)) and len(set(map(int, texts))) == len(texts):
        array = strings.from_numbers(np.array(list(map(int, texts)), np.int64))
    elif all(map(_is_exact_float, texts)) and len(set(map(float, texts))) == len(texts):
        array = strings.from_numbers(np.array(list(map(float, texts))))
    elif all(map(_is_date, texts)):
        days = np.array(list(texts), "M8[D]").astype(np.int32)
        array = strings.from_numbers(days).view(pa.date32())
    else:
        array = strings.cast(strings.from_texts(Texts.of(texts)), pa.string())
    return dict(zip(texts, array, strict=True)) | {_NULL: pa.nulls(1, array.type)[0]}


def _is_exact_float(text: str) -> bool:
    """Whether its float gives the spelling back, as that of `3.10` does not."""
    if _INTEGER.fullmatch(text):
        return abs(int(text)) <= EXACT_IN_FLOAT64
    if not _DECIMAL.fullmatch(text):
        return False
    return np.format_float_positional(float(text), trim="0") == text


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and datetime.date.fromisoformat(text))
    except ValueError:
        return False
