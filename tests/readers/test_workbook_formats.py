"""Every format of workbook gives the same table, at a cost that follows its cells."""

import datetime
import io
import random
import re
import struct
import subprocess
import sys
import zipfile

import pytest
import xlwt
from python_calamine import CalamineWorkbook

import ogive
from tests.helpers.spreadsheets import (
    WRITERS,
    Sheet,
    cells_of,
    ods,
    record,
    wide,
    xls,
    xlsb,
    xlsx,
    zipped,
)
from tests.helpers.untidy import saved

every_format = pytest.mark.parametrize("write", WRITERS)
ROWS = [
    ["city", "n", "x", "day", "ok"],
    ["Zürich", 1, 1.5, datetime.date(2024, 1, 2), True],
    ["Nice", 2, None, datetime.datetime(2024, 3, 4, 12, 30), False],
    ["Nice", 300_000, -2.25, datetime.date(2024, 6, 1), True],
]
SMALL = cells_of([["a", "b"], *([n, 2 * n] for n in range(1, 10))])


@pytest.fixture
def read(tmp_path):
    def describe(content, **options):
        (tmp_path / "t").write_bytes(content)
        return ogive.describe(tmp_path / "t", **options)

    return describe


def corner(write):
    return (65_535, 255) if write is xls else (1_048_575, 16_383)


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(content, part, edit):
    parts = parts_of(content)
    return zipped(parts | {part: edit(parts[part])})


@every_format
def test_values_keep_their_types(read, write):
    content = write(s=Sheet(cells_of(ROWS)))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    direct = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [[None if cell == "" else cell for cell in row] for row in direct] == ROWS
    found = read(content)
    assert [found[name].type for name in found] == [
        "text",
        "integer",
        "float",
        "datetime",
        "boolean",
    ]
    assert found["city"].frequent() == [("Nice", 2), ("Zürich", 1)]
    assert (found["n"].max, found["x"].min, found["x"].missing) == (300_000, -2.25, 1)
    assert str(found["day"].quantile(0.5)) == "2024-03-04T12:30:00"


@every_format
def test_the_first_visible_sheet_is_read_unless_one_is_named(read, write):
    sheets = {name: Sheet(cells_of([[name], [1]]), (), name == "old") for name in ("old", "b", "é")}
    content = write(**sheets, empty=Sheet({}))
    found = read(content)
    assert list(found) == ["b"] and "can name 'é', 'empty'" in found.notes[0]
    assert list(read(content, sheet="é")) == ["é"] and list(read(content, sheet=1)) == ["old"]
    with pytest.raises(ValueError, match="the sheet 'empty' is empty"):
        read(content, sheet="empty")
    with pytest.raises(ValueError, match="for a workbook, see --sheet"):
        read(content, table="b")


@every_format
def test_merged_cells_fill_their_range(read, write):
    rows = [["team", "a", "b"], ["red", 1, 2], [None, 7, None], [None, 3, 4], [None, 5, 6]]
    found = read(write(s=Sheet(cells_of(rows), [(1, 0, 3, 0), (2, 1, 2, 2)])))
    assert (found["team"].frequent(), found["team"].missing) == ([("red", 3)], 1)
    assert (found["b"].count, found["b"].max) == (4, 7)


@every_format
def test_merged_titles_are_still_titles(read, write):
    rows = [["Report"], [], ["Sales", None, "Costs"], ["a", "b", "c", "d"], [1, 2, 3, 4]]
    found = read(write(s=Sheet(cells_of(rows), [(0, 0, 1, 3), (2, 0, 2, 1), (2, 2, 2, 3)])))
    assert (list(found), found.rows) == (["a", "b", "c", "d"], 1)
    assert "2 lines, from line 1 on, were skipped" in found.notes[0]


@every_format
def test_a_huge_merged_range_adds_no_cells(read, write):
    cells = cells_of([["n", "tag"], [1, "x"], [2], [3]])
    found = read(write(s=Sheet(cells, [(1, 1, *corner(write))])))
    assert (list(found), found.rows, found["tag"].frequent()) == (["n", "tag"], 3, [("x", 3)])


