"""Describing and coding files on a cluster. Each worker reads its own share of them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive.binning.bins import Bins
from ogive.dask.cluster import Cluster, distributed
from ogive.tables import files
from ogive.tables.binned import Coded, Coder, Heading, Surveyed, heading_of, writing
from ogive.tables.describe import Progress, new_scan, scan_files
from ogive.tables.description import Description
from ogive.tables.options import ReadOptions
from ogive.tables.parquet_tables import split_parquet
from ogive.tables.scan import Scan, Scanned
from ogive.tables.snapshots import Stamp


class Share(NamedTuple):
    """A file, or a run of a Parquet file's row groups."""

    input: files.Input  # with the stamp that the client sees
    size: int


def whole_files(inputs: list[files.Input]) -> list[Share]:
    """The inputs by paths that mean the same in another process."""
    shares = []
    for each in inputs:
        if files.total_bytes([each]) is None:
            raise OgiveValueError(
                f"{each.label}: workers cannot read a pipe; name a file, or leave out --workers "
                "and --scheduler"
            )
        # Other links stay, since the folders behind them may differ between machines.
        is_own = each.path.startswith(("/dev/", "/proc/"))
        path = os.path.realpath(each.path) if is_own else os.path.join(os.getcwd(), each.path)
        stamp = Stamp.at(each.path)
        shares.append(Share(each._replace(path=path, stamp=stamp), stamp.size))
    return shares


def scan_tables(
    cluster: Cluster,
    inputs: list[files.Input],
    columns: Sequence[str] | None,
    weights: str | None,
    by: str | None,
    epsilon: float,
    threads: int | None,
    options: ReadOptions,
    progress: Progress,
) -> tuple[Description, Scan]:
    """As the function of one process. The workers' own threads stand for `threads`."""
    scan, whole = new_scan(columns, weights, by, epsilon, options, inputs), whole_files(inputs)
    if len(whole) > 1:
        # Then the worker that meets other columns is the one that says so.
        scan.expect(_each(cluster, functools.partial(_names, scan.blank()), whole[:1])[0])
    shares = _split(cluster, whole)
    total = sum(share.size for share in shares)
    cluster.on_wait = functools.partial(progress, 0, total)
    work = functools.partial(_on_worker, functools.partial(_scan, scan.blank()))
    scan.add(
        cluster.reduce(work, scan.blank().merged, shares, lambda i: progress(shares[i].size, total))
    )
    return Description(scan.contents(weights)), scan


def code_files(
    cluster: Cluster,
    bins: Bins,
    inputs: list[files.Input],
    options: ReadOptions,
    output: str,
    threads: int | None,
    progress: Progress,
) -> Coded:
    """As the function of one process. Workers leave coded rows beside `output`, to be joined."""
    whole = whole_files(inputs)
    headings = _each(cluster, functools.partial(_heading, options), whole)
    coder, shares = Coder(bins, options, headings), _split(cluster, whole)
    texts = [share for share, heading in zip(whole, headings, strict=True) if heading.is_text]
    total = sum(share.size for share in texts + shares)
    cluster.on_wait = functools.partial(progress, 0, total)
    if texts:
        work = functools.partial(_on_worker, functools.partial(_survey, coder))
        coder.settle(
            cluster.reduce(work, coder.merged, texts, lambda i: progress(texts[i].size, total))
        )
    with writing(output) as writer, _scratch_beside(output) as scratch:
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


def _check_same_file(given: files.Input) -> None:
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


def _split(cluster: Cluster, whole: list[Share]) -> list[Share]:
    return _chained(_each(cluster, _shares_of, whole))


def _shares_of(share: Share) -> list[Share]:
    with files.naming(share.input.label):
        runs = split_parquet(share.input.path) if files.is_parquet(share.input) else []
    rows = sum(rows for _, rows in runs)
    return [
        Share(share.input._replace(row_groups=groups), share.size * count // rows)
        for groups, count in runs
    ] or [share]


def _names(scan: Scan, share: Share) -> list[str]:
    return _heading(scan.options, share).held


def _heading(options: ReadOptions, share: Share) -> Heading:
    with contextlib.ExitStack() as lasting:
        return heading_of(share.input, options, lasting)


def _scan(blank: Scan, share: Share) -> Scanned:
    scan = blank.blank()
    scan_files(scan, [share.input], 1, lambda *_: None)
    return scan.scanned()


def _survey(coder: Coder, share: Share) -> Surveyed:
    return coder.survey([share.input], 1, lambda _: None)


@contextlib.contextmanager
def _scratch_beside(output: str) -> Iterator[str]:
    is_device = os.path.exists(output) and not os.path.isfile(output)
    folder = None if is_device else os.path.dirname(os.path.realpath(output))
    # After an error, a worker may still be writing in it.
    with tempfile.TemporaryDirectory(".tmp", ".ogive-", folder, True) as scratch:
        yield scratch


def _code(coder: Coder, scratch: str, share: Share) -> tuple[str, dict[str, None]]:
    """Each run of a task has a file of its own, and only one that finishes is read."""
    path = os.path.join(scratch, os.urandom(8).hex())
    with open(path, "xb") as file:

        def write(table: Any) -> None:
            with pa.ipc.new_stream(file, table.schema) as stream:
                stream.write_table(table)

        return path, coder.code([share.input], write, 1, lambda _: None)


def _read_back(path: str) -> Iterator[Any]:
    with pa.OSFile(path) as file:
        while file.tell() < file.size():
            yield pa.ipc.open_stream(file).read_all()
