"""Recognises the tables whose folders keep old files, such as Delta's and Iceberg's.

Only such a table's log says which rows are current, so its files alone give a wrong answer.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple, Protocol


class Log(NamedTuple):
    table: str
    folder: str
    # If ordinary folders have this name too, the name of a file that only a log holds.
    file_pattern: str | None = None
    advice: str = "export it with its own library"


DELTA = Log("a Delta table", "_delta_log", advice="name that folder itself")
_LOGS = (
    DELTA,
    Log("a Hudi table", ".hoodie"),
    Log("an Iceberg table", "metadata", r"(v\d+|\d{5,}-[^.]+)(\.gz)?\.metadata\.json(\.gz)?"),
    Log("a Paimon table", "manifest", r"manifest-list-[-0-9a-f]+"),
)


class Folders(Protocol):
    """The folders of this machine, or those of a bucket."""

    def is_folder(self, path: str) -> bool: ...

    def names_in(self, folder: str) -> list[str]: ...

    def parent_of(self, path: str) -> str:
        """The top is its own parent."""


class LocalFolders:
    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def parent_of(self, path: str) -> str:
        return os.path.dirname(path)


class LogSearch:
    """Looks upwards for a log, in each folder once."""

    def __init__(self, folders: Folders | None = None) -> None:
        self._folders = folders or LocalFolders()
        self._searched: set[str] = set()

    def find(self, *paths: str) -> str | None:
        """Why a file or folder cannot be read, if any of its whole paths lies in such a table."""
        for folder in paths:
            unsearched = []
            while folder not in self._searched and folder not in unsearched:
                if log := self.log_at(folder):
                    return (
                        f"{folder} is {log.table}, which keeps deleted rows in its files; "
                        f"only its log says which are current, so {log.advice}"
                    )
                unsearched.append(folder)
                folder = self._folders.parent_of(folder)
            self._searched.update(unsearched)
        return None

    def log_at(self, folder: str) -> Log | None:
        if not self._folders.is_folder(folder):
            return None
        return next((log for log in _LOGS if self._has_log(folder, log)), None)

    def _has_log(self, folder: str, log: Log) -> bool:
        path = os.path.join(folder, log.folder)
        if not self._folders.is_folder(path):
            return False
        if log.file_pattern is None:
            return True
        try:
            names = self._folders.names_in(path)
        except PermissionError:
            # Someone else's folder of that name, above the input, is no reason to refuse it.
            return False
        return any(re.fullmatch(log.file_pattern, name) for name in names)
