"""Serving a registry to Prometheus, in protobuf as well as text."""

from __future__ import annotations

import gzip
import os
import socket
import threading
from collections.abc import Iterable
from socketserver import ThreadingMixIn
from typing import Any, Self
from urllib.parse import parse_qs
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ogive._support.errors import OgiveTypeError
from ogive.formats import prometheus
from ogive.metrics.export import escaping, extras, multiprocess, negotiation

_PATIENCE_SECONDS = 60


def make_wsgi_app(registry: Any = extras.REGISTRY) -> WSGIApplication:
    """Return a WSGI app that serves a registry to Prometheus, including native histograms.

    A scraper that prefers protobuf gets the whole registry as delimited `MetricFamily` messages, in
    which each `HistogramMetric` is both a classic and a native histogram. Any other scraper gets
    one of prometheus_client's text formats. Names are escaped as the `Accept` header asks.

    Examples:
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import GaugeMetric, make_wsgi_app
        >>> registry = CollectorRegistry()
        >>> GaugeMetric("queue_depth", "Jobs waiting.", registry=registry).set(5)
        >>> app = make_wsgi_app(registry)
        >>> [body] = app({"REQUEST_METHOD": "GET"}, lambda status, headers: None)
        >>> body.decode().splitlines()[-1]
        'queue_depth 5.0'
    """
    registry = extras.resolved(registry)
    if not hasattr(registry, "collect"):
        raise OgiveTypeError(f"registry must be a CollectorRegistry, not {type(registry).__name__}")
    theirs: WSGIApplication = extras.load("prometheus_client").make_wsgi_app(registry)

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] != "GET" or environ.get("PATH_INFO") == "/favicon.ico":
            return theirs(environ, start_response)
        chosen = negotiation.choose_format(environ.get("HTTP_ACCEPT", ""))
        names = parse_qs(environ.get("QUERY_STRING", "")).get("name[]")
        metrics = list((registry.restricted_registry(names) if names else registry).collect())
        if chosen.content_type.startswith(prometheus.MEDIA_TYPE):
            multiprocess.add_native_buckets(metrics, registry)
        body = chosen.encode(escaping.escaped(metrics, chosen.scheme))
        headers = [("Content-Type", chosen.content_type), ("Vary", "Accept, Accept-Encoding")]
        if negotiation.accepts_gzip(environ.get("HTTP_ACCEPT_ENCODING", "")):
            body = gzip.compress(body, compresslevel=1)
            headers.append(("Content-Encoding", "gzip"))
        start_response("200 OK", [*headers, ("Content-Length", str(len(body)))])
        return [body]

    return app


class MetricsServer:
    """An HTTP server that runs `make_wsgi_app(registry)` on a daemon thread.

    It starts at once, and runs until you call `close` or its `with` block ends.

    Args:
        port: The port to listen on. With 0, the system picks a free port, which you can read from
            the attribute `port`.
        host: The address to listen on. Only the local machine can reach the default. The server has
            no authentication, so take care with any other address.
        registry: The registry to serve. The default is prometheus_client's global registry.

    Examples:
        >>> from http.client import HTTPConnection
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import GaugeMetric, MetricsServer
        >>> registry = CollectorRegistry()
        >>> GaugeMetric("queue_depth", "Jobs waiting.", registry=registry).set(5)
        >>> with MetricsServer(0, registry=registry) as server:
        ...     connection = HTTPConnection("127.0.0.1", server.port)
        ...     connection.request("GET", "/metrics")
        ...     print(connection.getresponse().read().decode().splitlines()[-1])
        queue_depth 5.0
    """

    __module__ = "ogive.metrics"

    def __init__(
        self, port: int, host: str = "127.0.0.1", *, registry: Any = extras.REGISTRY
    ) -> None:
        app = make_wsgi_app(registry)
        self._server = (_Server6 if ":" in host else _Server)((host, port), _QuietHandler)
        self._server.set_app(app)
        self._process = os.getpid()
        self.port: int = self._server.server_port
        threading.Thread(
            target=self._server.serve_forever, args=(0.1,), name="ogive-metrics", daemon=True
        ).start()

    def close(self) -> None:
        """Stop serving, and free the port."""
        if os.getpid() == self._process:  # a forked child has no thread to wait for
            self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Server6(_Server):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    timeout = _PATIENCE_SECONDS  # or a silent client would keep its thread for ever

    def log_message(self, format: str, *args: Any) -> None:
        pass
