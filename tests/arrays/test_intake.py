import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ogive
from ogive.arrays.intake import take_in

BIG = 2**60
WITH_A_GAP = [BIG + 1, None, BIG + 3, BIG + 2]


@pytest.mark.parametrize(
    "make",
    [
        list,
        pa.array,
        pl.Series,
        lambda items: pa.chunked_array([items[:1], [], items[1:]], pa.int64()),
        lambda items: pa.array([None, 7, 7, *items, None]).slice(3, 4),
        lambda items: pa.array(items).dictionary_encode(),
        lambda items: pa.array(items).dictionary_encode(null_encoding="encode"),
        lambda items: pd.Series(items, dtype="Int64"),
        lambda items: pd.array(items, dtype="Int64"),
        lambda items: pd.Series(items, dtype="int64[pyarrow]"),
        lambda items: pd.Series(items, dtype=object),
        lambda items: np.ma.array([x or 0 for x in items], mask=[x is None for x in items]),
    ],
)
def test_missing_values_are_counted_and_integers_stay_exact(make):
    sketch = ogive.QuantileSketch().update(make(WITH_A_GAP), [1, 50, 1, 3])
    assert (sketch.count, sketch.nan_count, sketch.total_weight) == (3, 1, 5)
    assert sketch.quantile([0, 0.5, 1]).tolist() == [BIG + 1, BIG + 2, BIG + 3]
    assert ogive.histogram(make(WITH_A_GAP), [0, BIG + 2, BIG + 9])[0].tolist() == [1, 2]


DAY = datetime.date(2020, 2, 29)
MOMENT = datetime.datetime(2020, 2, 29, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([False] * 9 + [None, True]).slice(9), np.True_),
        (pa.array(np.array([np.nan, 1.5], "f2")), np.float32(1.5)),
        (pa.array([None, 200], pa.uint8()), np.uint8(200)),
        (pa.array([None, decimal.Decimal("1.10")]), np.float64(1.1)),
        (pa.array([None, DAY]), np.datetime64("2020-02-29")),
        (pa.array([None, MOMENT]), np.datetime64("2020-02-29T10:00", "us")),
        (pa.array([None, 5], pa.time32("s")), np.timedelta64(5, "s")),
        (pl.Series([None, datetime.timedelta(seconds=5)]), np.timedelta64(5_000_000, "us")),
        (pd.Series([pd.NaT, MOMENT]).dt.as_unit("us"), np.datetime64("2020-02-29T10:00", "us")),
        (pd.Series([None, 2.5], dtype="category"), np.float64(2.5)),
        (pd.Index([np.nan, 2.5]), np.float64(2.5)),
        ([None, MOMENT], np.datetime64("2020-02-29T10:00", "us")),
        (np.array(["NaT", "2020-02-29"], ">M8[D]"), np.datetime64("2020-02-29")),
    ],
)
def test_column_types_keep_their_values(column, expected):
    sketch = ogive.QuantileSketch().update(column)
    assert (sketch.count, sketch.nan_count) == (1, 1)
    assert sketch.max == expected and sketch.max.dtype == expected.dtype


@pytest.mark.parametrize(
    ("data", "extremes", "missing"),
    [
        ([2**63 + 1, 5], [5, 2**63 + 1], 0),
        ([[BIG + 1, np.nan], [BIG + 3, BIG + 2]], [BIG + 1, BIG + 3], 1),
        ([2.0**60, 0.5, np.nan], [0.5, 2.0**60], 1),
        ([np.ma.array([1, 999], mask=[0, 1])] * 2, [1, 1], 2),
        (list(np.ma.array([1, 999], mask=[0, 1])), [1, 1], 1),
        (pd.Series(pd.arrays.SparseArray([2.5, np.nan])), [2.5, 2.5], 1),
        (pl.DataFrame({"a": [BIG + 1, None], "b": [True, True]}), [1, BIG + 1], 1),
        (pa.table({"a": [BIG + 1, None]}), [BIG + 1, BIG + 1], 1),
        (pd.DataFrame({"a": [1, 2], "b": [0.5, np.nan]}), [0.5, 2], 1),
        (pa.array([decimal.Decimal(2**55 + 1), None]), [2**55 + 1] * 2, 1),
    ],
)
def test_lists_and_frames_lose_neither_digits_nor_masks(data, extremes, missing):
    sketch = ogive.QuantileSketch().update(data)
    assert [sketch.min.item(), sketch.max.item(), sketch.nan_count] == [*extremes, missing]


