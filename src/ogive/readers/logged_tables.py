"""Recognises the tables whose folders keep old files, such as Delta's and Iceberg's.

Only such a table's log says which rows are current, so its files alone give a wrong answer.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple


class _Log(NamedTuple):
    table: str
    folder: str
    # If ordinary folders have this name too, the name of a file that only a log holds.
    file_pattern: str | None = None


_LOGS = (
    _Log("a Delta table", "_delta_log"),
    _Log("a Hudi table", ".hoodie"),
    _Log("an Iceberg table", "metadata", r"(v\d+|\d{5,}-[^.]+)(\.gz)?\.metadata\.json(\.gz)?"),
    _Log("a Paimon table", "manifest", r"manifest-list-[-0-9a-f]+"),
)


class LogSearch:
    """Looks upwards for a log, in each folder once."""

    def __init__(self) -> None:
        self._searched: set[str] = set()

    def find(self, path: str, real_path: str) -> str | None:
        """Why `path` cannot be read, if it lies in such a table as written or through its links."""
        for folder in (os.path.abspath(path), real_path):
            unsearched = []
            while folder not in self._searched and folder not in unsearched:
                if table := _table_at(folder):
                    return (
                        f"{folder} is {table}, which keeps deleted rows in its files; "
                        "only its log says which are current, so export it with its own library"
                    )
                unsearched.append(folder)
                folder = os.path.dirname(folder)
            self._searched.update(unsearched)
        return None


def _table_at(folder: str) -> str | None:
    if not os.path.isdir(folder):
        return None
    return next((log.table for log in _LOGS if _has_log(folder, log)), None)


def _has_log(folder: str, log: _Log) -> bool:
    path = os.path.join(folder, log.folder)
    if not os.path.isdir(path):
        return False
    if log.file_pattern is None:
        return True
    try:
        with os.scandir(path) as entries:
            return any(re.fullmatch(log.file_pattern, entry.name) for entry in entries)
    except PermissionError:
        # Someone else's folder of that name, above the input, is no reason to refuse it.
        return False
