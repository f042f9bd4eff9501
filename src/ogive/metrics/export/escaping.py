"""Other collectors' names, under the escaping scheme that a scraper asks for.

Names are escaped here for every format, so that a series has one name however it is scraped.
"""

from __future__ import annotations

import copy
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from prometheus_client.metrics_core import Metric
    from prometheus_client.samples import Exemplar, Sample

ALLOW_UTF8 = "allow-utf-8"
UNDERSCORES = "underscores"
DOTS = "dots"
VALUES = "values"
SCHEMES = (ALLOW_UTF8, UNDERSCORES, DOTS, VALUES)

# These tie samples to their family, so they are never escaped.
_SUFFIXES = {
    "counter": ("_total", "_created"),
    "summary": ("_count", "_sum", "_created"),
    "histogram": ("_bucket", "_count", "_sum", "_created"),
    "gaugehistogram": ("_bucket", "_gcount", "_gsum"),
    "info": ("_info",),
}


class _Alphabet(NamedTuple):
    """`illegal` matches each character that a legacy name cannot have where it stands."""

    illegal: re.Pattern[str]
    reserved: tuple[str, ...]

    def escape(self, name: str, scheme: str) -> str:
        if scheme == DOTS:
            parts = name.replace("_", "__").replace(".", "_dot_")
            return self.illegal.sub("__", parts)
        if not self.illegal.search(name):
            return name
        if scheme == UNDERSCORES:
            return self.illegal.sub("_", name)
        doubled = name.replace("_", "__")
        return "U__" + self.illegal.sub(lambda found: f"_{ord(found[0]):x}_", doubled)


_METRICS = _Alphabet(re.compile(r"[^\w:]|^\d", re.ASCII), reserved=())
_LABELS = _Alphabet(re.compile(r"\W|^\d", re.ASCII), reserved=("__name__",))


def escaped(metrics: Sequence[Metric], scheme: str) -> Sequence[Metric]:
    """Copies of these families, in which names that differed still differ."""
    if scheme == ALLOW_UTF8:
        return metrics
    suffixes = defaultdict[str, set[str]](lambda: {""})
    for metric in metrics:
        suffixes[metric.name].update(_SUFFIXES.get(metric.type, ()))
        for name in {sample.name for sample in metric.samples}:
            stem, suffix = _split(name, metric)
            suffixes[stem].add(suffix)
    names = _distinct_names(suffixes, _METRICS, scheme)
    return [_renamed(metric, names, scheme) for metric in metrics]


def _split(sample_name: str, metric: Metric) -> tuple[str, str]:
    suffix = sample_name.removeprefix(metric.name)
    if sample_name.startswith(metric.name) and suffix in _SUFFIXES.get(metric.type, ()):
        return metric.name, suffix
    return sample_name, ""


def _distinct_names(
    suffixes: Mapping[str, Iterable[str]], alphabet: _Alphabet, scheme: str
) -> dict[str, str]:
    """Each name's escaped form. With any of its suffixes, that is no other name's.

    Of names that would collide, a legacy one keeps its form. The others are escaped by `VALUES`,
    which spells out each character, so their forms do not depend on the order of the collectors.
    """
    names = {name: alphabet.escape(name, scheme) for name in suffixes}
    uses = Counter(alphabet.reserved)
    uses.update(names[name] + suffix for name in names for suffix in suffixes[name])
    colliding = [
        name
        for name in names
        if alphabet.illegal.search(name)
        and any(uses[names[name] + suffix] > 1 for suffix in suffixes[name])
    ]
    for name in sorted(colliding):
        spelled = alphabet.escape(name, VALUES)
        while any(uses[spelled + suffix] for suffix in suffixes[name]):
            spelled += "_"
        warnings.warn(
            f"with escaping={scheme}, {name!r} would collide with another name as "
            f"{names[name]!r}, so it is exported as {spelled!r}",
            RuntimeWarning,
            stacklevel=1,
        )
        uses.update(spelled + suffix for suffix in suffixes[name])
        names[name] = spelled
    return names


def _label_names(labels: Iterable[str], scheme: str) -> dict[str, str]:
    return _distinct_names(dict.fromkeys(labels, ("",)), _LABELS, scheme)


def _renamed(metric: Metric, names: Mapping[str, str], scheme: str) -> Metric:
    # Over the whole family, or two series with one label each could become the same series.
    labels = _label_names({label for sample in metric.samples for label in sample.labels}, scheme)
    family = copy.copy(metric)
    family.name = names[metric.name]
    if not family.name.endswith(f"_{metric.unit}"):  # OpenMetrics refuses any other unit
        family.unit = ""
    family.samples = []
    for sample in metric.samples:
        stem, suffix = _split(sample.name, metric)
        family.samples.append(_renamed_sample(sample, names[stem] + suffix, labels, scheme))
    return family


def _renamed_sample(sample: Sample, name: str, labels: Mapping[str, str], scheme: str) -> Sample:
    renamed = sample._replace(
        name=name,
        labels={labels[label]: value for label, value in sample.labels.items()},
        exemplar=_renamed_exemplar(sample.exemplar, scheme),
    )
    if hasattr(sample, "__dict__"):  # it carries native buckets
        vars(renamed).update(vars(sample))
    return renamed


def _renamed_exemplar(exemplar: Exemplar | None, scheme: str) -> Exemplar | None:
    if exemplar is None:
        return None
    names = _label_names(exemplar.labels, scheme)
    return exemplar._replace(labels={names[name]: text for name, text in exemplar.labels.items()})
