"""The scanner of delimited text against Python's `csv`, `float` and `datetime`."""

import collections
import csv
import datetime
import io
import random
import struct
import subprocess
import sys

import numpy as np
import pytest

import ogive
from ogive.arrays.texts import Texts
from ogive.readers.infer.numbers import NumberReading
from ogive.readers.infer.readings import read_plain
from ogive.readers.options import Sizes
from tests.helpers.paths import FLIGHTS
from tests.helpers.requests import describe_with
from tests.helpers.rows import cells_of
from tests.helpers.same_description import check_same_description

DIALECTS = [
    {},
    {"quoting": csv.QUOTE_ALL},
    {"quotechar": "'"},
    {"doublequote": False, "escapechar": "\\"},
    {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
    {"quoting": csv.QUOTE_NONE, "quotechar": None, "escapechar": "\\"},
]


def random_csv(rng, delimiter, dialect):
    letters = ["a", "b", "é", "12", "word of some length"]
    if rng.random() < 0.7:
        letters += ['"', "'", delimiter]
    if rng.random() < 0.5:
        letters += ["\n", "\r\n", "\r", "\\"]
    width = rng.randint(1, 5)
    # Each row starts with a letter, so that none is blank.
    rows = [
        ["".join(rng.choices(letters, k=rng.randint(0, 5))) for _ in range(width)]
        for _ in range(rng.randint(1, 30))
    ]
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n", **dialect)
    ending = rng.choice(["\n", "\r\n", "\r"])
    lines = []
    for row in [[f"c{n}" for n in range(width)], *(["x" + row[0], *row[1:]] for row in rows)]:
        text.seek(0)
        text.truncate()
        writer.writerow(row)
        lines.append(text.getvalue().removesuffix("\r\n"))
    # A backslash before a file's last line end is data, so an escaped one needs another after it.
    is_ended = rng.random() < 0.5 or lines[-1].endswith(("\r", "\n"))
    return ending.join(lines) + (ending if is_ended else "")


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_cells_are_those_of_the_csv_module_at_any_alignment_and_boundary(dialect, isa, tmp_path):
    rng = random.Random(str(dialect))
    for attempt in range(130):
        delimiter = rng.choice(",\t;|\x01\x00§")
        text = random_csv(rng, delimiter, dialect)
        # The first cell moves all the others across the 64 bytes of a vector.
        text = text.replace("x", "x" * (1 + attempt % 65), 1)
        (tmp_path / "t").write_bytes(text.encode())
        names, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, **dialect)
        sizes = Sizes(
            block_bytes=rng.choice([attempt + 1, 10_000]), chunk_bytes=rng.randint(2, 400)
        )
        quote = dialect.get("quotechar", '"') or "none"
        escape = dialect.get("escapechar", "none")
        found = cells_of(
            tmp_path / "t",
            sizes,
            delimiter=delimiter,
            quote=quote,
            escape=escape,
            header=1,
            keep_extra_rows=True,
        )
        expected = {name: [row[at] or None for row in rows] for at, name in enumerate(names)}
        assert found == expected, repr(text)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_well_formed_file_needs_no_option_for_its_quotes(seed, isa, tmp_path):
    rng = random.Random(seed)
    for _ in range(60):
        text = random_csv(rng, ",", rng.choice(DIALECTS[:2]))
        (tmp_path / "t").write_bytes(text.encode())
        names, *rows = csv.reader(io.StringIO(text, newline=""))
        sizes = Sizes(block_bytes=rng.randint(1, 500), chunk_bytes=rng.randint(2, 400))
        found = describe_with(sizes, tmp_path / "t", delimiter=",", header=1)
        assert (list(found), found.rows) == (names, len(rows)), text
        assert dict(found["c0"].frequent(99)) == collections.Counter(row[0].strip() for row in rows)


def numbers_in(spellings, separator="point"):
    plain = read_plain(Texts.of(spellings))
    if separator == "point":
        return NumberReading(plain.point_kinds, plain.first)
    return NumberReading(plain.comma_kinds, plain.second)


def hard_floats(rng):
    for _ in range(20_000):
        value = struct.unpack("d", rng.randbytes(8))[0]
        if value == value:
            yield repr(value)
        yield f"{rng.lognormvariate(0, 8):.{rng.randint(1, 22)}{rng.choice('ef')}}"
        yield f"{rng.randrange(10 ** rng.randint(1, 21))}e{rng.randint(-30, 30)}"
        # Halfway between two floats, and a last digit to either side.
        places = rng.randint(0, 3)
        half = (2 * rng.randrange(2**52, 2**53) + 1) * 5**places
        digits = str(half + rng.randint(-1, 1))
        yield f"{digits[: len(digits) - places]}.{digits[len(digits) - places :]}"
    yield from [
        "-0.0",
        "1e400",
        "1e-400",
        "4.9e-324",
        ".5",
        "5.",
        "0." + "0" * 400 + "1e401",
        "-inf",
    ]


@pytest.mark.parametrize("separator", ["point", "comma"])
def test_floats_are_rounded_as_python_rounds_them(separator):
    spellings = list(hard_floats(random.Random(0)))
    written = [each.replace(".", ",") if separator == "comma" else each for each in spellings]
    reading = numbers_in(written, separator)
    assert reading.valid.all()
    expected = np.array([float(each) for each in spellings])
    np.testing.assert_array_equal(reading.values(reading.valid).view("i8"), expected.view("i8"))


