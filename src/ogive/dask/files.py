"""Describing and coding files on a cluster. Each worker reads its own share of them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.binning.bins import Bins
from ogive.dask.cluster import Cluster, distributed
from ogive.formats import urls
from ogive.readers import files, parquet
from ogive.readers.options import ReadOptions, Sizes
from ogive.readers.paths import Input
from ogive.readers.snapshots import Stamp
from ogive.tables import targets
from ogive.tables.coding import Coded, Coder, Survey, merged_surveys, writing
from ogive.tables.describe import Describing, read_knowing_names
from ogive.tables.request import Request
from ogive.tables.scan import Progress, Scan
from ogive.tables.state import TableState, merged_states
from ogive.tables.targets import Tallies, TargetCounter, merged_tallies

_LEAVE_OUT = "leave out --workers and --scheduler"


class Share(NamedTuple):
    """A file, or a run of a Parquet file's row groups."""

    input: Input  # with the stamp that the client sees
    size: int


def whole_files(inputs: Sequence[Input]) -> list[Share]:
    """The inputs by paths that mean the same in another process."""
    shares = []
    for each in inputs:
        if urls.is_remote(each.path):
            raise OgiveValueError(f"{each.label}: workers cannot read a URL; {_LEAVE_OUT}")
        if each.origin is not None:
            raise OgiveValueError(f"{each.label}: there are no files for workers; {_LEAVE_OUT}")
        if files.file_size(each) is None:
            raise OgiveValueError(
                f"{each.label}: workers cannot read a pipe; name a file, or {_LEAVE_OUT}"
            )
        # Other links stay, since the folders behind them may differ between machines.
        is_own = each.path.startswith(("/dev/", "/proc/"))
        path = os.path.realpath(each.path) if is_own else os.path.join(os.getcwd(), each.path)
        stamp = each.stamp or Stamp.at(each.path)
        shares.append(Share(each._replace(path=path, stamp=stamp), stamp.size))
    return shares


def state_of_files(
    cluster: Cluster, inputs: Sequence[Input], request: Request, progress: Progress
) -> TableState:
    """As the function of one process, on the workers' own threads."""
    request = dataclasses.replace(request, threads=1)
    whole = whole_files(inputs)
    shares = _split(cluster, whole, request.options.sizes)
    total = sum(share.size for share in shares)
    cluster.on_wait = functools.partial(progress, 0, total)

    def read(request: Request) -> TableState:
        work = functools.partial(_on_worker, functools.partial(_describe, request, len(whole) > 1))
        merge = functools.partial(merged_states, request)
        state: TableState = cluster.reduce(
            work, merge, shares, lambda i: progress(shares[i].size, total)
        )
        state.close_columns(inputs[0].label)
        return state

    return read_knowing_names(read, inputs, request)


def tally_files(
    cluster: Cluster, counter: TargetCounter, inputs: Sequence[Input], threads: int | None
) -> Tallies:
    """As the function of one process, on the workers' own threads."""
    whole = whole_files(inputs)
    shares = _split(cluster, whole, counter.request.options.sizes)
    work = functools.partial(_on_worker, functools.partial(_tally, counter, len(whole) > 1))
    tallies: Tallies = cluster.reduce(work, merged_tallies, shares, lambda _: None)
    return tallies


def code_files(
    cluster: Cluster,
    bins: Bins,
    inputs: Sequence[Input],
    options: ReadOptions,
    output: str,
    threads: int | None,
    progress: Progress,
) -> Coded:
    """As the function of one process. Workers leave coded rows beside `output`, to be joined."""
    if urls.is_remote(output):
        raise OgiveValueError(f"{urls.shown(output)}: workers cannot write to a URL; {_LEAVE_OUT}")
    whole = whole_files(inputs)
    coder = Coder(bins, options, _each(cluster, functools.partial(_heading, options), whole))
    shares = _split(cluster, whole, options.sizes)
    surveyed = [whole[place] for place in coder.surveyed_places]
    total = sum(share.size for share in surveyed + shares)
    cluster.on_wait = functools.partial(progress, 0, total)
    if surveyed:
        work = functools.partial(_on_worker, functools.partial(_survey, coder))
        coder.settle(
            cluster.reduce(
                work, merged_surveys, surveyed, lambda i: progress(surveyed[i].size, total)
            )
        )
    with writing(output) as writer, _scratch_beside(urls.resolved(output)) as scratch:
        work = functools.partial(_on_worker, functools.partial(_code, coder, scratch))
        for share, (path, notes) in zip(shares, cluster.in_order(work, shares), strict=True):
            with files.naming(share.input.label, system_errors=False):
                for table in _read_back(path):
                    writer.add(table)
            os.remove(path)
            coder.notes |= notes
            progress(share.size, total)
    return Coded(writer.rows, list(coder.notes))