@pytest.mark.parametrize(
    "data",
    [
        [BIG + 1, 0.5],
        [np.datetime64("9999-12-31"), np.datetime64("2020-01-01", "ns")],
        [datetime.date(9999, 12, 31), pd.Timestamp.max],
        [datetime.timedelta.max],
        [datetime.timedelta(1), DAY],
        [datetime.timedelta(1), 5],
        pd.DataFrame({"a": [BIG + 1], "b": [0.5]}),
        pd.DataFrame({"a": [1], "b": [DAY]}),
    ],
)
def test_what_no_dtype_holds_exactly_is_refused(data):
    with pytest.raises(TypeError, match="values"):
        ogive.QuantileSketch().update(data)


def test_a_frame_lines_up_with_an_array_across_blocks():
    matrix = np.asfortranarray(np.random.default_rng(1).integers(0, 99, (400_000, 3)))
    expected = np.histogram(matrix, 9, weights=matrix)[0]
    for values, weights in ((pd.DataFrame(matrix), matrix), (matrix, pl.DataFrame(matrix))):
        assert (ogive.histogram(values, 9, weights=weights)[0] == expected).all()


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "wrap", [np.asarray, pa.array, pl.Series, OnlyDLPack, lambda a: pd.Series(a, copy=False)]
)
def test_memory_is_shared(wrap):
    array = np.arange(100.0)
    assert np.shares_memory(take_in(wrap(array), "a").lanes(10, 50)[0], array)


def test_chunks_and_nulls_line_up_with_weights_across_blocks():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 99, (2, 1_200_000))
    gone = rng.random(values.size) < 0.3
    whole = pa.array(values, mask=gone)
    column = pa.chunked_array([whole[:5], whole[5:1_100_003], whole[1_100_003:]])
    expected = np.histogram(values[~gone], 9, (0, 99), weights=weights[~gone])[0]
    assert (ogive.histogram(column, 9, (0, 99), weights=weights)[0] == expected).all()


@pytest.mark.parametrize("column", [pa.array(["a"]), pl.Series(["a"]), pd.Series(["a"]), [1, "a"]])
def test_text_is_refused(column):
    with pytest.raises(TypeError, match="values must hold"):
        ogive.QuantileSketch().update(column)


class TestTensors:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    @pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "int8", "int64"])
    def test_a_tensor_gives_tensors(self, torch, name):
        tensor = (torch.arange(600).reshape(20, 30) % 97).to(getattr(torch, name)).T[::2]
        counts, edges = ogive.histogram(tensor, 7, (0, 98), weights=tensor)
        plain = tensor.double().numpy()
        assert isinstance(counts, torch.Tensor) and isinstance(edges, torch.Tensor)
        assert counts.tolist() == np.histogram(plain, 7, (0, 98), weights=plain)[0].tolist()

    def test_memory_is_shared(self, torch):
        tensor = torch.arange(9.0, requires_grad=True)
        assert take_in(tensor, "a").lanes(0, 9)[0].ctypes.data == tensor.data_ptr()

    def test_a_list_of_losses(self, torch):
        losses = [torch.tensor(loss, requires_grad=True) for loss in (1.0, 2.5)]
        assert ogive.QuantileSketch().update(losses).max == 2.5

    def test_a_lazy_negation_is_applied(self, torch):
        assert ogive.QuantileSketch().update(torch.tensor([2j]).conj().imag).max == -2

    def test_edges_and_ranges_may_be_tensors(self, torch):
        tensor = torch.arange(4.0)
        assert ogive.histogram(tensor, torch.tensor([0.0, 1, 3]))[0].tolist() == [1, 3]
        assert ogive.histogram(tensor, 2, (tensor.min(), tensor.max()))[0].tolist() == [2, 2]

    def test_other_devices_are_refused(self, torch):
        with pytest.raises(TypeError, match="a is on the device meta"):
            ogive.histogram(torch.zeros(3, device="meta"))
