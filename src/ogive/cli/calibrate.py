"""`ogive calibrate`."""

from typing import Any

import click

from ogive._support.errors import OgiveValueError
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_json, print_lines, print_notes, progress_bar
from ogive.cli.options import PATH, html_option, json_option, threads_option
from ogive.cli.outputs import Output, force_option, guarded, optional
from ogive.cli.parsing import Command
from ogive.formats.destinations import same_file
from ogive.formats.files import replace_file

_METHODS = (
    "Make one static model, with ranges by mse, min_max, average_min_max, percentile, "
    "mse_bruteforce, mse_max_frequency, mse_symmetric, l1, l2, l2_approx, kl or p99; or by one of "
    "TensorFlow's numbers."
)


@click.command(cls=Command)
@click.argument("model", type=PATH, help="The float ONNX model.")
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="The INT8 model to write."
)
@click.option(
    "--data",
    type=PATH,
    metavar="PATH",
    help="A .npz file with an array for each input, or a folder with one for each batch.",
)
@click.option("--static", is_flag=True, help="Try only fixed ranges, as accelerators need.")
@click.option("--method", metavar="NAME", help=_METHODS)
@click.option(
    "--min-fidelity",
    type=float,
    help="Leave more nodes in float until this is met, or fail; by default 0.7.",
)
@click.option("--min-cosine", type=float, help="Likewise for the cosine.")
@click.option(
    "--min-snr",
    type=float,
    metavar="DB",
    help="Make one static model, without the nodes whose tensors would keep less than this.",
)
@click.option(
    "--all", "every_node", is_flag=True, help="Make one static model of every node, even if ruined."
)
@click.option(
    "--exclude", multiple=True, metavar="NODE", help="Leave this node in float. It can be repeated."
)
@click.option(
    "--holdout",
    type=PATH,
    metavar="PATH",
    help="Measure on these batches, and calibrate on all of --data.",
)
@click.option("--save", type=PATH, metavar="FILE", help="Also save the statistics.")
@click.option(
    "--statistics",
    type=PATH,
    metavar="FILE",
    help="Use saved statistics, and do not calibrate again.",
)
@click.option("--symmetric", is_flag=True, help="Make activations int8, with a zero point of 0.")
@click.option(
    "--reduce-range/--no-reduce-range",
    default=True,
    show_default=True,
    help="Keep weights to 7 bits, as x86 without VNNI needs.",
)
@click.option("--num-bins", type=int, help="For the methods other than mse.")
@click.option("--min-percentile", type=float, help="By default 0.001.")
@click.option("--max-percentile", type=float, help="By default 99.999.")
@click.option("--threshold", type=float, help="For p99; by default 0.99.")
@threads_option
@html_option
@force_option
@json_option
def calibrate(
    model: str,
    output: str,
    data: str | None,
    static: bool,
    method: str | None,
    min_fidelity: float | None,
    min_cosine: float | None,
    min_snr: float | None,
    every_node: bool,
    exclude: tuple[str, ...],
    holdout: str | None,
    save: str | None,
    statistics: str | None,
    symmetric: bool,
    reduce_range: bool,
    num_bins: int | None,
    min_percentile: float | None,
    max_percentile: float | None,
    threshold: float | None,
    threads: int | None,
    html: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Quantize an ONNX model to INT8, by the recipe that measures best."""
    from ogive.calibration.methods import Method
    from ogive.report import calibration

    given = {
        "num_bins": num_bins,
        "min_percentile": min_percentile,
        "max_percentile": max_percentile,
        "threshold": threshold,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    chosen = int(method) if method and method.isdecimal() else method
    with errors_as_one_line():
        try:
            Method.parse("mse" if chosen is None else chosen, options)
        except TypeError as error:
            raise OgiveValueError(str(error)) from error
        if data is None and statistics is None:
            raise OgiveValueError("name a .npz file, or a folder of them, with --data")
        if every_node and min_snr is not None:
            raise OgiveValueError("--all turns off the rule that --min-snr sets; give one of them")
        if every_node or min_snr is not None:
            options["min_snr"] = min_snr
            chosen = "mse" if chosen is None else chosen
        saves_again = save is not None and statistics is not None and same_file(save, statistics)
        outputs = [
            Output("--output", output, kinds.MODEL),
            *optional("--save", save, kinds.STATISTICS, may_be_input=saves_again),
            *optional("--html", html, kinds.PAGE),
        ]
        from ogive.onnx import quantize
        from ogive.onnx.pipeline import source_files

        read = source_files(model, [folder for folder in (data, holdout) if folder is not None])
        if statistics is not None:
            read.append(statistics)
        with guarded(outputs, read, force, as_json) as commit:
            with progress_bar("Calibrating", in_bytes=False) as progress:
                result = quantize(
                    model,
                    data,
                    output,
                    method=chosen,
                    static=static,
                    min_fidelity=min_fidelity,
                    min_cosine=min_cosine,
                    exclude=exclude,
                    holdout=holdout,
                    save=save,
                    statistics=statistics,
                    symmetric=symmetric,
                    reduce_range=reduce_range,
                    threads=threads,
                    progress=progress,
                    **options,
                )
            if html is not None:
                from ogive.report.html import quantization_page

                replace_file(html, quantization_page(result, output))
            commit()
            if as_json:
                print_json(result.to_dict())
            else:
                print_lines(lambda screen: calibration.quantization_lines(result, output, screen))
        print_notes(result.notes)
