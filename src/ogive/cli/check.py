"""`ogive check`."""

import itertools
import os

import click

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive._support.wording import printable
from ogive.cli import kinds
from ogive.cli.console import (
    errors_as_one_line,
    print_json,
    print_lines,
    print_unfolded,
    progress_bar,
)
from ogive.cli.options import (
    PATH,
    by_option,
    columns_option,
    exclude_option,
    html_option,
    json_option,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import force_option, guarded, keep_values_option, optional
from ogive.cli.parsing import Gate, typed_arguments
from ogive.cli.results import chosen_format
from ogive.formats import urls
from ogive.formats.files import replace_files
from ogive.gate import sources
from ogive.gate.checking import Case, read_case, verdict
from ogive.gate.profile import Period
from ogive.gate.result import CheckResult
from ogive.gate.rules import read_rules
from ogive.readers.options import ReadOptions
from ogive.readers.paths import check_standard_input
from ogive.report import check as report
from ogive.tables.request import Request


@click.command(cls=Gate)
@click.argument(
    "paths",
    type=PATH,
    nargs=-1,
    metavar="NEW",
    help="A table, a folder, a glob or a saved result; - is standard input.",
)
@click.option(
    "--against",
    type=PATH,
    multiple=True,
    metavar="BASELINE",
    help="A table or a saved result. Several, by a glob or by repeating this, are a history with "
    "one period each, the oldest first.",
)
@click.option("--rules", type=PATH, metavar="FILE", help="Also hold NEW to these rules, in TOML.")
@click.option(
    "--learn",
    type=PATH,
    metavar="FILE",
    help="Write the rules that the baselines suggest, or without any, that NEW does.",
)
@by_option
@columns_option
@exclude_option
@weights_option
@threads_option
@html_option
@keep_values_option
@force_option
@click.option(
    "--format", "form", type=click.Choice(["text", "markdown", "json"]), help="What to print."
)
@json_option
@reads_tables
def check(
    paths: tuple[str, ...],
    against: tuple[str, ...],
    rules: str | None,
    learn: str | None,
    by: tuple[str, ...],
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    weights: str | None,
    threads: int | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    form: str | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Judge a table against a baseline or a history, with no thresholds to choose.

    The exit status is 0 for a pass, 1 for a failure and 2 for an error.
    """
    with errors_as_one_line(Gate.error_status):
        form = chosen_format(form, as_json)
        new, against = _new_and_baselines(paths, against, rules, learn)
        if new is None and (html or form):
            raise OgiveValueError("--html and --format are for a check; give a table and baselines")
        request = Request(
            split_names(columns),
            weights,
            by,
            threads=threads,
            options=options,
            exclude=split_names(exclude),
            is_one_side=True,
        )
        source = None if new is None else sources.new_source(new)
        baselines = sources.periods_of(against) if against else []
        read = [each.path for one in (source, *baselines) if one for each in one.inputs]
        if rules is not None:
            read.append(rules)
        outputs = optional("--html", html, kinds.PAGE) + optional("--learn", learn, kinds.RULES)
        with guarded(outputs, read, force, form == "json") as commit:
            with progress_bar() as progress:
                case = read_case(source, baselines, read_rules(rules), request, progress)
            shared = case.concealed() if outputs and not keep_values else case
            contents = {}
            if learn is not None:
                contents[learn] = _learnt(shared, request)
            if html is not None:
                contents[html] = report.page(verdict(shared, Audience.COMMAND_LINE), shared)
            result = None if new is None else verdict(case, Audience.COMMAND_LINE)
            replace_files(contents)
            commit()
            if result is None:
                print(f"Wrote the rules to {printable(urls.shown(str(learn)))}.")
            else:
                _print(result, form)
    if result is not None and not result.passed:
        raise click.exceptions.Exit(1)


def _new_and_baselines(
    paths: tuple[str, ...], against: tuple[str, ...], rules: str | None, learn: str | None
) -> tuple[str | None, tuple[str, ...]]:
    """NEW is None if there is only something to learn."""
    # A shell spells a glob out, and only the first name then goes to the option.
    typed = typed_arguments(click.get_current_context())
    if len(against) == 1 and "--against" in typed:
        following = typed[typed.index("--against") + 2 :]
        spilled = tuple(itertools.takewhile(lambda word: not word.startswith("-"), following))
        is_new_earlier = len(paths) == len(spilled) + 1 and paths[1:] == spilled
        are_alike = len({os.path.splitext(each)[1] for each in (*against, *spilled)}) == 1
        if spilled and (is_new_earlier or (learn is not None and paths == spilled and are_alike)):
            paths = paths[: -len(spilled)]
            against = tuple(sorted((*against, *spilled), key=sources.natural_order))
    check_standard_input([*paths, *against])
    if len(paths) > 1:
        raise OgiveValueError(
            f"NEW is one table, but there are {len(paths):,} names; put a glob in quotes"
        )
    if learn is not None and not against and paths:
        return None, paths
    if not paths and (learn is None or not against):
        raise OgiveValueError("name the table to check, as in: ogive check NEW --against BASELINE")
    if not against and rules is None:
        raise OgiveValueError("there is nothing to check against; give --against or --rules")
    return (paths[0] if paths else None), against


def _learnt(case: Case, request: Request) -> bytes:
    from ogive.gate.learning import learnt_rules

    past = [Period(each.description, case.names) for each in case.past]
    ignored = dict.fromkeys([*(request.exclude or ()), *case.rules.ignore])
    return learnt_rules(past, list(ignored)).encode()


def _print(result: CheckResult, form: str | None) -> None:
    if form == "json":
        print_json(result.to_dict())
    elif form == "markdown":
        print_unfolded(report.markdown_lines(result))
    else:
        print_lines(lambda screen: report.lines(result, screen))
