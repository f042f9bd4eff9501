"""TensorFlow's generators and stateless ops, and its messages."""

import itertools
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import ogive
from ogive import QuantileSketch
from ogive.binning import (
    QuantileConfig,
    assign_buckets,
    generate_boundaries,
    generate_quantiles,
    make_quantile_summaries,
    quantile_buckets,
    summary_from_proto,
    summary_to_proto,
)
from ogive.distributions.tensorflow_stream import block_size
from tests.helpers.oracles import true_rank_error

SPARSE = ([[0, 1], [2, 0], [2, 2], [4, 1]], [7.0, 0.0, 3.0, 9.0], [5, 3])


def entries_of(pairs):
    """(value, weight, min_rank, max_rank) of an exact summary."""
    weights = {}
    for value, weight in sorted(pairs):
        weights[value] = weights.get(value, 0) + weight
    ends = itertools.accumulate(weights.values())
    return [(v, w, end - w, end) for (v, w), end in zip(weights.items(), ends, strict=True)]


def compressed_step_by_step(entries, k):
    size, share, k = len(entries), float(np.float32(1 / k)), max(k, 2)
    if size <= k:
        return [entry[0] for entry in entries]
    widest = entries[-1][3] * max(1 / k, share)
    kept, credit = [0], 0
    while (i := kept[-1]) < size - 1:
        j = i + 1
        while j < size and credit < size and entries[j][2] - entries[i][3] <= widest:
            credit, j = credit + k, j + 1
        kept.append(max(j - 1, i + 1))
        credit -= size
    return [entries[i][0] for i in kept]


def quantiles_step_by_step(entries, k):
    k, i, found = max(k, 2), 0, []
    for r in range(k + 1):
        twice = 2 * (r * entries[-1][3] / k)
        while i + 1 < len(entries) and entries[i + 1][2] + entries[i + 1][3] <= twice:
            i += 1
        stays = i + 1 == len(entries) or twice < entries[i][3] + entries[i + 1][2]
        found.append(entries[i + (not stays)][0])
    return found


@given(
    pairs=st.lists(st.tuples(st.integers(-30, 30), st.integers(1, 20)), min_size=1, max_size=80),
    k=st.integers(1, 15),
)
def test_the_generators_follow_tensorflows_loops(pairs, k):
    sketch, entries = QuantileSketch().update(*zip(*pairs, strict=True)), entries_of(pairs)
    assert generate_boundaries(sketch, k).tolist() == compressed_step_by_step(entries, k)
    assert generate_quantiles(sketch, k).tolist() == quantiles_step_by_step(entries, k)


@pytest.mark.parametrize("k", [2, 10, 300])
def test_the_bounds_of_the_generators_on_a_compressed_sketch(k):
    rng = np.random.default_rng(0)
    values, weights = rng.lognormal(size=300_000).round(4), rng.exponential(size=300_000)
    (sketch,) = make_quantile_summaries([values], weights, 0.01)
    order = np.argsort(values)
    ordered, ranks = values[order], np.append(0, np.cumsum(weights[order])) / weights.sum()

    def under_and_up_to(found):
        assert sketch.rank_error > 0 and np.isin(found, values).all()
        assert (found[0], found[-1]) == (values.min(), values.max())
        return (ranks[np.searchsorted(ordered, found, side)] for side in ("left", "right"))

    under, up_to = under_and_up_to(generate_boundaries(sketch, k))
    assert (under[1:] >= up_to[:-1]).all() and (under[1:] - up_to[:-1]).max() <= 1 / k + 0.02
    under, up_to = under_and_up_to(generate_quantiles(sketch, k))
    wanted = np.arange(k + 1) / k
    assert (under - 0.01 <= wanted).all() and (wanted <= up_to + 0.01).all()


def test_an_empty_sketch_generates_nothing():
    assert (
        generate_boundaries(QuantileSketch(), 4).size
        == generate_quantiles(QuantileSketch(), 4).size
        == 0
    )


def test_block_sizes():
    assert [block_size(0.01, 2**40), block_size(0.5, 40), block_size(0, 77)] == [2801, 5, 77]


