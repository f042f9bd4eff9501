"""`ogive sizes`."""

import click

from ogive._support.errors import OgiveValueError
from ogive.cli.console import (
    errors_as_one_line,
    print_json,
    print_lines,
    print_notes,
    progress_bar,
)
from ogive.cli.options import PATH, json_option
from ogive.cli.parsing import Command


@click.command(cls=Command)
@click.argument(
    "path",
    type=PATH,
    default=".",
    metavar="[DIR]",
    help="The folder to look through.  [default: .]",
)
@click.option("--one-file-system", "-x", is_flag=True, help="Do not go into other file systems.")
@click.option("--prometheus", is_flag=True, help="Print gauges in Prometheus's text format.")
@json_option
def sizes(path: str, one_file_system: bool, prometheus: bool, as_json: bool) -> None:
    """Show the sizes of the files in a tree of folders, following no links."""
    from ogive.metrics.sizes.tree import measure
    from ogive.report import sizes as report

    with errors_as_one_line():
        if prometheus and as_json:
            raise OgiveValueError("give --json or --prometheus, not both")
        if not path:
            raise OgiveValueError("DIR needs the name of a folder")
        with progress_bar("Counting files", in_bytes=False) as progress:
            tree = measure(path, one_file_system, progress)
        if as_json:
            print_json(report.to_dict(tree))
        elif prometheus:
            click.echo(report.to_prometheus(tree).encode(), nl=False)  # UTF-8 in any locale
            print_notes(report.fault_notes(tree))
        else:
            print_lines(lambda screen: report.lines(tree, screen))