@every_format
def test_a_far_cell_keeps_its_line(read, write):
    row, column = corner(write)
    cells = SMALL | {(row, 1): "oops", (row - 1, 0): 50, (0, column): "far", (5, column): 7}
    found = read(write(s=Sheet(cells, [(row - 1, 0, row, 0)])))
    assert (list(found), found.rows, found["far"].max) == (["a", "b", "far"], 11, 7)
    assert (found["a"].count, found["a"].max) == (11, 50)
    assert f"line {row + 1}" in " ".join(found.notes).replace(",", "")


@every_format
def test_a_few_empty_columns_are_kept_however_far_down_the_table_is(read, write):
    for top in (0, 60_000):
        found = read(write(s=Sheet({(top + r, 100 + 2 * c): v for (r, c), v in SMALL.items()})))
        assert [found[name].count for name in found] == [9, 0, 9]


@every_format
def test_gaps_in_a_lone_column_are_missing(read, write):
    found = read(write(s=Sheet({(0, 200): "x", (1, 200): 1, (2000, 200): 2})))
    assert (found["x"].count, found["x"].missing) == (2, 1998)


def test_far_cells_take_no_memory(tmp_path):
    paths = []
    for write in WRITERS:
        far = Sheet(SMALL | {(65_535, 255 if write is xls else 1400): 1})
        paths.append(tmp_path / write.__name__)
        paths[-1].write_bytes(write(a=far, b=Sheet(SMALL | {corner(write): 1})))
    code = (
        "import sys, resource, ogive\n"
        "peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss\n"
        "ogive.describe({'x': [1]}); before = peak()\n"
        "print(*(ogive.describe(p, sheet=s).rows for p in sys.argv[1:] for s in 'ab'))\n"
        "print((peak() - before) * (1 if sys.platform == 'darwin' else 1024))"
    )
    *rows, grown = subprocess.check_output([sys.executable, "-c", code, *paths]).split()
    assert rows == [b"10"] * 8 and int(grown) < 100e6


@pytest.mark.parametrize("write", [xlsx, xlsb, ods])
def test_a_sheet_that_cannot_be_made_compact_is_refused_alone(read, write):
    content = write(s=Sheet({(n, n): n for n in range(2100)}), t=Sheet(SMALL))
    with pytest.raises(ValueError, match="2,100 rows by 2,100 columns, and only 2,100 cells"):
        read(content)
    assert read(content, sheet="t").rows == 9


@pytest.mark.parametrize(
    "edit",
    [
        lambda xml: re.sub(rb'<c r="[AB]\d+"', b"<c", xml),
        lambda xml: re.sub(rb'<c r="(\w+)"([^>]*)', rb"<c\2 r = '\1'", xml),
        lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: xml.replace(b"<sheetData>", b'<sheetData><!-- <c r="Z9"> -->'),
    ],
    ids=["no references", "odd references", "prefixes", "comment"],
)
def test_xlsx_in_other_spellings(read, edit):
    content = xlsx(s=Sheet(SMALL | {(1_000_000, 0): 99, (0, 16_000): "far"}))
    found = read(edited(content, "xl/worksheets/sheet1.xml", edit))
    assert (list(found), found.rows, found["a"].max) == (["a", "b", "far"], 10, 99)


def test_xlsb_cells_of_rarer_kinds(read):
    short_float = record(16, struct.pack("<Id", 0, 2.5))
    rich_string = record(62, struct.pack("<IIB", 2, 0, 0) + wide("rich"))
    integer_date = record(2, struct.pack("<III", 3, 1, 45_000 << 2 | 2))
    rows = [["a", "b", "c", "d"], [1, short_float, rich_string, integer_date]]
    found = read(xlsb(s=Sheet(cells_of(rows))))
    assert (found["b"].max, found["c"].frequent()) == (2.5, [("rich", 1)])
    assert str(found["d"].max) == "2023-03-15"


