"""TensorFlow's aggregator and messages, Caffe2's dump, and onnxruntime's cache."""

import struct

import numpy as np
import pytest

import ogive
from ogive import calibration
from ogive.calibration import CalibrationOptions, Calibrator, Statistics, aggregate
from ogive.calibration.methods import CAFFE2, TENSORFLOW

VALUES = np.random.default_rng(0).normal(size=5000).astype("f4")


def calibrator():
    return Calibrator().observe("a/b:0", VALUES[:99]).observe("a/b:0", VALUES[99:])


def nested(number, *parts):
    """A length-delimited field, written by hand."""
    body = b"".join(parts)
    return bytes([number << 3 | 2, len(body)]) + body


def single(number, value):
    return bytes([number << 3 | 5]) + struct.pack("<f", value)


class TestAggregate:
    def test_counts_on_the_grid(self):
        tensor = np.float32([[-1.5, 0], [0.24, 0.25]])
        output, low, high, counts = aggregate(tensor, 8)
        assert output is tensor and (low, high, low.dtype) == (-1.5, 0.25, np.float32)
        assert counts.dtype == np.int64 and counts.tolist() == [1, 0, 0, 0, 0, 0, 2, 1]
        assert aggregate(VALUES).histogram.size == 512 and aggregate(VALUES, 0).histogram.size == 0

    def test_a_top_that_the_bins_miss_gets_one_more(self):
        triple = aggregate([0.5, 4.4, 4.5], 4)[1:]
        assert triple[2].tolist() == [1, 0, 0, 0, 2]
        assert Statistics().add(*triple).edges.tolist() == [0, 1, 2, 3, 4, 5]
        assert Statistics().add(0.5, 4.5, [1, 0, 0, 3]).counts.tolist() == [1, 0, 0, 2, 1]

    def test_empty_constant_and_non_finite(self):
        _, low, high, counts = aggregate(np.zeros((0, 3)), 2)
        assert (low, high, counts.tolist()) == (np.inf, -np.inf, [0, 0])
        assert Statistics().add(low, high, counts).num_samples == 0
        assert aggregate([3.0] * 5, 2).histogram.tolist() == [5, 0]
        with pytest.raises(ValueError, match="NaN or an infinity"):
            aggregate([1, np.nan])


class TestSaver:
    def test_batches_are_shared_by_overlap_on_the_first_grid(self):
        statistics = Statistics().add(0, 4, [1, 2, 3, 4]).add(-4, 3, [8, 0, 2, 6])
        statistics.add(1, 1.9, [1, 1, 1, 1])
        assert statistics.edges.tolist() == list(range(-4, 5))
        assert statistics.counts.tolist() == [4, 4, 0, 0, 2, 7, 6, 7]
        assert statistics.range("min_max")[:2] == (-4, 4)
        assert statistics.range(2)[:2] == (-1, pytest.approx(8.9 / 3))

    @pytest.mark.parametrize("first", [[2.0] * 7, np.linspace(0, 1e-9, 7)])
    def test_a_constant_or_narrow_first_batch_costs_nothing(self, first):
        statistics = Statistics()
        for batch in (first, first, VALUES * 1e6):
            statistics.add(*aggregate(batch)[1:])
        assert statistics.counts.sum() == pytest.approx(5014) and statistics.counts.size <= 4100
        assert statistics.range("percentile").max == pytest.approx(VALUES.max() * 1e6, rel=0.01)

    @pytest.mark.parametrize("triple", [(1, 0, [1]), (np.nan, 1, [1]), (0, 1, [-1]), (0, 1, [[1]])])
    def test_a_bad_triple_changes_nothing(self, triple):
        statistics = Statistics().add(0, 1, [2, 3])
        with pytest.raises(ValueError, match="must"):
            statistics.add(*triple)
        assert (statistics.num_samples, statistics.counts.tolist()) == (1, [2, 3])


class TestTensorFlowMessages:
    BYTES = nested(
        1,
        nested(1, b"id"),
        nested(
            2,
            nested(1, single(1, -1), single(2, 0.75)),
            nested(2, single(1, -1), single(2, 0.75), b"\x18\x01"),
            nested(3, single(1, 0.5), single(2, -1), nested(3, struct.pack("<4f", 1, 0, 5, 2))),
        ),
    )

    def test_the_bytes_of_a_map(self, tmp_path):
        path, statistics = (
            tmp_path / "statistics.pbtxt",
            Statistics().add(-1, 0.75, [1, 0, 5, 2, 0]),
        )
        calibration.write_tensorflow_statistics({"id": statistics, "unused": Statistics()}, path)
        assert path.read_bytes() == self.BYTES
        (read,) = calibration.read_tensorflow_statistics(path).values()
        assert (read.min, read.max_sum, read.num_samples) == (-1, 0.75, 1)
        assert (read.counts.tolist(), read.edges.tolist()) == ([1, 0, 5, 2], [-1, -0.5, 0, 0.5, 1])

    def test_a_file_gives_the_ranges_of_its_calibrator(self, tmp_path):
        calibration.write_tensorflow_statistics(calibrator(), tmp_path / "s")
        read = calibration.read_tensorflow_statistics(tmp_path / "s")["a/b:0"]
        for method in TENSORFLOW:
            assert read.range(method) == pytest.approx(calibrator().ranges(method)["a/b:0"])

    def test_a_file_for_one_method(self, tmp_path):
        (tmp_path / "s").write_bytes(nested(1, nested(1, b"x"), nested(2, nested(1, single(2, 3)))))
        read = calibration.read_tensorflow_statistics(tmp_path / "s")["x"]
        assert read.range(1)[:2] == (0, 3)
        with pytest.raises(ValueError, match="lack what the method percentile needs"):
            read.range(3)

    @pytest.mark.parametrize(
        "data", [b"", BYTES[:-3], b"a,b\n1,2\n", BYTES.replace(b"\xa0@", b"\xa0\xc0")]
    )
    def test_a_damaged_file_is_named(self, tmp_path, data):
        (tmp_path / "damaged").write_bytes(data)
        with pytest.raises(ValueError, match="damaged: "):
            calibration.read_tensorflow_statistics(tmp_path / "damaged")

    def test_options(self):
        data = b"\x08\x03" + nested(2, b"\x08\x40", single(2, 0.1), single(3, 95))
        options = CalibrationOptions.from_proto(data + nested(3, nested(2, b"serving")))
        assert options == ("percentile", 64, 0.1, 95) and options.to_proto() == data
        assert calibrator().ranges(options) == calibrator().ranges(
            "percentile", num_bins=64, min_percentile=0.1, max_percentile=95
        )
        assert CalibrationOptions.from_proto(b"") == ("min_max", 512, 0.001, 99.999)
        assert CalibrationOptions.from_proto(CalibrationOptions(3, 9, 0).to_proto())[2] == 0
        with pytest.raises(ValueError, match="not one of TensorFlow's"):
            CalibrationOptions("kl").to_proto()


