"""What `describe`, `merge` and `show` do with a result: save it, draw its page and print it."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive.cli import kinds
from ogive.cli.console import print_description, print_diagnosis
from ogive.cli.options import PATH
from ogive.cli.outputs import Output, optional
from ogive.formats import urls
from ogive.formats.files import replace_files
from ogive.readers.paths import Input
from ogive.report.view import DescriptionView
from ogive.tables.description import DEFAULT_QUANTILES, Description

SAVED_KINDS = ("Description", "Calibrator")
_DEFAULT_QUANTILES = ",".join(map(str, DEFAULT_QUANTILES))
_KINDS_BY_ENDING = {
    ".csv": kinds.CSV,
    ".md": kinds.MARKDOWN,
    ".json": kinds.JSON,
    ".html": kinds.PAGE,
    ".markdown": kinds.MARKDOWN,
    ".htm": kinds.PAGE,
}
# A saved result under one of these names would be taken for what it is not.
_OTHER_FORMATS = ".parquet .xlsx .xls .tsv .txt .jsonl .arrow .feather .pdf .png .svg .gz .zip"

quantiles_option = click.option(
    "--quantiles",
    multiple=True,
    metavar="Q,Q...",
    help=f"The quantiles to show, each from 0 to 1; by default {_DEFAULT_QUANTILES}.",
)
save_option = click.option(
    "--save",
    "-o",
    type=PATH,
    metavar="FILE",
    help="Also write a .csv, .md, .json or .html file. With an ending such as .ogive, save the "
    "result for show and merge.",
)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "cards", "csv", "markdown", "json"]),
    help="What to print; by default cards for up to six columns, and a table for more.",
)


class Wanted(NamedTuple):
    """What is to be printed and written. `form` is None where the table's width decides."""

    fractions: list[float]
    form: str | None
    save: str | None
    html: str | None
    keep_values: bool

    @property
    def as_json(self) -> bool:
        return self.form == "json"

    @property
    def export(self) -> kinds.Kind | None:
        """The format that the ending of `save` asks for; None for a saved result."""
        if self.save is None:
            return None
        ending = os.path.splitext(urls.shown(self.save))[1].lower()
        if ending in _OTHER_FORMATS.split():
            raise OgiveValueError(
                f"--save writes no {ending} files; end the name in .csv, .md, .json or .html, or "
                "in .ogive to save the result for show and merge"
            )
        return _KINDS_BY_ENDING.get(ending)

    def outputs(self, saved_kind: kinds.Kind, may_be_input: bool = False) -> list[Output]:
        """Only a saved result can carry on all that an input holds."""
        if self.export is None:
            saved = optional("--save", self.save, saved_kind, may_be_input)
        else:
            saved = optional("--save", self.save, self.export)
        return saved + optional("--html", self.html, kinds.PAGE)


def chosen_format(form: str | None, as_json: bool) -> str | None:
    if as_json and form not in (None, "json"):
        raise OgiveValueError(f"--json and --format {form} ask for two formats; give one")
    return "json" if as_json else form


def saved_kind(result: object) -> kinds.Kind:
    return kinds.DESCRIPTION if isinstance(result, Description) else kinds.STATISTICS


def saved_bytes(result: Any, keep_values: bool) -> bytes:
    if isinstance(result, Description):
        return result.to_bytes(keep_values=keep_values)
    data: bytes = result.to_bytes()
    return data


def write_and_print(
    result: Any, inputs: list[Input], wanted: Wanted, commit: Callable[[], None]
) -> None:
    title = os.path.basename(inputs[0].label)
    if len(inputs) > 1:
        title += f" and {len(inputs) - 1:,} more"
    if isinstance(result, Description):
        view = DescriptionView(result, wanted.fractions, result.notes_for(Audience.COMMAND_LINE))
        replace_files(_description_files(view, title, wanted))
        commit()
        print_description(view, wanted.form)
        return
    if wanted.form not in (None, "json") or wanted.export is not None:
        asked = f"--format {wanted.form}" if wanted.export is None else f"--save {wanted.save}"
        raise OgiveValueError(
            f"{asked} is for a table's description, and these are calibration statistics"
        )
    tensors = result.diagnose()
    contents = {}
    if wanted.save is not None:
        contents[wanted.save] = result.to_bytes()
    if wanted.html is not None:
        from ogive.report.html import statistics_page

        contents[wanted.html] = statistics_page(result, tensors, title)
    replace_files(contents)
    commit()
    print_diagnosis(tensors, wanted.as_json)


def _description_files(view: DescriptionView, title: str, wanted: Wanted) -> dict[str, bytes]:
    description = view.description
    outputs = wanted.outputs(kinds.DESCRIPTION)
    if not wanted.keep_values and any(each.kind is not kinds.DESCRIPTION for each in outputs):
        concealed = description.concealed()
        notes = concealed.notes_for(Audience.COMMAND_LINE)
        view = DescriptionView(concealed, view.quantiles, notes, description.findings_to_share())
    contents = {}
    for output in outputs:
        if output.kind is kinds.DESCRIPTION:
            contents[output.path] = saved_bytes(description, wanted.keep_values)
        else:
            contents[output.path] = _exported(view, title, output.kind)
    return contents


def _exported(view: DescriptionView, title: str, kind: kinds.Kind) -> bytes:
    from ogive.report import delimited, markdown, plain

    if kind is kinds.PAGE:
        from ogive.report.html import description_page

        return description_page(view, title)
    if kind is kinds.JSON:
        text = "".join(plain.json_pieces(plain.description_document(view)))
    elif kind is kinds.CSV:
        text = "\n".join(delimited.description_lines(view))
    else:
        text = "\n".join(markdown.description_lines(view))
    return f"{text}\n".encode(errors="backslashreplace")


def parse_quantiles(given: Sequence[str]) -> list[float]:
    text = ",".join(given) if given else _DEFAULT_QUANTILES
    try:
        fractions = [float(part) for part in text.split(",")]
    except ValueError:
        fractions = [-1.0]
    if not all(0 <= q <= 1 for q in fractions):
        raise OgiveValueError(
            f"--quantiles takes numbers from 0 to 1, such as 0.5,0.99, not {text!r}"
        )
    return fractions
