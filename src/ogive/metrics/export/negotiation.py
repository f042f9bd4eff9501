"""Choosing a format and an escaping scheme by a request's headers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ogive.formats import prometheus
from ogive.metrics.export import escaping, extras, scrapes

if TYPE_CHECKING:
    from prometheus_client.metrics_core import Metric


class Format(NamedTuple):
    """`encode` takes families whose names are already escaped by `scheme`."""

    content_type: str
    scheme: str
    encode: Callable[[Sequence[Metric]], bytes]


class _Offer(NamedTuple):
    name: str
    parameters: dict[str, str]
    quality: float


class _Collected(NamedTuple):
    """A registry, as far as prometheus_client's encoders need one."""

    metrics: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.metrics


def choose_format(accept: str) -> Format:
    offers = _offers(accept)
    if offers and _is_protobuf(offers[0]):
        # Prometheus 3 may state its scheme on the text formats alone, and means it for all.
        return _format(prometheus.CONTENT_TYPE, offers, scrapes.encode)
    return _text_format(accept, offers)


def accepts_gzip(accept_encoding: str) -> bool:
    return any(offer.name == "gzip" for offer in _offers(accept_encoding))


def _is_protobuf(offer: _Offer) -> bool:
    return (
        offer.name == prometheus.MEDIA_TYPE
        and prometheus.PARAMETERS.items() <= offer.parameters.items()
    )


def _text_format(accept: str, offers: list[_Offer]) -> Format:
    encoder, content_type = extras.load("prometheus_client.exposition").choose_encoder(accept)
    (chosen,) = _offers(content_type)
    version = chosen.parameters["version"]
    matching = [
        offer
        for offer in offers
        if offer.name == chosen.name and offer.parameters.get("version", version) == version
    ]
    scheme = _scheme_of(matching)
    # The encoder only has to quote UTF-8 names. Its `UNDERSCORES` leaves escaped ones as they are.
    quoting = escaping.ALLOW_UTF8 if scheme == escaping.ALLOW_UTF8 else escaping.UNDERSCORES
    encoder = functools.partial(encoder, escaping=quoting)
    return _format(
        content_type.partition("; escaping=")[0],
        matching,
        lambda metrics: encoder(_Collected(metrics)),
    )


def _format(
    content_type: str, offers: list[_Offer], encode: Callable[[Sequence[Metric]], bytes]
) -> Format:
    scheme = _scheme_of(offers)
    if scheme is None:
        return Format(content_type, escaping.UNDERSCORES, encode)
    return Format(f"{content_type}; escaping={scheme}", scheme, encode)


def _scheme_of(offers: Iterable[_Offer]) -> str | None:
    for offer in offers:
        if (scheme := offer.parameters.get("escaping")) in escaping.SCHEMES:
            return scheme
    return None


def _offers(header: str) -> list[_Offer]:
    """What a header like Accept takes, with the most wanted first."""
    offers = []
    for offer in header.split(","):
        name, *pairs = offer.split(";")
        parameters = {
            key.strip().lower(): value.strip().strip('"')
            for key, _, value in (pair.partition("=") for pair in pairs)
        }
        try:
            quality = float(parameters.get("q", 1))
        except ValueError:
            continue
        if quality > 0:
            offers.append(_Offer(name.strip().lower(), parameters, quality))
    return sorted(offers, key=lambda offer: -offer.quality)
