"""Turns what a user gives as a table or as a history into descriptions."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience, Note
from ogive._support.wording import listed
from ogive.formats import urls
from ogive.loading import check_saved_weights, load_description
from ogive.readers import files
from ogive.readers.paths import Input, expand, inputs_of
from ogive.readers.peeking import EmptyFileError
from ogive.tables.choosing import Side
from ogive.tables.describe import state_of_files, state_of_source
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.scan import Progress, no_progress
from ogive.tables.settling import SettledTable


class Source(NamedTuple):
    """One table: files, or else an object."""

    label: str
    inputs: Sequence[Input] = ()
    data: object = None

    @staticmethod
    def of(given: object, label: str) -> Source:
        """`label` serves if it has no name."""
        inputs = None if isinstance(given, Description) else inputs_of(given)
        if inputs is None:
            return Source(label, (), given)
        if isinstance(given, str | os.PathLike):
            label = urls.shown(os.fsdecode(given))
        return Source(label, inputs)

    @property
    def is_described(self) -> bool:
        return isinstance(self.data, Description) or bool(
            self.inputs and files.is_saved(self.inputs[0])
        )

    @property
    def paths(self) -> list[str]:
        """The same for two names of one file."""
        return [
            urls.plain(each.path) if urls.is_remote(each.path) else os.path.realpath(each.path)
            for each in self.inputs
        ]


class Table(NamedTuple):
    """`side` has its columns, even those that were not read. `found` are its search's notes."""

    label: str
    description: Description
    side: Side
    found: Sequence[Note] = ()

    def notes(self, audience: Audience) -> list[str]:
        own = self.description.notes_for(audience)
        return [note.worded(audience) for note in self.found] + own

    def concealed(self) -> Table:
        return self._replace(description=self.description.concealed())


def new_source(given: object) -> Source | None:
    """None for a folder in which no file has rows."""
    try:
        return Source.of(given, "the new table")
    except EmptyFileError:
        return None


def periods_of(given: object) -> list[Source]:
    """Each item of a list, each match of a glob and each saved result in a folder is a period."""
    if not isinstance(given, list | tuple) or not all(map(_is_table, given)):
        given = [given]
    sources = []
    for number, item in enumerate(given, 1):
        source = Source.of(item, f"baseline {number}" if len(given) > 1 else "the baseline")
        sources += (
            _split(source, os.fsdecode(item)) if isinstance(item, str | os.PathLike) else [source]
        )
    return sources


def _is_table(item: object) -> bool:
    """As opposed to a record or a value, a list of which is itself one table."""
    if isinstance(item, Mapping):
        return bool(item) and all(map(_is_column, item.values()))
    if isinstance(item, list | tuple):
        return all(isinstance(each, str | os.PathLike | Mapping) for each in item)
    return not (item is None or isinstance(item, int | float) or getattr(item, "shape", None) == ())


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _split(source: Source, pattern: str) -> list[Source]:
    if source.is_described:
        split = [Source(each.label, [each]) for each in source.inputs]
    elif re.search(r"[*?\[]", urls.shown(pattern)) and source.inputs[0].path != pattern:
        split = [Source(urls.shown(path), expand([path])) for path in _matches(source, pattern)]
    else:
        return [source]
    return sorted(split, key=lambda each: natural_order(each.label))


def _matches(source: Source, pattern: str) -> list[str]:
    """A folder that a glob matches is one table, however many files it has."""
    paths = [each.path for each in source.inputs]
    if "**" in pattern:
        return paths
    depth = len(_steps(urls.resolved(pattern)))
    return list(dict.fromkeys("".join(_steps(path)[:depth]) for path in paths))


def _steps(path: str) -> list[str]:
    return re.findall(r"/*[^/]+", path)


def natural_order(label: str) -> list[str | int]:
    """day-9 comes before day-10."""
    pieces = re.split(r"([0-9]{1,18})", label)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def read(source: Source, request: Request, progress: Progress = no_progress) -> Table:
    """A description is taken as it is, whatever the request."""
    if not source.is_described:
        if source.inputs:
            state = state_of_files(source.inputs, request, progress)
        else:
            state = state_of_source(source.data, request)
        whole = state.headings.whole
        side = Side(whole.names, whole.leaves, state.names)
        return Table(source.label, Description(SettledTable(state)), side)
    if isinstance(source.data, Description):
        description = source.data
    else:
        description = load_description(source.inputs)
    check_saved_weights(description, request.weights, source.label)
    side = Side(list(description), (), list(description))
    return Table(source.label, description, side, source.inputs[0].notes if source.inputs else ())


def read_all(
    sources: Sequence[Source], request: Request, progress: Progress = no_progress
) -> list[Table]:
    """Each must have the groups that the request asks for."""
    tables = [read(each, request, progress) for each in sources]
    for table in tables:
        if request.keys and keys_of(table.description) != request.keys:
            raise OgiveValueError(
                f"{table.label}: this result was not saved with groups by {listed(request.keys)}"
            )
    return tables


def keys_of(description: Description) -> tuple[str, ...]:
    by = description.by
    return (by,) if isinstance(by, str) else by or ()


def like_saved(request: Request, saved: Sequence[Table]) -> Request:
    """With the groups and the weights of the latest of these, unless it has its own."""
    if not saved:
        return request
    latest = saved[-1].description
    by = request.keys or keys_of(latest)
    return dataclasses.replace(request, by=by, weights=request.weights or latest.weights or None)
