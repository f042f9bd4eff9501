"""The cluster behind `--workers` and `--scheduler`, on which no wait is without an end."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import logging
import multiprocessing.resource_tracker
import os
import queue
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
from dask.utils import parse_timedelta

from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive._support.extras import how_to_install
from ogive._support.parallel import thread_count
from ogive.dask.graphs import Merge, add_tree
from ogive.dask.workers import Checked, check_cluster, import_distributed

distributed = import_distributed()

_LOOPBACK = "127.0.0.1"
_TIMEOUT = "distributed.comm.timeouts.connect"
# Dask's own default is long for someone who has mistyped an address.
_DASKS_TIMEOUT, _OUR_TIMEOUT = "30s", 10.0
# A scheduler that has once answered may only be busy, so it is given this many times as long.
_BUSY_FACTOR = 12
_POLL_SECONDS, _GRACE_SECONDS = 0.25, 1.0
_PRELOAD = "ogive.dask.preload"
_LOCAL_SETTINGS = {
    # The HTTP servers listen for a moment, until the preload stops them.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Trimming hands each block's memory back to the system, to be faulted in again for the next.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextlib.contextmanager
def local_cluster(workers: int, threads: int | None) -> Iterator[Cluster]:
    """Worker processes on loopback that share `threads`, and take work from this process alone."""
    with (
        _quiet(),
        _private_folder() as folder,
        dask.config.set(_LOCAL_SETTINGS, temporary_directory=folder),
        _started(workers, max(thread_count(threads) // workers, 1)) as local,
        distributed.Client(local, set_as_default=False) as client,
        _explained(local.scheduler_address),
    ):
        yield Cluster(client)


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """Dask imports from its scratch folder, and by default uses one that any user may have made."""
    parent = dask.config.get("temporary-directory", None) or None
    if parent is not None:
        os.makedirs(parent, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="ogive-", dir=parent, ignore_cleanup_errors=True)


def _throwaway_credentials() -> Any:
    """For mutual TLS, since every user of a machine can reach loopback, and a task is any code.

    The key reaches the workers through a pipe. It is in a file only while OpenSSL loads it, in a
    folder that other users cannot enter.
    """
    try:
        return distributed.Security.temporary()
    except ImportError as error:
        raise MissingExtraError(
            f"--workers needs cryptography: {how_to_install('dask')}", name="cryptography"
        ) from error


def _started(workers: int, threads: int) -> Any:
    """Dask cannot close a cluster that is half started, so Ctrl-C waits for the start to end.

    Some releases of Dask never end it if a worker dies while it starts.
    """
    seconds = _BUSY_FACTOR * _patience()
    start = _in_background(functools.partial(_start, workers, threads))
    try:
        concurrent.futures.wait([start], seconds)
    except KeyboardInterrupt:
        concurrent.futures.wait([start], seconds)
        if start.done() and start.exception() is None:
            start.result().close()
        raise
    if not start.done():
        raise ChildProcessError(f"the workers could not be started within {seconds:g} seconds")
    return start.result()


def _block_ctrl_c() -> None:
    """Threads and processes inherit this, so it covers a worker while it is still importing."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})  # a terminal sends it to all too
        multiprocessing.resource_tracker.ensure_running()  # whose start would unblock SIGINT
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _start(workers: int, threads: int) -> Any:
    _block_ctrl_c()
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=True,
            host=_LOOPBACK,
            protocol="tls",
            security=_throwaway_credentials(),
            # With no address, the scheduler would still serve HTTP, and on a fixed port.
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "preload": [_PRELOAD]},
            silence_logs=logging.CRITICAL,
            preload=[_PRELOAD],
        )
    except RuntimeError as error:
        raise ChildProcessError(
            f"the workers could not be started: {error.__cause__ or error}"
        ) from error


@contextlib.contextmanager
def remote_cluster(address: str) -> Iterator[Cluster]:
    with _quiet():
        try:
            client = _connect(address)
        except OSError as error:
            raise ConnectionError(
                f"no Dask scheduler answered at {address} within {_patience():g} seconds"
            ) from error
        except Exception as error:
            raise OgiveValueError(
                f"the scheduler's address {address!r} cannot be used: {error}"
            ) from error
        with client, _explained(address):
            yield Cluster(client)


def _connect(address: str) -> Any:
    """Dask's timeout does not cover a port that accepts the connection and then says nothing."""
    patience = _patience()
    attempt = functools.partial(distributed.Client, address, timeout=patience, set_as_default=False)
    return _in_background(attempt).result(patience + _GRACE_SECONDS)


