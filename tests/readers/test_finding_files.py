"""Folders, globs and links, and the tables whose folders keep deleted rows."""

import json
import os
import socket
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import ogive
from ogive.cli.commands import app
from ogive.readers.paths import expand

UUID = "5da58e32-9102-49a4-b26f-1644782c7e36"
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": f"metadata/00000-{UUID}.metadata.json",
    "Iceberg under Hadoop": "metadata/v1.gz.metadata.json",
    "Paimon": f"manifest/manifest-list-{UUID}-0",
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, *values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": values}), path)


def touch(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("{}")


def run(*arguments):
    return CliRunner().invoke(app, list(arguments))


def found(*patterns):
    return [each.path for each in expand(patterns)]


@pytest.mark.parametrize("source", ["d", "d/*", "d/**", "d/**/*", "d/**/*.parquet", "./d/**/"])
def test_a_linked_folder_is_read(source):
    write("d/a/0.parquet", 1, 2, 3)
    write("store/0.parquet", 4, 5, 6)
    os.symlink("../store", "d/b")
    described = ogive.describe(source)
    assert (described.rows, described["x"].mean, described.notes) == (6, 3.5, [])


def test_bins_apply_writes_the_rows_behind_a_link_with_its_partition():
    write("d/year=2023/0.parquet", 1, 2, 3)
    write("store/0.parquet", 4, 5, 6)
    os.symlink("../store", "d/year=2022")
    assert run("bins", "fit", "d", "--columns", "x", "-o", "bins.json").exit_code == 0
    assert run("bins", "apply", "bins.json", "d", "-o", "coded.parquet").exit_code == 0
    expected = {"x": [3, 4, 5, 0, 1, 2], "year": [2022] * 3 + [2023] * 3}
    assert pq.read_table("coded.parquet").to_pydict() == expected


@pytest.mark.parametrize("source", ["d", "d/**", "d/**/*.parquet"])
def test_each_real_file_is_read_once_by_its_own_path(source):
    write("d/year=1/0.parquet", 1)
    write("beside.parquet", 9)
    os.symlink("year=1", "d/latest")
    os.symlink("year=1/0.parquet", "d/first.parquet")
    os.symlink("..", "d/year=1/loop")
    os.symlink("..", "d/up")
    assert found(source) == ["d/year=1/0.parquet"]
    assert ogive.describe(source).notes == [
        "d/first.parquet is the same file as d/year=1/0.parquet, and was skipped.",
        "d/latest is the same folder as d/year=1, and was skipped.",
        "d/up is a link to a folder that holds it, and was skipped.",
        "d/year=1/loop is a link to a folder that holds it, and was skipped.",
    ]


def test_no_wildcard_follows_a_link_upwards():
    write("d/0.parquet", 1)
    write("beside.parquet", 9)
    os.symlink("..", "d/up")
    assert found("d/*") == found("d/**/*") == ["d/0.parquet"]


def test_folders_that_link_to_each_other_are_read_once():
    write("a/0.parquet", 1)
    write("b/0.parquet", 2)
    os.symlink("../b", "a/next")
    os.symlink("../a", "b/next")
    assert found("a") == ["a/0.parquet", "a/next/0.parquet"]
    assert found("a", "b") == ["a/0.parquet", "b/0.parquet"]


def test_hard_links_and_files_named_twice_count_each_time():
    write("d/0.parquet", 1)
    os.link("d/0.parquet", "d/1.parquet")
    assert ogive.describe("d").rows == ogive.describe(["d/0.parquet"] * 2).rows == 2


def test_many_skipped_paths_are_counted():
    write("d/0.parquet", 1)
    for number in range(8):
        os.symlink("0.parquet", f"d/link{number}")
    assert ogive.describe("d").notes[-1] == "More such paths were skipped: 3, from d/link5."


def test_a_glob_reads_the_folders_that_it_matches():
    for path in ("jan.parquet", "feb.parquet/1.snappy", "feb.parquet/0.snappy", "apr.parquet"):
        write(f"d/{path}", 1)
    touch("d/feb.parquet/_SUCCESS")
    touch("d/.hidden.parquet")
    write("d/_temporary/0.parquet", 1)
    paths = ["d/apr.parquet", "d/feb.parquet/0.snappy", "d/feb.parquet/1.snappy", "d/jan.parquet"]
    assert found("d/*.parquet") == found("d/*") == paths
    assert found("d/*/") == paths[1:3]
    assert "d/_temporary has the name" in ogive.describe("d/*").notes[0]


def test_a_partition_has_one_type_in_all_the_folders():
    write("a/k=1/0.parquet", 1)
    write("b/k=z/0.parquet", 1)
    assert dict(ogive.describe(["a", "b"])["k"].frequent()) == {"1": 1, "z": 1}


@pytest.mark.parametrize("source", ["d", "d/*", "d/*/*.parquet", "d/**/*.parquet", "d/*/0.parquet"])
def test_a_folder_that_cannot_be_read_is_an_error(source, monkeypatch):
    """Permissions do not bind root, so the system's calls are made to fail as they would."""
    write("d/open/0.parquet", 1)
    write("d/shut/0.parquet", 2)

    def refusing(name, refused):
        real = getattr(os, name)

        def call(path, *rest, **options):
            if refused in str(path):
                raise PermissionError(13, "Permission denied", path)
            return real(path, *rest, **options)

        monkeypatch.setattr(os, name, call)

    for name in ("listdir", "scandir"):
        refusing(name, "d/shut")
    for name in ("stat", "lstat"):
        refusing(name, "d/shut/")
    with pytest.raises(PermissionError, match="d/shut"):
        ogive.describe(source)


@pytest.mark.parametrize("target", ["nowhere", "1.parquet"])
def test_a_broken_link_is_an_error_or_a_note(target):
    write("d/a/0.parquet", 1)
    os.symlink(target, "d/1.parquet")
    for source in ("d", "d/*.parquet", "d/**/*.parquet"):
        with pytest.raises(FileNotFoundError, match=r"broken link.*d/1\.parquet"):
            ogive.describe(source)
    for source in ("d/*/0.parquet", "d/**/0.parquet"):
        assert ogive.describe(source).notes == ["d/1.parquet is a broken link, and was skipped."]


@pytest.mark.parametrize("source", ["d", "d/*"])
@pytest.mark.parametrize("kind", ["pipe", "socket", "device"])
def test_only_regular_files_are_found(source, kind):
    write("d/0.parquet", 1)
    if kind == "pipe":
        os.mkfifo("d/odd")
    elif kind == "device":
        os.symlink(os.devnull, "d/odd")
    else:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("d/odd")
    with pytest.raises(ValueError, match=f"d/odd: .*{kind}"):
        expand([source])


def test_a_pipe_among_batches_is_refused():
    pytest.importorskip("onnxruntime")
    from ogive.onnx.batches import batch_files

    os.mkfifo("0.npz")
    with pytest.raises(ValueError, match=r"0\.npz: this is a pipe"):
        batch_files(".")


@pytest.mark.parametrize("kind", LOGS)
def test_every_way_into_a_table_with_a_log_is_refused(kind, tmp_path, monkeypatch):
    write("lake/t/data/k=1/0.parquet", 1)
    touch(f"lake/t/{LOGS[kind]}")
    os.mkdir("links")
    os.symlink("../lake/t/data/k=1", "links/part")
    os.symlink("lake/t/data/k=1/0.parquet", "one.parquet")
    write("store/0.parquet", 1)
    os.symlink(tmp_path / "store", "lake/t/data/k=2")
    refusal = f"{os.path.realpath('lake/t')} is an? {kind.split()[0]} table"
    inside = ["/data", "/data/k=1", "/data/k=2", "/data/*/*.parquet", "/data/k=1/0.parquet"]
    if kind != "Delta":
        inside.append("")
    outside = ["lake", "lake/**/*.parquet", "links", "links/part", "one.parquet"]
    for source in [*(f"lake/t{path}" for path in inside), *outside]:
        with pytest.raises(ValueError, match=refusal):
            ogive.describe(source)
    monkeypatch.chdir("lake/t/data/k=1")
    for source in (".", "..", "*.parquet"):
        with pytest.raises(ValueError, match=refusal):
            ogive.describe(source)


def test_what_is_not_part_of_such_a_table_is_read():
    write("t/0.parquet", 1, 2)
    touch(f"t/{LOGS['Delta']}")
    Path("t/notes.csv").write_text("x\n1\n")
    write("plain/data/0.parquet", 1)
    for name in ("metadata/train.metadata.json", "metadata/2024-01.metadata.json", "manifest/a"):
        touch(f"plain/{name}")
    for source in ("t/notes.csv", "plain/data", "t/../plain/data/*"):
        assert ogive.describe(source).rows == 1
    piped = CliRunner().invoke(app, ["describe", "--json"], Path("t/0.parquet").read_bytes())
    assert json.loads(piped.stdout)["rows"] == 2


@pytest.mark.parametrize("source", ["d", "d/*", "d/*/*", "d/**", "d/**/*.parquet", "d/feb/*"])
def test_no_wildcard_matches_what_a_spark_job_left(source):
    write("d/feb/part-0.parquet", 1, 2, 3)
    write("d/feb/_temporary/0/part-1.parquet", 4)
    write("d/_temporary/part-2.parquet", 5)
    for marker in ("_SUCCESS", "_started_123", "_committed_123", "_common_metadata"):
        touch(f"d/feb/{marker}")
    assert found(source) == ["d/feb/part-0.parquet"]
    assert found("d/_temp*/*") == ["d/_temporary/part-2.parquet"]


def test_a_wildcard_matches_other_files_that_start_with_an_underscore():
    write("d/_old/_0.parquet", 1)
    assert found("d/*/*") == ["d/_old/_0.parquet"]


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("run=7/y=*", ["y", "m"]),
        ("./run=7/*/", ["y", "m"]),
        ("run=7/y=*/m=1", ["y", "m"]),
        ("run=7/y=2023/m=*", ["m"]),
    ],
)
def test_partitions_that_a_glob_matches_are_columns(source, keys):
    write("run=7/y=2023/m=1/0.parquet", 1, 2, 3)
    write("run=7/y=2024/m=1/0.parquet", 4)
    described = ogive.describe(source)
    assert list(described) == ["x", *keys]
    if "y" in keys:
        assert described["y"].mean == 2023.25


def test_an_empty_name_is_not_the_current_folder():
    write("0.parquet", 1)
    with pytest.raises(FileNotFoundError):
        expand([""])
