"""`--workers` and `--scheduler`. Dask is imported only if one is given."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import check_threads
from ogive.readers.paths import Input
from ogive.tables.describe import state_of_files
from ogive.tables.request import Request
from ogive.tables.scan import Progress
from ogive.tables.state import TableState

if TYPE_CHECKING:
    from ogive.tables.coding import Coded
    from ogive.tables.targets import Tallies

workers_option = click.option(
    "--workers", type=int, metavar="N", help="Read on N worker processes of a local Dask cluster."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read on the workers of this Dask scheduler."
)


class Engine(NamedTuple):
    """The functions that read files, in this process or on a cluster."""

    state_of_files: Callable[[Sequence[Input], Request, Progress], TableState]
    code_files: Callable[..., "Coded"]
    tally_files: Callable[..., "Tallies"]


@contextlib.contextmanager
def engine_for(
    inputs: list[Input], workers: int | None, scheduler: str | None, threads: int | None
) -> Iterator[Engine]:
    if workers is None and scheduler is None:
        yield Engine(state_of_files, _code_files, _tally_files)
        return
    check_threads(threads)
    if workers is not None and scheduler is not None:
        raise OgiveValueError("--workers starts a cluster and --scheduler joins one; give only one")
    if workers is not None and workers < 1:
        raise OgiveValueError(f"--workers must be at least 1, not {workers}")
    if scheduler is not None and not scheduler.strip():
        raise OgiveValueError("--scheduler needs an address, such as tcp://host:8786")
    if scheduler is not None and threads is not None:
        raise OgiveValueError(
            "--threads does not apply to --scheduler, whose workers have their own"
        )
    from ogive.dask import cluster
    from ogive.dask import files as remote

    remote.whole_files(inputs)  # refuses a pipe before a cluster is started
    with (
        cluster.remote_cluster(str(scheduler))
        if workers is None
        else cluster.local_cluster(workers, threads)
    ) as running:
        yield Engine(
            functools.partial(remote.state_of_files, running),
            functools.partial(remote.code_files, running),
            functools.partial(remote.tally_files, running),
        )


def _code_files(*arguments: Any) -> "Coded":
    from ogive.tables.coding import code_files  # which loads Parquet's writer

    return code_files(*arguments)


def _tally_files(*arguments: Any) -> "Tallies":
    from ogive.tables.targets import tally_files  # which loads the binning

    return tally_files(*arguments)
