"""`ogive bins fit` and `ogive bins apply`."""

import contextlib
import os
from typing import TYPE_CHECKING

import click

from ogive._support.errors import OgiveValueError
from ogive._support.wording import counted, printable
from ogive.cli import kinds
from ogive.cli.cluster import engine_for, scheduler_option, workers_option
from ogive.cli.console import (
    errors_as_one_line,
    print_json,
    print_lines,
    print_notes,
    print_rich,
    progress_bar,
    worded,
)
from ogive.cli.options import (
    PATH,
    exclude_option,
    input_files,
    json_option,
    paths_argument,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import Output, force_option, guarded
from ogive.cli.parsing import Command
from ogive.formats import urls
from ogive.formats.files import replace_file
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

if TYPE_CHECKING:
    from ogive.binning.bins import Bins
    from ogive.binning.evidence import Evidence

_MAX_BINS = 255
# Noise alone gives a column an information value that grows with its number of bins.
_MAX_BINS_WITH_TARGET = 10
_OTHER_FORMATS = (
    ".csv",
    ".tsv",
    ".txt",
    ".gz",
    ".json",
    ".arrow",
    ".feather",
    ".xlsx",
    ".npy",
    ".npz",
)


class _OrderedGroup(click.Group):
    """Lists its commands in the order in which they are used, where click would sort them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_OrderedGroup)
def bins() -> None:
    """Cut columns at their quantiles, and code them."""


@bins.command(cls=Command)
@paths_argument
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="The JSON file to write."
)
@click.option(
    "--max-bins",
    type=int,
    help=f"The most bins for a column; by default {_MAX_BINS}, or {_MAX_BINS_WITH_TARGET} with "
    "--target.",
)
@click.option(
    "--columns",
    multiple=True,
    metavar="A,B...",
    help="Bin these columns, or the numeric ones that match a pattern; by default, all the numeric "
    "ones but the weights. Write \\, for a comma in a name.",
)
@exclude_option
@click.option(
    "--target",
    metavar="COLUMN",
    help="A column of two values. Gives each bin's rate and weight of evidence, and ranks the "
    "columns by information value.",
)
@click.option(
    "--event",
    metavar="VALUE",
    help="The target's value to count as the event; by default 1, true, yes, or else the rarer.",
)
@weights_option
@threads_option
@workers_option
@scheduler_option
@force_option
@json_option
@reads_tables
def fit(
    paths: tuple[str, ...],
    output: str,
    max_bins: int | None,
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    target: str | None,
    event: str | None,
    weights: str | None,
    threads: int | None,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Find each column's bins, from every row."""
    from ogive.binning.bins import check_max_bins, default_epsilon
    from ogive.tables.fitting import fit_bins, unranked_notes
    from ogive.tables.targets import Target, TargetCounter

    with errors_as_one_line():
        if event is not None and target is None:
            raise OgiveValueError("--event needs --target")
        if max_bins is None:
            max_bins = _MAX_BINS if target is None else _MAX_BINS_WITH_TARGET
        inputs = input_files(paths)
        epsilon = default_epsilon(check_max_bins(max_bins))
        request = Request(
            split_names(columns),
            weights,
            target,
            epsilon,
            threads,
            options,
            exclude=split_names(exclude),
            is_by_target=target is not None,
        )
        outputs = [Output("--output", output, kinds.BINS)]
        with guarded(outputs, [each.path for each in inputs], force, as_json) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
                contextlib.ExitStack() as lasting,
            ):
                if target is not None:
                    inputs = [files.rereadable(each, lasting) for each in inputs]
                table = SettledTable(engine.state_of_files(inputs, request, progress))
                notes = table.notes
                labels = None if target is None else Target.of(table, event)
                fitted = fit_bins(table, max_bins, labels)
                evidence = None
                if labels is not None:
                    counter = TargetCounter(table, fitted, labels)
                    evidence = counter.evidence(engine.tally_files(counter, inputs, threads))
                    # The bins' own error in rank says how coarse any group was.
                    notes = [note for note in notes if note.code != "coarse_groups"] + labels.notes
                    notes += unranked_notes(table, fitted, labels)
            replace_file(output, fitted.to_json(evidence).encode())
            commit()
            if evidence is None:
                _print_bins(fitted, Description(table), worded(notes), as_json)
            else:
                _print_evidence(evidence, worded(notes), as_json)
        if not as_json:
            print_notes(worded(notes))


def _print_bins(fitted: "Bins", described: Description, notes: list[str], as_json: bool) -> None:
    from ogive.report.bins import bins_document, render

    if as_json:
        print_json(bins_document(fitted, described, notes))
    else:
        print_rich(render(fitted, described))


def _print_evidence(evidence: "Evidence", notes: list[str], as_json: bool) -> None:
    from ogive.report.evidence import evidence_document, evidence_lines

    if as_json:
        print_json(evidence_document(evidence, notes))
    else:
        print_lines(lambda screen: evidence_lines(evidence, screen))


@bins.command(cls=Command)
@click.argument("bins_path", type=PATH, metavar="BINS", help="What `bins fit` wrote.")
@paths_argument
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="The Parquet file to write."
)
@threads_option
@workers_option
@scheduler_option
@force_option
@reads_tables
def apply(
    bins_path: str,
    paths: tuple[str, ...],
    output: str,
    threads: int | None,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    options: ReadOptions,
) -> None:
    """Write the table with each binned column replaced by its codes."""
    from ogive.binning.bins import Bins

    with errors_as_one_line():
        with files.naming(bins_path), urls.reading(bins_path) as file:
            # The start comes first, so that a table in this place is not read whole.
            start = file.read(1024)
            fitted = Bins.from_json(start + file.read() if b"{" in start[:64] else start)
        inputs = input_files(paths)
        if os.path.splitext(output)[1].lower() in _OTHER_FORMATS:
            raise OgiveValueError(
                f"{output}: the codes are written as Parquet; name a .parquet file"
            )
        outputs = [Output("--output", output, kinds.CODED_TABLE)]
        with guarded(outputs, [bins_path, *(each.path for each in inputs)], force) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
            ):
                rows, notes = engine.code_files(fitted, inputs, options, output, threads, progress)
            commit()
            summary = (
                f"{counted(rows, 'row')}, with {counted(len(fitted.columns), 'column')} coded as "
                f"{fitted.dtype} and {fitted.max_bins} for missing, in {printable(output)}"
            )
            print_lines(lambda _: [summary])
        print_notes(worded(notes))
