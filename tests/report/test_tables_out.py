"""Descriptions as Arrow, CSV, Markdown and JSON, and what the files conceal."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt

import ogive
from tests.helpers.command import assert_one_line, run

ENDINGS = ["csv", "md", "json", "html"]


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = {
        "email": [f"secret{i}@example.org" for i in range(30)],
        "city": ["Oslo"] * 20 + ["Rome"] * 9 + ["OSLO"],
        "age": [*range(29), "secret age"],
        "team": ["a", "b"] * 15,
    }
    pd.DataFrame(table).to_csv("people.csv", index=False)


def test_arrow_holds_every_value_exactly():
    table = {
        "small": [1, 3],
        "large": [1, 2**53 + 1],
        "float": [-np.inf, 0.1],
        "time": np.array([0, 1], "M8[ns]"),
        "short": np.array([0, 1500], "m8[ms]"),
        "long": np.array([0, 2**60 + 1], "m8[ns]"),
        "text": ["a", "a"],
        "flag": [False, True],
    }
    description = ogive.describe(table)
    found = pa.table(description)
    assert found["name"].to_pylist() == list(table)
    assert found["max"].to_pylist() == [3, None, 0.1, None, 1.5, None, None, 1]
    assert found["max_text"].drop_null().to_pylist() == [
        "9007199254740993",
        "1970-01-01T00:00:00.000000001",
        "1152921504.606846977",
    ]
    assert found["finding"].to_pylist()[6] == "constant"
    assert found.schema == description.schema == ogive.describe({"x": [None]}).schema
    assert pl.DataFrame(description).to_arrow().to_pylist() == found.to_pylist()
    assert description.to_pandas([0.1])["p10"].tolist()[:3] == [1, 1, -np.inf]


def test_duckdb_takes_a_description():
    duckdb = pytest.importorskip("duckdb")
    connection = duckdb.connect().register("summary", ogive.describe({"x": [1, 2]}))
    assert connection.sql("select name, max from summary").fetchall() == [("x", 2)]


def test_a_description_is_described_as_a_table_and_saved_as_itself():
    description = ogive.describe({"x": [1, 2], "y": [3, 9]})
    assert ogive.describe(description)["max"].max == 9
    ogive.save(description, "saved")
    assert ogive.load("saved").to_dict() == description.to_dict()


def test_groups_follow_the_whole_table():
    description = ogive.describe({"g": ["a", None, "a"], "x": [1, 2, 3]}, by="g")
    assert pl.DataFrame(description).select("is_group", "by_g", "name", "rows", "max").rows() == [
        (False, None, "g", 3, None),
        (False, None, "x", 3, 3),
        (True, "a", "x", 2, 3),
        (True, None, "x", 1, 2),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\ta", "\ra", '=";=1"\n,'])
def test_text_in_csv_is_never_a_formula(text):
    pd.DataFrame({text: [text] * 2, "x": [-5, -5]}).to_parquet("t.parquet")
    run("t.parquet", "--by", text, "-o", "out.csv")
    first, second, group = csv.DictReader(io.StringIO(Path("out.csv").read_bytes().decode(), ""))
    assert first["name"] == first["frequent_value"] == group[f"by_{text}"] == "'" + text
    assert first["finding_message"].startswith("'")
    assert second["min"] == second["frequent_value"] == "-5"
    assert run("t.parquet", "--by", text, "-o", "out.csv").exit_code == 0


@pytest.mark.parametrize(
    "text",
    ["<b>a</b>", "[a](b)", "a|b\\|c", "*a* _b_ `c` ~~d~~", "# a", "1. a", "- a", "&lt;", "a_b"],
)
def test_text_in_markdown_is_never_markup(text):
    pd.DataFrame({text: [text] * 2}).to_parquet("t.parquet")
    shown = run("t.parquet", "--format", "markdown").stdout
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(shown)
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"}
    texts = [child.content for child in inline]
    assert texts[1].startswith(f"{text} is constant")
    assert text in texts and f"{text} (100%)" in texts


@pytest.mark.parametrize("form", ["table", "cards", "csv", "markdown", "json"])
def test_each_command_prints_each_format_with_every_value(form):
    shown = run("people.csv", "--format", form, "-o", "saved", "--keep-values").stdout
    assert "secret0" in shown and "email is unique" in shown
    assert run("show", "saved", "--format", form).stdout == shown
    assert run("merge", "saved", "--format", form).stdout == shown
    assert run("people.csv", "--format", form, "-o", "out.csv").stdout == shown


def test_two_formats_are_refused():
    assert_one_line(run("people.csv", "--json", "--format", "csv"), "--json and --format csv")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_replaces_only_its_own_kind(ending):
    path = Path(f"out.{ending.upper()}")
    for _ in range(2):
        assert run("people.csv", "-o", path).exit_code == 0
    run("people.csv", "-o", "saved")
    for other in (b"name,type,rows\n", b'{"rows": 3}', b"# Notes", Path("saved").read_bytes()):
        path.write_bytes(other)
        assert_one_line(run("people.csv", "-o", path), "--force")
        assert path.read_bytes() == other
    assert_one_line(run("merge", path, "saved", "-o", path, "--force"), "being read")


def test_the_ending_chooses_the_format():
    for ending, form in (("csv", "csv"), ("md", "markdown"), ("json", "json")):
        result = run("people.csv", "--format", form, "-o", f"out.{ending}", "--keep-values")
        assert Path(f"out.{ending}").read_text() == result.stdout
    assert list(json.loads(result.stdout)) == ["rows", "findings", "columns", "notes"]


@pytest.mark.parametrize("ending", [*ENDINGS, "ogive"])
@pytest.mark.parametrize("command", ["describe people.csv --by team", "show all", "merge all"])
def test_files_conceal_rare_text(command, ending):
    run("people.csv", "-o", "all", "--keep-values")
    path = Path(f"out.{ending}")
    assert "secret" in run(*command.split(), "-o", path).stdout
    written = path.read_bytes()
    assert b"secret" not in written and b"OSLO" not in written and b"Oslo" in written
    run(*command.split(), "-o", path, "--keep-values")
    assert b"secret0" in path.read_bytes() and b"OSLO" in path.read_bytes()


def test_a_column_that_is_all_concealed_says_so():
    for ending in [*ENDINGS, "ogive"]:
        run("people.csv", "-o", f"out.{ending}")
    assert pd.read_csv("out.csv")["frequent_concealed"].tolist() == [True, False, False, False]
    assert json.loads(Path("out.json").read_text())["columns"][0]["frequent"]["concealed"]
    shown = [Path(name).read_text() for name in ("out.md", "out.html")]
    shown += [run("show", "out.ogive", "--format", form).stdout for form in ("table", "cards")]
    shown.append(run("hist", "out.ogive", "email").stdout)
    assert [each.count("values concealed") for each in shown] == [1] * 5


def test_a_comparisons_page_conceals_rare_text_and_counts_it():
    pd.read_csv("people.csv").head(21).to_csv("fewer.csv", index=False)
    run("compare", "people.csv", "fewer.csv", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "secret" not in page and "OSLO" not in page and "values are concealed" in page
    assert ">9 / 1<" in page
    run("compare", "people.csv", "fewer.csv", "--html", "page.html", "--keep-values")
    assert "secret0" in Path("page.html").read_text()


def test_calibration_statistics_are_no_table():
    from ogive.calibration import Calibrator

    calibrator = Calibrator()
    calibrator.observe("x", np.float32([1, 2]))
    ogive.save(calibrator, "statistics")
    assert_one_line(run("show", "statistics", "--format", "csv"), "calibration statistics")
    assert_one_line(run("merge", "statistics", "-o", "out.csv"), "calibration statistics")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx", "out.csv.gz"])
def test_no_saved_result_takes_the_name_of_another_format(name):
    Path("t.csv").write_text("x\n1\n")
    assert_one_line(run("describe", "t.csv", "-o", name), "writes no", ".ogive")
    assert not Path(name).exists()
