"""`quantize`: from a float model and batches to an INT8 model and its report."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive.calibration.calibrator import Calibrator
from ogive.calibration.diagnosis import worst_first
from ogive.calibration.grid import Grid, check_number
from ogive.calibration.methods import CalibrationOptions, Method
from ogive.formats.destinations import check_destination, check_not_read, collide
from ogive.formats.files import replace_files
from ogive.onnx import choosing
from ogive.onnx.batches import batch_files
from ogive.onnx.collecting import Split, collect, saved_statistics
from ogive.onnx.graph import Graph, _read, all_nodes, is_standard, load
from ogive.onnx.layers import FLOAT16, KINDS, Layer, find_layers, watched_tensors
from ogive.onnx.measuring import Reference
from ogive.onnx.ranging import ranges_by
from ogive.onnx.recipes import Workshop
from ogive.onnx.result import Candidate, Quantization
from ogive.onnx.search import Attempt, Floor, Search

Path = str | os.PathLike[str]
# A sound INT8 ResNet-50 has 0.88, and ruined ResNets have under 0.2.
_MIN_FIDELITY = 0.7
_GOOD_FIDELITY = 0.9
# A model is called slower than float only beyond the jitter of the clock.
_SLOWER = 1.05
_JITTER_SECONDS = 0.0005


def quantize(
    model: Any,
    batches: Any,
    output: Path,
    *,
    method: str | int | CalibrationOptions | None = None,
    static: bool = False,
    min_fidelity: float | None = None,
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

    `model` is a path or a `ModelProto`. `batches` is a `.npz` file, a folder of them, or an
    iterable of dicts of arrays, which is read once, in memory that does not grow. The second batch
    and then every fifth, up to eight, are held out to measure on, unless `holdout` gives others.

    Several recipes are built and measured, and the most accurate is kept among those that are about
    as fast and small as the best. `static` keeps to QuantizeLinear and DequantizeLinear nodes with
    fixed ranges, as accelerators need. A `method`, or another `min_snr`, gives one static model. In
    it a node stays in float if a tensor that it would round has masks, infinities, or a predicted
    ratio below `min_snr` decibels. The nodes in `exclude` always stay in float.

    More nodes are left in float until every output reaches `min_fidelity`, by default 0.7, and
    `min_cosine`. If no node is left, this raises. `min_snr=None` asks for every node, and so turns
    off both its own rule and the default floor.

    `save` keeps the statistics, and is written only together with the model. `statistics` takes
    them in place of a calibration run.

    Activations are uint8, or with `symmetric` int8, which implies `static`. `reduce_range` keeps
    weights to seven bits, without which x86 processors that lack VNNI saturate.
    `progress(1, total)` is called after each batch, and `options` are the method's.

    Examples:
        >>> import numpy as np, onnx, ogive
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 8, opset_import: ["": 17]>'
        ...     "net (float[N, 16] x) => (float[N, 16] y) { [dense] y = MatMul(x, w) }"
        ... )
        >>> weights, *batches = np.random.default_rng(0).normal(size=(5, 16, 16)).astype("float32")
        >>> model.graph.initializer.extend([onnx.numpy_helper.from_array(weights, "w")])
        >>> result = ogive.onnx.quantize(model, [{"x": x} for x in batches], "model.int8.onnx")
        >>> result.quantized, result.fidelity > 0.99
        (['dense'], True)
    """
    parsed = Method.parse("mse" if method is None else method, options)
    searches = method is None and min_snr == choosing.MIN_SNR
    static = static or symmetric
    grid = Grid(-127, 127, True) if symmetric else Grid(0, 255, False)
    check_threads(threads)
    floor = _floor(min_fidelity, min_cosine, min_snr)
    if batches is None and statistics is None:
        raise OgiveValueError("there are no batches, and no saved statistics")
    graph, notes = load(model)
    layers = find_layers(graph)
    excluded = _excluded(layers, exclude)
    ruled_out = _ruled_out(graph, layers, excluded, notes)
    allowed = [layer for layer in layers if layer.name not in ruled_out]

    split = Split(graph, batches, holdout)
    names = watched_tensors(graph, layers)
    _check_files(output, save, graph.files + split.files, statistics)
    for_calibration = split.for_calibration(progress or (lambda *_: None))
    if statistics is None:
        by_channel = {layer.inputs[0] for layer in allowed if layer.is_linear and searches}
        calibrator, channels = collect(graph, names, by_channel, for_calibration, threads)
    else:
        needed = [name for layer in allowed for name in layer.tensors]
        calibrator = saved_statistics(statistics, graph, needed)
        channels = {}
        for _ in for_calibration:
            pass
    notes += split.notes

    ranges = ranges_by(parsed, calibrator, names, allowed, grid)
    reference = Reference(graph, layers, split.measured_on, split.spare, threads)
    if min_fidelity and not reference.can_score:
        raise OgiveValueError(
            "min_fidelity needs batches to measure on, and an output of finite floats"
        )
    if sum(batch.size for batch in split.measured_on + split.spare) == 1:
        notes.append(
            "With only one input, ogive cannot see how outputs vary between inputs, and the "
            "fidelity of a ruined model can be high. Give more inputs."
        )
    workshop = Workshop(
        graph, layers, ruled_out, excluded, reference.work, channels, grid, reduce_range, min_snr
    )
    recipes = [workshop.static(ranges)]
    if searches and reference.can_score:
        linear = list(workshop.for_linear_layers(ranges, static))
        if not linear or workshop.has_major_convs:
            extremes = ranges_by(Method("min_max"), calibrator, names, allowed, grid)
            recipes.append(workshop.static(extremes))
        recipes += linear
        if not static:
            recipes.append(workshop.by_onnxruntime(ranges))
        if linear and statistics is not None:
            notes.append("Smoothing was not tried: saved statistics do not hold each channel's.")
    search = Search(workshop, reference, floor)
    best = search.best_of(recipes)

    seen = max(int(calibrator._tensors[name].batches[0]) for name in ranges.chosen)
    notes += search.notes + _advice(best, graph, reference)
    if statistics is not None and holdout is None and 0 < split.calibration_count < seen:
        notes.append("The saved statistics may have seen the batches that were held out here.")
    recipe = best.recipe
    kept = recipe.layers
    result = Quantization(
        method=recipe.ranges.method,
        cosine=best.cosine,
        snr=min((score.snr for score in best.scores.values()), default=None),
        outputs={name: score.figures() for name, score in best.scores.items()},
        work_share=_share(kept, layers, lambda layer: reference.work[layer.name]),
        weight_share=_share(kept, layers, lambda layer: layer.weight_count),
        quantized=[layer.name for layer in kept],
        left_out={layer.name: recipe.left_out[layer.name] for layer in layers if layer not in kept},
        tensors=worst_first(recipe.ranges.diagnoses.values()),
        quantized_tensors=recipe.tensors,
        calibration_batches=split.calibration_count if statistics is None else seen,
        held_out_batches=len(split.held_out),
        float_bytes=graph.size,
        quantized_bytes=len(best.data),
        notes=notes,
        statistics=calibrator,
        recipe=recipe.name,
        fidelity=best.fidelity,
        seconds=best.seconds,
        float_seconds=reference.seconds,
        candidates=tuple(
            Candidate(each.recipe.name, each.fidelity, each.cosine, len(each.data), each.seconds)
            for each in search.attempts
        ),
    )
    contents = {os.fsdecode(output): best.data}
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


