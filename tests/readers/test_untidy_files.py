"""One small table in every form that people save it in, and what is said when a file is unclear."""

import csv
import gzip
import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save as safetensors_bytes

import ogive
from ogive.cli.commands import app
from tests.helpers.untidy import (
    CLEAN,
    FORMS,
    FRAME,
    LINES,
    NAMES,
    NOTED,
    RECORDS,
    grouped,
    saved,
    workbook,
)


def figures(description):
    """Without the last bits of the moments, which depend on the blocks."""
    found = description.to_dict()
    for column in found["columns"]:
        column |= {k: f"{v:.10g}" for k in ("mean", "std") if isinstance(v := column.get(k), float)}
    return found["rows"], found["columns"]


def test_the_clean_file_is_the_table(read):
    found = read(CLEAN)
    assert [found[name].type for name in found] == ["text", "float", "integer", "datetime"]
    assert figures(found) == figures(ogive.describe(pa.Table.from_pylist(RECORDS)))
    assert found["price"].mean == FRAME.price.mean() and found["city"].frequent(1) == [("Nice", 2)]


@pytest.mark.parametrize("form", [*FORMS, *NOTED])
def test_every_form_gives_the_same_result(read, form):
    content, note = NOTED.get(form) or (FORMS[form], None)
    found = read(content)
    assert figures(found) == figures(read(CLEAN))
    assert any(note in each for each in found.to_dict()["notes"]) if note else not found.notes


