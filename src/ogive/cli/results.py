"""What `describe`, `merge` and `show` do with a result: save it, draw its page and print it."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive.cli.console import print_description, print_diagnosis
from ogive.cli.options import PATH
from ogive.formats.files import replace_files
from ogive.readers.paths import Input
from ogive.report.view import DescriptionView
from ogive.tables.description import DEFAULT_QUANTILES, Description

if TYPE_CHECKING:
    from ogive.calibration.diagnosis import Diagnosis

SAVED_KINDS = ("Description", "Calibrator")
_DEFAULT_QUANTILES = ",".join(map(str, DEFAULT_QUANTILES))

quantiles_option = click.option(
    "--quantiles",
    multiple=True,
    metavar="Q,Q...",
    help=f"The quantiles to show, each from 0 to 1; by default {_DEFAULT_QUANTILES}.",
)
save_option = click.option(
    "--save", "-o", type=PATH, metavar="FILE", help="Also save the result, for show and merge."
)


def write_and_print(
    result: Any,
    inputs: list[Input],
    fractions: list[float],
    save: str | None,
    html: str | None,
    as_json: bool,
    commit: Callable[[], None],
) -> None:
    title = os.path.basename(inputs[0].label)
    if len(inputs) > 1:
        title += f" and {len(inputs) - 1:,} more"
    if isinstance(result, Description):
        notes = result.notes_for(Audience.COMMAND_LINE)
        shown: DescriptionView | list[Diagnosis] = DescriptionView(result, fractions, notes)
    else:
        shown = result.diagnose()
    contents = {}
    if save is not None:
        contents[save] = result.to_bytes()
    if html is not None:
        from ogive.report.html import description_page, statistics_page

        if isinstance(shown, DescriptionView):
            contents[html] = description_page(shown, title)
        else:
            contents[html] = statistics_page(result, shown, title)
    replace_files(contents)
    commit()
    if isinstance(shown, DescriptionView):
        print_description(shown, as_json)
    else:
        print_diagnosis(shown, as_json)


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
