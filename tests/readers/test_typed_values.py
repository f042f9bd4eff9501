"""The values of JSON and workbooks keep their types."""

import datetime
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from tests.helpers.command import assert_one_line, run
from tests.helpers.untidy import workbook


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, **options):
    Path("t").write_bytes(content.encode() if isinstance(content, str) else content)
    return ogive.describe("t", **options)


@pytest.mark.parametrize(
    "content",
    [
        "lr,n\n0.001,1\n1e-3,2\n1.5,3\n1.50,4\n",
        "lr;n\n0,001;1\n0,0010;2\n1,5;3\n1,50;4\n",
        "".join(f'{{"lr": {lr}, "n": 1}}\n' for lr in ("0.001", "1e-3", "1.5", "1.50")),
        workbook(s=[["lr", "n"], [0.001, 1], [0.001, 2], [1.5, 3], [1.5, 4]]),
    ],
    ids=["csv", "european", "json", "xlsx"],
)
@pytest.mark.parametrize("columns", [None, "n"])
def test_equal_numbers_share_a_group_with_a_plain_label(content, columns):
    groups = read(content, by="lr", columns=columns).groups
    assert {label: group.rows for label, group in groups.items()} == {"0.001": 2, "1.5": 2}


def test_codes_and_words_keep_their_spelling_as_labels():
    long = [str(10**22 + n) for n in (1, 2)]
    assert list(read("k,n\n" + ",1\n".join(["007", "7", *long, ""]), by="k").groups) == [
        "007",
        "7",
        *long,
    ]
    assert list(read(f'{{"k": {long[0]}}}\n{{"k": {long[1]}}}', by="k").groups) == long
    assert list(read("k,n\n1.0,1\n1,1\na,1\nb,1\n", by="k").groups) == ["1", "1.0", "a", "b"]


def test_a_workbooks_times_and_durations():
    rows = [
        ["at", "took"],
        [datetime.time(9, 30), datetime.timedelta(hours=30)],
        [datetime.time(17, 0, 1), datetime.timedelta(seconds=1.5)],
    ]
    found = read(workbook(s=rows))
    assert [found[name].type for name in found] == ["duration", "duration"] and not found.notes
    assert (found["at"].min, found["at"].max) == (
        np.timedelta64(570, "m"),
        np.timedelta64(61201, "s"),
    )
    assert (found["took"].min, found["took"].max) == (
        np.timedelta64(1500, "ms"),
        np.timedelta64(30, "h"),
    )


def test_thousands_that_a_spreadsheet_took_for_fractions_are_read_as_in_the_csv():
    expected = read("x;y\n1.922;1\n2.372,6;1\n517;1\n3.400;1\n7,5;1\n")["x"].sketch.entries()[0]
    for cells in ([1.922, "2.372,6", 517, 3.4, "7,5"], ["1.922", "2.372,6", 517, "3.400", "7,5"]):
        found = read(workbook(s=[["x"], *([cell] for cell in cells)]))
        assert found["x"].sketch.entries()[0].tolist() == expected.tolist()
    found = read(workbook(s=[["x"], [1.922], ["2.372,6"]]))
    assert found["x"].min == 1922 and "pass decimal=','" in found.notes[0]
    assert ogive.describe("t", decimal=",")["x"].min == 1.922


@pytest.mark.parametrize("others", [[0.125], [1.5, 2.25], [1234.5]])
def test_true_fractions_beside_such_text_stay_as_they_are(others):
    found = read(workbook(s=[["x"], [1.922], ["2.372,6"], *([each] for each in others)]))
    assert found["x"].sketch.entries()[0].tolist() == sorted([1.922, 2372.6, *others])


def test_the_first_stray_is_named_whatever_its_type():
    values = [1, 2.5, True, "x", 3, 4, 5, 6]
    found = read("\n".join(json.dumps({"v": value}) for value in values))
    assert (found["v"].count, found["v"].strays) == (6, 2)
    assert found.notes[0].endswith("the first is 'true' on line 3.")


def test_numbers_among_words_are_counted_as_they_are_written():
    found = read(json.dumps(["a", "b", "c", 7, 7, 7, 1.5, False]))["values"]
    assert dict(found.frequent()) == {"7": 3, "1.5": 1, "false": 1, "a": 1, "b": 1, "c": 1}


def test_columns_that_are_carried_to_codes_keep_their_types():
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5)
    columns = {
        "x": [1, 2],
        "flag": [True, None],
        "day": [moment.date(), "NA"],
        "moment": [moment.date(), moment],
        "at": [moment.time(), None],
        "took": [datetime.timedelta(hours=30), datetime.time(1)],
        "zip": ["12", "13"],
        "mixed": [1, "a"],
    }
    read(workbook(s=[list(columns), *map(list, zip(*columns.values(), strict=True))]))
    run("bins", "fit", "t", "--columns", "x", "-o", "bins.json")
    run("bins", "apply", "bins.json", "t", "-o", "coded")
    coded = pq.read_table("coded")
    assert coded["day"].type == pa.date32()
    assert coded.to_pydict() == columns | {
        "x": [0, 1],
        "day": [moment.date(), None],
        "moment": [datetime.datetime(2024, 1, 2), moment],
        "took": [datetime.timedelta(hours=30), datetime.timedelta(hours=1)],
        "mixed": ["1", "a"],
    }


def test_a_header_of_zero_is_refused_with_both_spellings_that_work():
    with pytest.raises(ValueError, match=r"header=1 .* header=False"):
        read("a\n1\n", header=0)
    assert_one_line(run("describe", "t", "--header", "0"), "--header 1", "--header none")
    assert (read("a\n1\n", header=1).rows, read("a\n1\n", header=False).rows) == (1, 2)


def test_a_note_spells_its_option_for_whoever_reads_it():
    found = read('x,y\n"1,234",a\n')
    assert found.notes[0].endswith("pass decimal=','.")
    assert "pass --decimal ','." in " ".join(run("describe", "t").stdout.split())