def _floor(min_fidelity: Any, min_cosine: Any, min_snr: Any) -> Floor:
    if min_cosine is not None and not 0 < check_number(min_cosine, "min_cosine") <= 1:
        raise OgiveValueError(f"min_cosine must be above 0 and at most 1, not {min_cosine}")
    if min_snr is not None and check_number(min_snr, "min_snr") != min_snr:
        raise OgiveValueError("min_snr must be a number of decibels, not nan")
    if min_fidelity is None:
        min_fidelity = 0 if min_snr is None else _MIN_FIDELITY
    if not 0 <= check_number(min_fidelity, "min_fidelity") <= 1:
        raise OgiveValueError(f"min_fidelity must be from 0 to 1, not {min_fidelity}")
    return Floor(min_fidelity, min_cosine)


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


def _excluded(layers: list[Layer], exclude: Iterable[str]) -> list[str]:
    if isinstance(exclude, str):
        raise OgiveTypeError(f"exclude must be a list of node names, such as [{exclude!r}]")
    excluded = list(exclude)
    known = {layer.name for layer in layers}
    for name in excluded:
        if name not in known:
            raise OgiveValueError(
                f"the model has no MatMul, Gemm or Conv named {name!r} to exclude"
            )
    return excluded


def _ruled_out(
    graph: Graph, layers: list[Layer], excluded: list[str], notes: list[str]
) -> dict[str, str]:
    """The layers that stay in float whatever the statistics say."""
    if not layers:
        raise OgiveValueError(
            "the model has no MatMul, Gemm or Conv to quantize, outside any subgraph"
        )
    if nested := sum(is_standard(n, *KINDS) for n in all_nodes(graph.model.graph)) - len(layers):
        notes.append(f"The shares omit {nested:,} nodes inside If, Loop or Scan, which stay float.")
    reasons = {layer.name: layer.obstacle for layer in layers if layer.obstacle}
    reasons |= dict.fromkeys(excluded, "it was excluded")
    if len(reasons) < len(layers):
        return reasons
    if FLOAT16 in reasons.values():
        raise OgiveValueError(
            "the model is float16, and only float32 can be quantized; export it again in float32, "
            "as after `model.float()` in PyTorch"
        )
    raise choosing.all_in_float(reasons)


def _advice(best: Attempt, graph: Graph, reference: Reference) -> list[str]:
    notes = []
    float_seconds = reference.seconds
    judged = {name for name, floats in reference.stand_ins.items() if best.scores.keys() & floats}
    if unmeasured := sorted(graph.outputs - best.scores.keys() - judged):
        notes.append(
            "Only outputs that come from floats, with a finite value other than zero on the "
            f"held-out batches, can be measured. These were not: {', '.join(unmeasured)}."
        )
    if best.fidelity is not None and best.fidelity < _GOOD_FIDELITY:
        how = "far from" if best.fidelity < _MIN_FIDELITY else "noticeably unlike"
        notes.append(
            f"This model is {how} the float one. A higher min_fidelity (--min-fidelity) leaves "
            "more nodes in float."
        )
    if best.seconds and float_seconds and best.seconds > _SLOWER * float_seconds + _JITTER_SECONDS:
        notes.append(
            "This model is slower than the float one here: it took "
            f"{best.seconds / float_seconds:.1f} times as long."
        )
    return notes


def _share(some: list[Layer], every: list[Layer], size: Callable[[Layer], int]) -> float | None:
    total = sum(map(size, every))
    return sum(map(size, some)) / total if total else None
