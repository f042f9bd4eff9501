import itertools
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def steady_clock(monkeypatch):
    """Every run takes equally long, so that load on the machine cannot add a note on speed."""
    ticks = (n / 1024 for n in itertools.count())
    clock = SimpleNamespace(perf_counter=lambda: next(ticks))
    monkeypatch.setattr("ogive.onnx.measuring.time", clock)