def test_summaries_are_exact_up_to_the_block_size():
    values = np.random.default_rng(1).integers(0, block_size(0.01, 200_000), 200_000) / 7
    assert QuantileSketch(0.01).update(values).rank_error > 0
    assert make_quantile_summaries([values], epsilon=0.01)[0].rank_error == 0
    assert make_quantile_summaries([np.arange(99_999)], epsilon=0)[0].rank_error == 0


def test_summaries_of_dense_and_sparse_features():
    matrix = scipy.sparse.coo_array((SPARSE[1], np.transpose(SPARSE[0])), SPARSE[2])
    features = {"dense": [[4], [np.nan], [4], [1], [6]], "triple": SPARSE, "scipy": matrix}
    found = make_quantile_summaries(features, [1, 20, 300, 0, 4000])
    assert {name: (s.count, s.nan_count, s.total_weight, s.min) for name, s in found.items()} == {
        "dense": (3, 1, 4301, 4),
        "triple": (4, 0, 4601, 0),
        "scipy": (4, 0, 4601, 0),
    }
    assert ogive.from_bytes(found["triple"].to_bytes()).cdf(3) == 600 / 4601


def test_quantile_buckets_take_a_config_for_each_feature():
    frame = pd.DataFrame({"a": np.arange(9), "b": np.arange(9), "c": np.arange(9.0)})
    configs = [QuantileConfig(0.01, 2), (0, 20), QuantileConfig(0.1, 2).to_proto()]
    found = quantile_buckets(frame, configs)
    assert [each.tolist() for each in found.values()] == [[0, 5, 8], list(range(9)), [0, 5, 8]]
    (weighted,) = quantile_buckets([np.arange(9)], [(0.01, 2)], [1] * 8 + [100])
    assert weighted.tolist() == [0, 5, 8]
    assert quantile_buckets([SPARSE], [(0.1, 9)], [0, 1, 1, 1, 1])[0].tolist() == [0, 3, 9]


def test_assigned_buckets_are_right_closed_and_clamped():
    dense, sparse = assign_buckets([[-9, 1, 1.5, 2, 99, np.nan, None], SPARSE], [[1, 2, 5], [3, 8]])
    assert dense.dtype == np.int32
    assert dense.tolist() == [[0, 0], [0, 0], [1, 0], [1, 0], [2, 0], [0, 0], [0, 0]]
    assert sparse.tolist() == [[1, 1], [0, 0], [0, 2], [1, 1]]
    assert assign_buckets({"x": [1, 2]}, {"x": [1.5, 9]})["x"][:, 0].tolist() == [0, 1]
    by_label = pd.Series({"y": [0], "x": [1, 2]})
    assert assign_buckets({"x": [2], "y": [2]}, by_label)["x"].tolist() == [[1, 0]]
    assert assign_buckets([([], [], [4, 1])], [[7]])[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("feature", "weights", "message"),
    [
        ([1] * 5, [1, 1, 1, 1, -1], "not negative"),
        (SPARSE, [1, np.inf, 1, 1, 1], "finite"),
        ([1] * 5, [1] * 4, "5 examples, and 4 weights"),
        (SPARSE, [1] * 6, "5 examples, and 6 weights"),
        (np.ones((5, 2)), None, "one value an example"),
        (([[5, 0]], [1], [5, 3]), None, r"\[5, 0\] is out of range"),
        (([[0, 3]], [1], [5, 3]), None, "out of range"),
        (([[-1, 0]], [1], [5, 3]), None, "out of range"),
        (([[0, 0]], [1, 2], [5, 3]), None, "for each value"),
        (([[0, 0]], [1], [5]), None, "shape must be"),
    ],
)
def test_bad_features_are_named(feature, weights, message):
    with pytest.raises(ValueError, match=f"feature 'age': .*{message}"):
        make_quantile_summaries({"age": feature}, weights)


