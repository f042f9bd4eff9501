"""What `ogive calibrate` prints. Names stand on lines of their own, ready to be copied."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

import numpy as np
from rich.text import Text

from ogive._support.wording import counted, printable
from ogive.report.charts import Chart, ends_as_text

if TYPE_CHECKING:
    from ogive.calibration.calibrator import Calibrator
    from ogive.calibration.diagnosis import Diagnosis
    from ogive.onnx.result import Quantization

_MOST_TENSORS, _BINS = 12, 64


def _decibels(ratio: float) -> str:
    return "exact" if ratio == math.inf else f"{ratio:.1f} dB"


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(share * 1000) / 10:g}%"


def _tensor(tensor: Diagnosis, is_float: bool) -> Text:
    text = Text(printable(tensor.name), "bold")
    flags = Text.assemble(*((f"  {flag}", "yellow") for flag in tensor.flags))
    text = Text.assemble(text, flags, "  (float)" * is_float)
    if math.isnan(tensor.min):
        return text.append("\n  no finite value")
    (_, ratio), *others = figures(tensor)
    return text.append(f"\n  {ratio}" + "".join(f"  {label} {value}" for label, value in others))


def figures(tensor: Diagnosis) -> list[tuple[str, str]]:
    bulk = f", bulk {tensor.bulk_snr:.1f}" * (tensor.bulk_snr < tensor.snr - 1)
    return [
        ("signal to noise", _decibels(tensor.snr) + bulk),
        ("range", f"{tensor.range_min:.3g} to {tensor.range_max:.3g}"),
        ("seen", f"{tensor.min:.3g} to {tensor.max:.3g}"),
        ("clipped", f"{100 * tensor.clipped:.2g}%"),
    ]


def chart(statistics: Calibrator, tensor: Diagnosis) -> Chart:
    """The finite values in bins over the chosen range, so that the tails are what is clipped."""
    ((_, observed),) = statistics._snapshots([tensor.name])
    edges, below, total = (
        np.linspace(tensor.range_min / 2, tensor.range_max / 2, _BINS + 1) * 2,
        np.zeros(_BINS + 1),
        0,
    )
    for channel in np.flatnonzero(observed.batches).tolist():
        cells = observed.cells(channel)
        below += cells.weight_below(np.append(edges[:-1], np.nextafter(edges[-1], np.inf)))
        total += cells.counts.sum()
    return Chart(edges, [np.diff([0, *below, total]) / total], ends_as_text(edges[0], edges[-1]))


def render_tensors(tensors: Sequence[Diagnosis], quantized: Container[str] | None = None) -> Text:
    lines = [_tensor(t, quantized is not None and t.name not in quantized) for t in tensors]
    return Text("\n").join(lines)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"


def render_quantization(result: Quantization, path: str) -> Text:
    shown = result.tensors[:_MOST_TENSORS]
    heading = f"Tensors, worst first, under {result.method}"
    if len(shown) < len(result.tensors):
        heading += f" ({len(shown)} of {len(result.tensors):,}; --json has them all)"
    lines = [Text(heading, "underline"), render_tensors(shown, {*result.quantized_tensors}), Text()]
    if result.left_out:
        lines.append(Text("Left in float", "underline"))
        for name, reason in result.left_out.items():
            lines.append(Text.assemble((printable(name), "bold"), f"\n  {reason}"))
        lines.append(Text())
    return Text("\n").join([*lines, *map(Text, summary(result, path))])


def summary(result: Quantization, path: str) -> list[str]:
    nodes = counted(len(result.quantized) + len(result.left_out), "MatMul and Conv node")
    shares = (result.work_share, "work"), (result.weight_share, "weights")
    parts = [f"{_percent(share)} of the {what}" for share, what in shares if share is not None]
    lines = [
        f"Wrote {printable(path)}: {_megabytes(result.quantized_bytes)}, from "
        f"{_megabytes(result.float_bytes)}, calibrated on "
        f"{counted(result.calibration_batches, 'batch', 'batches')}",
        f"Quantized {len(result.quantized):,} of {nodes}" + ": " * bool(parts) + ", ".join(parts),
    ]
    batches = counted(result.held_out_batches, "held-out batch", "held-out batches")
    for name, score in result.outputs.items():
        of = f" for {printable(name)}" * (len(result.outputs) > 1)
        on = batches if result.held_out_batches else "the calibration batch"
        cosine = math.floor(score["cosine"] * 1e5) / 1e5
        lines.append(f"Cosine {cosine:.5f}, signal to noise {_decibels(score['snr'])}{of}, on {on}")
    return lines
