import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import ogive
from ogive.binning import columns
from ogive.sklearn import QuantileBinner
from tests.helpers.oracles import layouts, peak_bytes

MIXED = pd.DataFrame(
    {
        "large": pd.array([2**60, 2**60 + 1, None, 2**60 + 1], "Int64"),
        "narrow": np.float32([0.1, -np.inf, np.nan, np.inf]),
        "when": pd.to_datetime(["2020-01-01", None, "1999-12-31", "2020-01-01"]),
        "long": pd.to_timedelta([3, 1, 2, None], "s"),
        "flag": [True, False, True, True],
        "none": [np.nan] * 4,
    }
)
MIXED_CODES = [
    [0, 1, 1, 2, 1, 255],
    [1, 0, 255, 0, 0, 255],
    [255, 255, 0, 1, 1, 255],
    [1, 2, 1, 255, 1, 255],
]


@parametrize_with_checks([QuantileBinner(), QuantileBinner(3, absent="missing")])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_grid_search():
    X = np.random.default_rng(0).random((400, 2))
    pipeline = make_pipeline(QuantileBinner(), HistGradientBoostingClassifier(max_iter=10))
    search = GridSearchCV(pipeline, {"quantilebinner__max_bins": [2, 32]}, cv=2)
    assert search.fit(X, abs(X[:, 0] - 0.5) < 0.2).best_params_ == {"quantilebinner__max_bins": 32}


@pytest.mark.parametrize(("max_bins", "dtype"), [(255, "u1"), (256, "u2"), (70_000, "u4")])
def test_codes_count_the_cuts_at_or_below(max_bins, dtype):
    X = np.random.default_rng(1).normal(size=(3000, 3))
    X[::9, 1] = np.nan
    binner = QuantileBinner(max_bins).fit(X)
    codes = binner.transform(X)
    assert (codes.dtype, codes.flags.f_contiguous) == (dtype, True)
    for column, cuts, found in zip(X.T, binner.boundaries_, codes.T, strict=True):
        assert_array_equal(found, np.where(column == column, np.digitize(column, cuts), max_bins))
    assert binner.transform([[-np.inf, np.inf, np.inf]]).tolist() == [[0, *binner.n_bins_[1:] - 1]]


@pytest.mark.parametrize("shape", [(500, 50), (200_000, 13)])
def test_any_layout_container_and_threads_give_the_same(shape, monkeypatch):
    monkeypatch.setattr(columns, "_FIT_ROWS", 70_000)
    rng = np.random.default_rng(2)
    X, weights = rng.normal(size=shape).astype("f4"), rng.random(shape[0])
    first = QuantileBinner(16, threads=1).fit(X, sample_weight=weights)
    codes = first.transform(X)
    assert abs(np.bincount(codes[:, -1], weights) / weights.sum() - 1 / 16).max() < 0.004
    for table in (*layouts(X), pd.DataFrame(X)):
        binner = QuantileBinner(16, threads=3)
        assert_array_equal(binner.fit_transform(table, sample_weight=weights), codes)
        assert binner.to_bytes() == first.to_bytes()


def test_partial_fit_equals_fit_while_exact():
    X = np.random.default_rng(3).integers(0, 500, (3000, 2))
    binner = QuantileBinner(10)
    for batch in np.split(X, 6):
        binner = ogive.from_bytes(binner.partial_fit(batch).to_bytes())
    binner.partial_fit(X + 9, sample_weight=np.zeros(3000))
    assert binner.to_json() == QuantileBinner(10).fit(X).to_json()
    assert binner.fit(X[:1]).n_bins_.tolist() == [1, 1]


@pytest.mark.parametrize("frame", [MIXED, pl.from_pandas(MIXED)])
def test_columns_keep_their_types_through_every_way_of_saving(frame, tmp_path):
    binner = QuantileBinner().fit(frame)
    ogive.save(binner, tmp_path / "binner.ogive")
    json.loads(binner.to_json(), parse_constant=pytest.fail)
    loaded = [ogive.load(tmp_path / "binner.ogive"), QuantileBinner.from_json(binner.to_json())]
    for each in (binner, pickle.loads(pickle.dumps(binner)), *loaded):
        assert each.transform(frame).tolist() == MIXED_CODES
        assert each.get_feature_names_out().tolist() == list(MIXED)
        for found, expected in zip(each.boundaries_, binner.boundaries_, strict=True):
            assert_array_equal(found, expected, strict=True)


def test_set_output():
    frame = MIXED.set_axis(list("wxyz"))
    codes = QuantileBinner().set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(
        codes, pd.DataFrame(MIXED_CODES, frame.index, frame.columns, "u1")
    )
    assert QuantileBinner().set_output(transform="polars").fit_transform(frame).columns == list(
        frame
    )


def test_masked_entries_are_missing():
    X = np.ma.array([[1, 5], [2, 6], [99, 7]], mask=[[0, 0], [0, 0], [1, 0]])
    assert QuantileBinner(3).fit_transform(X).tolist() == [[0, 0], [1, 1], [3, 2]]