def test_bad_arguments():
    for call, message in [
        (lambda: make_quantile_summaries([]), "no features"),
        (lambda: make_quantile_summaries([[1], [1, 2]]), "feature 1: it has 2 examples"),
        (lambda: make_quantile_summaries([[1]], epsilon=1), "epsilon"),
        (lambda: quantile_buckets([[1], [2]], [(0.1, 2)]), "2 features, and 1 configs"),
        (lambda: quantile_buckets([[1]], [(0.1, 0)]), "feature 0: num_quantiles"),
        (lambda: assign_buckets([[1]], [[]]), "feature 0: it has no boundaries"),
        (lambda: assign_buckets([[1]], [[2, 1]]), "feature 0: boundaries must increase"),
        (lambda: assign_buckets({"a": [1]}, {"b": [1]}), "feature 'a': it is not in boundaries"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def message_of(entries):
    """The wire format by hand: a tag and four bytes for each field that is not zero."""
    parts = [
        b"".join(struct.pack("<Bf", 8 * n + 5, x) for n, x in enumerate(entry, 1) if x)
        for entry in entries
    ]
    return b"".join(b"\n" + bytes([len(part)]) + part for part in parts)


@pytest.mark.parametrize(
    "values", [[3, 0, 3, -2.5], [np.inf, 1, -np.inf, 1], [np.inf] * 4, [-np.inf] * 4, []]
)
def test_summary_messages(values):
    weights = [0.5, 2, 1, 4][: len(values)]
    sketch = QuantileSketch().update(values, weights)
    message = message_of(entries_of(zip(values, weights, strict=True)))
    assert summary_to_proto(sketch) == message
    back = ogive.from_bytes(summary_from_proto(message).to_bytes())
    np.testing.assert_array_equal(back.cdf(values), sketch.cdf(values))
    assert summary_to_proto(back) == message


def test_config_messages():
    message = b"\x09" + struct.pack("<d", 0.25) + b"\x10\x07"
    assert QuantileConfig(0.25, 7).to_proto() == message
    assert QuantileConfig.from_proto(message) == (0.25, 7)
    with pytest.raises(ValueError, match="num_quantiles"):
        QuantileConfig.from_proto(b"")


def test_a_compressed_summary_keeps_its_bound_through_float32():
    rng = np.random.default_rng(2)
    values, weights = rng.normal(size=200_000).astype("f4"), rng.random(200_000)
    with pytest.warns(RuntimeWarning, match="weights and ranks"):
        back = summary_from_proto(summary_to_proto(QuantileSketch(0.02).update(values, weights)))
    assert true_rank_error(back, values, weights) - 1e-6 <= back.rank_error <= back.epsilon < 0.02


def test_writing_says_what_float32_loses():
    with pytest.warns(RuntimeWarning, match="16777217 to 16777216") as caught:
        back = summary_from_proto(summary_to_proto(QuantileSketch().update([2**24, 2**24 + 1, 5])))
    assert (caught[0].filename, back.cdf([5, 2**24]).tolist()) == (__file__, [1 / 3, 1])
    with pytest.warns(RuntimeWarning, match="ranks"):
        summary_to_proto(QuantileSketch().update([1, 2, 3], [2**24, 1, 1]))
    with pytest.raises(OverflowError, match="too large"):
        summary_to_proto(QuantileSketch().update(1e39))
    with pytest.raises(TypeError, match="numbers"):
        summary_to_proto(QuantileSketch().update(np.timedelta64(1, "s")))


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (b"\n\x09short", "cannot be parsed"),
        (b"\x10\x07", "does not have"),
        (message_of([(2, 1, 0, 1), (1, 1, 1, 2)]), "entry 1 .* not above"),
        (message_of([(np.nan, 1, 0, 1)]), "NaN"),
        (message_of([(1, -1, 0, 1)]), "negative"),
        (message_of([(1, 1, 0, np.inf)]), "not finite"),
        (message_of([(1, 5, 0, 1)]), "more weight"),
        (message_of([(1, 2, 0, 2), (2, 1, 1, 3)]), "min_rank"),
        (message_of([(1, 1, 4, 5)]), "from rank 0"),
        (message_of([(1, 0, 0, 0)]), "no weight"),
        (message_of([(1, 50, 0, 50), (np.inf, 10, 90, 100)]), "next to an infinity"),
    ],
)
def test_entries_from_outside_are_validated(message, fault):
    with pytest.raises(ValueError, match=fault):
        summary_from_proto(message)


def test_protobuf_is_needed_only_for_the_messages():
    code = """import sys; sys.modules["google"] = None
from ogive.binning import *
accumulator = QuantileAccumulator(0.1, 2)
accumulator.add_summary(0, make_quantile_summaries([[1]])[0].to_bytes())
accumulator.deserialize(accumulator.serialize())
QuantileConfig(0.1, 2).to_proto()"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "line 6" in run.stderr and "pip install protobuf, or" in run.stderr