def _in_background(call: Callable[[], Any]) -> concurrent.futures.Future[Any]:
    """On a thread that does not hold up the exit, if the call never returns."""
    outcome = concurrent.futures.Future[Any]()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name="ogive", daemon=True).start()
    return outcome


def _patience() -> float:
    given = dask.config.get(_TIMEOUT)
    return _OUR_TIMEOUT if given == _DASKS_TIMEOUT else float(parse_timedelta(given))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Whatever matters is raised, as one line. Dask would also log it, with a traceback."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


@contextlib.contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker as error:
        raise ChildProcessError(
            "one piece of work ended every worker that tried it; they may be short of memory"
        ) from error
    except (concurrent.futures.CancelledError, distributed.comm.CommClosedError) as error:
        raise ConnectionError(f"the connection to the scheduler at {address} was lost") from error


class Cluster:
    """Runs pure functions on the workers. Dask runs again whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        self._client, self._manned = client, time.monotonic()
        self._address = client.scheduler.address
        # Called now and then in a long wait, so that progress shows before any task has ended.
        self.on_wait: Callable[[], None] = lambda: None
        while not self._check_workers():
            time.sleep(_POLL_SECONDS)

    def reduce(
        self,
        work: Callable[[Any], Any],
        merge: Merge,
        items: Sequence[Any],
        finished: Callable[[int], None],
    ) -> Any:
        """The items' results, merged in order. `finished` is told each one's index in time."""
        token = uuid.uuid4().hex
        keys = [(f"ogive-read-{token}", index) for index in range(len(items))]
        layer = {
            k: (functools.partial(Checked(work), i),) for k, i in zip(keys, items, strict=True)
        }
        root = add_tree(layer, f"ogive-merge-{token}", keys, merge)
        wanted = list(dict.fromkeys([*keys, root]))
        pending = {future.key: future for future in self._client.get(layer, wanted, sync=False)}
        result, done = pending[root], queue.SimpleQueue[Any]()
        for key in pending:
            pending[key].add_done_callback(lambda future: done.put(future.key))
        while pending:
            # Dropping a future lets the workers drop its result, once that has been merged.
            future = pending.pop(self._next(done))
            if future.status in ("error", "cancelled"):
                self._answer(future.result)
            if future.key[0] == keys[0][0]:
                finished(future.key[1])
        return self._result(result)

    def in_order(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Each item's result. The workers stay only a little ahead of the caller."""
        ahead = 2 * sum(self._answer(self._client.nthreads).values()) + 1
        futures = (
            self._client.submit(
                functools.partial(Checked(work), item), key=f"ogive-code-{uuid.uuid4().hex}"
            )
            for item in items
        )
        running = collections.deque(itertools.islice(futures, ahead))
        while running:
            result = self._result(running.popleft())
            running.extend(itertools.islice(futures, 1))
            yield result

    def _result(self, future: Any) -> Any:
        done = queue.SimpleQueue[Any]()
        future.add_done_callback(done.put)
        return self._answer(self._next(done).result)

    def _answer(self, call: Callable[[], Any]) -> Any:
        """Dask waits for ever on a process that is frozen, since its connection stays open."""
        seconds, outcome = _BUSY_FACTOR * _patience(), _in_background(call)
        if not concurrent.futures.wait([outcome], seconds).done:
            raise TimeoutError(
                f"the cluster at {self._address} has not answered for {seconds:g} seconds"
            )
        return outcome.result()

    def _next(self, done: queue.SimpleQueue[Any]) -> Any:
        self._manned = time.monotonic()
        while True:
            with contextlib.suppress(queue.Empty):
                return done.get(timeout=_POLL_SECONDS)
            self._check_workers()
            self.on_wait()

    def _check_workers(self) -> bool:
        """Whether there are any. Dask itself would wait for one for ever."""
        if self._client.status != "running":
            raise concurrent.futures.CancelledError
        if self._answer(self._count_workers):
            self._manned = time.monotonic()
            return True
        if time.monotonic() - self._manned > _patience():
            raise ConnectionError(
                f"the scheduler at {self._address} has had no workers for {_patience():g} seconds"
            )
        return False

    def _count_workers(self) -> int:
        try:
            return check_cluster(self._client)
        except OSError as error:
            raise concurrent.futures.CancelledError from error
