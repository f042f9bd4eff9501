"""`quantize`: from a float model and batches to an INT8 model and its report."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import Any

import onnx

from ogive._support import version
from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive.calibration.calibrator import Calibrator, label
from ogive.calibration.diagnosis import Diagnosis, diagnose, worst_first
from ogive.calibration.grid import Grid, Range, check_number
from ogive.calibration.methods import CalibrationOptions, Method
from ogive.formats.destinations import check_destination, check_not_read, collide
from ogive.formats.files import replace_files
from ogive.onnx import choosing
from ogive.onnx.batches import batch_files
from ogive.onnx.collecting import Split, collect, saved_statistics
from ogive.onnx.graph import Graph, _read, all_nodes, is_standard, load
from ogive.onnx.layers import KINDS, Layer, find_layers, watched_tensors
from ogive.onnx.measuring import Reference, Score
from ogive.onnx.result import Quantization
from ogive.onnx.weights import largest_code
from ogive.onnx.writing import quantized_model

Path = str | os.PathLike[str]
_POOR_COSINE = 0.98
_POOR_SNR = 10


def quantize(
    model: Any,
    batches: Any,
    output: Path,
    *,
    method: str | int | CalibrationOptions = "mse",
    min_cosine: float | None = None,
    min_snr: float | None = choosing.MIN_SNR,
    exclude: Iterable[str] = (),
    holdout: Any = None,
    save: Path | None = None,
    statistics: Calibrator | Path | None = None,
    symmetric: bool = False,
    reduce_range: bool = True,
    threads: int | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    **options: Any,
) -> Quantization:
    """Write an INT8 model to `output`, whole or not at all, and report on it.

    `model` is a path or a `ModelProto`. `batches` is a folder of `.npz` files, or an iterable of
    dicts of arrays, which is read once, in memory that does not grow. The second batch and then
    every fifth, up to eight, are held out to measure the result, unless `holdout` gives others.

    A MatMul, Gemm or Conv stays in float if it is in `exclude`, or if a tensor that it would round
    has masks, infinities, or a predicted ratio below `min_snr` decibels; None turns that rule off.
    `min_cosine` leaves out more until every output reaches it. If no node is left, this raises.

    `save` keeps the statistics, and is written only together with the model. `statistics` takes
    them in place of a calibration run.

    Activations are uint8, or with `symmetric` int8. `reduce_range` keeps weights to seven bits,
    without which x86 processors that lack VNNI saturate. `progress(1, total)` is called after each
    batch, and `options` are the method's.
    """
    parsed = Method.parse(method, options)
    grid = Grid(-127, 127, True) if symmetric else Grid(0, 255, False)
    check_threads(threads)
    _check_limits(min_cosine, min_snr)
    if batches is None and statistics is None:
        raise OgiveValueError("there are no batches, and no saved statistics")
    graph, notes = load(model)
    layers = find_layers(graph)
    left_out = _ruled_out(graph, layers, exclude, notes)
    candidates = _remaining(layers, left_out)

    split = Split(graph, batches, holdout)
    names = watched_tensors(graph, layers)
    _check_files(output, save, graph.files + split.files, statistics)
    for_calibration = split.for_calibration(progress or (lambda *_: None))
    if statistics is None:
        calibrator = collect(graph, names, for_calibration, threads)
    else:
        needed = [name for layer in candidates for name in layer.tensors]
        calibrator = saved_statistics(statistics, graph, needed)
        for _ in for_calibration:
            pass

    diagnoses, ranges = _diagnosed(calibrator, names, candidates, parsed, grid)
    ratios = {each.name: each.weight_snr(largest_code(reduce_range)) for each in candidates}
    for layer in candidates:
        if reason := choosing.objection(layer, diagnoses, ratios[layer.name], min_snr):
            left_out[layer.name] = reason
    chosen = _remaining(layers, left_out)
    reference = Reference(graph, layers, split.measured_on, threads)

    def attempt(some: list[Layer]) -> _Attempt:
        built = quantized_model(graph, some, ranges, symmetric, reduce_range)
        return _Attempt(some, built, reference.scores(built))

    best = attempt(chosen)
    if min_cosine is not None:
        chosen.sort(key=lambda each: -choosing.noise(each, diagnoses, ratios[each.name]))
        best = _reaching(min_cosine, best, chosen, attempt)
        reason = f"to reach a cosine of {min_cosine}"
        left_out.update({each.name: reason for each in chosen if each not in best.layers})
    # By this the command tells its own earlier output from a model of the user's.
    best.model.producer_name = "ogive"
    best.model.producer_version = version.VERSION
    data = best.model.SerializeToString()

    seen = max(int(calibrator._tensors[name].batches[0]) for name in ranges)
    notes += split.notes + _advice(best, graph)
    if statistics is not None and holdout is None and 0 < split.calibration_count < seen:
        notes.append("The saved statistics may have seen the batches that were held out here.")
    kept = [layer for layer in layers if layer in best.layers]
    result = Quantization(
        method=parsed.name,
        cosine=best.cosine,
        snr=min((score.snr for score in best.scores.values()), default=None),
        outputs={name: score._asdict() for name, score in best.scores.items()},
        work_share=_share(kept, layers, lambda layer: reference.work[layer.name]),
        weight_share=_share(kept, layers, lambda layer: layer.weight_count),
        quantized=[layer.name for layer in kept],
        left_out={layer.name: left_out[layer.name] for layer in layers if layer not in kept},
        tensors=worst_first(diagnoses.values()),
        quantized_tensors=list(dict.fromkeys(name for layer in kept for name in layer.tensors)),
        calibration_batches=split.calibration_count if statistics is None else seen,
        held_out_batches=len(split.held_out),
        float_bytes=graph.size,
        quantized_bytes=len(data),
        notes=notes,
        statistics=calibrator,
    )
    contents = {os.fsdecode(output): data}
    if save is not None:
        contents[os.fsdecode(save)] = calibrator.to_bytes()
    replace_files(contents)
    return result


def source_files(model: str, folders: Iterable[str]) -> list[str]:
    """What `quantize` will read: the model, its external data, and the batches in these folders."""
    paths = _read(model)[1] if os.path.isfile(model) else []  # a pipe can be read only once
    for folder in folders:
        paths += batch_files(folder)[0]
    return paths


@dataclasses.dataclass(frozen=True)
class _Attempt:
    layers: list[Layer]
    model: onnx.ModelProto
    scores: dict[str, Score]

    @property
    def cosine(self) -> float | None:
        return min((score.cosine for score in self.scores.values()), default=None)


def _check_limits(min_cosine: Any, min_snr: Any) -> None:
    if min_cosine is not None and not 0 < check_number(min_cosine, "min_cosine") <= 1:
        raise OgiveValueError(f"min_cosine must be above 0 and at most 1, not {min_cosine}")
    if min_snr is not None and check_number(min_snr, "min_snr") != min_snr:
        raise OgiveValueError("min_snr must be a number of decibels, not nan")


def _check_files(output: Any, save: Any, sources: list[str], statistics: Any) -> None:
    saved = [os.fsdecode(statistics)] if isinstance(statistics, str | os.PathLike) else []
    output = os.fsdecode(output)
    check_destination(output, "the output")
    check_not_read(output, "the output", sources + saved)
    if save is not None:
        save = os.fsdecode(save)
        check_destination(save, "the saved statistics")
        check_not_read(save, "the saved statistics", sources)
        if collide(save, output):
            raise OgiveValueError(f"{save}: the model and the statistics need a file each")


def _ruled_out(
    graph: Graph, layers: list[Layer], exclude: Iterable[str], notes: list[str]
) -> dict[str, str]:
    """The layers that stay in float whatever the statistics say."""
    if not layers:
        raise OgiveValueError(
            "the model has no MatMul, Gemm or Conv to quantize, outside any subgraph"
        )
    if nested := sum(is_standard(n, *KINDS) for n in all_nodes(graph.model.graph)) - len(layers):
        notes.append(f"The shares omit {nested:,} nodes inside If, Loop or Scan, which stay float.")
    if isinstance(exclude, str):
        raise OgiveTypeError(f"exclude must be a list of node names, such as [{exclude!r}]")
    excluded = dict.fromkeys(exclude, "it was excluded")
    for name in excluded.keys() - {layer.name for layer in layers}:
        raise OgiveValueError(f"the model has no MatMul, Gemm or Conv named {name!r} to exclude")
    return {layer.name: layer.obstacle for layer in layers if layer.obstacle} | excluded


def _remaining(layers: list[Layer], left_out: dict[str, str]) -> list[Layer]:
    if remaining := [layer for layer in layers if layer.name not in left_out]:
        return remaining
    reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[-3:])
    more = f"; and {len(left_out) - 3:,} more" if len(left_out) > 3 else ""
    raise OgiveValueError(
        f"every node would stay in float, so no model was written. {reasons}{more}"
    )


def _diagnosed(
    calibrator: Calibrator, names: list[str], layers: list[Layer], method: Method, grid: Grid
) -> tuple[dict[str, Diagnosis], dict[str, Range]]:
    diagnoses = {}
    found = {}
    observed_names = set(calibrator.names)
    for name, observed in calibrator._snapshots(n for n in names if n in observed_names):
        diagnoses[name], found[name] = diagnose(name, observed, method, grid)
    ranges = {}
    for layer in layers:
        for name in layer.tensors:
            if not found[name]:
                raise OgiveValueError(
                    f"{label(name)} has no finite value, and {layer.name} needs one"
                )
            ranges[name] = found[name][0]
    return diagnoses, ranges


def _reaching(
    wanted: float, first: _Attempt, layers: list[Layer], attempt: Callable[[list[Layer]], _Attempt]
) -> _Attempt:
    if first.cosine is None:
        raise OgiveValueError(
            "min_cosine needs batches to measure on, and an output of finite floats"
        )
    if first.cosine >= wanted:
        return first
    best = None
    highest = first.cosine

    def suffices(some: list[Layer]) -> bool:
        nonlocal best, highest
        tried = attempt(some)
        cosine = tried.cosine or 0.0
        best = tried if cosine >= wanted else best
        highest = max(highest, cosine)
        return cosine >= wanted

    choosing.fewest_left_out(layers, suffices)
    if best is None:
        raise OgiveValueError(
            f"no choice of nodes that was tried reaches a cosine of {wanted}, so no model was "
            f"written; the best was {highest:.8g}"
        )
    return best


def _advice(best: _Attempt, graph: Graph) -> list[str]:
    notes = []
    if unmeasured := sorted(graph.outputs - best.scores.keys()):
        notes.append(
            "Only outputs of floats, with a finite value other than zero on the held-out batches, "
            f"can be measured. These were not: {', '.join(unmeasured)}."
        )
    if any(each.cosine < _POOR_COSINE or each.snr < _POOR_SNR for each in best.scores.values()):
        notes.append("This model is far from the float one. A least cosine leaves out more nodes.")
    return notes


def _share(some: list[Layer], every: list[Layer], size: Callable[[Layer], int]) -> float | None:
    total = sum(map(size, every))
    return sum(map(size, some)) / total if total else None
