"""Folders as they are found: with empty parts, documentation and `key=value` names."""

import datetime
import gzip
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.arrow_tables import ArrowLayout
from ogive.readers.paths import expand
from tests.helpers.command import assert_one_line, run


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def write_workbook(table, path):
    book = openpyxl.Workbook()
    for row in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "csv": pyarrow.csv.write_csv,
    "jsonl": lambda table, path: path.write_text("\n".join(map(json.dumps, table.to_pylist()))),
    "parquet": pq.write_table,
    "arrow": pyarrow.feather.write_feather,
    "npz": lambda table, path: np.savez(path, **table.to_pydict()),
    "xlsx": write_workbook,
}
SALES = pa.table(
    {
        "x": [1, 2, 3, 4, 5, 6],
        "w": [1, 3, 5, 7, 9, 13],
        "month": [1, 1, 1, 2, 2, 11],
        "zip": ["00501"] * 3 + ["10001"] * 3,
        "day": [datetime.date(2024, 1, 5)] * 5 + [None],
    }
)


@pytest.fixture(params=WRITERS)
def suffix(request):
    """Writes the sales in that format."""
    for start, stop in [(0, 3), (3, 5), (5, 6)]:
        row = SALES.to_pylist()[start]
        day = row["day"] or "__HIVE_DEFAULT_PARTITION__"
        folder = Path(f"sales/month={row['month']:02}/zip={row['zip']}/day={day}")
        folder.mkdir(parents=True)
        WRITERS[request.param](SALES[start:stop].select(["x", "w"]), folder / f"0.{request.param}")
    return request.param


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"by": "zip"},
        {"by": "day", "columns": "x", "weights": "month"},
        {"columns": "month"},
        {"columns": ["zip", "month"], "by": "day"},
        {"columns": "month", "weights": "w"},
        {"columns": "month", "by": "x"},
        {"weights": "w", "by": "month", "missing": "11"},
    ],
    ids=str,
)
def test_keys_are_columns_in_every_format(suffix, request_):
    assert (
        ogive.describe("sales", **request_).to_dict() == ogive.describe(SALES, **request_).to_dict()
    )


def test_keys_under_globs_and_a_shells_names(suffix):
    names = sorted(Path().glob("sales/*/*/*/*"))
    for source in (f"sales/*/*/*/*.{suffix}", f"sales/**/*.{suffix}", "./sales/**", names):
        assert ogive.describe(source).to_dict() == ogive.describe(SALES).to_dict()
    assert list(ogive.describe(names[0])) == list(ogive.describe(names[:1] * 2)) == ["x", "w"]


def test_hist_and_bins_of_a_key(suffix):
    counted = json.loads(run("hist", "sales", "month", "--weights", "w", "--json").stdout)
    assert list(filter(None, counted["counts"])) == [9, 16, 13]
    for binned, codes in [("month", [0, 0, 0, 1, 1, 2]), ("x", list(range(6)))]:
        assert run("bins", "fit", "sales", "--columns", binned, "-o", "bins.json").exit_code == 0
        assert run("bins", "apply", "bins.json", "sales", "-o", "coded.parquet").exit_code == 0
        assert pq.read_table("coded.parquet").to_pydict() == SALES.to_pydict() | {binned: codes}


def test_a_key_of_text_cannot_be_coded():
    put({"a/k=1/0.csv": b"x\n1\n", "b/k=z/0.csv": b"x\n1\n"})
    assert run("bins", "fit", "a", "-o", "bins.json").exit_code == 0
    assert_one_line(run("bins", "apply", "bins.json", "b", "-o", "coded.parquet"), "'k'", "text")


@pytest.mark.parametrize(
    ("spellings", "values"),
    [
        (["-3", "01", "12"], [-3, 1, 12]),
        (["0.00001", "2", "3.0"], [0.00001, 2.0, 3.0]),
        (["2024-02-29"], [datetime.date(2024, 2, 29)]),
        (["a%2Fb", "nan"], ["a/b", "nan"]),
        (["00501", "10001"], None),
        (["01", "1"], None),
        (["1.0", "1"], None),
        (["3.10", "3.9"], None),
        (["0.5", "9007199254740993"], None),
        (["12345678901234567890"], None),
        (["1e3"], None),
        (["2023-02-29"], None),
    ],
)
def test_a_key_is_typed_only_if_nothing_is_lost(spellings, values):
    put({f"t/k={text}/0.csv": b"x\n1\n" for text in spellings})
    found = [value.as_py() for each in expand(["t"]) for _, value in each.partition]
    assert list(map(repr, found)) == list(map(repr, values or spellings))