@pytest.mark.parametrize("low", [-(2**63), -5, 10**18, 2**63 - 5, 2**64 - 10])
def test_integers_are_exact_to_64_bits(low):
    integers = list(range(low, low + 10))
    reading = numbers_in([f"{n:,}" if n % 2 else str(n) for n in integers])
    assert reading.values(reading.valid).tolist() == integers


def test_iso_times_are_those_of_datetime():
    rng = random.Random(0)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    spellings = [
        f"{rng.choice([rng.randint(2, 9998), 1900, 2000, 2024]):04}-{rng.randint(0, 13):02}-"
        f"{rng.randint(0, 32):02}{rng.choice('T ')}{rng.randint(0, 24):02}:{rng.randint(0, 60):02}"
        + rng.choice(["", f":{rng.randint(0, 60):02}", f":07.{rng.randrange(10**6)}"])
        + rng.choice(["", "Z", "+01", "-0330", "+23:59", "+24:00", "x"])
        for _ in range(20_000)
    ]
    plain = read_plain(Texts.of(spellings))
    for text, kind, seconds, nanoseconds in zip(
        spellings, plain.time_kinds, plain.first, plain.second, strict=True
    ):
        try:
            time = datetime.datetime.fromisoformat(text)
        except ValueError:
            assert not kind, text
            continue
        if text[11:13] != "24":  # which later Pythons take for the next midnight
            since = datetime.timedelta(seconds=int(seconds), microseconds=int(nanoseconds) // 1000)
            assert kind and epoch + since == time.replace(tzinfo=time.tzinfo or datetime.UTC), text


CELLS = {
    "integers": lambda r: str(r.randint(-(10**12), 10**12)),
    "codes": lambda r: r.choice([f"{r.randint(0, 999):05}", "+7", str(2**63 + r.randint(0, 9))]),
    "floats": lambda r: r.choice([repr(r.gauss(0, 50)), "3", f"{r.random():.3e}", "inf"]),
    "three places": lambda r: f"{r.uniform(1, 99):.3f}",
    "european": lambda r: f"{r.uniform(0, 3000):,.{r.choice([0, 2])}f}".translate({44: 46, 46: 44}),
    "thousands": lambda r: f"{r.randint(0, 10**7):,}",
    "days": lambda r: f"2024-01-{r.randint(1, 31):02}",
    "times": lambda r: (
        f"2024-01-01T{r.randint(0, 23):02}:00:0{r.randint(0, 9)}.{r.randint(0, 99)}Z"
    ),
    "half words": lambda r: r.choice(["1.50", "1.5", "a", "b", "7"]),
}


@pytest.mark.parametrize(
    "options", [{}, {"by": "k"}, {"weights": "k"}, {"missing": [3, "1.50"]}], ids=str
)
@pytest.mark.parametrize("kind", CELLS)
def test_parsed_values_give_the_figures_that_a_tally_does(kind, options, isa, tmp_path):
    rng = random.Random(kind)
    cells = [rng.choices([CELLS[kind](rng), "NA", "?"], [20, 1, 1])[0] for _ in range(300)]
    rows = [
        f"{rng.randint(1, 3)}\t{rng.choice([cell, f' {cell} ', chr(34) + cell + chr(34)])}"
        for cell in cells
    ]
    (tmp_path / "t").write_text("\n".join(["k\tx", *rows]))
    tallied = ogive.describe(tmp_path / "t", **options).to_dict()
    for most in (0, 5):
        sizes = Sizes(most_spellings=most, block_bytes=2000, chunk_bytes=200)
        check_same_description(describe_with(sizes, tmp_path / "t", **options).to_dict(), tallied)


def test_a_columns_spellings_survive_until_its_type_is_settled(tmp_path):
    (tmp_path / "t").write_text("v\n" + "7\n" * 25_000 + "07\n" * 100 + "x\n" * 15_000)
    column = describe_with(Sizes(block_bytes=8000), tmp_path / "t")["v"]
    assert column.frequent() == [("7", 25_000), ("x", 15_000), ("07", 100)]
    assert column.frequent_error == 0


def test_many_long_spellings_keep_their_bound(isa, tmp_path):
    rng = np.random.default_rng(0)
    values = [f'the "value" {number}' for number in rng.zipf(1.1, 60_000).tolist()]
    with open(tmp_path / "t", "w", newline="") as file:
        csv.writer(file).writerows([["x", "n"], *([value, 1] for value in values)])
    truth = collections.Counter(values)
    for weights in (None, "n"):
        column = ogive.describe(tmp_path / "t", weights=weights)["x"]
        kept = dict(column.frequent(9999))
        assert kept.keys() <= truth.keys() and 0 < column.frequent_error <= len(values) / 4096
        assert all(
            0 <= n - kept.get(value, 0) <= column.frequent_error for value, n in truth.items()
        )


def test_a_csv_file_needs_no_heavy_library():
    code = (
        "import sys; from ogive.cli.commands import app; "
        "app(['describe', sys.argv[1]], standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code, FLIGHTS], capture_output=True, text=True)
    assert "4,000 rows" in done.stdout
    assert not {"pyarrow", "pydantic", "pandas", "chardet", "rich"} & set(done.stderr.split())