def test_a_large_xls_file_with_formulas_and_many_strings(read):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for column, name in enumerate(["word", "n", "m", "formula"]):
        sheet.write(0, column, name)
    for row in range(1, 3001):
        for column, value in enumerate([f"wörd {row % 2500}", row, -row, xlwt.Formula("1+1")]):
            sheet.write(row, column, value)
    found = read(saved(book.save))
    assert (found["n"].mean, found["m"].min, found["formula"].count) == (1500.5, -3000, 0)
    assert found["word"].count == 3000


def ods_of(rows):
    content = ods(s=Sheet({(0, 0): "a", (0, 1): "b"}))
    end = b"</table:table>"
    return edited(content, "content.xml", lambda xml: xml.replace(end, rows.encode() + end))


def test_ods_repeats_times_and_marked_up_text(read):
    content = ods_of(
        '<table:table-row table:number-rows-repeated="3">'
        '<table:table-cell office:value-type="time" office:time-value="PT36H30M00S"/>'
        '<table:table-cell office:value-type="string">'
        "<office:annotation><text:p>aside</text:p></office:annotation>"
        '<text:p>a<text:s text:c="2"/><text:span>b</text:span>c</text:p><text:p>d</text:p>'
        '</table:table-cell><table:table-cell table:number-columns-repeated="16000"/>'
        '</table:table-row><table:table-row table:number-rows-repeated="1048000">'
        '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
    )
    found = read(content)
    assert found["a"].max == datetime.timedelta(hours=36.5)
    assert (found.rows, found["b"].frequent()) == (3, [("a  bc\nd", 3)])


def test_an_ods_value_that_is_repeated_too_often_is_refused(read):
    content = ods_of(
        '<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value="1" '
        'office:value-type="float" table:number-columns-repeated="16000"/></table:table-row>'
    )
    with pytest.raises(ValueError, match="the limit is 100,000,000 cells"):
        read(content)


def renamed_stream(name):
    """A compound file whose one stream has this name."""
    old = "Workbook".encode("utf-16-le").ljust(64, b"\0")
    return xls(s=Sheet(SMALL)).replace(old, name.encode("utf-16-le").ljust(64, b"\0"))


def test_passwords_and_other_office_files_are_named(read):
    interface_header = b"\xe1\x00\x02\x00\xb0\x04"
    locked_xls = xls(s=Sheet(SMALL)).replace(interface_header, b"\x2f\x00\x02\x00\x01\x00")
    locked_ods = edited(
        ods(s=Sheet(SMALL)),
        "META-INF/manifest.xml",
        lambda xml: xml.replace(b"/>", b"><manifest:encryption-data/></manifest:file-entry>", 1),
    )
    for content in (locked_xls, locked_ods, renamed_stream("EncryptedPackage")):
        with pytest.raises(ValueError, match="the workbook has a password"):
            read(content)
    with pytest.raises(ValueError, match="this is a Word document"):
        read(renamed_stream("WordDocument"))


@every_format
def test_a_truncated_workbook_is_an_error(read, write):
    content = write(s=Sheet(SMALL))
    for size in range(8, len(content) - 512, len(content) // 20):
        with pytest.raises(ValueError, match="cut short"):
            read(content[:size])


@pytest.mark.parametrize("write", [xlsx, xlsb, ods])
def test_a_sheet_that_is_cut_short_in_a_sound_archive_is_an_error(read, write):
    content = write(s=Sheet(SMALL))
    part = next(name for name in parts_of(content) if re.search("sheet1|content.xml", name))
    with pytest.raises(ValueError, match="the workbook cannot be read"):
        read(edited(content, part, lambda data: data[: -len(data) // 4]))


@every_format
def test_damage_is_one_line_and_no_panic(read, write, capfd):
    rng = random.Random(0)
    content = write(s=Sheet(cells_of(ROWS), [(1, 0, 2, 0)]))
    places = [place for place, byte in enumerate(content) if byte not in (0, 32, 255)]
    refused = 0
    for _ in range(100):
        damaged = bytearray(content)
        for place in rng.sample(places, 3):
            damaged[place] = rng.choice([0, 255, rng.randrange(256)])
        try:
            read(damaged, threads=1)
        except ValueError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused > 10 and not capfd.readouterr().err
