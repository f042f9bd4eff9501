"""Cells that look like numbers and are not, and words that look like missing values."""

import collections
import json
import random

import numpy as np
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.command import run
from tests.helpers.requests import describe_with
from tests.helpers.untidy import workbook


def table(cells, name="x", beside="1"):
    return f"{name}\tother\n" + "".join(f"{cell}\t{beside}\n" for cell in cells)


def records(cells):
    return "".join(json.dumps({"x": cell}) + "\n" for cell in cells)


def counts(column):
    return dict(column.frequent(100))


@pytest.mark.parametrize(
    "cells",
    [
        "94110 02134 00501 02134",
        "1 2 007",
        "89440000000000000011 89440000000000000012",
        "240100 240101 24E901 240102",
        "240100 24E001 240102",
        "+4915112345678 +14155550123",
        "01 06 36 48",
        "042 250.00 401.9",
        "201 202 203 204 205 206 207a 207b c168",
    ],
)
def test_codes_stay_text(read, cells):
    found = read(table(cells.split()))
    assert counts(found["x"]) == collections.Counter(cells.split())
    assert "codes such as" in found.notes[0] and "types={'x': " in found.notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", "01 02 11 12"),
        ("x", "00 07 23 31"),
        ("minute", "00 05 45 59"),
        ("x", "0 10 200"),
        ("x", "07 150 3000"),
        ("x", "007.5 012.25"),
        ("x", "-007 5"),
        ("x", "1e6 10e3 100 1e+05 2E-3"),
        ("x", "25e10 0.5"),
        ("x", "100000000000000000000000 0.5"),
        ("x", "18446744073709551615 1"),
        ("x", "+5 -3 +120"),
    ],
)
def test_numbers_that_lose_nothing_stay_numbers(read, name, cells):
    found = read(table(cells.split(), name))
    values = [float(cell) for cell in cells.split()]
    assert (found[name].min, float(found[name].max), found.notes) == (min(values), max(values), [])


@pytest.mark.parametrize("code", ["00501", "24E901", "89440000000000000011"])
@pytest.mark.parametrize("most_spellings", [0, 300])
def test_one_code_among_many_parsed_integers_is_found(tmp_path, code, most_spellings):
    cells = [*range(10_000, 13_000), code, 12_345]
    (tmp_path / "t").write_text(table(cells))
    sizes = Sizes(most_spellings=most_spellings, chunk_bytes=500)
    assert describe_with(sizes, tmp_path / "t")["x"].frequent(1) == [("12345", 2)]


def test_a_few_letters_among_integers_are_strays(read):
    assert read(table([*range(10), "1O", "2O"]))["x"].strays == 2
    assert read(table([*range(400), "1O", "2O", "3O"]))["x"].strays == 3


def test_a_pair_with_a_zero_is_a_code_beside_larger_parsed_numbers(tmp_path):
    (tmp_path / "t").write_text(table(["01", 20, 48]))
    assert describe_with(Sizes(most_spellings=0), tmp_path / "t")["x"].type == "text"


def test_bins_leave_codes_alone_unless_they_were_fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t").write_text("zip,n\n00501,1\n94110,2\n")
    for options, zips in [((), ["00501", "94110"]), (("--type", "zip=integer"), [0, 1])]:
        assert run("bins", "fit", "t", "-o", "bins.json", *options).exit_code == 0
        assert run("bins", "apply", "bins.json", "t", "-o", "out.parquet").exit_code == 0
        assert pq.read_table("out.parquet").to_pydict() == {"zip": zips, "n": [0, 1]}


@pytest.mark.parametrize("columns", [None, "x"])
def test_commas_are_lists_where_decimals_have_points(read, columns):
    cells = ["12,7", "0,15", "9,10", "100,200"]
    found = read(table(cells, beside="30.5"), columns=columns)
    assert counts(found["x"]) == dict.fromkeys(cells, 1) and "lists" in found.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        table(["12,7", "0,15"], beside="3"),
        table(["12,7", "0,05"], beside="30.5"),
        table(["12,7 €", "0,15 €"], beside="30.5"),
        "x;latitude\n12,7;48.1372\n0,15;52.5\n",
    ],
)
def test_commas_that_are_decimal(read, content):
    assert read(content)["x"].max == 12.7


@pytest.mark.parametrize("write", [records, lambda cells: workbook(s=[["x"], *zip(cells)])])
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["3.10", "3.1", "3.9"], "text"),
        (["3.10", "3.9"], "text"),
        (["1", "1.0"], "text"),
        (["01", "1"], "text"),
        (["1e5", "100000"], "text"),
        (["9007199254740993", "1.5"], "text"),
        (["01", "12"], "integer"),
        (["007", "8"], "text"),
        (["1", "2", "3", "4+"], "text"),
        (["true", "false"], "text"),
        (["1", "20", "-3"], "integer"),
        (["1", "2.5", "0.125"], "float"),
        (["1.0", "2.25"], "float"),
        (["12.50", "7.00", "0.99"], "float"),
        ([1.5, 2, "3"], "float"),
        (["2024-01-31", "2024-02-01"], "datetime"),
    ],
)
def test_strings_are_text_unless_nothing_is_lost(read, write, cells, kind):
    found = read(write(cells))
    assert (found["x"].type, found["x"].count) == (kind, len(cells))
    if kind == "text":
        assert counts(found["x"]) == dict.fromkeys(cells, 1)
    elif kind != "datetime":
        assert found["x"].max == max(map(float, cells)) and "strings such as" in found.notes[0]


