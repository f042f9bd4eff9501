"""What ogive writes to a file does not give the rows away."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import ogive
from ogive.formats import container
from tests.helpers.command import run

RARE = "zq"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_people():
    """Every text that is in one row only has `RARE` in it, wherever a note might quote it."""
    lines = [f"{RARE} report", "", "email,team,age,seen,lot,city"]
    for row in range(900):
        age = f"{RARE}age" if row == 5 else 20 + row % 50
        seen = f"{RARE}day" if row == 6 else f"2024-01-{1 + row % 3:02}"
        city = f"{RARE.upper()} Town" if row == 7 else f"{RARE} town" if row == 8 else "Oslo"
        lines.append(f"{RARE}{row}@example.org,{'ab'[row % 2]},{age},{seen},{row}{RARE},{city}")
    Path("people.csv").write_text("\n".join([*lines, f"Source: {RARE} office", ""]))


@pytest.mark.parametrize("name", ["out.ogive", "out.html", "out.json", "out.csv", "out.md"])
@pytest.mark.parametrize("by", [[], ["--by", "team"], ["--by", "seen:day", "--exclude", "seen"]])
def test_no_file_spells_a_text_of_one_row(name, by):
    write_people()
    assert run("describe", "people.csv", "-o", name, *by).exit_code == 0
    written = Path(name).read_bytes()
    assert b"Oslo" in written
    assert not re.findall(f".{{0,30}}{RARE}.{{0,30}}".encode(), written, re.IGNORECASE)
    assert run("describe", "people.csv", "-o", name, "--keep-values", *by).exit_code == 0
    assert f"{RARE}0".encode() in Path(name).read_bytes()


def test_only_the_hundred_commonest_are_spelled_even_in_groups():
    words = [f"word{rank:03}" for rank in range(150) for _ in range(200 - rank)]
    found = ogive.describe({"word": words, "rare": [w >= "word100" for w in words]}, by="rare")
    spelled = set(re.findall(rb"word(\d+)", found.to_bytes()))
    assert sorted(map(int, spelled)) == list(range(100))
    assert b"word149" in found.to_bytes(keep_values=True)
    assert pickle.loads(pickle.dumps(found))["word"].frequent(150)[-1] == ("word149", 51)


def test_one_heavy_row_is_still_one_row():
    found = ogive.describe({"name": ["Ann", "Bob", "Bob"]}, weights=[5, 3, 3])
    assert b"Ann" not in found.to_bytes() and b"Bob" in found.to_bytes()


def saved(values):
    return ogive.from_bytes(ogive.describe({"x": values}).to_bytes())


def test_concealed_values_merge_with_each_other_and_with_their_spellings():
    days = [saved(["root", f"guest{day}", f"guest{day}"]) for day in range(3)]
    merged = days[0] + days[1] + days[2]
    (stand_in, count), second = merged["x"].frequent(2)
    assert stand_in.startswith("(concealed ") and count == 3 and second == ("guest0", 2)
    assert merged["x"].distinct == 4
    assert (merged + saved(["root", "root"]))["x"].frequent(1) == [("root", 5)]
    assert ogive.from_bytes(merged.to_bytes())["x"].frequent(1) == [(stand_in, 3)]


def test_concealed_values_compare():
    Path("a.csv").write_text("x\nann\nbob\n")
    Path("b.csv").write_text("x\nann\neve\n")
    assert run("describe", "a.csv", "-o", "a.ogive").exit_code == 0
    for other, distance in [("a.csv", 0), ("b.csv", 0.5)]:
        compared = json.loads(run("compare", "a.ogive", other, "--json").stdout)
        assert compared["columns"][0]["total_variation"] == distance


@pytest.mark.parametrize("keep_values", [False, True])
@pytest.mark.parametrize("rows", [20, 900])
def test_the_order_of_the_rows_leaves_no_trace(rows, keep_values):
    rng = np.random.default_rng(0)
    table = {
        "n": rng.permutation(rows),
        "day": rng.permutation(rows).astype("M8[D]"),
        "name": np.array([f"name{row}" for row in rng.permutation(rows)]),
        "team": np.arange(rows) % 3,
    }

    def fields(order):
        found = ogive.describe({name: each[order] for name, each in table.items()}, by="team")
        saved = container.unpack(found.to_bytes(keep_values=keep_values))[1]
        # Sums of floats depend on their order in the last places.
        return json.dumps(saved, default=lambda array: _rounded(array).tolist())

    assert fields(np.arange(rows)) == fields(np.arange(rows)[::-1])


def _rounded(array):
    return array.round(6) if array.dtype.kind == "f" else array.astype(str)


def test_an_ambiguous_cell_is_not_tied_to_its_line():
    Path("t.csv").write_text("price;day\n1,234;03.04.2024\n5,678;05.06.2024\n")
    found = ogive.describe("t.csv")
    assert "'1,234' on line 2" in found.notes[0]
    for each in (found, found + found):
        assert b"1,234" not in each.to_bytes() and b"03.04" not in each.to_bytes()
        loaded = ogive.from_bytes(each.to_bytes())
        assert (loaded["price"].min, loaded["day"].min) == (1.234, np.datetime64("2024-04-03"))
