"""Totals, footers and further lines of a header, and rows that only look like them."""

import gzip
import io
import zipfile

import pytest

from ogive.readers.options import Sizes
from tests.helpers.command import assert_one_line, run
from tests.helpers.requests import describe_with
from tests.helpers.untidy import workbook

SALES = "shop,units,sales\nA,1,10.5\nB,2,20\nC,3,30\nD,4,5\n"


def as_workbook(content):
    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    return workbook(s=[list(map(cell, line.split(","))) for line in content.splitlines()])


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", data)
    return buffer.getvalue()


@pytest.fixture(params=[str, as_workbook], ids=["text", "workbook"])
def read_any(request, read):
    return lambda content, **options: read(request.param(content), **options)


@pytest.mark.parametrize(
    "ending",
    [
        "Total,10,65.5",
        "Grand total:,10,65.5\n",
        ",10,65.5\n",
        ",,65.5\n",
        "\nGesamt,,$65.50\n",
        "All shops,10,16.375\n",
        "NULL,10,65.5\n",
        ",10,16.4\n",
        "Razem,10,65.5\nAverage,2.5,16.4\n",
        "Total,5,32.75\n",
        "Total,10,65.5\n" + ",,\n" * 9,
        "\nSource:,ONS\nLast updated:,2024-01-01\n",
        "Source: ONS\nRounded, and may, not, sum\n",
        "TOTAL,,66\n",
        "Total,10,65.5\n\nSource: the tills\n",
        "(4 rows)\n",
        "\n4 rows selected.",
        "Source: ONS, in 2024, table 3\nFigures are rounded\n",
        "* provisional,,\n",
        "Generated: yesterday\n",
        "\nUnaudited\n",
        "All figures are in thousands of euros\n",
    ],
)
@pytest.mark.parametrize("columns", [None, "shop"])
def test_totals_and_footers_are_left_out_with_a_note(read_any, ending, columns):
    found = read_any(SALES + ending, columns=columns)
    assert (found.rows, found["shop"].count, found["shop"].missing) == (4, 4, 0)
    assert any("keep_extra_rows=True" in note for note in found.notes)


@pytest.mark.parametrize(
    "last",
    [
        "Total,7,12",
        "E,10,65.5",
        ",7,12",
        ",10,12",
        ",11,66",
        "E",
        "E,5",
        "Star Wars: A New Hope,5,1",
        "*starred,5,1",
        "*NSYNC,,",
        "Dune: Part Three,,",
        "Saint Vincent and the Grenadines,,",
        "Copyright 2000,5,1",
        "Note: retry later,7,",
        "300 Records,5,1",
        "TotalEnergies,10,1",
        "All Nippon Airways,10,1",
        "#5,5,1",
    ],
)
def test_other_last_rows_are_data(read_any, last):
    assert read_any(SALES + last + "\n").rows == 5


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,10\n2,20\n3,30\n",
        "a,b\nx,1\n,2\n,3\n",
        "a,b\nx,0\ny,0\n,0\n",
        "a,b\nx,1\ny,0\n,1\n",
        "a,b\nx,y\nz,w\nNote: this,too\n",
        "a,b\nNote: x,1\nNote: y,2\nNote: z,5\n",
        "a\nred\ngreen\nNo colour could be seen\n",
    ],
)
def test_tables_that_end_by_chance_like_a_total(read_any, content):
    assert read_any(content).rows == 3


def test_an_option_keeps_them(read_any):
    assert read_any(SALES + "Total,10,65.5\n", keep_extra_rows=True)["units"].max == 10
    assert "labelled as a total, and was read as data" in read_any(SALES + "Total,7,12\n").notes[0]


@pytest.mark.parametrize(
    "content",
    [
        ",item,n\n0,a,10\n1,b,20\n2,Total,30\n",
        "item,n,unit\na,10,EUR\nb,20,EUR\n,30,EUR\n",
        "task,took\na,1:00:00\nb,2:30:00\nTotal,3:30:00\n",
        "k,amount\na,100\nb,-100\nTotal,0\n",
        "k,part\na,49%\nb,50%\nTotal,100%\n",
    ],
)
def test_other_tables_with_a_total(read_any, content):
    assert read_any(content).rows == 2


def test_a_total_is_found_whatever_types_are_given(read_any):
    assert read_any(SALES + "Total,10,65.5\n", types={"units": "text", "sales": "text"}).rows == 4


def test_a_total_above_thousands_of_bare_separators(tmp_path):
    (tmp_path / "t").write_text(SALES + "Total,10,65.5\n" + ",,\n" * 9000)
    assert describe_with(Sizes(), tmp_path / "t").rows == 4


def test_a_total_that_does_not_close_the_table_gets_a_note(read_any):
    found = read_any("region,n\nTotal,3\na,1\nb,2\n")
    assert found.rows == 3 and found.notes[0].startswith("Line 2 is labelled as a total")