def test_a_string_beside_numbers_keeps_its_zero(read):
    assert counts(read(records(["3.10", 3.1]))["x"]) == {"3.10": 1, "3.1": 1}


@pytest.mark.parametrize("name", ["admin1", "sector"])
def test_names_that_only_contain_a_unit_of_time(read, name):
    assert read(table(["01", "48"], name))[name].type == "text"


def test_a_list_of_three_shows_that_the_others_are_lists(read):
    assert read(table(["12,7", "5", "1,2", "3,1,8"]))["x"].count == 4


def test_a_bare_na_is_missing_where_codes_are_quoted(read):
    found = read('"c","x"\n"US",1\nNA,2\n"NA",3\n"DE",4\n')["c"]
    assert (counts(found), found.missing) == ({"US": 1, "NA": 1, "DE": 1}, 1)


def test_many_strings_keep_their_spellings(tmp_path):
    (tmp_path / "t").write_text(records([f"{n}.5" for n in range(9000)] + ["3.10", "3.10", "3.1"]))
    assert ogive.describe(tmp_path / "t")["x"].frequent(1)[0][0] == "3.10"


def test_large_json_integers_are_not_called_strings(read):
    found = read(records([2**64 - 1, 1]))
    assert (found["x"].max, found.notes) == (2**64 - 1, [])


@pytest.mark.parametrize(
    ("cells", "beside", "values"),
    [
        ("NA NE NG NO", "1", "NA NE NG NO"),
        ("NA 9E UA", "1", "NA 9E UA"),
        ("NA Niger Norway", "1", "Niger Norway"),
        ("NA M F", "1", "M F"),
        ("NA YES NO", "1", "YES NO"),
        ('"NA" "null" Niger', "1", "NA null Niger"),
        ("Na Nan K NAN Null na", "1", "Na Nan K NAN Null na"),
        ("None - .. Mild", "1", "None - .. Mild"),
        ("N/A n/a #N/A null NULL NaN nan <NA> \\N red", "1", "red"),
    ],
)
def test_words_among_text(read, cells, beside, values):
    found = read(table(cells.split(), beside=beside), header=1)["x"]
    assert counts(found) == dict.fromkeys(values.split(), 1)
    assert (found.missing, found.strays) == (len(cells.split()) - len(values.split()), 0)


@pytest.mark.parametrize("columns", [None, "iso"])
def test_na_is_missing_among_codes_if_the_numbers_use_it(read, columns):
    found = read("iso,n\nNE,1\nNA,2\nNG,NA\n", columns=columns)
    assert (counts(found["iso"]), found["iso"].missing, found.notes) == ({"NE": 1, "NG": 1}, 1, [])


def test_na_among_codes_in_groups_and_merges(read):
    content = "iso,other,w\nNA,NE,2\nNE,NA,3\nNA,NA,4\n"
    found = read(content, by="iso", weights="w")
    assert list(found.groups) == ["NA", "NE"] and "missing='NA'" in found.notes[0]
    assert counts(found.groups["NA"]["other"]) == {"NE": 2, "NA": 4}
    assert list(read(content, by="iso", missing="NA").groups) == ["NE", None]
    saved = read("iso,n\nNA,1\nNA,2\n", header=1).to_bytes()
    merged = ogive.from_bytes(saved) + read("iso,n\nNE,1\n")
    assert counts(merged["iso"]) == {"NA": 2, "NE": 1}


@pytest.mark.parametrize("word", ["\\N", "None", "-", "..", "NA", '"NA"', "nA", "NULL"])
@pytest.mark.parametrize("value", ["1999", "2.5", "2024-01-31", "true"])
def test_words_among_values_are_missing_however_many(read, word, value):
    found = read(table([value] + [word] * 9), by="x")
    assert (found["x"].count, found["x"].missing, found["x"].strays) == (1, 9, 0)
    assert found["x"].type != "text" and list(found.groups) == [value, None] and not found.notes


def test_words_are_alike_whether_cells_are_tallied_or_parsed(tmp_path):
    rng = random.Random(5)
    cells = [rng.choice([rng.random(), rng.random(), "NA", "-", '"null"', ""]) for _ in range(5000)]
    (tmp_path / "t").write_text(table(cells))
    floats = [cell for cell in cells if isinstance(cell, float)]
    for most in (0, 300, 10_000):
        column = describe_with(Sizes(most_spellings=most, chunk_bytes=999), tmp_path / "t")["x"]
        assert (column.count, column.missing) == (len(floats), len(cells) - len(floats))
        assert column.mean == pytest.approx(np.mean(floats))
