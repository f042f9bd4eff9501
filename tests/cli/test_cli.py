import gzip
import io
import json
import os
import pty
import subprocess
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ogive
from tests.helpers.command import COMMAND, assert_one_line, run
from tests.helpers.paths import FLIGHTS

TABLE = pa.table({"x": np.arange(5000.0)})


def file_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def ipc_bytes(opener):
    def write(buffer):
        with opener(buffer, TABLE.schema) as writer:
            writer.write_table(TABLE)

    return file_bytes(write)


FORMATS = {
    "csv": ("x\n" + "".join(f"{n}\n" for n in range(5000))).encode(),
    "parquet": file_bytes(lambda buffer: pq.write_table(TABLE, buffer)),
    "arrow file": ipc_bytes(pa.ipc.new_file),
    "arrow stream": ipc_bytes(pa.ipc.new_stream),
    "npy": file_bytes(lambda buffer: np.save(buffer, np.arange(5000))),
    "npz": file_bytes(lambda buffer: np.savez_compressed(buffer, x=np.arange(5000))),
}
FORMATS["gzip"] = gzip.compress(FORMATS["csv"], mtime=0)
FORMATS["zstd"] = pa.compress(FORMATS["csv"], "zstd", asbytes=True)


def test_every_column_appears_within_80_columns():
    result = run("describe", FLIGHTS)
    lines = result.stdout.splitlines()
    assert (result.exit_code, result.stderr, lines[0]) == (0, "", "4,000 rows, 19 columns")
    assert lines[2] == "! year is constant: all 4,000 values are 2013."
    names = [line.split()[0] for line in lines[5:24]]
    assert names == FLIGHTS.read_text().partition("\n")[0].split(",")
    assert max(map(len, lines)) <= 80


def test_a_skewed_column_shows_its_shape_and_its_tail():
    chart = run("describe", FLIGHTS, "--columns", "dep_delay").stdout.splitlines()[3].split()[0]
    bulk = max(chart.split("┊"), key=len)
    assert len(bulk) >= 20 and len(set(bulk)) >= 5 and chart[-2] == "┊"


def test_close_values_are_told_apart():
    shown = repr(ogive.describe(1e6 + np.array([0.01, 0.02, 0.03])))
    assert "min 1,000,000.01" in shown and "max 1,000,000.03" in shown


def test_options():
    options = ["--columns", "distance,dep_delay", "--weights", "hour", "--epsilon", "0.01"]
    result = run("describe", FLIGHTS, "--json", "--quantiles", "0.1,1", "--threads", 2, *options)
    expected = ogive.describe(
        FLIGHTS, columns=["distance", "dep_delay"], weights="hour", epsilon=0.01
    )
    assert json.loads(result.stdout) == expected.to_dict([0.1, 1])
    assert list(json.loads(result.stdout)["columns"][0]["quantiles"]) == ["0.1", "1"]
    result = run("describe", "--json", "--columns", r"a\,b", "--columns", "d", stdin='"a,b",c,d\n')
    assert [column["name"] for column in json.loads(result.stdout)["columns"]] == ["a,b", "d"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_standard_input_in_every_format(kind):
    piped = subprocess.run(
        [*COMMAND, "describe", "--json"], input=FORMATS[kind], capture_output=True
    )
    assert (piped.returncode, piped.stderr) == (0, b"")
    (column,) = json.loads(piped.stdout)["columns"]
    assert (column["count"], column["max"]) == (5000, 4999)


def test_save_merge_and_show(tmp_path):
    for name, text in (("a", "x\n1\n2\n"), ("b", "x\n9\n")):
        saving = run("describe", "-", "--save", tmp_path / f"{name}.ogive", stdin=text)
        assert saving.stdout == run("show", tmp_path / f"{name}.ogive").stdout
    merging = run("merge", tmp_path / "*.ogive", "--save", tmp_path / "all")
    assert merging.stdout == run("show", tmp_path / "all").stdout
    assert merging.stdout == run("describe", stdin="x\n1\n2\n9\n").stdout
    shown = json.loads(run("show", tmp_path / "all", "--json", "--quantiles", "0.5").stdout)
    assert shown["columns"][0]["quantiles"] == {"0.5": 2}


def test_names_stay_text():
    shown = run("describe", stdin="[bold]x[/],\x1b[31my\x9b,:smile:\n1,2,3\n").stdout
    assert "[bold]x[/]" in shown and r"\x1b[31my\x9b" in shown and ":smile:" in shown
    assert "\x1b" not in shown


def test_an_ascii_terminal():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    piped = subprocess.run(
        [*COMMAND, "describe"], input="größe\n1\n".encode(), capture_output=True, env=environment
    )
    assert rb"gr\xf6\xdfe" in piped.stdout and b"##" in piped.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)), "not a CSV"),
        ("a\n1\n".encode("utf-16")[:-1], "not utf-16"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "cut short or damaged"),
        (b"a,b\n1,2\n3", "line 3 has 1 field"),
        (b'a,b\n"x\ny",2\n\n3,4,5\n', "line 5 has 3 fields"),
        (b'a,b\n1,"2\n3', "quoted field that starts on line 2"),
        (file_bytes(lambda buffer: np.save(buffer, np.array([{}]))), "pickled"),
        (ogive.QuantileSketch().to_bytes(), "ogive show"),
    ],
    ids=range(9),
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "bad.file").write_bytes(content)
    assert_one_line(run("describe", FLIGHTS, tmp_path / "absent"), "absent", "No such file")
    assert_one_line(run("describe", tmp_path / "bad.file"), "bad.file", cause)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind != "csv"])
