"""`ogive calibrate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ogive._support.errors import OgiveValueError
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_json, print_lines, print_notes, progress_bar
from ogive.cli.options import AsJson, Html, Threads
from ogive.cli.outputs import Force, Output, guarded, optional
from ogive.formats.destinations import same_file
from ogive.formats.files import replace_file

if TYPE_CHECKING:
    from ogive.calibration.diagnosis import Diagnosis

_METHODS = (
    "mse, min_max, average_min_max, percentile, mse_bruteforce, mse_max_frequency, mse_symmetric, "
    "l1, l2, l2_approx, kl or p99; or one of TensorFlow's numbers."
)


def _path(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def calibrate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The float ONNX model.")],
    output: Annotated[str, _path("FILE", "The INT8 model to write.", "--output", "-o")],
    data: Annotated[
        str | None, _path("FOLDER", "A .npz file for each batch, with an array for each input.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=_METHODS)] = "mse",
    min_cosine: Annotated[
        float | None, typer.Option(help="Leave more nodes in float until this is met, or fail.")
    ] = None,
    min_snr: Annotated[
        float | None,
        typer.Option(
            metavar="DB",
            help="Leave a node in float if one of its tensors would keep less; by default 23.",
        ),
    ] = None,
    every_node: Annotated[
        bool, typer.Option("--all", help="Quantize even the nodes that would ruin the model.")
    ] = False,
    exclude: Annotated[
        list[str] | None, _path("NODE", "Leave this node in float. It can be repeated.")
    ] = None,
    holdout: Annotated[
        str | None, _path("FOLDER", "Measure on these batches, and calibrate on all of --data.")
    ] = None,
    save: Annotated[str | None, _path("FILE", "Also save the statistics.")] = None,
    statistics: Annotated[
        str | None, _path("FILE", "Use saved statistics, and do not calibrate again.")
    ] = None,
    symmetric: Annotated[
        bool, typer.Option("--symmetric", help="Make activations int8, with a zero point of 0.")
    ] = False,
    reduce_range: Annotated[
        bool, typer.Option(help="Keep weights to 7 bits, as x86 without VNNI needs.")
    ] = True,
    num_bins: Annotated[int | None, typer.Option(help="For the methods other than mse.")] = None,
    min_percentile: Annotated[float | None, typer.Option(help="By default 0.001.")] = None,
    max_percentile: Annotated[float | None, typer.Option(help="By default 99.999.")] = None,
    threshold: Annotated[float | None, typer.Option(help="For p99; by default 0.99.")] = None,
    threads: Threads = None,
    html: Html = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Quantize an ONNX model to INT8, and say which tensors would ruin it."""
    from ogive.calibration.methods import Method
    from ogive.report import calibration

    given = {
        "num_bins": num_bins,
        "min_percentile": min_percentile,
        "max_percentile": max_percentile,
        "threshold": threshold,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    chosen = int(method) if method.isdecimal() else method
    with errors_as_one_line():
        try:
            Method.parse(chosen, options)
        except TypeError as error:
            raise OgiveValueError(str(error)) from error
        if data is None and statistics is None:
            raise OgiveValueError("name a folder of batches with --data")
        if every_node and min_snr is not None:
            raise OgiveValueError("--all turns off the rule that --min-snr sets; give one of them")
        if every_node or min_snr is not None:
            options["min_snr"] = min_snr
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
                    min_cosine=min_cosine,
                    exclude=exclude or (),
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


def print_diagnosis(tensors: "list[Diagnosis]", as_json: bool) -> None:
    """Of saved statistics, for the default method and eight bits."""
    from ogive.report import calibration

    if as_json:
        print_json({"method": "mse", "tensors": [each.to_dict() for each in tensors]})
    else:
        print_lines(lambda screen: calibration.tensor_lines(tensors, screen))