def _each(cluster: Cluster, work: Callable[[Share], Any], shares: list[Share]) -> list[Any]:
    task = functools.partial(_on_worker, functools.partial(_listed, work))
    results: list[Any] = cluster.reduce(task, _chained, shares, lambda _: None)
    return results


def _listed(work: Callable[[Share], Any], share: Share) -> list[Any]:
    return [work(share)]


def _chained(lists: list[list[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(lists))


def _on_worker(work: Callable[[Share], Any], share: Share) -> Any:
    """A fault of the system is this worker's, so the error names it."""
    try:
        _check_same_file(share.input)
        return work(share)
    except OSError as error:
        cause = f"{error.strerror or error}, on the worker at {distributed.get_worker().address}"
        raise OSError(error.errno, cause, error.filename or share.input.label) from error


def _check_same_file(given: Input) -> None:
    """Whether the file may grow depends on its format, so that is left to its reader."""
    assert given.stamp is not None
    with open(given.path, "rb") as file:
        try:
            given.stamp.has_grown(file)
        except ValueError:
            raise OgiveValueError(
                f"{given.label}: the file changed while it was read, or differs between machines: "
                f"it had {given.stamp.size:,} bytes here, and {os.path.getsize(given.path):,} "
                f"on the worker at {distributed.get_worker().address}"
            ) from None


def _split(cluster: Cluster, whole: list[Share], sizes: Sizes) -> list[Share]:
    return _chained(_each(cluster, functools.partial(_shares_of, sizes), whole))


def _shares_of(sizes: Sizes, share: Share) -> list[Share]:
    with files.naming(share.input.label):
        spans = parquet.split_file(share.input.path, sizes)
    rows = sum(span.rows for span in spans)
    return [
        Share(share.input._replace(row_groups=span.groups), share.size * span.rows // rows)
        for span in spans
    ] or [share]


def _heading(options: ReadOptions, share: Share) -> files.Heading:
    return files.heading_of(share.input, options)


def _describe(request: Request, has_several_files: bool, share: Share) -> TableState:
    describing = Describing(request, has_several_files)
    Scan(describing, request.options, 1, has_several_files).run_files([share.input])
    state = describing.states.whole()
    state.groups.flush(threads=1)
    return state


def _tally(counter: TargetCounter, has_several_files: bool, share: Share) -> Tallies:
    return targets.tally_files(counter, [share.input], 1, has_several_files)


def _survey(coder: Coder, share: Share) -> Survey:
    return coder.survey([share.input], 1)


@contextlib.contextmanager
def _scratch_beside(output: str) -> Iterator[str]:
    is_device = os.path.exists(output) and not os.path.isfile(output)
    folder = None if is_device else os.path.dirname(os.path.realpath(output))
    # After an error, a worker may still be writing in it.
    with tempfile.TemporaryDirectory(".tmp", ".ogive-", folder, True) as scratch:
        yield scratch


def _code(coder: Coder, scratch: str, share: Share) -> tuple[str, dict[Note, None]]:
    """Each run of a task has a file of its own, and only one that finishes is read."""
    path = os.path.join(scratch, os.urandom(8).hex())
    with open(path, "xb") as file:

        def write(table: Any) -> None:
            with pa.ipc.new_stream(file, table.schema) as stream:
                stream.write_table(table)

        return path, coder.code([share.input], write, 1)


def _read_back(path: str) -> Iterator[Any]:
    with pa.OSFile(path) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()
