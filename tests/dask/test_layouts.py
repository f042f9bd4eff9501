"""Rows keep their weights whatever Dask calls its steps, and steps that keep order cost nothing."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import ogive
from ogive.dask import frames, summarize

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.integers(0, 8, 400), "key": RNG.integers(0, 50, 400), "more": 1})
FRAME["w"] = FRAME.x**2


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def shuffled():
    """A shuffle as a later Dask might name it."""
    lazy = dd.from_pandas(FRAME, 4).shuffle("key", shuffle_method="disk")
    steps = {type(step) for step in lazy.optimize(fuse=False).expr.walk()}
    (shuffle,) = (kind for kind in steps if kind.__name__.endswith("Shuffle"))
    name = shuffle.__name__
    shuffle.__name__ = "Exchange"
    yield lazy
    shuffle.__name__ = name


def test_rows_keep_their_weights_through_an_unknown_step(shuffled):
    """Optimised separately, each column would have a shuffle of its own."""
    assert not frames.may_optimise_separately(shuffled.x, shuffled.w)
    for weights in (
        shuffled.w,
        shuffled.map_partitions(lambda rows: rows.w),
        shuffled.w.repartition(npartitions=2),
    ):
        found = ogive.histogram(shuffled.x, 8, (0, 8), weights=weights)[0]
        assert found.tolist() == np.bincount(FRAME.x, FRAME.w).tolist()


def test_other_weights_for_an_unknown_step_get_the_warning(shuffled):
    with pytest.warns(RuntimeWarning, match="same shuffle"):
        summarize(shuffled.x, ogive.QuantileSketch(), FRAME.w)


def test_a_broadcast_join_counts_as_a_shuffle():
    """It orders each partition's rows by the partitions of the other frame."""
    other = dd.from_pandas(pd.DataFrame({"key": range(50), "y": 1}), 2)
    joined = dd.from_pandas(FRAME, 8).merge(other, on="key", broadcast=True, shuffle_method="tasks")
    found = ogive.histogram(joined.x, 8, (0, 8), weights=joined.w)[0]
    assert found.tolist() == np.bincount(FRAME.x, FRAME.w).tolist()
    with pytest.warns(RuntimeWarning, match="same shuffle"):
        summarize(joined.x, ogive.QuantileSketch(), FRAME.w)


def test_a_pair_that_dask_wraps_in_another_step_is_not_trusted(monkeypatch):
    lazy = dd.from_pandas(FRAME, 4)
    assert frames.can_pair(lazy.x, lazy.w)
    paired = frames.paired
    monkeypatch.setattr(
        frames, "paired", lambda *both: paired(*both).map_partitions(tuple, meta=FRAME.x[:0])
    )
    assert not frames.can_pair(lazy.x, lazy.w)


KEEP_ORDER = {
    "filter": lambda lazy: lazy[lazy.key > lazy.key.mean()].x,
    "quantile": lambda lazy: lazy.x[lazy.key > lazy.key.quantile(0.5)],
    "persist": lambda lazy: lazy.persist().x,
    "delayed": lambda _: dd.from_delayed([dask.delayed(FRAME.copy)()], meta=FRAME[:0]).x,
    "array": lambda _: dd.from_dask_array(da.arange(400, chunks=100)),
    "fewer": lambda lazy: lazy.repartition(npartitions=2).x,
    "more": lambda lazy: lazy.clear_divisions().repartition(npartitions=7).x,
    "divisions": lambda lazy: lazy.repartition(divisions=[0, 150, 399]).x,
    "size": lambda lazy: lazy.repartition(partition_size="2kB").x,
    "partitions": lambda lazy: lazy.cumsum().partitions[1:3].x,
    "concat": lambda lazy: dd.concat([lazy, lazy]).x,
    "loc": lambda lazy: lazy.loc[50:250].x,
    "head": lambda lazy: lazy.head(150, npartitions=2, compute=False).x,
    "shift": lambda lazy: lazy.x.shift(1).fillna(0),
    "rolling": lambda lazy: lazy.x.rolling(3, min_periods=1).max(),
    "groups": lambda lazy: lazy.groupby("key").x.max(),
    "running": lambda lazy: lazy.groupby("key").x.cumsum(),
    "lookup": lambda lazy: lazy.merge(pd.DataFrame({"key": range(50)}), on="key").x,
}


@pytest.mark.parametrize("make", KEEP_ORDER.values(), ids=KEEP_ORDER)
def test_steps_that_keep_order_take_weights_from_memory_without_a_warning(make):
    lazy = make(dd.from_pandas(FRAME, 4))
    values = lazy.compute().to_numpy()
    weights = np.arange(values.size)
    found = ogive.histogram(lazy, 8, (0, 2000), weights=weights * values.astype(int))[0]
    expected = np.histogram(values, 8, (0, 2000), weights=weights * values.astype(int))[0]
    assert found.tolist() == expected.tolist()
