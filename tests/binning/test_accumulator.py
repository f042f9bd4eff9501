import pickle
import threading

import numpy as np
import pytest

import ogive
from ogive import QuantileSketch
from ogive.binning import AccumulatorSet, QuantileAccumulator, summary_to_proto
from ogive.distributions.tensorflow_stream import block_size
from ogive.formats import tensorflow
from tests.helpers.oracles import true_rank_error


def sketch_of(values, weights=None, epsilon=0.001):
    return QuantileSketch(epsilon).update(values, weights)


def buckets(accumulator, stamp):
    ready, boundaries = accumulator.get_buckets(stamp)
    return ready, boundaries.tolist()


def test_a_round_from_start_to_finish():
    accumulator = QuantileAccumulator(0.01, 4, stamp=7, generate_quantiles=True)
    assert buckets(accumulator, 7) == (False, [])
    assert accumulator.add_summary(7, sketch_of(np.arange(50)))
    assert accumulator.add_summary(7, sketch_of(np.arange(50, 101)).to_bytes())
    assert accumulator.flush(7, 8)
    assert (accumulator.stamp, buckets(accumulator, 8)) == (8, (True, [0, 25, 50, 75, 100]))
    assert accumulator.add_summary(8, sketch_of([5, 6], [1, 2]))
    assert accumulator.flush_summary(8, 9).total_weight == 3
    assert buckets(accumulator, 9) == (True, [0, 25, 50, 75, 100])
    assert accumulator.flush(9, 10)
    assert buckets(accumulator, 10) == (True, [])


def test_stale_stamps_are_dropped_and_say_so():
    accumulator = QuantileAccumulator(0.01, 4)
    accumulator.add_summary(0, sketch_of([1, 2]))
    accumulator.flush(0, 1)
    before = accumulator.serialize()
    assert accumulator.add_summary(0, sketch_of([9])) is False
    assert accumulator.flush(0, 5) is False
    assert accumulator.flush_summary(2, 5) is None
    assert buckets(accumulator, 0) == (False, [])
    assert accumulator.serialize() == before


def test_ranks_do_not_stop_at_two_to_the_24():
    accumulator = QuantileAccumulator(0.01, 1, generate_quantiles=True)
    accumulator.add_summary(0, sketch_of([1, 2, 3], [2.0**24, 1, 1]))
    assert accumulator.flush_summary(0, 0).total_weight == 2**24 + 2


def test_it_is_exact_up_to_tensorflows_block_size_even_after_saving():
    accumulator, size = QuantileAccumulator(0.01, 4), block_size(0.01, 2**40) + 1
    for batch in np.random.default_rng(0).integers(0, size, (40, 3000)):
        accumulator.add_summary(0, sketch_of(batch))
        accumulator = pickle.loads(pickle.dumps(accumulator))
    assert accumulator.flush_summary(0, 1).rank_error == 0


def test_coarse_summaries_from_outside_keep_the_bound_in_bounded_memory():
    rng, accumulator = np.random.default_rng(1), QuantileAccumulator(0.05, 4, max_elements=10**5)
    batches = np.sort(rng.normal(size=(400, 201)).astype("f4"))
    ranks = np.arange(0, 201, 10)
    for batch in batches:
        entries = np.column_stack([batch[ranks], np.ones(21), ranks, ranks + 1]).astype("f4")
        assert accumulator.add_summary(0, tensorflow.write_summary(entries))
    assert len(accumulator.serialize()) < 60_000
    sketch = accumulator.flush_summary(0, 1)
    assert true_rank_error(sketch, batches.ravel()) <= sketch.rank_error <= 0.05


def test_deserialize_replaces_the_state_but_not_the_settings():
    first, second = (
        QuantileAccumulator(0.01, 2),
        QuantileAccumulator(0.02, 4, generate_quantiles=True),
    )
    first.add_summary(0, sketch_of([1, 2]))
    first.flush(0, 3)
    first.add_summary(3, summary_to_proto(sketch_of(np.arange(9))))
    for state in (first.serialize(), first.to_tensorflow()):
        second.deserialize(state)
        assert buckets(second, 3) == (True, [1, 2])
        assert second.flush(3, 4)
        assert buckets(second, 4) == (True, [0, 2, 4, 6, 8])
    assert ogive.from_bytes(first.serialize()).serialize() == first.serialize()


