"""The only imports that go up the layers. Each loads on first use, so none makes a cycle."""

from __future__ import annotations

# Renderers, for a `repr` or a plot.


# Backends, for data that is not in this process's memory.


# Tables that Dask holds.


# Classes, for the kinds that saved files name.