class TestCaffe2Dump:
    def read(self, tmp_path, text, **options):
        (tmp_path / "dump").write_text(text)
        return calibration.read_caffe2_histograms(tmp_path / "dump", **options)

    def test_a_dump_gives_the_ranges_of_its_calibrator(self, tmp_path):
        calibration.write_caffe2_histograms(calibrator(), tmp_path / "dump", num_bins=300)
        words = (tmp_path / "dump").read_text().split()
        assert (len(words), words[3], words[6]) == (307, "a/b:0", "300")
        assert (float(words[4]), sum(map(int, words[7:]))) == (VALUES.min(), 5000)
        read = calibration.read_caffe2_histograms(tmp_path / "dump")["a/b:0"]
        for method in CAFFE2:
            assert read.range(method) == calibrator().ranges(method, num_bins=300)["a/b:0"]

    @pytest.mark.parametrize(
        ("line", "options"),
        [
            ("4 Conv 0 y -1 3 2 5 7\r\n", {}),
            ("4 0 y -1 3 2 5 7", {}),
            ("4,Conv,0,y,-1,3,2,5,7\n\n", {"delimiter": ","}),
        ],
    )
    def test_every_form(self, tmp_path, line, options):
        read = self.read(tmp_path, line, **options)["y"]
        assert (read.counts.tolist(), read.edges.tolist()) == ([5, 7], [-1, 1, 3])

    def test_an_empty_delimiter_is_refused(self, tmp_path):
        with pytest.raises(ogive.OgiveError, match="delimiter must not be empty"):
            self.read(tmp_path, "4 0 y -1 3 2 5 7", delimiter="")

    def test_extremes_alone_and_repeated_names(self, tmp_path):
        read = self.read(tmp_path, "0 Conv 0 y -2 6\n1 Relu 0 y 0 6\n2 0 z 3.4e38 -3.4e38\n")
        assert {name: each.min for name, each in read.items()} == {"y": -2, "y#2": 0, "z": None}

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("", "empty"),
            ("0 0 y 0 1 1 5\n1 0 z 0 1 3 5 7", "line 2: it promises 3 counts, and has 2"),
            ("0 0 y 0 1 1 5\n1 0 z 0 1", "line 2: .*cut short"),
            ("0 0 y 0 1 1 -5", "line 1: a count"),
            ("0 0 y nan 1 1 5", "line 1: the bounds"),
            ("0 0 y low 1 1 5", "line 1: the bound 'low' is not a number"),
            ("name,min,max", "line 1: it does not start"),
        ],
    )
    def test_bad_lines_are_named(self, tmp_path, text, message):
        with pytest.raises(ValueError, match=f"dump: .*{message}"):
            self.read(tmp_path, text)


@pytest.mark.parametrize(
    ("write", "given", "message"),
    [
        ("write_caffe2_histograms", Calibrator().observe("a b", [1]), "'a b' needs a name without"),
        ("write_caffe2_histograms", Calibrator().observe("a", [np.nan]), "'a' has no finite"),
        ("write_tensorflow_statistics", Calibrator().observe("a", [1e99]), "'a' has values"),
        ("write_tensorflow_statistics", Calibrator().observe("a", [1], channel_axis=0), "channel"),
        (
            "write_onnxruntime_ranges",
            Calibrator().observe("a", [1], channel_axis=0).ranges(),
            "channel",
        ),
    ],
)
def test_what_a_format_cannot_hold_leaves_no_file(tmp_path, write, given, message):
    with pytest.raises(ValueError, match=message):
        getattr(calibration, write)(given, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_onnxruntime_reads_the_ranges(tmp_path):
    from onnxruntime.quantization.calibrate import CalibrationMethod, load_tensors_data

    ranges = calibrator().ranges()
    calibration.write_onnxruntime_ranges(ranges, tmp_path / "cache.json")
    read = load_tensors_data(tmp_path / "cache.json")
    assert read.calibration_method == CalibrationMethod.MinMax
    assert read["a/b:0"].range_value == tuple(np.float32(ranges["a/b:0"][:2]))
