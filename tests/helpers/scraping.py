"""Scraping a registry."""

from wsgiref.util import setup_testing_defaults

import numpy as np

from ogive.formats.prometheus import CONTENT_TYPE


def occupied(histogram):
    """The weight in each occupied bin, by its edges."""
    counts, edges = histogram.to_numpy()
    return {(edges[i], edges[i + 1]): counts[i] for i in np.flatnonzero(counts)}


def request(app, accept=CONTENT_TYPE, **environ):
    environ, answer = {"HTTP_ACCEPT": accept, **environ}, {}
    setup_testing_defaults(environ)
    body = app(environ, lambda status, headers: answer.update(headers, status=status))
    return answer, b"".join(body)
