"""Saved parts keep their votes, so they merge as their files would be read together."""

import pickle

import numpy as np
import pytest

import ogive
from tests.helpers.command import run
from tests.helpers.same_description import check_same_description


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_part(name, text, *options):
    with open(name, "w") as file:
        file.write(text)
    assert run("describe", name, "--save", f"{name}.ogive", *options).exit_code == 0
    return ogive.load(f"{name}.ogive")


def test_a_part_that_is_text_alone_joins_a_column_of_integers():
    saved_part("a", "x\n" + "".join(f"{n}\n" for n in range(1000)))
    assert saved_part("b", "x\n1\n?\n?\n")["x"].type == "text"
    assert run("merge", "a.ogive", "b.ogive", "--save", "both.ogive").exit_code == 0
    merged = ogive.load("both.ogive")
    column = merged["x"]
    assert (column.type, column.count, column.strays, column.max) == ("integer", 1001, 2, 999)
    check_same_description(
        merged.to_dict()["columns"], ogive.describe(["a", "b"]).to_dict()["columns"]
    )
    assert "2 cells that are not numbers" in merged.notes[0]


def test_a_later_part_settles_the_order_of_dates_and_the_labels_of_groups():
    first = saved_part("a", "day,n\n03/04/2024,1\n", "--by", "day")
    assert (first["day"].type, list(first.groups)) == ("text", ["03/04/2024"])
    both = first + saved_part("b", "day,n\n25/04/2024,2\n2024-04-03,5\n", "--by", "day")
    assert both["day"].min == np.datetime64("2024-04-03")
    assert "the day first, as in other files" in both.notes[0]
    assert {label: group["n"].max for label, group in both.groups.items()} == {
        "2024-04-03": 5,
        "2024-04-25": 2,
    }


def test_parts_that_each_settled_their_decimal_separator_keep_it():
    european = saved_part("a", "k;x\n1,5;1,5\n1,5;1.234\n2;2,25\n", "--by", "k")
    both = european + saved_part("b", "k,x\n1.50,1.234\n2,7.5\n", "--by", "k")
    assert both["x"].sketch.entries()[0].tolist() == [1.234, 1.5, 2.25, 7.5, 1234]
    assert {label: (group.rows, group["x"].max) for label, group in both.groups.items()} == {
        "1.5": (3, 1234),
        "2": (2, 7.5),
    }


@pytest.mark.parametrize("others", [0, 20_000])
def test_typed_numbers_that_prove_to_be_text_are_among_its_commonest_values(others):
    numbers = ogive.describe({"x": np.append(np.full(25_000, 7), np.arange(others) + 8)})
    column = (numbers + ogive.describe({"x": ["x"] * 23_000}))["x"]
    (first, sevens), (second, letters) = column.frequent(2)
    assert (column.type, first, second, letters) == ("text", "7", "x", 23_000)
    assert sevens <= 25_000 <= sevens + column.frequent_error <= 25_000 + others / 50


def test_a_group_and_a_column_can_be_stored_by_themselves():
    whole = saved_part("a", "k,x\na,1\na,2\na,?\nb,4\n", "--by", "k")
    group = ogive.from_bytes(whole.groups["a"].to_bytes())
    assert (group.by, group["x"].count, group["x"].strays) == (None, 2, 1)
    assert (group + whole.groups["b"])["x"].max == 4
    column = pickle.loads(pickle.dumps(whole["x"]))
    assert (column.name, column.count, column.strays, column.quantile(0.5)) == ("x", 3, 1, 2)
    assert pickle.loads(pickle.dumps(whole.groups))["b"].rows == 1
