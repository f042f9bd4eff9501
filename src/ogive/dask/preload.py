"""What Dask runs in the scheduler and in each worker of a local cluster, as they start."""

from __future__ import annotations

import signal

import distributed


def dask_setup(server: distributed.Scheduler | distributed.Worker) -> None:
    # Dask has no setting that leaves its HTTP server out, or makes it ask for a certificate.
    server.http_server.stop()
    if isinstance(server, distributed.Worker):
        # A terminal interrupts every process of the command, and the client ends the others.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
