"""The columns of a table's files, which are joined by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import listed
from ogive.readers.batches import RowBatch
from ogive.readers.files import naming
from ogive.readers.options import check_width
from ogive.readers.protocols import FoundNames, Schema
from ogive.tables.choosing import LateNameError
from ogive.tables.periods import Grouping
from ogive.tables.request import Request, check_present

_MOST_NOTES = 5


class Choice(NamedTuple):
    """The columns to show, and those that are missing in any row that did not mention them."""

    names: list[str]
    gapped: set[str]
    notes: list[Note]
    groupings: tuple[Grouping, ...]


class Headings:
    """The first file's schema, and those that may differ from it.

    Attributes:
        labels, leaves: Those of all the schemas.
        whole: The columns of all the files, once some have been chosen.
    """

    def __init__(self) -> None:
        self._by_file: dict[str | None, Schema | FoundNames] = {}
        self.labels: set[str] = set()
        self.leaves: set[str] = set()
        self.whole = Schema(())

    def add(self, batch: RowBatch) -> None:
        if batch.schema is not None:
            self._by_file[batch.file] = batch.schema
            self.labels.update(batch.schema.labels)
            self.leaves.update(batch.schema.leaves)
        elif batch.found_names is not None:
            self._found_in(batch.file).add(batch)

    def _found_in(self, file: str | None) -> FoundNames:
        found = self._by_file.setdefault(file, FoundNames())
        assert isinstance(found, FoundNames)
        return found

    def merge(self, later: Headings) -> None:
        self.labels |= later.labels
        self.leaves |= later.leaves
        for file, found in later._by_file.items():
            if isinstance(found, FoundNames):
                self._found_in(file).merge(found)
            else:
                self._by_file[file] = found

    def forget_files(self) -> None:
        self._by_file = {}

    def choose(self, request: Request, filled: Set[str], label: str | None) -> Choice:
        """`filled` are the columns that have had a value."""
        schemas = {}
        for file, found in self._by_file.items():
            with naming(file or label):
                schemas[file or label] = found.schema() if isinstance(found, FoundNames) else found
                check_present([request.weights], schemas[file or label])
        whole = joined(schemas)
        with naming(label):
            request.check_columns(whole)
        self.whole = whole
        empty = set(whole.spare) - filled - set(request.choice.columns)
        names = [
            name for name in request.choice.among(whole.names, whole.leaves) if name not in empty
        ]
        if request.exclude:
            self._check_none_skipped(request, names)
        groupings = request.groupings(whole)
        keys = [each.column for each in groupings]
        notes = lack_notes(list(dict.fromkeys([*names, *keys])), schemas)
        return Choice(names, self._gapped(whole, schemas), notes, groupings)

    def _check_none_skipped(self, request: Request, chosen: Sequence[str]) -> None:
        named = request.choice.knowing([*self.whole.names, *self.whole.leaves]).known
        lacking: set[str] = set()
        for found in self._by_file.values():
            # An open schema is read before any of its names is known.
            held = () if isinstance(found, FoundNames) else (*found.names, *found.leaves)
            lacking |= named.difference(held)
        if late := request.choice.mistaken_for_patterns(lacking, chosen):
            raise LateNameError.of(late)

    def _gapped(self, whole: Schema, schemas: Mapping[str | None, Schema]) -> set[str]:
        """The columns that some rows do not mention. An array or a list may just be short."""
        every = {*whole.names, *(leaf for leaf in whole.leaves if "[]" not in leaf)}
        if any(isinstance(found, FoundNames) for found in self._by_file.values()):
            return every
        gapped: set[str] = set()
        for schema in schemas.values():
            if not schema.is_shard:
                gapped |= every.difference(schema.names, schema.leaves)
        return gapped


def joined(schemas: Mapping[str | None, Schema]) -> Schema:
    """The columns of all these files, in the order in which they first come."""
    first, *_ = schemas.values()
    names: dict[str, None] = {}
    leaves: dict[str, None] = {}
    certain: set[str] = set()
    for file, schema in schemas.items():
        with naming(file):
            if schema is not first:
                check_related(first, schema)
            if (
                schema.is_shard
                and names.keys() & schema.names
                and set(schema.names) != set(first.names)
            ):
                raise OgiveValueError(
                    "it repeats some tensors of the files before it; name a model's index or its "
                    "shards, and not both"
                )
            names |= dict.fromkeys(schema.names)
            check_width(len(names) - len(schema.spare))
        leaves |= dict.fromkeys(schema.leaves)
        certain |= set(schema.names) - set(schema.spare)
    spare = tuple(name for name in names if name not in certain)
    return Schema(tuple(names), tuple(name for name in leaves if name not in names), spare=spare)


def check_related(first: Schema, later: Schema) -> None:
    """Refuse a file that is no part of the same table."""
    if first.is_shard and later.is_shard:
        return
    ours = set(first.names) - set(first.spare)
    theirs = [name for name in later.names if name not in later.spare]
    if ours.isdisjoint(theirs):
        raise OgiveValueError(
            f"it has no column in common with the first file: it has {listed(theirs)}, and that "
            f"has {listed(name for name in first.names if name in ours)}"
        )


def lack_notes(names: Sequence[str], schemas: Mapping[str | None, Schema]) -> list[Note]:
    """One for each set of these columns that some file lacks."""
    notes: dict[tuple[str, ...], Note] = {}
    for file, schema in schemas.items():
        held = {*schema.names, *schema.leaves}
        lacking = tuple(name for name in names if name not in held)
        if not lacking or lacking in notes or schema.is_shard:
            continue
        if len(notes) == _MOST_NOTES:
            return [
                *notes.values(),
                Note("lacking", f"More files lack other columns, from {file} on"),
            ]
        details = f"Files that lack {listed(lacking)}, as {file} does, have missing values there"
        notes[lacking] = Note("lacking", details)
    return list(notes.values())