@pytest.mark.parametrize(
    "content",
    [
        "name,n\n----,--\nAnn,1\nBob,2\n\n(2 rows affected)\n",
        " name | n \n------+---\n Ann  | 1\n Bob  | 2\n(2 rows)\n",
        "| name | n |\n|:-----|--:|\n| Ann | 1 |\n| Bob | 2 |\n",
        "+------+---+\n| name | n |\n+------+---+\n| Ann  | 1 |\n| Bob  | 2 |\n+------+---+\n",
        "Station:,Oslo\n\nname,n\nAnn,1\nBob,2\n",
        "Station,Oslo\n\nname,n\nAnn,1\nBob,2\n",
        "Account:,12345678\nPeriod:,Jan 2024\n\nname,n\nAnn,1\nBob,2\n",
    ],
)
def test_tables_as_programs_print_them(tmp_path, content):
    (tmp_path / "t").write_text(content)
    found = describe_with(Sizes(), tmp_path / "t")
    assert (list(found), found.rows, found["n"].mean) == (["name", "n"], 2, 1.5)


def test_a_total_with_decimal_commas(read):
    assert read("shop;sales\nA;1.000,5\nB;2,25\n;1.002,75\n").rows == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
@pytest.mark.parametrize(("last", "rows"), [(",1999000", 2000), (",1999009", 2000), (",5", 2001)])
def test_a_total_after_many_blocks(tmp_path, pack, last, rows):
    lines = ["id,n", *(f"r{n},{n}" for n in range(2000)), last, "(2000 rows)"]
    (tmp_path / "t").write_bytes(pack("\n".join(lines).encode()))
    assert describe_with(Sizes(block_bytes=999), tmp_path / "t").rows == rows


@pytest.mark.parametrize(("label", "rows"), [("Total", 200), ("", 201)])
def test_a_long_pipe_cannot_be_added_up_and_says_so(monkeypatch, label, rows):
    lines = ["id,n", *(f"r{n},{n}" for n in range(200)), f"{label},19900"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    found = describe_with(Sizes(block_bytes=99), "-")
    assert found.rows == rows and found.notes[0].startswith("Line 202 ")


def test_each_file_has_its_own_total(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(SALES + "Total,10,65.5\n")
    found = describe_with(Sizes(), tmp_path)
    assert found.rows == 8 and [note[len(str(tmp_path)) :][:4] for note in found.notes] == [
        "/a: ",
        "/b: ",
    ]


def test_no_comment_is_dropped_without_a_note(read):
    found = read("a,b\n1,2\n#fff\n3,4\n#5,6\n")
    assert found.rows == 3 and "from line 3 on" in found.notes[0]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (
            "name,team,,,\nann,red,a,b,c\nbob,blue,d,e,f\n",
            "name team column_3 column_4 column_5",
            2,
        ),
        ("name,team,remark\nann,red\nbob,blue\ncy,red\n", "name team remark", 3),
        ("Made by,Ann,,\na,b,c,d\nx,1,2,3\ny,4,5,6\n", "a b c d", 2),
        ("Made by:,Ann,,\na,b,c,d\nw,x,y,z\n", "a b c d", 1),
        ("sample,400,450,500\na,0.1,0.2,0.3\nb,0.2,0.3,0.4\n", "sample 400 450 500", 2),
        ("sample,400.5,401.5,402.5\na,1,2,3\nb,7,3,4\n", "sample 400.5 401.5 402.5", 2),
        ("400,450,500\n0.1,0.2,0.3\n0.2,0.3,0.4\n", "400 450 500", 2),
        ("a,2,3,4\nb,4,5,6\nc,7,8,9\n", "column_1 column_2 column_3 column_4", 3),
        ("a,7,8,9\nb,4,5,6\nc,1,2,3\n", "column_1 column_2 column_3 column_4", 3),
        ("site,mass,depth\n,kg,m\na,1,2\nb,3,4\n", "site mass depth", 2),
        ("site,mass,depth\ntext,kg,m\na,1,2\nb,3,4\n", "site mass depth", 2),
        ("site,mass\nname,[kg]\na,1\nb,3\n", "site mass", 2),
        ("Price,Close\nTicker,XYZ\nDate,\n2024-01-01,1.5\n2024-01-02,2\n", "Price Close", 2),
        ("site,mass\nz,absent\na,1\nb,3\n", "site mass", 3),
        ("site,mass,depth\nz,absent,absent\na,1,2\nb,3,4\n", "site mass depth", 3),
        ("site,mass,depth\nz,NA,-\na,1,2\nb,3,4\n", "site mass depth", 3),
        ("state,deaths,rate\nAlaska,Suppressed,Unreliable\na,1,2\nb,3,4\n", "state deaths rate", 3),
        ("name,first,second\nAnn,DNF,DNS\na,1,2\nb,3,4\n", "name first second", 3),
        ("site,x,y\nname,mm,mm\na,1,2\nb,3,4\n", "site x y", 2),
        ("YY,MM\n#yr,mo\n1,2\n3,4\n", "YY MM", 2),
        ("agency,site,flow\n5s,15s,14n\nUSGS,a,2\nUSGS,b,4\n", "agency site flow", 2),
        ("name,,\na,5,2\nb,2,3\n", "name column_2 column_3", 2),
        ("People,,,(thousands)\n,2022,2023,2024\nN,1,2,3\nS,4,5,6\n", "column_1 2022 2023 2024", 2),
        ("sample,400,450\na,0.1,0.2\nb,0.3,0.4\n", "sample 400 450", 2),
        ("sample,4000,3998,3996\na,0.1,0.2,0.3\nb,0.2,0.3,0.4\n", "sample 4000 3998 3996", 2),
        ("0,10,20\n0.1,10.2,20.3\n0.2,10.4,20.1\n", "column_1 column_2 column_3", 3),
        ("mass,depth\n<5,>9\n1,2\n3,4\n", "mass depth", 3),
    ],
)
def test_headers(read_any, content, names, rows):
    found = read_any(content)
    assert (list(found), found.rows) == (names.split(), rows)


