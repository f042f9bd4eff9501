"""One pass over some tables, whose pieces are summarised on every core."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.wording import listed
from ogive.arrays.dtypes import Array
from ogive.arrays.sources import ArraySource
from ogive.arrays.weights import check_weight_dtype
from ogive.distributions.batches import checked_weights
from ogive.tables import files
from ogive.tables.column import Column
from ogive.tables.description import Contents, check_same_names, in_order
from ogive.tables.groups import Finished, Groups, labelled
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Cells, Chunk, Keys, Piece, Table, Text
from ogive.tables.summaries import (
    add_part,
    add_parts,
    in_type_of,
    join_parts,
    split_parts,
    summarise,
    value_notes,
)
from ogive.tables.text.evidence import Evidence, Verdict, settle


class Job(NamedTuple):
    label: str | None  # the file's name, for errors
    piece: Piece
    notes: tuple[str, ...]


class Findings:
    """What the readers have to say, gathered in the order of the files."""

    def __init__(self, names_files: bool = False) -> None:
        self.names_files, self._bad_rows, self._first_bad = names_files, 0, ""
        self._notes: dict[str, None] = {}
        self.evidence: dict[str, Evidence] = {}

    def add(self, chunk: Chunk, label: str | None) -> None:
        file = label if self.names_files else None
        self._notes |= dict.fromkeys(chunk.notes)
        for name, evidence in (chunk.evidence or {}).items():
            self.evidence.setdefault(name, Evidence()).add(evidence, file)
        if chunk.bad_rows and not self._bad_rows:
            self._first_bad = f"line {chunk.bad_rows[0]}"
            if file:
                self._first_bad += f" of {file}"
        self._bad_rows += len(chunk.bad_rows)

    def merge(self, later: Findings) -> None:
        """Add the findings of later rows, which are left as they were."""
        self._notes |= later._notes
        for name, evidence in later.evidence.items():
            self.evidence.setdefault(name, Evidence()).add(evidence)
        self._first_bad = self._first_bad or later._first_bad
        self._bad_rows += later._bad_rows

    def notes(self, verdicts: dict[str, Verdict]) -> list[str]:
        notes = list(self._notes)
        if self._bad_rows:
            skipped = f"{self._bad_rows:,}, from {self._first_bad}"
            notes.append(f"Short or long rows were skipped: {skipped}.")
        return notes + [note for verdict in verdicts.values() for note in verdict.notes]


class Part(NamedTuple):
    label: str | None
    columns: dict[str, dict[str, Column]]
    chunks: list[Chunk]  # without their cells
    grouped: list[tuple[Any, ...]]
    progress: int


class Scanned(NamedTuple):
    """All that a scan of some rows has found, before the evidence is settled."""

    names: list[str]
    rows: int
    found: dict[str, dict[str, Column]]
    groups: list[Finished]
    findings: Findings
    labels: set[str]
    leaves: set[str]


class Scan:
    """`jobs` and `take` each run on one thread at a time, and `work` on many."""

    def __init__(
        self, columns: Sequence[str] | str | None, keys: Keys, epsilon: float, options: ReadOptions
    ) -> None:
        if isinstance(columns, str):
            columns = [columns]
        self._asked = None if columns is None else list(dict.fromkeys(map(str, columns)))
        if self._asked == []:
            raise OgiveValueError("columns must name at least one column")
        self._keys, self._epsilon, self.options = keys, epsilon, options
        self._names: list[str] = []
        self._found: dict[str, dict[str, Column]] = {}
        self._groups, self._rows = Groups(epsilon), 0
        self.findings = Findings()
        self.verdicts: dict[str, Verdict] = {}
        # Columns that name the rows or lie inside others, and so are not for binning.
        self.labels, self.leaves = set[str](), set[str]()

    def blank(self) -> Scan:
        """A scan with these settings and these columns, and no rows."""
        twin = Scan(self._asked, self._keys, self._epsilon, self.options)
        twin._names, twin.findings = self._names, Findings(self.findings.names_files)
        return twin

    def needed(self) -> list[str] | None:
        """The columns to read; None: all."""
        return None if self._asked is None else self._keys.added_to(self._asked)

    def expect(self, held: list[str]) -> None:
        """Take these as the first table's columns."""
        self._names = self._asked or held

    def scanned(self) -> Scanned:
        groups = list(self._groups.finished())
        return Scanned(
            self._names, self._rows, self._found, groups, self.findings, self.labels, self.leaves
        )

    def add(self, later: Scanned) -> None:
        """Add what a `blank` one found in later rows, which is left as it was."""
        self._names = self._names or later.names
        check_same_names(self._names, later.names)
        self._rows += later.rows
        add_parts(self._found, later.found)
        for group in later.groups:
            self._groups.add_finished(group, len(self._names))
        self.findings.merge(later.findings)
        self.labels |= later.labels
        self.leaves |= later.leaves

    def merged(self, parts: list[Scanned]) -> Scanned:
        """The parts as one, with no change to them or to this."""
        whole = self.blank()
        for part in parts:
            whole.add(part)
        return whole.scanned()

    def jobs(
        self, tables: Iterable[tuple[str | None, contextlib.AbstractContextManager[Table]]]
    ) -> Generator[Job, None, None]:
        for label, opening in tables:
            with files.naming(label), opening as table:
                self.labels.update(table.labels)
                self.leaves.update(table.leaves)
                self._choose([*table.names, *table.leaves])
                for piece in table.pieces(self._names, self._keys):
                    yield Job(label, piece, table.notes)

    def _choose(self, held: list[str]) -> None:
        present = set(held)
        for name in [*(self._asked or ()), *self._keys]:
            if name is not None and name not in present:
                raise OgiveValueError(f"there is no column {name!r}; there are {listed(held)}")
        if not held:
            raise OgiveValueError("the table has no columns")
        if not self._names:
            self._names = self._asked or held
        elif self._asked is None:
            check_same_names(self._names, held)

    def work(self, job: Job) -> Part:
        part = Part(job.label, {}, [Chunk(0, {}, notes=job.notes)], [], job.piece.progress)
        with files.naming(job.label):
            for chunk in job.piece.read():
                part.chunks.append(chunk._replace(columns={}, weights=None, groups=None))
                weights = (
                    None if chunk.weights is None else checked(chunk.weights, self._keys.weights)
                )
                split = {
                    (name, key): cells
                    for name, read in chunk.columns.items()
                    for key, cells in split_parts(read, chunk.evidence is not None).items()
                }
                for (name, key), cells in split.items():
                    column = summarise(name, cells, weights, self._epsilon)
                    add_part(part.columns.setdefault(name, {}), key, column)
                if chunk.groups is not None and self._keys.by is not None:
                    split = {
                        pair: cells for pair, cells in split.items() if pair[0] != self._keys.by
                    }
                    part.grouped.append(
                        (labelled(chunk.groups, self._keys.by), chunk.rows > 0, split, weights)
                    )
        return part

    def take(self, part: Part) -> None:
        with files.naming(part.label):
            for chunk in part.chunks:
                self._rows += chunk.rows
                self.findings.add(chunk, part.label)
            add_parts(self._found, part.columns)
            for rows, counts_rows, split, weights in part.grouped:
                self._groups.add(rows, counts_rows, split, weights, len(self._names))

    def contents(self, weighed_by: str | None) -> Contents:
        self.verdicts = settle(self.findings.evidence, self.options)
        blank = summarise("", ArraySource(np.empty(0)), None, self._epsilon)

        def joined(rows: int, found: dict[str, dict[str, Column]], names: list[str]) -> Contents:
            columns = {
                name: join_parts(
                    found.get(name, {}),
                    self.verdicts.get(name),
                    dataclasses.replace(blank, name=name),
                )
                for name in names
            }
            return Contents(rows, columns, self._epsilon, weighed_by)

        others = [name for name in self._names if name != self._keys.by]
        groups = {
            label: joined(rows, found, others) for label, rows, found in self._groups.finished()
        }
        whole, notes = (
            joined(self._rows, self._found, self._names),
            self.findings.notes(self.verdicts),
        )
        for name, column in whole.columns.items():
            parts = self._found.get(name, {})
            notes += value_notes(parts, column)
            for group in groups.values():
                if name in group.columns:
                    group.columns[name] = in_type_of(column, group.columns[name], parts)
        return whole._replace(
            notes=tuple(dict.fromkeys(notes)), by=self._keys.by, groups=in_order(groups)
        )


def checked(weights: Cells, name: str | None) -> Array:
    try:
        if isinstance(weights, Text):
            raise OgiveValueError("weights must be numbers, not text")
        check_weight_dtype(weights)
        return checked_weights(weights, 0, weights.size)[0] if weights.size else np.empty(0)
    except (TypeError, ValueError) as error:
        where = "" if name is None else f"column {name!r}: "
        raise OgiveValueError(f"{where}{error}") from None
