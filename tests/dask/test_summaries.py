"""`summarize`, `describe` and the transformer on Dask collections, without a cluster."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ogive
from ogive._support.extras import how_to_install
from ogive.dask import summarize
from ogive.sklearn import QuantileBinner
from tests.helpers.paths import ROOT
from tests.helpers.same_description import check_same_description

FLIGHTS = pd.read_csv(ROOT / "examples/flights.csv")
NUMERIC = ["month", "dep_delay", "distance"]
DISTRIBUTIONS = {
    "fixed": lambda: ogive.Histogram(20, (-2, 2), variances=True),
    "dynamic": lambda: ogive.DynamicHistogram(32),
    "log": lambda: ogive.LogHistogram(0.05),
    "sketch": lambda: ogive.QuantileSketch(0.001),
}
SIZES = (0, 250, 0, *[5] * 30, 1, 199)


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def flights(parts=5):
    """The table and its partitions, of which one is empty and none has a known size."""
    lazy = dd.from_pandas(FLIGHTS, parts)
    return FLIGHTS[~FLIGHTS.month.isin([3, 4, 5, 6, 7])], lazy[~lazy.month.isin([3, 4, 5, 6, 7])]


def figures(distribution):
    totals = [getattr(distribution, name) for name in ("count", "nan_count", "total_weight")]
    return [*totals, *distribution.quantile(np.linspace(0, 1, 21)), distribution.cdf(0.3)]


@pytest.mark.parametrize("weighing", ["none", "number", "array", "aligned", "misaligned"])
@pytest.mark.parametrize("kind", DISTRIBUTIONS)
def test_summarize_adds_to_a_copy_as_update_would(kind, weighing):
    rng = np.random.default_rng(0)
    data, masses = np.append(rng.normal(size=598), [np.nan, np.inf]), rng.integers(0, 4, 600)
    weights, lazy_weights = {
        "none": (None, None),
        "number": (3, 3),
        "array": (masses, masses),
        "aligned": (masses, da.from_array(masses, (SIZES,))),
        "misaligned": (masses, da.from_array(masses, 250)),
    }[weighing]
    given = DISTRIBUTIONS[kind]().update([0.25, 0.5])
    before = given.to_bytes()
    lazy = summarize(da.from_array(data, (SIZES,)), given, lazy_weights)
    assert given.to_bytes() == before
    expected = given.update(data, weights)
    for found in (lazy.compute(), lazy.compute()):
        assert type(found) is type(given)
        assert figures(found) == figures(expected)


def test_update_and_edges_do_not_gather(monkeypatch):
    monkeypatch.setattr(da.Array, "__array__", None)
    values, frame = da.arange(6, chunks=4), dd.from_pandas(FLIGHTS[["month", "distance"]], 3)
    sketch = ogive.QuantileSketch().update([9])
    assert sketch.update(values, 2) is sketch
    assert (sketch.count, sketch.total_weight, sketch.quantile(0.5)) == (7, 13, 3)
    assert ogive.DynamicHistogram().update(frame).count == 8000
    assert ogive.histogram_bin_edges(values, 2).tolist() == [0, 2.5, 5]


def test_names_and_bytes_depend_only_on_the_arguments():
    def build(epsilon=0.01, seed=0):
        values = da.random.default_rng(seed).normal(size=400_000, chunks=10_000)
        return summarize(values, ogive.QuantileSketch(epsilon), abs(values))

    assert set(build().dask) == set(build().dask)
    assert len({build().key, build(0.02).key, build(seed=1).key}) == 3
    alone, threaded = build().compute(), build().compute(scheduler="threads", num_workers=4)
    assert alone.rank_error > 0
    assert alone.to_bytes() == threaded.to_bytes()


def test_each_block_is_made_once_and_only_when_asked():
    made = []

    def make(block):
        made.append(block.size)
        return block

    values = da.arange(12, chunks=4).map_blocks(make, meta=np.empty(0, int)).reshape(3, 4)
    lazies = [summarize(values, new()) for new in DISTRIBUTIONS.values()]
    assert not made
    *found, total = dask.compute(*lazies, values.sum())
    assert ([each.count for each in found], total, made) == ([12] * 4, 66, [4] * 3)


def test_a_frame_gives_a_result_for_each_column(tmp_path):
    frame, lazy = flights(8)
    lazy.to_parquet(tmp_path)
    # Dask joins the partitions of Parquet files, more so the fewer columns are read.
    for source in (lazy, dd.read_parquet(tmp_path)):
        wide = source[[*NUMERIC, "arr_delay", "sched_dep_time"]]
        for weights in ("distance", source.distance, frame.distance):
            found = summarize(wide, ogive.DynamicHistogram(), weights).compute()
            assert list(found) == list(wide.columns)
            for name, each in found.items():
                expected = ogive.DynamicHistogram().update(frame[name], frame.distance)
                assert each.to_bytes() == expected.to_bytes()
        sketch = summarize(source.dep_delay, ogive.QuantileSketch(), source.distance).compute()
        assert sketch.total_weight == frame.distance[frame.dep_delay.notna()].sum()


def test_weights_that_are_cut_elsewhere_into_as_many_parts(tmp_path):
    frame = pd.DataFrame({name: np.arange(40) for name in "xwabc"})
    lazy = dd.from_pandas(frame, 4)
    lazy.to_parquet(tmp_path)
    uneven = da.from_array(np.arange(40), ((1, 2, 3, 34),))
    stored, recut = dd.read_parquet(tmp_path), lazy.repartition(divisions=[0, 1, 3, 6, 39])
    for values, weights in [
        (stored.x, lazy.w),
        (lazy.x, stored.w),
        (stored.x, stored.map_partitions(lambda rows: rows.w)),
        (stored.map_partitions(lambda rows: rows.x), stored.w),
        (lazy.x, recut.w),
        (lazy.x, dd.from_dask_array(uneven).clear_divisions()),
        (lazy.x, uneven),
        (uneven, lazy.w),
        (lazy.x.values, uneven),
    ]:
        found = summarize(values, ogive.Histogram(40, (0, 40)), weights).compute()
        assert found.to_numpy()[0].tolist() == [*range(40)]
        assert ogive.histogram(values, 40, (0, 40), weights=weights)[0].tolist() == [*range(40)]
        assert ogive.quantile(values, 0.5, weights=weights, method="inverted_cdf") == 28
        assert [
            each["mean"] for each in ogive.describe(values, weights=weights).to_dict()["columns"]
        ] == [pytest.approx(79 / 3)]


def test_rows_keep_their_weights_through_a_shuffle():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(0, 8, 400), "key": rng.integers(0, 50, 400), "more": 1})
    frame["w"] = frame.x**2
    lazy = dd.from_pandas(frame, 4).shuffle("key", shuffle_method="disk")
    for weights in (
        lazy.w,
        lazy.map_partitions(lambda rows: rows.w),
        lazy.w.repartition(npartitions=2),
    ):
        found = ogive.histogram(lazy.x, 8, (0, 8), weights=weights)[0]
        assert found.tolist() == np.bincount(frame.x, frame.w).tolist()
    filled = ogive.Histogram(8, (0, 8)).update(lazy[["x"]], lazy[["w"]])
    assert filled.to_numpy()[0].tolist() == np.bincount(frame.x, frame.w).tolist()
    for weights in (lazy.w.to_dask_array(), lazy.w.persist(), frame.w):
        with pytest.warns(RuntimeWarning, match="same shuffle"):
            summarize(lazy.x, ogive.QuantileSketch(), weights)


def test_weights_from_the_same_rows_cost_no_pass():
    never = dask.delayed(pytest.fail)("computed")
    frame = dd.from_delayed([never], meta=FLIGHTS[NUMERIC][:0])
    array = da.from_delayed(never, (np.nan, 2), float)
    late = frame[frame.dep_delay > 0]
    for values, weights in [
        (late, "distance"),
        (late.month, 2 * late.distance),
        (array, abs(array)),
    ]:
        assert dask.is_dask_collection(summarize(values, ogive.QuantileSketch(), weights))


def test_columns_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,10\n2,20\n")
    (tmp_path / "b.csv").write_text("y,x\n30,3\n40,4\n")
    lazy = dd.read_csv(tmp_path / "*.csv")
    for weights in (None, "x"):
        found = summarize(lazy, ogive.QuantileSketch(), weights).compute()
        assert {name: each.max for name, each in found.items()} == {"x": 4, "y": 40}
    assert ogive.quantile(lazy, 0.5, axis=0).tolist() == [2.5, 25]
    assert ogive.histogram(lazy, [0, 5, 50], axis=0)[0].tolist() == [[4, 0], [0, 4]]
    assert ogive.bucketize(lazy, [5]).compute().to_numpy().tolist() == [[0, 1]] * 4
    codes = QuantileBinner().fit_transform(lazy).compute()
    assert codes.to_dict("list") == {"x": [0, 1, 2, 3], "y": [0, 1, 2, 3]}
    (tmp_path / "b.csv").write_text("x,z\n3,30\n")
    with pytest.raises(ValueError, match=r"has the columns \['x', 'z'\], but .* \['x', 'y'\]"):
        summarize(dd.read_csv(tmp_path / "*.csv"), ogive.QuantileSketch()).compute()


def test_summarize_names_what_is_wrong():
    values, sketch, lazy = da.arange(6, chunks=2), ogive.QuantileSketch(), flights()[1]
    for arguments, error, message in [
        ((np.arange(6), sketch), TypeError, "call the distribution's update"),
        ((values, ogive.QuantileSketch), TypeError, "one of ogive's"),
        ((values, sketch, np.ones(5)), ValueError, "same shape"),
        ((values, sketch, -1), ValueError, "not negative"),
        ((values, sketch, "w"), TypeError, "weights must be real"),
        ((values.astype(complex), sketch), TypeError, "real numbers"),
        ((lazy, sketch), TypeError, "column 'carrier'"),
        ((lazy[NUMERIC], sketch, "w"), ValueError, "no column 'w'"),
        ((lazy[NUMERIC], sketch, np.ones(5)), ValueError, "rows, and weights"),
    ]:
        with pytest.raises(error, match=message):
            summarize(*arguments)
    with pytest.raises(ValueError, match="not negative"):
        summarize(values, sketch, values - 1).compute()
    with pytest.raises(ValueError, match="partitioned as the values are"):
        summarize(values[values > 0], sketch, values[values < 5]).compute()


def test_unknown_categories_are_named_with_the_remedy():
    lazy, sketch = dd.from_pandas(FLIGHTS[["month"]], 2).astype("category"), ogive.QuantileSketch()
    for call in [
        lambda: summarize(lazy, sketch),
        lambda: summarize(lazy.month, sketch),
        lambda: ogive.bucketize(lazy.month, [3]),
        lambda: QuantileBinner().fit(lazy),
    ]:
        with pytest.raises(TypeError, match=r"categories that Dask does not know.*as_known"):
            call()
    assert ogive.quantile(lazy.month.cat.as_known(), 0.3) == FLIGHTS.month.quantile(0.3)


@pytest.mark.parametrize(
    "options",
    [{}, {"columns": ["carrier", "dep_delay"], "by": "origin", "weights": "distance"}],
    ids=["plain", "keys"],
)
def test_describe_of_a_frame(options):
    frame, lazy = flights(20)
    found, expected = (ogive.describe(each, epsilon=1e-4, **options) for each in (lazy, frame))
    assert found.rows == len(frame)
    check_same_description(found.to_dict(), expected.to_dict())


def test_describe_of_series_and_arrays():
    frame, lazy = flights()
    matrix, masses = frame[NUMERIC].to_numpy(), frame.distance.to_numpy()
    cube = matrix[:600].reshape(20, 30, 3)
    for data, collection, weights, lazy_weights in [
        (frame.carrier, lazy.carrier, frame.distance, lazy.distance),
        (matrix, da.from_array(matrix, (700, 2)), masses, da.from_array(masses, 1000)),
        (matrix, lazy[NUMERIC].to_dask_array(), masses, masses),
        (masses, da.from_array(masses, 700), None, None),
        (cube, da.from_array(cube, 15), None, None),
        (cube, da.from_array(cube, 15), np.arange(1800), np.arange(1800)),
    ]:
        found = ogive.describe(collection, weights=lazy_weights)
        check_same_description(found.to_dict(), ogive.describe(data, weights=weights).to_dict())
    with pytest.raises(ValueError, match="no column 'delay'"):
        ogive.describe(lazy, columns="delay")


@pytest.mark.parametrize("kind", ["frame", "matrix"])
def test_the_transformer_fits_in_place_and_codes_lazily(kind):
    frame, lazy = flights()
    X, lazy_X, weights = frame[NUMERIC], lazy[NUMERIC], lazy.distance
    if kind == "matrix":
        X, weights = X.to_numpy(), frame.distance.to_numpy()
        lazy_X = da.from_array(X, ((1000, 0, len(X) - 1000), 2))
    expected = QuantileBinner(16).fit(X, sample_weight=frame.distance)
    binner = QuantileBinner(16)
    codes = binner.fit_transform(lazy_X, sample_weight=weights)
    assert binner.to_json() == expected.to_json()
    assert type(codes) is type(lazy_X)
    assert_array_equal(np.asarray(codes.compute()), expected.transform(X), strict=True)
    medians = expected.inverse_transform(expected.transform(X))
    assert_array_equal(binner.inverse_transform(binner.transform(lazy_X)).compute(), medians)
    binner = pickle.loads(pickle.dumps(binner))
    assert binner.partial_fit(lazy_X).to_json() == expected.partial_fit(X).to_json()


def test_a_fit_that_fails_changes_nothing():
    lazy = flights()[1]
    binner = QuantileBinner().fit(lazy[NUMERIC])
    before = binner.to_bytes()
    for X, weights, error, message in [
        (lazy[["month", "carrier"]], None, TypeError, "feature 'carrier'"),
        (lazy[NUMERIC], -lazy.distance, ValueError, "not negative"),
        (lazy[NUMERIC], 0 * lazy.distance, ValueError, "all zero"),
        (lazy[lazy.month > 12][NUMERIC], None, ValueError, "at least one row"),
        (lazy.month, None, ValueError, "rows and columns"),
    ]:
        with pytest.raises(error, match=message):
            binner.fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match="feature names should match"):
        binner.transform(lazy[NUMERIC[::-1]])
    assert binner.to_bytes() == before


def test_a_series_is_refused_by_name_where_only_memory_will_do():
    frame = dd.from_pandas(FLIGHTS[NUMERIC], 2)
    for call in (
        lambda: ogive.histogram(FLIGHTS["month"], weights=frame["distance"]),
        lambda: ogive.histogram2d(frame["month"], frame["distance"]),
        lambda: ogive.describe({"month": frame["month"]}),
    ):
        with pytest.raises(TypeError, match=r"is a Dask series, .* compute it first"):
            call()


@pytest.mark.slow
def test_dask_is_needed_only_when_it_is_asked_for(tmp_path):
    code = """
import sys
from ogive.cli.commands import app
from ogive.sklearn import QuantileBinner

QuantileBinner().fit_transform([[1.0], [2.0]])
for command in ("describe t.csv", "bins fit t.csv -o b", "bins apply b t.csv -o t.parquet"):
    assert not app(command.split(), standalone_mode=False)
assert not {"dask", "distributed", "ogive.dask"} & set(sys.modules)
sys.modules["dask"] = None
app(["describe", "t.csv", "--workers", "2"])
"""
    (tmp_path / "t.csv").write_text("a\n1\n2\n")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr == f"ogive: ogive.dask needs Dask: {how_to_install('dask')}\n"
    assert done.returncode == 1
