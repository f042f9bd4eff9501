"""Checks that every process of a cluster runs this ogive, before any work is sent."""

from __future__ import annotations

import pickle
import sys
import weakref
from collections.abc import Callable
from typing import Any

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
from dask.base import get_scheduler, normalize_token

from ogive._support import version
from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive._support.extras import how_to_install
from ogive.formats import container

_SCHEDULER = "the scheduler"
_checked: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def import_distributed() -> Any:
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"a cluster needs Dask's distributed: {how_to_install('dask')}", name=error.name
        ) from error
    return distributed


def check_current_cluster() -> None:
    """`check_cluster`, if Dask would now compute on one."""
    distributed = sys.modules.get("distributed")
    if distributed is not None:
        client = getattr(get_scheduler(), "__self__", None)
        if isinstance(client, distributed.Client) and not client.asynchronous:
            check_cluster(client)


def check_cluster(client: Any) -> int:
    """Ask each process once, and return the number of workers.

    One that cannot load a task would otherwise fail with no word of why.
    """

    # A nested function is sent whole, so it runs where ogive cannot be imported.
    def report() -> tuple[int, str] | str:
        import importlib

        try:
            release = importlib.import_module("ogive").__version__
            return importlib.import_module("ogive.formats.container").VERSION, release
        except Exception as error:
            return str(error)

    checked = _checked.setdefault(client, set())
    reports, workers = {}, client.nthreads()
    if new := sorted(workers.keys() - checked):
        # A worker that has just gone is left out, and the scheduler moves its tasks.
        reports = client.run(report, workers=new, on_error="ignore")
    if _SCHEDULER not in checked:
        reports[_SCHEDULER] = client.run_on_scheduler(report)
    for address, found in reports.items():
        who = address if address == _SCHEDULER else f"the worker at {address}"
        if isinstance(found, str):
            raise MissingExtraError(
                f"{who} cannot import ogive ({found}); install ogive {version.VERSION} there",
                name="ogive",
            )
        _check_same(who, tuple(found), _own_version())
        checked.add(address)
    return len(workers)


def _own_version() -> tuple[int, str]:
    return container.VERSION, version.VERSION


def _check_same(who: str, theirs: tuple[Any, ...], ours: tuple[int, str]) -> None:
    if theirs != ours:
        raise OgiveValueError(
            f"{who} has ogive {theirs[1]} with format version {theirs[0]}, and the client has "
            f"{ours[1]} with format version {ours[0]}; install the same release on both"
        )


class Checked:
    """A task's function, which also refuses a worker that joined after the cluster was checked.

    It travels as one run of bytes, which only a worker that passes loads. That also keeps its
    arrays aligned, as the kernels need them and as Dask's own buffers are not.
    """

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work: Callable[..., Any] | None = work
        self._version, self._packed = _own_version(), b""

    def __call__(self, *arguments: Any) -> Any:
        _check_same("a worker", _own_version(), self._version)
        return (self._work or pickle.loads(self._packed))(*arguments)

    def __getstate__(self) -> dict[str, Any]:
        self._packed = self._packed or cloudpickle.dumps(self._work)
        return vars(self) | {"_work": None}

    def __dask_tokenize__(self) -> Any:
        return normalize_token(self._work or self._packed)
