"""The same answers from Dask collections and clusters. Only summaries travel.

The names in `__all__` are public. Submodules are private.
"""

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install

try:
    import dask.array  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"ogive.dask needs Dask: {how_to_install('dask')}", name=error.name
    ) from error

from ogive.dask.rounds import HostedAccumulators
from ogive.dask.summaries import summarize

__all__ = ["HostedAccumulators", "summarize"]