def test_a_column_that_has_a_keys_name():
    put({"a/k=1/0.csv": b"k,x\n7,2\n", "b/k=1/0.jsonl": b'{"k": 7, "x": 2}\n'})
    assert ogive.describe("a")["k"].max == 7
    described = ogive.describe("b")
    assert described["k"].max == 1
    assert described.notes == ["Column 'k' is from the folders, not the records."]


def test_small_partitions_of_parquet_are_summarised_together(monkeypatch):
    pq.write_to_dataset(pa.table({"x": range(20), "k": range(20)}), "t", partition_cols=["k"])
    rows = []
    batches_of = ArrowLayout.batches_of

    def spy(layout, table, selection):
        rows.append(table.num_rows)
        return batches_of(layout, table, selection)

    monkeypatch.setattr(ArrowLayout, "batches_of", spy)
    assert ogive.describe("t")["k"].mean == 9.5
    assert sorted(rows) == [1, 19]


UNTIDY = {
    "d/0.csv": b"",
    "d/1.csv.gz": gzip.compress(b""),
    "d/2.csv": b"\xef\xbb\xbf\r\n",
    "d/3.csv": b"x\n1\n2\n",
    "d/4.csv": b"x\n",
    "d/LICENSE": b"Free to use.\n",
    "d/readme.md": b"# Data\n",
}


@pytest.mark.parametrize("source", [["d"], ["d/*"], list(UNTIDY)])
def test_empty_parts_and_documentation_are_skipped_by_every_command(source):
    put(UNTIDY)
    notes = [f"{name} is empty, and was skipped." for name in list(UNTIDY)[:3]]
    notes += [f"{name} is documentation, and was skipped." for name in list(UNTIDY)[5:]]
    described = ogive.describe(source)
    assert (described.rows, described.notes) == (2, notes)
    results = [
        run("bins", "fit", *source, "-o", "bins.json"),
        run("bins", "apply", "bins.json", *source, "-o", "coded.parquet"),
    ]
    if len(source) == 1:
        results += [run("hist", *source), run("compare", *source, "d/3.csv")]
    assert all(result.exit_code == 0 and notes[0] in result.output for result in results)


def test_saved_results_beside_a_readme():
    put({"d/README": b"Results.\n"})
    ogive.save(ogive.describe([1, 2]), "d/0.ogive")
    for result in (run("merge", "d"), run("compare", "d", "d/0.ogive")):
        assert result.exit_code == 0
        assert "d/README is documentation" in result.stderr


def test_a_table_of_nothing_but_empty_parts_is_an_error():
    put({"d/0.csv": b"", "d/1.csv.gz": gzip.compress(b""), "d/README": b"Soon.\n"})
    assert_one_line(run("describe", "d"), "no file with rows", "d/0.csv is empty")
    assert_one_line(run("describe", "d/0.csv"), "d/0.csv: the file is empty")


def test_what_only_resembles_those_is_read():
    names = ["license.csv", "authors.txt", "readme_counts.txt", "NOTICE.csv", "licenses"]
    put({f"d/{name}": b"x\n1\n" for name in names} | {"README": b"x\n1\n"})
    assert (ogive.describe("d").rows, ogive.describe("README").rows) == (5, 1)
    put({"d/cut.csv.gz": gzip.compress(b"")[:-3]})
    assert_one_line(run("describe", "d"), "d/cut.csv.gz")


def test_a_models_folder_stands_for_its_tensors():
    shards = ["m/a.safetensors", "m/b.safetensors"]
    put(dict.fromkeys([*shards, "m/config.json", "m/merges.txt", "m/onnx/c.safetensors"], b"{}"))
    assert [each.path for each in expand(["m"])] == shards
    put({"m/model.safetensors.index.json": b"{}"})
    (index,) = expand(["m"])
    assert index.path == "m/model.safetensors.index.json"
    assert "holds a model" in index.notes[0].details
