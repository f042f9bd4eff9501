"""What `ogive calibrate` prints. Names stand on lines of their own, ready to be copied."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ogive._support.wording import counted, printable
from ogive.report.charts import Chart, ends_as_text

if TYPE_CHECKING:
    from ogive.calibration.calibrator import Calibrator
    from ogive.calibration.diagnosis import Diagnosis
    from ogive.onnx.result import Quantization
    from ogive.report.screen import Screen

_MOST_TENSORS = 12
_MOST_NAMES = 4
_BINS = 64


def _decibels(ratio: float) -> str:
    return "exact" if ratio == math.inf else f"{ratio:.1f} dB"


def _percent(fraction: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(fraction * 1000) / 10:g}%"


def _rounded_down(figure: float | None, places: int) -> str:
    return "" if figure is None else f"{math.floor(figure * 10**places) / 10**places:.{places}f}"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1e3:.2f} ms"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"


def figures(tensor: Diagnosis) -> list[tuple[str, str]]:
    ratio = _decibels(tensor.snr)
    if tensor.bulk_snr < tensor.snr - 1:
        ratio += f", bulk {tensor.bulk_snr:.1f}"
    return [
        ("signal to noise", ratio),
        ("range", f"{tensor.range_min:.3g} to {tensor.range_max:.3g}"),
        ("seen", f"{tensor.min:.3g} to {tensor.max:.3g}"),
        ("clipped", f"{100 * tensor.clipped:.2g}%"),
    ]


def chart(statistics: Calibrator, tensor: Diagnosis) -> Chart:
    """The finite values in bins over the chosen range, so that the tails are what is clipped."""
    ((_, observed),) = statistics._snapshots([tensor.name])
    # From halves, so that the length of the range does not overflow.
    edges = np.linspace(tensor.range_min / 2, tensor.range_max / 2, _BINS + 1) * 2
    below = np.zeros(_BINS + 1)
    total = 0
    for channel in np.flatnonzero(observed.batches).tolist():
        cells = observed.cells(channel)
        below += cells.weight_below(np.append(edges[:-1], np.nextafter(edges[-1], np.inf)))
        total += cells.counts.sum()
    return Chart(edges, [np.diff([0, *below, total]) / total], ends_as_text(edges[0], edges[-1]))


def tensor_lines(
    tensors: Sequence[Diagnosis], screen: Screen, floats: Container[str] = ()
) -> Iterator[str]:
    for tensor in tensors:
        heading = [screen.styled(printable(tensor.name), "bold")]
        heading += [screen.styled(flag, "yellow") for flag in tensor.flags]
        if tensor.name in floats:
            heading.append("(float)")
        yield "  ".join(heading)
        if math.isnan(tensor.min):
            yield "  no finite value"
        else:
            (_, ratio), *others = figures(tensor)
            yield f"  {ratio}" + "".join(f"  {label} {value}" for label, value in others)


def float_tensors(result: Quantization) -> set[str]:
    """The names of the tensors that were not quantized."""
    return {tensor.name for tensor in result.tensors} - set(result.quantized_tensors)


def quantization_lines(result: Quantization, path: str, screen: Screen) -> Iterator[str]:
    shown = result.tensors[:_MOST_TENSORS]
    heading = f"Tensors, worst first, under {result.method}"
    if len(shown) < len(result.tensors):
        heading += f" ({len(shown)} of {len(result.tensors):,}; --json has them all)"
    yield screen.styled(heading, "underline")
    yield from tensor_lines(shown, screen, float_tensors(result))
    yield ""
    if result.left_out:
        yield screen.styled("Left in float", "underline")
        for reason, names in names_by_reason(result).items():
            for name in names[:_MOST_NAMES]:
                yield screen.styled(printable(name), "bold")
            if len(names) > _MOST_NAMES:
                yield f"and {len(names) - _MOST_NAMES:,} more; --json has them all"
            yield f"  {printable(reason)}"
        yield ""
    if rows := candidate_rows(result):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for index, (name, *cells, mark) in enumerate(rows):
            aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=False))
            line = "  ".join([name.ljust(widths[0]), *aligned, mark]).rstrip()
            yield line if index else screen.styled(line, "underline")
        yield ""
    yield from summary(result, path)


def names_by_reason(result: Quantization) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, reason in result.left_out.items():
        groups.setdefault(reason, []).append(name)
    return groups


def candidate_rows(result: Quantization) -> list[list[str]]:
    """A heading, the float model and each candidate; or nothing, if nothing was run."""
    if result.float_seconds is None:
        return []
    rows = [
        ["Recipe", "Fidelity", "Cosine", "Size", "Time", ""],
        ["float", "", "", _megabytes(result.float_bytes), _milliseconds(result.float_seconds), ""],
    ]
    for each in result.candidates:
        accuracy = [_rounded_down(each.fidelity, 4), _rounded_down(each.cosine, 5)]
        costs = [_megabytes(each.bytes), _milliseconds(each.seconds or 0)]
        mark = "written" if each.recipe == result.recipe else ""
        rows.append([each.recipe, *accuracy, *costs, mark])
    return rows


def summary(result: Quantization, path: str) -> list[str]:
    wrote = (
        f"Wrote {printable(path)}: {_megabytes(result.quantized_bytes)}, from "
        f"{_megabytes(result.float_bytes)}, calibrated on "
        f"{counted(result.calibration_batches, 'batch', 'batches')}"
    )
    nodes = counted(len(result.quantized) + len(result.left_out), "MatMul and Conv node")
    quantized = f"Quantized {len(result.quantized):,} of {nodes}"
    fractions = {"work": result.work_share, "weights": result.weight_share}
    parts = [
        f"{_percent(fraction)} of the {what}"
        for what, fraction in fractions.items()
        if fraction is not None
    ]
    if parts:
        quantized += ": " + ", ".join(parts)
    lines = [wrote, quantized]
    batches = "the calibration batch"
    if result.held_out_batches:
        batches = counted(result.held_out_batches, "held-out batch", "held-out batches")
    for name, score in result.outputs.items():
        line = (
            f"Fidelity {_rounded_down(score['fidelity'], 4)}, "
            f"cosine {_rounded_down(score['cosine'], 5)}, signal to noise {_decibels(score['snr'])}"
        )
        if len(result.outputs) > 1:
            line += f" for {printable(name)}"
        lines.append(f"{line}, on {batches}")
        worst = _rounded_down(score["worst_fidelity"], 4)
        lines.append(
            f"The worst input has a fidelity of {worst}: {printable(score['worst_input'])}"
        )
        if score["top1"] is not None:
            lines.append(f"Top-1 agreement with the float model is {_percent(score['top1'])}")
    return lines