def test_the_inverse_is_each_bins_median():
    X = np.column_stack([np.arange(10.0), [4, 4, np.nan, 7, 7, 7, 7, 7, 7, 7]])
    binner = QuantileBinner(2).fit(X)
    back = binner.inverse_transform(binner.transform(X))
    assert_array_equal(back, np.column_stack([[2] * 5 + [7] * 5, X[:, 1]]))
    for codes in ([[3, 0]], [[0, -1]], [[0.5, 0]]):
        with pytest.raises(ValueError, match=r"feature 'x.': .* not one of its codes"):
            binner.inverse_transform(codes)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("weighted", [False, True])
def test_both_readings_of_an_absent_entry(form, weighted):
    rng = np.random.default_rng(4)
    dense = rng.normal([9, 0, -9, 0], 1, (300, 4)) * (rng.random((300, 4)) < [0.3, 0.3, 1, 0])
    matrix, weights = (
        scipy.sparse.coo_array(dense).asformat(form),
        rng.integers(0, 5, 300) if weighted else None,
    )
    binner, twin = (QuantileBinner(8).fit(X, sample_weight=weights) for X in (matrix, dense))
    assert binner.to_json() == twin.to_json()
    codes = binner.transform(matrix)
    assert_array_equal(codes.toarray(), twin.transform(dense), strict=True)
    assert_array_equal(
        binner.inverse_transform(codes).toarray(), twin.inverse_transform(codes.toarray())
    )
    holed = np.where(dense == 0, np.nan, dense)
    binner, twin = (
        QuantileBinner(8, absent="missing").fit(X, sample_weight=weights) for X in (matrix, holed)
    )
    assert binner.to_json() == twin.to_json()
    codes = binner.transform(matrix).tocoo()
    assert codes.nnz == matrix.nnz
    assert_array_equal(codes.data, twin.transform(holed)[codes.row, codes.col])


def test_sparse_input_is_never_made_dense():
    matrix = scipy.sparse.random_array((2_000_000, 200), density=1e-4, format="csc", rng=0)
    assert peak_bytes(lambda: QuantileBinner().fit_transform(matrix)) < 20e6
    with pytest.raises(ValueError, match='absent="missing"'):
        QuantileBinner().fit_transform(-matrix)


def test_a_refused_fit_changes_nothing():
    frame = pd.DataFrame({"a": [1, 2], "b": [3.0, 4.0]})
    binner = QuantileBinner().fit(frame)
    before = binner.to_bytes()
    for X, weights, error, message in [
        (frame, [1, -1], ValueError, "feature 'a': .* not negative"),
        (frame, [1, np.nan], ValueError, "finite"),
        (frame, [1], ValueError, "2 rows"),
        (frame.assign(b=["x", "y"]), None, TypeError, "feature 'b'"),
        (frame[:0], None, ValueError, "at least one row"),
    ]:
        for method in (binner.fit, binner.partial_fit):
            with pytest.raises(error, match=message):
                method(X, sample_weight=weights)
            assert binner.to_bytes() == before
    with pytest.raises(ValueError, match="missing:\n- b"):
        binner.transform(frame[["a"]])
    with pytest.raises(TypeError, match="feature 'b'"):
        binner.transform(frame.assign(b=pd.to_datetime(["2020", "2021"])))
    with pytest.raises(ValueError, match="no sketches"):
        QuantileBinner.from_json(binner.to_json()).partial_fit(frame)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "other"}, "does not hold"),
        ({"max_bins": 2}, "more bins than"),
        ({"columns": []}, "at least one"),
        ({"cuts": [3, 2]}, "column 'x0': the cuts must increase"),
        ({"cuts": [2, 2.5]}, "2.5, which is no value of int8"),
        ({"cuts": [2, 300]}, "300"),
        ({"cuts": [2, None]}, "None"),
        ({"medians": [1]}, "3 medians"),
        ({"dtype": "O"}, "not a dtype"),
        ({"name": 5}, "name"),
    ],
)
def test_edited_json_is_checked(change, message):
    tree = json.loads(QuantileBinner().fit(np.int8([[1], [2], [3]])).to_json())
    (tree if change.keys() <= tree.keys() else tree["columns"][0]).update(change)
    with pytest.raises(ValueError, match=message):
        QuantileBinner.from_json(json.dumps(tree))


def test_json_keeps_the_names_and_the_reading_of_absent_entries():
    frame = pd.DataFrame({"x0": [1, 2], "x1": [5, 6]})
    binner = QuantileBinner.from_json(QuantileBinner(absent="missing").fit(frame).to_json())
    assert binner.absent == "missing"
    for method in (binner.transform, binner.inverse_transform):
        with pytest.raises(ValueError, match="order"):
            method(frame[["x1", "x0"]] * 0)


def test_objects_are_exact():
    X = np.array([[2**60], [pd.NA], [2**60 + 1]], object)
    assert QuantileBinner().fit_transform(X).tolist() == [[0], [255], [1]]


def test_a_finer_epsilon_needs_a_new_fit():
    with pytest.raises(ValueError, match="new fit"):
        QuantileBinner(epsilon=0.1).fit([[1]]).set_params(epsilon=0.01).partial_fit([[2]])