def test_a_line_of_units_gets_a_note_and_an_option(read_any):
    content = "mass,depth\nkg,m\n1,2\n3,4\n"
    assert read_any(content).notes[0].startswith("Line 2 was skipped, as more of the header")
    assert read_any(content, keep_extra_rows=True)["mass"].strays == 1


@pytest.mark.parametrize("end", ["\n", ""])
def test_omitted_fields_are_missing(read, end):
    content = "id,v,comment\n1,10\n2,20,checked\n3\n4,40" + end
    found = read(content)
    assert [found[name].missing for name in found] == [0, 1, 3] and "line 2" in found.notes[0]
    assert read(content, skip_bad_rows=True).rows == 1


@pytest.mark.parametrize("rest", ["E,5", "E", "2024-01-05T10:3", "The Very Big Company of Am"])
def test_a_file_that_is_cut_off_is_an_error(read, rest):
    with pytest.raises(ValueError, match="cut off: line 6 has"):
        read(SALES + rest)


def test_short_rows_that_cannot_be_filled_up(read):
    with pytest.raises(ValueError, match="line 4 has 2 fields"):
        read("a  b  c\n1  2  3\n4  5  6\n7     9\n1  1  1\n", delimiter="space")
    names = ",".join(f"c{n}" for n in range(200))
    with pytest.raises(ValueError, match="line 2 has 2 fields"):
        read(names + "\n1,2\n3,4\n")


@pytest.mark.parametrize(
    ("header", "usual", "late", "names"),
    [
        ("day,mm,", "{},1,", "0,1,estimated", ["day", "mm", "column_3"]),
        ("day,mm,,", "{},1", "0,1,,estimated", ["day", "mm", "column_4"]),
        (",day,mm", ",{},1", "estimated,0,1", ["column_1", "day", "mm"]),
    ],
)
def test_a_late_value_in_an_unnamed_field_makes_a_column(read_any, header, usual, late, names):
    lines = [header, *map(usual.format, range(250))]
    assert list(read_any("\n".join([*lines, ""]))) == ["day", "mm"]
    found = read_any("\n".join([*lines, late, usual.format(9), ""]))
    (unnamed,) = set(names) - {"day", "mm"}
    assert list(found) == names and not found.notes
    assert (found[unnamed].frequent(), found[unnamed].missing) == ([("estimated", 1)], 251)


@pytest.mark.parametrize("padding", [1, 40, 5000])
@pytest.mark.parametrize(
    "content", ["x,y\n1,2\n3,4\n", "x,y\n1,2\n3,4", '{"y":2}\n{"y":4}\n', '[{"y":2},{"y":4}]']
)
def test_trailing_nuls_are_ignored(read, content, padding):
    found = read(content + "\0" * padding)
    assert (found.rows, found["y"].mean, found.notes) == (2, 3, [])


def test_rows_of_bare_separators(read, tmp_path):
    content = "a,b,c\n1,2,3\n,,\n\n4,5,6\n,,\n"
    assert read(content).rows == 2 and "keep_blank_rows=True" in read(content).notes[0]
    found = read(content, keep_blank_rows=True)
    assert (found.rows, found["a"].missing, found.notes) == (4, 2, [])
    assert "--keep-blank-rows counts" in run("describe", tmp_path / "t").stdout.replace("\n", " ")
    assert_one_line(run("describe", tmp_path / "t", "--type", "a"), "NAME=TYPE")


@pytest.mark.parametrize("end", ["\x1a", "\r\n\x1a"])
def test_the_end_of_a_dos_file_is_ignored(read, end):
    found = read("x,y\r\n1,2\r\n3,4" + end)
    assert (found.rows, found["y"].mean, found.notes) == (2, 3, [])
