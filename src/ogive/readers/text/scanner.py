"""Takes a span of delimited text from bytes to its columns' tallies and values, in the kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ogive import _core
from ogive._support.notes import Note, Option
from ogive.arrays.dtypes import Array
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.infer import evidence
from ogive.readers.options import ReadOptions
from ogive.readers.protocols import Selection
from ogive.readers.scanned import Rules, ScannedColumn, Treatment, column_batches, treatment_of
from ogive.readers.text.layout import Layout, LongerRows, comments_note
from ogive.readers.text.rows import Dialect, Sighting

# A chunk has this much for each column, so that a wide one still has many rows.
_CHUNK_BYTES_PER_COLUMN = 512
BARE_SEPARATORS = Note(
    "bare_separators",
    "Rows of nothing but separators were skipped",
    None,
    Option("keep_blank_rows", True),
    "; {} counts them as missing",
)


class Span(NamedTuple):
    """Whole rows in the first `size` bytes of a padded buffer, which start on some line."""

    buffer: Array
    size: int
    line: int
    notes: tuple[Note, ...] = ()


class _KernelLayout(NamedTuple):
    columns: int
    least_fields: int
    keeps_blank_rows: bool
    takes_longer_rows: bool
    takes_short_rows: bool
    skips_bad_rows: bool


class Scanner:
    def __init__(self, dialect: Dialect, layout: Layout, options: ReadOptions) -> None:
        self.dialect = dialect
        self.layout = layout
        self._options = options
        self._places = {name: place for place, name in enumerate(layout.names)}

    def inferring(self, skips_bad_rows: bool = False) -> Scanner:
        """One for judging the file, which the types that the user gave must not sway."""
        skips = skips_bad_rows or self._options.skip_bad_rows
        options = dataclasses.replace(self._options, types={}, skip_bad_rows=skips)
        return Scanner(self.dialect, self.layout, options)

    def read(
        self, span: Span, selection: Selection, customs: frozenset[str] = frozenset()
    ) -> list[RowBatch]:
        """`customs` are those of the columns that are not selected."""
        return [self._batch(span, selection, (), customs)[0]]

    def read_whole_rows(
        self, span: Span, names: Sequence[str], customs: frozenset[str]
    ) -> list[RowBatch]:
        from ogive.readers.carried import CarriedText

        others = self._places.keys() - set(names)
        batch, carried = self._batch(span, Selection(names), sorted(others), customs)
        untyped = {name: CarriedText.of(column) for name, column in carried.items()}
        return [batch._replace(untyped=untyped)]

    def _batch(
        self, span: Span, selection: Selection, carried: Sequence[str], customs: frozenset[str]
    ) -> tuple[RowBatch, dict[str, ScannedColumn]]:
        options = self._options
        needed = selection.needed
        rules = Rules.of(options, selection, len(set(needed) - set(self.layout.spare)))
        treatments = {name: treatment_of(name, selection, options) for name in needed}
        treatments |= dict.fromkeys(carried, Treatment.VERBATIM)
        whole, scanned = self._scan(span, rules, treatments)
        mixed = [name for name in needed if scanned[name].is_mixed]
        if mixed and selection.by:
            # The cells that were tallied before parsing began would be more parts in every group.
            at_once = rules._replace(most_spellings=0)
            scanned |= self._scan(span, at_once, dict.fromkeys(mixed, Treatment.PARSED))[1]

        def tally(names: list[str]) -> dict[str, ScannedColumn]:
            return self._scan(span, rules, dict.fromkeys(names, Treatment.TALLIED))[1]

        wanted = {name: scanned.pop(name) for name in needed}
        columns = column_batches(wanted, whole.rows, options, tally)
        columns = {name: self._with_hints(each, customs) for name, each in columns.items()}
        batch = selection.batch(whole.rows, columns)
        return batch._replace(notes=whole.notes, skipped=whole.skipped), scanned

    def _with_hints(self, column: ColumnBatch, customs: frozenset[str]) -> ColumnBatch:
        assert column.votes is not None
        if self.dialect.delimiter == b"," and column.votes.doubts:
            customs |= {evidence.SPLIT_BY_COMMAS}
        if not customs and self.dialect.delimiter != b";":
            return column
        votes = column.votes._replace(
            has_semicolons=self.dialect.delimiter == b";",
            evidence=column.votes.evidence.with_customs(customs),
        )
        return column._replace(votes=votes)

    def _scan(
        self, span: Span, rules: Rules, treatments: Mapping[str, Treatment]
    ) -> tuple[RowBatch, dict[str, ScannedColumn]]:
        """A batch of no columns, with what there is to say of the rows, and the columns."""
        layout = self.layout
        options = self._options
        kernel_layout = _KernelLayout(
            len(layout.names),
            layout.least_fields,
            options.keep_blank_rows or layout.has_lone_column or layout.width == 1,
            layout.longer_rows is not LongerRows.REFUSED,
            # In aligned text, a row that lacks a field may lack any of them.
            not options.skip_bad_rows and not self.dialect.least_gap,
            options.skip_bad_rows,
        )
        chunk_bytes = self._options.sizes.chunk_bytes
        if chunk_bytes >= _CHUNK_BYTES_PER_COLUMN:
            chunk_bytes = max(chunk_bytes, min(_CHUNK_BYTES_PER_COLUMN * layout.width, 1 << 22))
        rows, columns, bad, bad_fields, blank, longer, short, comments = _core.scan_delimited(
            span.buffer,
            span.size,
            span.line,
            self.dialect,
            kernel_layout,
            rules,
            [self._places[name] for name in treatments],
            list(map(int, treatments.values())),
            chunk_bytes,
        )
        bad_rows = Sighting(*bad)
        if bad_rows.times and not self._options.skip_bad_rows:
            raise layout.refusal(bad_rows.first_line, bad_fields)
        notes = [
            *span.notes,
            *self._row_notes(*map(Sighting._make, (blank, longer, short, comments))),
        ]
        whole = RowBatch(rows, {}, notes=tuple(notes), skipped=bad)
        return whole, dict(zip(treatments, map(ScannedColumn._make, columns), strict=True))

    def _row_notes(
        self, blank: Sighting, longer: Sighting, short: Sighting, comments: Sighting
    ) -> list[Note]:
        notes = [BARE_SEPARATORS] if blank.times else []
        if comments.times:
            notes.append(comments_note(comments.first_line))
        if short.times:
            details = (
                f"Rows that end early, as line {short.first_line} does, have missing values in the "
                "columns that they omit"
            )
            notes.append(
                Note("short_rows", details, None, Option("skip_bad_rows", True), "; {} skips them")
            )
        if longer.times and self.layout.longer_rows is LongerRows.NOTED:
            details = (
                f"On line {longer.first_line}, an empty field too many was taken for a trailing "
                "separator. If a value there holds an unquoted one, the rest of the row is shifted"
            )
            notes.append(Note("longer_row", details, None, Option("delimiter")))
        return notes