def test_tensorflows_stream_has_levels_and_a_scratch_summary():
    accumulator = QuantileAccumulator(0.01, 9)
    assert accumulator.to_tensorflow()[:3] == (0, b"\n\0", False)
    levels = [np.float32(level).reshape(-1, 4) for level in ([5, 2, 0, 2], [], [1, 1, 0, 1], [])]
    accumulator.deserialize((6, tensorflow.write_stream(levels), False, []))
    merged, scratch = tensorflow.read_stream(accumulator.to_tensorflow()[1])
    assert (merged.tolist(), scratch.size) == ([[1, 1, 0, 1], [5, 2, 1, 3]], 0)


def test_what_is_refused_changes_nothing():
    accumulator = QuantileAccumulator(0.001, 4, max_elements=100_001)
    accumulator.add_summary(0, sketch_of([1, 2]))
    before = accumulator.serialize()
    for call, error, message in [
        (lambda: accumulator.add_summary(0, b"junk"), ValueError, "QuantileSummaryState"),
        (lambda: accumulator.add_summary(0, before), ValueError, "not a QuantileSketch"),
        (lambda: accumulator.add_summary(0, [1, 2]), TypeError, "QuantileSketch or bytes"),
        (lambda: accumulator.add_summary(0.0, sketch_of(1)), TypeError, "stamp"),
        (
            lambda: accumulator.add_summary(0, sketch_of(np.arange(50_000), None, 0.1)),
            ValueError,
            "error",
        ),
        (
            lambda: accumulator.add_summary(0, sketch_of(np.zeros(100_000))),
            ValueError,
            "max_elements",
        ),
        (lambda: accumulator.add_summary(0, sketch_of(np.timedelta64(1, "s"))), TypeError, "mixed"),
        (lambda: accumulator.flush(0, 2**63), ValueError, "next_stamp"),
        (lambda: accumulator.deserialize(before[:-1]), ValueError, "truncated"),
        (lambda: accumulator.deserialize(sketch_of(1).to_bytes()), ValueError, "holds a"),
        (lambda: accumulator.deserialize((1, b"", True, [2, 1])), ValueError, "increase"),
    ]:
        with pytest.raises(error, match=message):
            call()
        assert accumulator.serialize() == before
    for settings in [{"epsilon": 0}, {"num_quantiles": 0}, {"max_elements": 0}]:
        with pytest.raises(ValueError, match=next(iter(settings))):
            QuantileAccumulator(**{"epsilon": 0.1, "num_quantiles": 2, **settings})


def test_an_add_that_races_a_flush_is_in_it_or_reported_as_dropped():
    accumulator, one, done = (
        QuantileAccumulator(0.01, 2),
        sketch_of(np.arange(5000)),
        threading.Event(),
    )
    accepted, flushed = [], []

    def add():
        while not done.is_set():
            if accumulator.add_summary(stamp := accumulator.stamp, one):
                accepted.append(stamp)

    workers = [threading.Thread(target=add) for _ in range(4)]
    for worker in workers:
        worker.start()
    while len(accepted) < 300:
        flushed.append(accumulator.flush_summary(len(flushed), len(flushed) + 1).count)
    done.set()
    for worker in workers:
        worker.join()
    flushed.append(accumulator.flush_summary(len(flushed), -1).count)
    assert (np.bincount(accepted, minlength=len(flushed)) * 5000).tolist() == flushed


@pytest.fixture
def three():
    made = AccumulatorSet()
    for name, stamp in (("a", 0), ("stale", 1), ("c", 0)):
        made.create(name, 0.01, 2, stamp=stamp)
    return made


def test_a_stale_member_disturbs_no_other(three):
    assert (three.is_initialized("a"), three.is_initialized("b")) == (True, False)
    assert three.create("a", 0.5, 9, stamp=4).stamp == 0
    added = three.add_summaries(0, {name: sketch_of([n, 9]) for n, name in enumerate(three)})
    assert added == three.flush(0, 2) == {"a": True, "stale": False, "c": True}
    found = ogive.from_bytes(three.to_bytes()).get_buckets(2)
    assert [(ready, b.tolist()) for ready, b in found.values()] == [
        (True, [0, 9]),
        (False, []),
        (True, [2, 9]),
    ]


def test_one_bad_summary_leaves_every_member_as_it_was(three):
    three["c"].add_summary(0, sketch_of(1))
    before = three.to_bytes()
    for name, bad, error in [
        ("c", b"junk", ValueError),
        ("c", sketch_of(np.timedelta64(1, "s")), TypeError),
        ("d", sketch_of(1), KeyError),
    ]:
        with pytest.raises(error, match=f"feature '{name}'"):
            three.add_summaries(0, {"a": sketch_of(1), name: bad})
        assert three.to_bytes() == before