def test_a_damaged_file_never_gets_a_traceback(tmp_path, kind):
    data, path = FORMATS[kind], tmp_path / "damaged"
    for size in (9, 40, len(data) // 2):
        path.write_bytes(data[:size])
        assert_one_line(run("describe", path), "damaged")
    rng = np.random.default_rng(0)
    for position in [*rng.integers(0, 200, 30), *rng.integers(-200, 0, 30)]:
        path.write_bytes(data[:position] + rng.bytes(1) + data[position:][1:])
        if (result := run("describe", path, "--json")).exit_code:
            assert_one_line(result, "damaged")


def test_bad_arguments_get_one_line(tmp_path):
    table, saved, sketch = tmp_path / "t.csv", tmp_path / "saved", tmp_path / "sketch"
    table.write_text("x\n1\n")
    run("describe", table, "--save", saved)
    ogive.save(ogive.describe({"y": [1]}), tmp_path / "other")
    ogive.save(ogive.QuantileSketch(), sketch)
    (tmp_path / "empty").mkdir()
    assert_one_line(run("describe", tmp_path / "empty"), "no files")
    assert_one_line(run("describe", tmp_path / "*.tsv"), "*.tsv", "No file matches")
    assert_one_line(run("describe", table, "--columns", "y"), "t.csv", "no column 'y'")
    assert_one_line(run("describe", table, "--quantiles", "50"), "--quantiles")
    assert_one_line(run("describe", table, "--epsilon", "0"), "epsilon")
    assert_one_line(run("describe", table, "--threads", "0"), "threads")
    assert_one_line(run("describe", table, "--save", tmp_path / "no" / "x"), "folder")
    assert_one_line(run("describe", table, "--save", table), "would replace")
    assert_one_line(run("show", table), "t.csv", "not data saved by ogive")
    assert_one_line(run("show", sketch), "sketch", "QuantileSketch")
    assert_one_line(run("merge", saved, tmp_path / "other"), "other", "lacks 'x'")
    assert table.read_text() == "x\n1\n"


@pytest.mark.slow
@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_appears_only_on_a_terminal(on_terminal):
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    environment = os.environ | {"TERM": "xterm"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": writer}
    with subprocess.Popen([*COMMAND, "describe", "--json"], env=environment, **pipes) as child:
        child.stdin.write(b"x\n" + b"1\n" * 500_000)
        child.stdin.flush()
        time.sleep(0.7)
        assert json.loads(child.communicate()[0])["rows"] == 500_000
    os.write(writer, b".")
    shown = os.read(reader, 65536)
    os.close(reader), os.close(writer)
    assert b"Reading" in shown if on_terminal else shown == b"."
