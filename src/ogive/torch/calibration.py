"""Collects a model's activations by forward hooks."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.calibration.calibrator import Calibrator
from ogive.torch.eager import torch_threads

# Children that serve a module, and are not steps of the model.
_HELPERS = {"parametrizations", "activation_post_process"}


def as_dense(tensor: torch.Tensor) -> torch.Tensor:
    """The values of any layout, as the kernels can read them, on their own device."""
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = torch.cat([part.reshape(-1) for part in tensor.unbind()])
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    return tensor


def _float_tensors(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        if value.is_floating_point():
            yield name, value
    elif dataclasses.is_dataclass(value) and not isinstance(value, Mapping | type):
        yield from _float_tensors(
            name, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        )
    elif isinstance(value, Mapping | tuple | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _float_tensors(f"{name}[{key}]", item)


def _chosen(model: torch.nn.Module, modules: Iterable[str] | None) -> dict[str, torch.nn.Module]:
    if modules is None:
        return {name: each for name, each in model.named_modules() if _is_leaf(each, name)}
    if isinstance(modules, str):
        raise OgiveTypeError(f"modules must be a list of names, such as [{modules!r}]")
    try:
        return {name: model.get_submodule(name) for name in modules}
    except AttributeError as error:
        raise OgiveValueError(f"the model has no such module: {error}") from error


def _is_leaf(module: torch.nn.Module, name: str) -> bool:
    """Attention never calls its one child."""
    children = {child for child, _ in module.named_children()} - _HELPERS
    is_whole = not children or isinstance(module, torch.nn.MultiheadAttention)
    return is_whole and _HELPERS.isdisjoint(name.split("."))


def _call(model: torch.nn.Module, batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return model(**batch)
    return model(*batch) if isinstance(batch, tuple | list) else model(batch)


def calibrate(
    model: torch.nn.Module,
    batches: Iterable[Any],
    *,
    modules: Iterable[str] | None = None,
    inputs: bool = False,
    channel_axis: int | None = None,
    forward: Callable[[torch.nn.Module, Any], Any] | None = None,
) -> Calibrator:
    """Run the model on each batch, and return the statistics of its modules' float outputs.

    Each leaf module, or each of `modules`, gives a tensor with its name; the parts of a tuple or a
    dict get `name[key]`. With `inputs`, its positional arguments are `name:input[i]`. A batch is a
    tensor, a tuple or list of arguments, or a dict of them, unless `forward(model, batch)` makes
    the call. The model runs without gradients, in eval mode unless it was exported in another.
    Its modes are restored and the hooks removed, even after an error.

    Examples:
        >>> import torch, ogive
        >>> model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
        >>> batches = [torch.randn(32, 4) for _ in range(3)]
        >>> ogive.torch.calibrate(model, batches).names
        ['0', '1']
    """
    if not isinstance(model, torch.nn.Module):
        raise OgiveTypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(batches, torch.Tensor | Mapping):
        raise OgiveTypeError("batches must be an iterable of batches; put a single one in a list")
    calibrator, index = Calibrator(), -1

    chosen, observed = _chosen(model, modules), set()

    def observe(name: str, suffix: str, value: Any) -> None:
        for part, tensor in _float_tensors((name or "<model>") + suffix, value):
            observed.add(name)
            calibrator.observe(
                part, as_dense(tensor), channel_axis=channel_axis, threads=torch_threads()
            )

    with contextlib.ExitStack() as undo, torch.no_grad():
        for name, module in chosen.items():
            # Inputs are read first, since a module may change them in place.
            if inputs:
                before = module.register_forward_pre_hook(
                    lambda _, given, name=name: observe(name, ":input", given)
                )
                undo.callback(before.remove)
            after = module.register_forward_hook(
                lambda _, __, result, name=name: observe(name, "", result)
            )
            undo.callback(after.remove)
        # Code that is already compiled would not call the new hooks.
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        # Set directly, since an exported module refuses `eval`.
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
            module.training = False
        for index, batch in enumerate(batches):
            try:
                (forward or _call)(model, batch)
            except Exception as error:
                error.add_note(f"ogive was calibrating on batch {index}")
                raise
    if index < 0:
        raise OgiveValueError("there are no batches")
    silent = [name for name in chosen if name not in observed]
    if not observed or (silent and modules is not None):
        raise OgiveValueError(f"these modules never ran, or gave no float tensor: {silent[:5]}")
    return calibrator
