"""How long things take, how large they are, and how busy a program is.

The names in `__all__` are public. Submodules are private.
"""

import sys

from ogive.metrics.export.histogram import HistogramMetric
from ogive.metrics.export.native import from_native, read_scrape, to_native
from ogive.metrics.export.otlp import from_otlp, otlp_request, to_otlp
from ogive.metrics.export.scalars import CounterMetric, GaugeMetric
from ogive.metrics.export.server import MetricsServer, make_wsgi_app
from ogive.metrics.sizes.gauges import IntervalCollector
from ogive.metrics.sizes.intervals import IntervalHistogram
from ogive.metrics.sizes.minio import SizeHistogram, VersionHistogram
from ogive.metrics.traces.mass import MassDistribution
from ogive.metrics.traces.pauses import GCRecorder
from ogive.metrics.traces.region_table import RegionTable
from ogive.metrics.traces.regions import Regions
from ogive.metrics.traces.windows import utilization

__all__ = [
    "CounterMetric",
    "GCRecorder",
    "GaugeMetric",
    "HistogramMetric",
    "IntervalCollector",
    "IntervalHistogram",
    "MassDistribution",
    "MetricsServer",
    "RegionTable",
    "Regions",
    "SizeHistogram",
    "VersionHistogram",
    "from_native",
    "from_otlp",
    "make_wsgi_app",
    "otlp_request",
    "read_scrape",
    "to_native",
    "to_otlp",
    "utilization",
]

# Pickles from 0.1.0 name these modules as if they were directly in this package.
_PICKLED_MODULES = {
    "export": ("native", "otlp", "series", "server", "timer"),
    "traces": ("pauses", "pieces", "region_table", "regions", "windows"),
}
sys.modules.update(
    {
        f"{__name__}.{module}": sys.modules[f"{__name__}.{package}.{module}"]
        for package, modules in _PICKLED_MODULES.items()
        for module in modules
    }
)
