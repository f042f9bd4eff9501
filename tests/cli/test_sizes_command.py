import contextlib
import errno
import json
import os
import resource
import subprocess
import sys
import tracemalloc

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from ogive.cli.commands import app
from ogive.metrics.sizes import tree


def run(*arguments):
    return CliRunner().invoke(app, ["sizes", *map(str, arguments)], catch_exceptions=False)


def found(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def make(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


@pytest.fixture
def root(tmp_path):
    for name, size in {"a": 0, ".b": 1023, "x/c": 1024, "x/y/d": 70_000, "x/y/e": 2**29}.items():
        make(tmp_path / "root" / name, size)
    return tmp_path / "root"


def test_a_tree_with_links_and_special_files(root, tmp_path):
    make(tmp_path / "elsewhere" / "f", 5)
    (root / "to-folder").symlink_to(tmp_path / "elsewhere")
    (root / "to-file").symlink_to(root / "a")
    (root / "x" / "loop").symlink_to(root)
    (root / "broken").symlink_to("nowhere")
    os.link(root / "x" / "c", root / "twin")
    os.mkfifo(root / "pipe")
    result = found(root)
    assert (result["files"], result["folders"]) == (6, 3)
    assert result["bytes"] == 1023 + 2 * 1024 + 70_000 + 2**29
    assert list(result["ranges"].values()) == [2, 2, 1, 0, 0, 3, 0, 0, 0, 0, 1]
    assert (result["symbolic_links"], result["special"], result["hard_linked"]) == (4, 1, 2)
    assert [result["quantiles"][q] for q in ("0", "0.5", "1")] == [0, 1024, 2**29]
    assert found(root / "to-folder")["bytes"] == 5
    shown = run(root).stdout
    assert "6 files in 3 folders, 512 MiB" in shown and "4 symbolic links, 1 special file" in shown
    rows = [line.rstrip("█▏▎▍▌▋▊▉ ").split() for line in shown.splitlines() if line[:2] == "  "]
    assert ["64", "KiB", "to", "256", "KiB", "1"] in rows and [
        "512",
        "MiB",
        "or",
        "more",
        "1",
    ] in rows


def test_an_empty_folder_and_wrong_arguments(root):
    (root / "empty").mkdir()
    assert "0 files in 1 folder, 0 B" in run(root / "empty").stdout
    assert found(root / "empty")["quantiles"] == {}
    for arguments, message in (
        ([root / "a"], "a: Not a directory"),
        ([root / "none"], "none: No such file"),
        ([""], "name of a folder"),
        ([root, "--json", "--prometheus"], "not both"),
    ):
        result = run(*arguments)
        assert (result.exit_code, result.stdout) == (1, "") and message in result.stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="names must be UTF-8 there")
def test_awkward_names_stay_text(tmp_path, monkeypatch):
    folder = tmp_path / os.fsdecode(b'[red]"\xff\x1b[2J\n\\')
    make(folder / "kept", 10)
    make(folder / os.fsdecode(b"\xfe\x07") / "hidden", 10)
    real = os.open

    def refusing(name, flags, *, dir_fd=None):
        if dir_fd is not None:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(name, flags)

    monkeypatch.setattr(os, "open", refusing)
    monkeypatch.setenv("COLUMNS", "400")
    name = f'{tmp_path}/[red]"\\xff\x1b[2J\n\\'
    assert found(folder)["errors"] == [{"path": f"{name}/\\xfe\x07", "error": "Permission denied"}]
    shown = run(folder).stdout
    assert '[red]"\\xff\\x1b[2J\\n\\/\\xfe\\x07: Permission denied' in shown and "\x1b" not in shown
    exported = run(folder, "--prometheus")
    families = {each.name: each.samples for each in text_string_to_metric_families(exported.stdout)}
    assert {sample.labels["path"] for each in families.values() for sample in each} == {name}
    assert sum(sample.value for sample in families["ogive_files_size_distribution"]) == 1
    assert families["ogive_files_unreadable"][0].value == 1
    assert "Could not read" in exported.stderr


def test_entries_that_vanish_or_become_links(root, tmp_path, monkeypatch):
    make(root / "gone" / "f", 1)
    make(tmp_path / "secret" / "g", 1)
    real = os.scandir

    def listed_and_then_changed(descriptor):
        monkeypatch.setattr(os, "scandir", real)
        with real(descriptor) as entries:
            listing = list(entries)
        (root / "a").unlink()
        (root / "gone").rename(tmp_path / "gone")
        (root / "x").rename(tmp_path / "x")
        (root / "x").symlink_to(tmp_path / "secret")
        return contextlib.nullcontext(listing)

    monkeypatch.setattr(os, "scandir", listed_and_then_changed)
    result = found(root)
    assert (result["files"], result["vanished"], result["unreadable"]) == (1, 2, 1)


def test_a_tree_deeper_than_paths_descriptors_and_recursion_allow(tmp_path):
    depth, name = 1100, "d" * 40
    here = os.open(tmp_path, os.O_RDONLY)
    for _ in range(depth):
        for side in ("a", name, "z"):
            os.mkdir(side, dir_fd=here)
        os.close(os.open("z/file", os.O_CREAT, dir_fd=here))
        here, above = os.open(name, os.O_RDONLY, dir_fd=here), here
        os.close(above)
    os.close(here)
    try:
        printed = subprocess.check_output(
            [sys.executable, "-m", "ogive", "sizes", tmp_path, "--json"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )
    finally:
        subprocess.run(["rm", "-rf", tmp_path / name], check=True)  # shutil would recurse
    result = json.loads(printed)
    assert (result["files"], result["folders"], result["unreadable"]) == (depth, 3 * depth + 1, 0)


def test_a_folder_that_moves_cannot_lead_the_walk_outside(tmp_path):
    for branch in "ab":
        make(tmp_path / "root" / branch / "1" / "2" / "file", 1)
        make(tmp_path / "outside" / branch / "file", 1000)
    first = os.listdir(tmp_path / "root")[0]

    def move(files, _):
        if files:
            (tmp_path / "root" / first).rename(tmp_path / "outside" / "moved")

    walked = tree.measure(str(tmp_path / "root"), progress=move, max_open=2, batch_size=1)
    assert (walked.total_bytes, walked.unreadable) == (1, 1) and "moved" in walked.faults[0][1]


def test_other_file_systems_can_be_left_out(root, monkeypatch):
    real, mounted = tree._identity, (root / "x" / "y").stat().st_ino
    monkeypatch.setattr(tree, "_identity", lambda fd: (real(fd)[1] == mounted, real(fd)[1]))
    assert [found(root)[key] for key in ("files", "mount_points")] == [5, 0]
    assert [found(root, "-x")[key] for key in ("files", "mount_points")] == [3, 1]


def test_a_wide_folder_is_not_listed_in_memory(tmp_path):
    for number in range(3000):
        os.mkdir(tmp_path / f"{number:0200}")
    tracemalloc.start()
    try:
        assert tree.measure(str(tmp_path)).folders == 3001
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
