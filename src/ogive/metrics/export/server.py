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
    """A WSGI app that answers a request for protobuf with delimited `MetricFamily` messages.

    Those hold everything in the registry, with each `HistogramMetric` as both a classic and a
    native histogram. Other requests get one of prometheus_client's text formats. Names are escaped
    as the request asks.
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
    """Serves `make_wsgi_app(registry)` on a daemon thread, until `close` or the end of a `with`.

    Args:
        port: The port, or 0 for any free one; the attribute `port` then says which.
        host: The address to listen on. Only this machine can reach the default; there is no
            authentication, so choose another with care.
        registry: By default, prometheus_client's own.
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