@pytest.mark.parametrize("form", ["euros", "utf-16", "JSON array", "xlsx", "dates %d/%m/%Y"])
def test_every_command_has_the_one_reader(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    results = []
    for content in (CLEAN, FORMS[form]):
        outputs = []
        for command in (
            "bins fit -o b.json --columns price,units,day",
            "bins apply b.json -o codes.parquet",
            "hist - price --bins 3",
            "describe --by city --weights units --missing=-3 --columns price",
        ):
            outputs.append(CliRunner().invoke(app, command.split(), input=content))
        assert [each.exit_code for each in outputs] == [0, 0, 0, 1]
        assert "column 'units': weights" in outputs[-1].stderr
        results.append(([each.stdout for each in outputs], pq.read_table("codes.parquet")))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("content", "option", "guessed", "options", "settled"),
    [
        ('x,y\n"1,234",a\n"5,678",b\n', "--decimal ','", 5678, {"decimal": ","}, 5.678),
        ("x;y\n1,234;a\n", "--decimal '.'", 1.234, {"decimal": "."}, 1234),
        ("x;y\n1.234;a\n", "--decimal ','", 1.234, {"decimal": ","}, 1234),
        ("x;y\n1.234;a\n999;b\n", "--decimal '.'", 1234, {"decimal": "."}, 999),
        ("x\ty\n1,234\t0,5\n", "as in other columns", 1.234, {"decimal": "."}, 1234),
        ("x\n03/04/2024\n", "--date-format", None, {"date_format": "mdy"}, "2024-03-04"),
        ("x\n03.04.2024\n", "--date-format", "2024-04-03", {"date_format": "mdy"}, "2024-03-04"),
        ("x\n24/03/04\n", "--date-format", "2024-03-04", {"date_format": "%d/%m/%y"}, "2004-03-24"),
        ("x\n1,5\n2,25\n", "--delimiter", 2.25, {"delimiter": ",", "header": False}, 2),
        ("1,5\n2,25\n", "--delimiter", 2, {"decimal": ","}, 2.25),
        ("net sum\n1 234\n2 345\n", "--delimiter", 2, {"delimiter": "none"}, 2345),
        ("x\ty\n1.200\t0,5\n", "--decimal", 1200, {"decimal": "."}, 1.2),
        (
            "x\n01/02/2024 09:00\n",
            "--date-format",
            None,
            {"date_format": "%m/%d/%Y"},
            "2024-01-02T09:00:00",
        ),
        ("nan,a\n1,b\n", "--header 1", 1, {"header": True}, 1),
        ("2019,2020\n1,2\n", "--header 1", 2019, {"header": 1}, 1),
        ("3,ann\n1,bob\n", "--header 1", 3, {"header": True}, 1),
        ("2019,name\n1,bob\n", "--header none", 1, {"header": False}, 2019),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    read, content, option, guessed, options, settled
):
    unsure, sure = read(content).to_dict(), read(content, **options).to_dict()
    assert option in " ".join(unsure["notes"]) and option not in " ".join(sure["notes"])
    assert [each["columns"][0].get("max") for each in (unsure, sure)] == [guessed, settled]


@pytest.mark.parametrize(
    ("early", "late", "delimiter", "least"),
    [
        ("1,234", "1234,5", "\t", 1.234),
        ("1,234", "1,234.5", "\t", 1234),
        ("1.234", "2.000,5", ";", 1234),
        ("03/04/2024", "13/04/2024", ",", "2024-04-03"),
        ("03/04/2024", "04/13/2024", ",", "2024-03-04"),
    ],
)
def test_the_rest_of_the_column_settles_it(read, early, late, delimiter, least):
    found = read("".join(f"{x}{delimiter}{x[0]}\n" for x in ["x", *[early] * 60, late])).to_dict()
    assert (found["columns"][0]["min"], found["columns"][0]["count"]) == (least, 61)
    assert not found["notes"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stray_is_counted_and_reported_with_its_line(read, end):
    lines = ["# note", "x,y", *['1,"two', 'lines"', ""] * 30, "n.a.,b", "2,c", "#DIV/0!,d", ",e"]
    found = read(end.join(lines))
    assert (found["x"].type, found["x"].count, found["x"].strays, found["x"].missing) == (
        "integer",
        31,
        2,
        1,
    )
    assert (
        "2 cells that are not numbers" in found.notes[1] and "'n.a.' on line 93" in found.notes[1]
    )
    assert read(end.join(lines), missing=["N.A.", "#DIV/0!"]).notes == found.notes[:1]


@pytest.mark.parametrize("bad", ["3,4,5", "#tag,4,5"])
def test_a_long_row_is_reported_with_its_line(read, bad):
    content = "a,b\n" + '1,"x\ny"\n' * 40 + f"{bad}\n1,z\n"
    with pytest.raises(ValueError, match=r"line 82 has 3 fields, but the first has 2.*--skip-bad"):
        read(content)
    found = read(content, skip_bad_rows=True)
    assert found.rows == 41 and found.notes == ["Short or long rows were skipped: 1, from line 82."]


def test_a_late_byte_that_is_not_utf8(read):
    content = ("a,b\n" + "1,x\n" * 99 + "2,é\n").encode("cp1252")
    assert read(content)["b"].frequent()[1] == ("é", 1)
    assert read(content, encoding="cp1251")["b"].frequent()[1] == ("й", 1)
    with pytest.raises(ValueError, match="is not utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "options", "names", "rows"),
    [
        ("4\n5\n", {}, ["column_1"], 2),
        ("My numbers\n\nx\n4\n\n5\n", {}, ["x"], 3),
        ("# a b\n1 2\n3 4\n", {}, ["a", "b"], 2),
        ("100 200\n300 400\n", {}, ["column_1", "column_2"], 2),
        ("first name\nAnn Lee\nBo Ek\n", {}, ["first name"], 2),
        ("start time\n2020-01-01 10:00\n2020-01-02 11:00\n", {}, ["start time"], 2),
        ("unit price  sold\n1.5         3\n2.5         4\n", {}, ["unit price", "sold"], 2),
        ("weight, kg;height, m\n1,5;2,5\n", {}, ["weight, kg", "height, m"], 1),
        (
            "Name;Ort;Preis, EUR\nApfel;Ulm;2,5\nBirne;Ulm;4,5\n",
            {},
            ["Name", "Ort", "Preis, EUR"],
            2,
        ),
        ("Unit price\n0,50 €\n1,50 €\n", {}, ["Unit price"], 2),
        ("first name  age\nJohn Smith  1\nAl Gore     2\n", {}, ["first name", "age"], 2),
        ("# of rooms,city\nNA,Paris\n3,Rome\n", {}, ["# of rooms", "city"], 2),
        ("# name,city\nbob,Paris\nal,Rome\n", {}, ["name", "city"], 2),
        ("# a b\n" * 300 + "a,b\n1,2\n", {}, ["a", "b"], 1),
        ('"a" "b"\n"1" 1.5 2\n"2" 2.5 3\n"3" 3.5 4\n', {}, ["column_1", "a", "b"], 3),
        ("country,2019,2020\nx,2000,6\n", {}, ["country", "2019", "2020"], 1),
        ("name,10%,50%\nx,1,2\n", {}, ["name", "10%", "50%"], 1),
        ("true\nfalse\n", {}, ["column_1"], 2),
        ("bob,\nal,3\nkim,4\n", {"header": False}, ["column_1", "column_2"], 3),
        ("sep=:\nTitle\na:b\n1:2\n", {"header": 3}, ["a", "b"], 1),
        (FRAME.to_json(orient="index", date_format="iso"), {}, NAMES, 5),
        (FRAME.to_json(orient="split", date_format="iso"), {}, NAMES, 5),
        (workbook(s=[["x"], [1], [], [3]]), {}, ["x"], 3),
        ("#,name\n1,a\n", {}, ["#", "name"], 1),
        ("a:b\nx:y\na:b\n1:2\n", {"header": 3, "delimiter": ":"}, ["a", "b"], 1),
        ("[1, 2.5, null]", {}, ["values"], 3),
        ("[1, 2]\n[3, 4]\n", {}, ["column_1", "column_2"], 2),
        ('{"a": null}\n{"a": {"b": 1}, "c": [1]}\n', {}, ["a.b", "c"], 2),
        (NOTED["sheets"][0], {"sheet": "b"}, ["x"], 0),
        (NOTED["sheets"][0], {"sheet": 1, "header": 3}, NAMES, 5),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_layouts(read, content, options, names, rows):
    found = read(content, **options)
    assert (list(found), found.rows) == (names, rows)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1/31/2024 12:05 AM", "2024-01-31T00:05:00"),
        ("31.01.2024, 1:05:09,25 pm", "2024-01-31T13:05:09.250000"),
        ("Wed, 31 Jan 2024 23:30:00 -0130", "2024-02-01T01:00:00"),
        ("31/Jan/2024:10:00:00 +0000", "2024-01-31T10:00:00"),
        ("September 1st, 2024", "2024-09-01"),
        ("2024-01-31 10:00:00.123456789 UTC", "2024-01-31T10:00:00.123456789"),
        ("30/02/2024", None),
        ("1.2.10", None),
        ("12,34,567.5", 1234567.5),
        ("1,2,3", None),
        ("192.168.100.200", None),
        ("18 446 744 073 709 551 615", 2**64 - 1),
        (" True ", 1),
    ],
)
def test_spellings(read, cell, expected):
    assert read(f"x\ty\n{cell}\ta\n").to_dict()["columns"][0].get("max") == expected


def test_a_date_format_of_digits(read):
    assert str(read("x,y\n20240131,5\n", date_format="%Y%m%d")["x"].max) == "2024-01-31"


def test_cells_that_could_be_misread_in_silence(read):
    assert read("x,y\n-999.0,a\n1.5,b\n", missing=-999)["x"].min == 1.5
    assert read("d,n\n20240101,199911\n", date_format="%Y%m%d")["n"].type == "integer"
    assert "line 302" in read("x\n" + "1\n" * 300 + "1,2\n").notes[0]
    assert not read("a;b\n" + "1,5;x\n" * 50 + "2;x\ninf;x\n2;x\n")["a"].strays
    assert read('{"x": 1.234}\n{"x": "1,5"}\n{"x": "2,5"}\n')["x"].max == 2.5


def test_weights_are_never_guessed_to_be_thousands(read):
    assert read("x\tw\n1\t1.250\n2\t2.500\n", weights="w")["x"].sketch.total_weight == 3.75
    with pytest.raises(ValueError, match=r"'1,250' on line 2 is ambiguous; pass --decimal"):
        read("x\tw\n1\t1,250\n", weights="w")


def test_options_that_a_format_has_no_use_for_are_pointed_out(read):
    assert "do not apply" in read(FORMS["Parquet decimals and dictionaries"], decimal=",").notes[0]


def test_numbers_that_a_file_typed_ignore_the_decimal_option(read):
    for content in ('[{"x": 1.234}, {"x": "2,5"}]', workbook(s=[["x"], [1.234], ["2,5"]])):
        assert read(content, decimal=",")["x"].quantile([0, 1]).tolist() == [1.234, 2.5]


def test_safetensors(read):
    every = np.arange(256, dtype="u1")
    tensors = {"w": np.float32([[1, 2], [3, 4]]), "n": np.int64(7)[None], "half": np.float16([0.5])}
    tensors |= {"brain": np.float32([1.5, -2]).astype(ml_dtypes.bfloat16)}
    tensors |= {
        name: every.view(getattr(ml_dtypes, name)) for name in ("float8_e4m3fn", "float8_e5m2")
    }
    found = read(safetensors_bytes(tensors, {"format": "np"}))
    assert set(found) == set(tensors) and found.rows == 256
    for name, tensor in tensors.items():
        known = np.sort([x for x in tensor.astype("f8").ravel() if x == x])
        assert (
            found[name].quantile((np.arange(known.size) + 0.5) / known.size).tolist()
            == known.tolist()
        )


def test_nested_and_zoned_parquet_columns(read):
    table = pa.table(
        {
            "at": [{"x": 1.5, "tags": ["a", "b"]}, None, {"x": 4, "tags": ["b"]}],
            "scores": [[1, 2], None, [9]],
            "when": pa.array([0, 60, None], pa.timestamp("ms", "Asia/Tokyo")),
            "w": [1, 1, 5],
        }
    )
    found = read(saved(lambda buffer: pq.write_table(table, buffer)), weights="w", by="w")
    assert (found["at.x"].max, found["at.x"].missing, found["scores[]"].mean) == (4, 1, 48 / 7)
    assert found["at.tags[]"].frequent() == [("b", 6), ("a", 1)] and "UTC" in found.notes[0]
    assert found.groups["1"]["scores[]"].max == 2 and found.groups["1"].rows == 2


def test_a_partitioned_folder(tmp_path):
    table = pa.Table.from_pylist(RECORDS)
    pq.write_to_dataset(table, tmp_path, partition_cols=["city", "units"])
    (tmp_path / "_SUCCESS").touch()
    found = ogive.describe(tmp_path, columns=NAMES, by="city")
    assert figures(found) == figures(ogive.describe(table)) and found.groups["Nice"].rows == 2


def test_ten_thousand_columns(tmp_path):
    matrix = np.random.default_rng(0).integers(2, 99, (3, 10_000))
    pd.DataFrame(matrix).add_prefix("a long name ").to_csv(tmp_path / "t", index=False, sep=";")
    found = ogive.describe(tmp_path / "t")
    assert [found[name].max for name in found] == matrix.max(axis=0).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n\n", "the file is empty"),
        (",,\n,,\n", "the file is empty"),
        (bytes(range(1, 256)) * 9, "not a CSV file"),
        (CLEAN.encode("utf-16")[:-1], "cut short"),
        (LINES[:-9], "the JSON is .* on line 5"),
        (json.dumps(RECORDS, default=str)[:-1], "cut short"),
        ('{"a": 1}\n{"a": oops}\n', "not valid on line 2"),
        ("[]", "no values"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than 64 deep"),
        ("[" * 200_000, "nested more than 64 deep"),
        ("a," * 100_001 + "a\n", "100,002 columns, and the limit is 100,000"),
        (FORMS["xlsx"][:-99], "zip"),
        (safetensors_bytes({"w": np.ones(9)})[:-1], "truncated"),
        (gzip.compress(FORMS["gzip"]), "compressed twice"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_one_clear_line(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(ValueError, match=f"^[^\n]*/t: [^\n]*{message}[^\n]*$"):
        ogive.describe(tmp_path / "t")


def test_a_workbook_that_unpacks_too_far(read):
    content = io.BytesIO(FORMS["xlsx"])
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("xl/more.xml", "")
        archive.getinfo("xl/more.xml").file_size = 2_000_000_000
    with pytest.raises(ValueError, match=r"the workbook unpacks to 2\.0 GB"):
        read(content.getvalue())


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "::"},
        {"decimal": ";"},
        {"encoding": "hex"},
        {"date_format": "iso"},
        {"header": 99},
    ],
    ids=str,
)
def test_bad_options(read, options):
    with pytest.raises(ValueError, match=next(iter(options)).replace("_", " ")):
        read(CLEAN, **options)


@given(
    rows=st.lists(
        st.tuples(st.integers(-(10**9), 10**9), st.text('ab ,;|"\t\n', max_size=6)), min_size=2
    ),
    delimiter=st.sampled_from(",;\t|"),
    separators=st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ",")]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Report\n\n", "# a, b; c\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_dialect_gives_back_its_numbers(
    read, rows, delimiter, separators, end, title, encoding
):
    out = io.StringIO()
    cells = [[grouped(*separators)(n / 100), f"é{word}", n] for n, word in rows]
    csv.writer(out, delimiter=delimiter, lineterminator="\r\n").writerows(
        [["x", "word", "n"], *cells]
    )
    found = read((title + out.getvalue().replace("\r\n", end)).encode(encoding), threads=1)
    assert list(found) == ["x", "word", "n"] and found.rows == found["x"].count == len(rows)
    assert (found["x"].min, found["x"].max) == (min(rows)[0] / 100, max(rows)[0] / 100)


@pytest.mark.parametrize("above", ["```json\n", "// exported\n", "# a\n# b\n", "/* a\nb */ "])
@pytest.mark.parametrize("text", ['[\n {\n  "x": 1\n }\n]\n', '{"x": 1}\n{"x": 2}\n'])
def test_json_after_a_comment_is_still_json(above, text, tmp_path):
    (tmp_path / "table.json").write_text(above + text + ("```\n" if "`" in above else ""))
    found = ogive.describe(tmp_path / "table.json")
    assert (list(found), found.rows, found["x"].min) == (["x"], text.count("x"), 1)
    assert "skipped, from line 1 on" in found.notes[0]
