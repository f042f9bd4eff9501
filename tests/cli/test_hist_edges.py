"""`ogive hist` counts by the edges that it prints. The oracle is `decimal`, on labels and cells."""

import bisect
import itertools
import json
import random
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers.command import assert_one_line, run

HUNDREDTHS = [f"0.{n:02}" for n in range(100)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def csv(cells):
    Path("x.csv").write_text("\n".join(["x", *cells, ""]))
    return "x.csv"


def parquet(array, name="x.parquet"):
    pq.write_table(pa.table({"x": array}), name)
    return name


def printed(*arguments):
    """The edges, and the counts from below to above, which the text and the JSON must agree on."""
    text, plain = run("hist", *arguments), run("hist", *arguments, "--json")
    assert text.exit_code == plain.exit_code == 0, text.stderr
    lines = text.stdout.replace(",", "").partition("\n")[2]
    lows, highs, counts = zip(*re.findall(r"^ +(\S+) to +(\S+) +(\d+)", lines, re.M), strict=True)
    assert lows[1:] == highs[:-1]
    tails = dict(re.findall(r"^ +(below|above) +(\d+)", lines, re.M))
    edges = [*map(Decimal, lows), Decimal(highs[-1])]
    counts = [*map(int, [tails.get("below", 0), *counts, tails.get("above", 0)])]
    fields = json.loads(plain.stdout, parse_float=Decimal)
    assert fields["edges"] == edges
    assert [fields["below"], *fields["counts"], fields["above"]] == counts
    return edges, counts


def checked(source, cells, *options):
    edges, counts = printed(source, *options)
    expected = [0] * (len(edges) + 1)
    for value in map(Decimal, cells):
        expected[len(edges) - 1 if value == edges[-1] else bisect.bisect_right(edges, value)] += 1
    assert counts == expected
    assert all(low < high for low, high in itertools.pairwise(edges))
    return edges, counts


@pytest.mark.parametrize("kind", ["text", "float64", "float32", "float16", "decimal", "npy"])
def test_hundredths_in_ten_bins(kind):
    if kind == "text":
        source = csv(HUNDREDTHS)
    elif kind == "decimal":
        source = parquet([*map(Decimal, HUNDREDTHS)])
    elif kind == "npy":
        np.save(source := "x.npy", np.array(HUNDREDTHS, float).astype(">f2"))
    else:
        source = parquet(np.array(HUNDREDTHS, float).astype(kind))
    edges, counts = checked(source, HUNDREDTHS, "--bins=10", "--range=0,1")
    assert edges == [Decimal(n) / 10 for n in range(11)] and counts == [0, *[10] * 10, 0]
    edges, _ = checked(source, HUNDREDTHS, "--bins=33")
    assert edges == [Decimal(3 * n) / 100 for n in range(34)]
    for options in (["--range=0.1,0.7"], ["--bins=1000"], ["--log"], []):
        checked(source, HUNDREDTHS, *options)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_saved_result(dtype):
    run("describe", parquet(np.array(HUNDREDTHS, dtype)), "--save", "saved")
    checked("saved", HUNDREDTHS, "--bins=10", "--range=0,1")
    checked("saved", HUNDREDTHS, "--bins=33")


def test_files_of_different_precisions():
    for dtype in ("float16", "float32", "float64"):
        parquet(np.array(HUNDREDTHS, float).astype(dtype), f"{dtype}.parquet")
    checked("*.parquet", HUNDREDTHS * 3, "--bins=10", "--range=0,1")


def test_weights_follow_their_values_past_missing_ones():
    Path("x.csv").write_text("x,w\n0.3,2\n,100\n0.29,5\n0.7,11\ninf,1\n-inf,3\n")
    _, counts = printed("x.csv", "x", "--weights=w", "--bins=7", "--range=0,0.7")
    assert counts == [3, 0, 0, 5, 2, 0, 0, 11, 1]


@pytest.mark.parametrize("seed", range(30))
def test_values_on_and_beside_every_edge(seed):
    generator = random.Random(seed)
    dtype, reach = [(np.float64, 290), (np.float64, 8), (np.float32, 30), (np.float16, 1)][seed % 4]
    log = seed % 3 == 0
    start = generator.uniform(0.1, 9) if log else generator.choice([-9, -1, 0, 300])
    ends = np.array([start, start + generator.uniform(1, 90)])
    ends = (ends * 10.0 ** generator.randint(-reach, reach)).astype(dtype)
    options = generator.choice([[], ["--bins=7"], ["--bins=10"], ["--bins=313"]])
    if log:
        options.append("--log")
    has_range = generator.random() < 0.5
    if has_range:
        options.append(f"--range={ends[0]!s},{ends[1]!s}")
    edges, _ = printed(parquet(ends), *options)
    on_edges = np.array(edges, float).astype(dtype)
    beside = [np.nextafter(on_edges, dtype(towards)) for towards in (-np.inf, np.inf)]
    values = np.concatenate([ends, on_edges, *beside])
    if not has_range:
        values = values.clip(*ends)
    cells = [Decimal(float(x)) if Decimal(float(x)) in edges else str(x) for x in values]
    source = csv(map(str, values)) if dtype is np.float64 else parquet(values)
    again, counts = checked(source, cells, *options)
    assert again == edges and (has_range or counts[0] == counts[-1] == 0)
    widths = np.diff([edge.ln() for edge in edges] if log else edges)
    assert max(widths) / min(widths) < 1.003


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["-1.7976931348623157e308", "0.0", "1.7976931348623157e308"], []),
        (["5e-324", "1e-10", "1.7976931348623157e308"], ["--log"]),
        (["1.7976931348623157e308"], ["--log"]),
        (["1e300"], []),
        (["0.25"], []),
        (["0.0", "5e-324", "1e-322"], ["--bins=4"]),
        (["0.3", "0.30000000000000004"], ["--log"]),
        ([f"1700000000.{n:06}" for n in range(50)], ["--bins=7"]),
        ([str(2**62 + n) for n in range(50)], ["--bins=7"]),
        ([str(2**63 - 1 - n) for n in range(50)], []),
        ([str(n) for n in range(-5, 5)], ["--bins=30", "--range=-1e30,1e30"]),
        ([str(n) for n in range(1, 1002)], ["--log", "--bins=3", "--range=1,1000"]),
    ],
)
def test_the_ends_of_what_numbers_hold(cells, options):
    _, counts = checked(csv(cells), cells, *options)
    assert counts[0] == 0 and counts[-1] == ("--range=1,1000" in options)


def test_integers_outside_the_range():
    assert printed(csv(["1", "2"]), "--bins=1", "--range=1e30,2e30")[1] == [2, 0, 0]
    assert printed(csv(["1", "2"]), "--bins=2", "--range=1.2,1.8")[1] == [1, 0, 0, 1]


def test_a_float_that_is_exactly_an_edge_is_on_it():
    source = parquet(np.arange(64, dtype=np.float16) / 64)
    assert printed(source, "--bins=64", "--range=0,1")[1] == [0, *[1] * 64, 0]


def test_more_bins_than_floats():
    result = run("hist", csv(["0.3", "0.30000000000000004"]), "--bins=5")
    assert_one_line(result, "Too many bins")


def test_durations_are_labelled_in_full():
    source = parquet(np.array([0, 4_799_000, 4_800_000, 14_400_003], "m8[ms]"))
    lines = run("hist", source, "--bins=3").stdout.splitlines()[1:]
    assert [" ".join(line.split()[:-1]) for line in lines if "█" in line] == [
        "from 0 s 3",
        "from 2 h 40 min 0.002 s 1",
    ]
    assert lines[1].split() == ["from", "1", "h", "20", "min", "0.001", "s", "0"]
