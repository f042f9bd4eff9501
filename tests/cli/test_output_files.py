"""The rules of docs/outputs.md."""

import errno
import io
import json
import os
import select
import shutil
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import ogive
from ogive.cli.commands import app
from ogive.formats.files import replacing
from tests.helpers.command import commands
from tests.helpers.onnx_models import model_of, weights

COMMAND = [sys.executable, "-m", "ogive"]
CALIBRATE = "calibrate model.onnx --data batch.npz"
# Every way to write a file: the command up to the file's name, and an earlier output of its kind.
WRITERS = {
    "describe a.csv --save": "a.ogive",
    "describe a.csv --html": "page.html",
    "merge b.ogive b.ogive --save": "a.ogive",
    "merge statistics.ogive --save": "statistics.ogive",
    "merge b.ogive --html": "page.html",
    "show b.ogive --save": "a.ogive",
    "show b.ogive --html": "page.html",
    "compare a.csv b.csv --html": "page.html",
    "check a.csv --against b.csv --html": "page.html",
    "trend a.csv b.csv --html": "page.html",
    "bins fit a.csv --output": "bins.json",
    "bins apply bins.json a.csv --output": "coded.parquet",
    f"{CALIBRATE} --output": "int8.onnx",
    f"{CALIBRATE} -o /dev/null --save": "statistics.ogive",
    f"{CALIBRATE} -o /dev/null --html": "page.html",
}
USERS_FILES = [
    "own.csv",
    "own.html",
    "own.json",
    "own.parquet",
    "copy.parquet",
    "own.onnx",
    "sketch.ogive",
]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def shell(line):
    """The line as a shell runs it, with `ogive` for the command."""
    script = f'ogive() {{ "$0" -m ogive "$@"; }}; {line}'
    return subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, timeout=60)


def snapshot():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def assert_refused(command, *words):
    before = snapshot()
    result = run(command)
    status = 2 if command.startswith(("check", "compare")) else 1
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert all(word in result.stderr for word in words), result.stderr
    assert snapshot() == before


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("a.csv").write_text("x\n1\n2\n")
        Path("b.csv").write_text("x\n7\n8\n9\n")
        model = model_of([("a", "MatMul", "x w")], {"x": ["b", 8]}, ["a_out"], weights(w=(8, 8)))
        onnx.save(model, "model.onnx")
        np.savez("batch.npz", x=np.float32(weights(x=(99, 8))["x"]))
        for command in (
            "describe a.csv --save a.ogive",
            "describe b.csv --save b.ogive --html page.html",
            "bins fit b.csv -o bins.json",
            "bins apply bins.json b.csv -o coded.parquet",
            f"{CALIBRATE} -o int8.onnx --save statistics.ogive",
        ):
            assert run(command).exit_code == 0
        Path("own.csv").write_text("x\n5\n")
        charts = ogive.describe("a.csv")._repr_html_()
        Path("own.html").write_text(
            f'<!doctype html>\n<html lang="en"><head></head>\n<body>{charts}</body></html>'
        )
        Path("own.json").write_text(json.dumps({"format": "mine", "columns": []}))
        pq.write_table(pa.table({"x": pa.array([0, 1], "uint8")}), "own.parquet")
        pq.write_table(pq.read_table("coded.parquet"), "copy.parquet")
        model.producer_name = "onnx.quantize"
        onnx.save(model, "own.onnx")
        ogive.save(ogive.QuantileSketch().update(1), "sketch.ogive")
    return folder


@pytest.fixture(autouse=True)
def folder(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


class TestWhatIsReplaced:
    def test_the_list_of_writers_is_complete(self):
        for path, command in commands():
            name = " ".join(path)
            for option in command.params:
                is_file = option.param_type_name == "option" and option.metavar == "FILE"
                # Rules may have been edited, so none is an earlier output; tests/gate has them.
                if is_file and option.name not in ("statistics", "rules", "learn"):
                    assert any(w.startswith(name) and w.endswith(option.opts[0]) for w in WRITERS)

    @pytest.mark.parametrize("writer", WRITERS)
    def test_no_other_kind_of_file(self, writer):
        for name in {*USERS_FILES, *WRITERS.values()} - {WRITERS[writer]}:
            shutil.copy(name, "target")
            assert_refused(f"{writer} target", "target", "--force")

    @pytest.mark.slow
    @pytest.mark.parametrize("writer", WRITERS)
    def test_an_earlier_output_an_empty_file_or_by_force(self, writer, monkeypatch):
        # The page of `calibrate` shows measured times, so its clock is stopped.
        monkeypatch.setattr("ogive.onnx.measuring.time", SimpleNamespace(perf_counter=lambda: 0.0))
        names = {*os.listdir(), "target"}
        assert run(f"{writer} target").exit_code == 0
        expected = Path("target").read_bytes()
        earlier = Path(WRITERS[writer]).read_bytes()
        for before, force in ((expected, ""), (earlier, ""), (b"", ""), (b"mine", "--force")):
            Path("target").write_bytes(before)
            os.chmod("target", 0o640)
            assert run(f"{writer} target {force}").exit_code == 0
            assert (Path("target").read_bytes(), mode_of("target")) == (expected, 0o640)
        assert set(os.listdir()) == names

    @pytest.mark.parametrize("writer", WRITERS)
    def test_never_a_read_only_file_or_a_folder(self, writer):
        shutil.copy(WRITERS[writer], "target")
        os.chmod("target", 0o444)
        assert_refused(f"{writer} target", "read-only")
        assert_refused(f"{writer} target --force", "read-only")
        assert_refused(f"{writer} . --force", "folder")

    @pytest.mark.parametrize(
        "command",
        [
            "describe a.csv --save link",
            "describe a.csv --html twin",
            "show a.ogive --html a.ogive",
            "merge a.ogive b.ogive --html b.ogive",
            "merge ?.ogive --save a.ogive",
            "compare b.csv a.csv --html a.csv",
            "bins apply bins.json coded.parquet -o coded.parquet",
            f"{CALIBRATE} -o new --html batch.npz",
            f"{CALIBRATE} -o new --save model.onnx",
            f"{CALIBRATE} -o statistics.ogive --statistics statistics.ogive",
        ],
    )
    def test_never_an_input(self, command):
        os.symlink("a.csv", "link")
        os.link("a.csv", "twin")
        assert_refused(f"{command} --force", "being read")

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("line", "cause"),
        [
            ("ogive describe --html *.csv", b"a.csv: --html would replace this file"),
            ("ogive describe --force --save a.csv < a.csv", b"being read"),
            ("ogive merge --save ?.ogive", b"first match of a glob"),
        ],
    )
    def test_slips_in_a_shell(self, line, cause):
        before = snapshot()
        result = shell(line)
        assert result.returncode == 1 and cause in result.stderr
        assert snapshot() == before

    def test_a_running_total(self):
        result = run("merge a.ogive b.ogive --save a.ogive")
        assert (result.exit_code, ogive.load("a.ogive").rows) == (0, 5)
        assert "a.ogive was one of the inputs" in result.stderr

    def test_save_before_the_inputs_of_merge(self):
        for _ in range(2):
            assert run("merge -o total a.ogive b.ogive").exit_code == 0
        assert_refused("merge -o total a.ogive", "glob", "--force")
        assert run("merge --force -o total a.ogive").exit_code == 0
        assert ogive.load("total").rows == 2

    def test_two_outputs_need_a_file_each(self):
        os.symlink("new", "link")
        Path("empty").touch()
        os.link("empty", "twin")
        for first, second in (("new", "./new"), ("new", "link"), ("empty", "twin")):
            assert_refused(f"describe a.csv --save {first} --html {second}", "a file each")
        assert run("describe a.csv --save /dev/null --html /dev/null").exit_code == 0

    def test_the_refusal_comes_before_the_reading(self):
        Path("bad.csv").write_text("x,y\n1,2\n3\n")
        os.symlink("nowhere/file", "dangling")
        assert_refused("describe bad.csv --save own.csv", "own.csv")
        assert_refused("describe bad.csv --save dangling", "no such folder")

    def test_a_file_that_appears_during_the_work(self, monkeypatch):
        monkeypatch.setattr(os, "fsync", lambda _: Path("late").write_text("mine"))
        names = {*os.listdir(), "late"}
        assert "--force" in run("describe a.csv --save new --html late").stderr
        assert (Path("late").read_text(), set(os.listdir())) == ("mine", names)

    def test_the_library_replaces_what_it_is_told_to(self):
        os.chmod("own.csv", 0o444)
        ogive.save(ogive.QuantileSketch().update(4), "own.csv")
        assert (ogive.load("own.csv").max, mode_of("own.csv")) == (4, 0o444)


class TestPermissions:
    @pytest.mark.parametrize("mode", [0o600, 0o640, 0o200])
    def test_the_twin_is_never_more_readable(self, mode):
        os.chmod("own.csv", mode)
        with replacing("own.csv"):
            (twin,) = Path().glob(".ogive-*")
            assert mode_of(twin) & ~mode == 0
        assert mode_of("own.csv") == mode

    def test_a_new_file_follows_the_umask(self):
        assert shell("umask 027; ogive show a.ogive --html new").returncode == 0
        assert mode_of("new") == 0o640

    def test_links(self):
        os.symlink("a.ogive", "link")
        os.link("a.ogive", "second name")
        assert run("describe b.csv --save link").exit_code == 0
        assert os.readlink("link") == "a.ogive"
        assert (ogive.load("a.ogive").rows, ogive.load("second name").rows) == (3, 2)

    @as_root
    def test_the_owner_and_the_group_are_kept(self):
        os.chown("a.ogive", 1234, 5678)
        assert run("describe b.csv --save a.ogive").exit_code == 0
        assert (os.stat("a.ogive").st_uid, os.stat("a.ogive").st_gid) == (1234, 5678)

    @as_root
    @pytest.mark.parametrize(("groups", "expected"), [([77], (77, 0o660)), ([], (1234, 0o600))])
    def test_another_group_does_not_inherit_the_access(self, groups, expected):
        code = (
            "import os, sys, ogive; sketch = ogive.QuantileSketch(); save = ogive.save;"
            f"os.setgroups({groups}); os.setgid(1234); os.setuid(1234); save(sketch, sys.argv[1])"
        )
        with tempfile.TemporaryDirectory(dir="/tmp") as shared:
            os.chmod(shared, 0o777)
            path = shutil.copy("a.ogive", shared)
            os.chown(path, 1234, 77)
            os.chmod(path, 0o660)
            subprocess.run([sys.executable, "-c", code, path], check=True)
            assert (os.stat(path).st_gid, mode_of(path)) == expected

    @pytest.mark.skipif(sys.platform != "linux", reason="the lists are Linux's")
    def test_access_lists(self):
        # The owner reads and writes, user 1234 reads, and the group and others do neither.
        entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
        listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
        try:
            os.setxattr("a.ogive", "system.posix_acl_access", listed)
        except OSError:
            pytest.skip("this file system has no access lists")
        assert run("describe b.csv --save a.ogive").exit_code == 0
        assert os.getxattr("a.ogive", "system.posix_acl_access") == listed
        os.setxattr(".", "system.posix_acl_default", listed)
        assert run("describe b.csv --html page.html").exit_code == 0
        assert "system.posix_acl_access" not in os.listxattr("page.html")


def fail_on(monkeypatch, name, failure, is_chosen):
    """Make the first call of `os.<name>` that `is_chosen` picks raise."""
    real = getattr(os, name)

    def failing(*arguments):
        if is_chosen(*arguments):
            monkeypatch.setattr(os, name, real)
            raise failure
        return real(*arguments)

    monkeypatch.setattr(os, name, failing)


class TestAllOrNothing:
    @pytest.mark.parametrize("has_links", [True, False])
    @pytest.mark.parametrize("failure", [OSError(errno.EIO, "I/O error"), KeyboardInterrupt()])
    @pytest.mark.parametrize(
        "command",
        [
            "describe b.csv --save a.ogive",
            "describe b.csv --save new",
            "merge a.ogive b.ogive --save a.ogive",
            f"{CALIBRATE} --symmetric -o int8.onnx --save new",
        ],
    )
    def test_the_last_rename_fails(self, command, failure, has_links, monkeypatch):
        def no_links(*_):
            raise PermissionError(errno.EPERM, "Operation not permitted")

        if not has_links:
            monkeypatch.setattr(os, "link", no_links)
        fail_on(monkeypatch, "replace", failure, lambda _, target: target.endswith("page.html"))
        before = snapshot()
        result = run(f"{command} --html page.html")
        assert result.exit_code == (1 if isinstance(failure, OSError) else 130)
        assert snapshot() == before

    def test_an_old_file_that_cannot_be_put_back_is_kept_and_named(self, monkeypatch):
        def then_read_only(*arguments, real=os.replace):
            real(*arguments)
            monkeypatch.setattr(os, "replace", read_only)

        def read_only(*_):
            raise OSError(errno.EROFS, "Read-only file system")

        monkeypatch.setattr(os, "replace", then_read_only)
        result = run("describe b.csv --save a.ogive --html page.html")
        (kept,) = Path().glob(".ogive-*")
        assert kept.name in result.stderr and ogive.load(kept).rows == 2

    def test_quantize_writes_both_files_or_neither(self, monkeypatch):
        before = snapshot()
        with pytest.raises(ValueError, match="every node would stay in float"):
            ogive.onnx.quantize("model.onnx", "batch.npz", "own.onnx", save="new", min_snr=900)
        failure = OSError(errno.EIO, "I/O error")
        fail_on(monkeypatch, "replace", failure, lambda _, target: target.endswith("new"))
        with pytest.raises(OSError, match="I/O error: 'new'"):
            ogive.onnx.quantize("model.onnx", "batch.npz", "own.onnx", save="new")
        assert snapshot() == before

    @pytest.mark.slow
    @pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
    @pytest.mark.parametrize(
        ("line", "cause"),
        [
            ("ogive describe b.csv --save a.ogive --html /dev/full", b"/dev/full: No space"),
            ("ogive describe b.csv --save a.ogive > /dev/full", b"standard output: No space"),
            ("ulimit -f 1; ogive bins apply bins.json big.csv -o coded.parquet", b"too large"),
        ],
    )
    def test_a_full_disk(self, line, cause):
        Path("big.csv").write_text("x,y\n" + "".join(f"1,{n}\n" for n in range(9000)))
        before = snapshot()
        result = shell(line)
        assert result.returncode != 0 and cause in result.stderr.splitlines()[0]
        assert b"Traceback" not in result.stderr
        assert snapshot() == before


class TestStreams:
    def test_a_reader_that_has_gone_costs_no_file(self):
        names = set(os.listdir())
        reader, writer = os.pipe()
        os.close(reader)
        command = [*COMMAND, "describe", "b.csv", "--save", "a.ogive"]
        result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (result.stderr, ogive.load("a.ogive").rows, set(os.listdir())) == (b"", 3, names)

    def test_a_file_on_standard_output_is_alone_there(self):
        result = shell("ogive bins apply bins.json b.csv -o /dev/stdout")
        assert pq.read_table(io.BytesIO(result.stdout))["x"].to_pylist() == [0, 1, 2]
        assert result.stderr.startswith(b"3 rows")
        assert b"cannot both" in shell("ogive show a.ogive --json --html /dev/stdout").stderr

    def test_standard_output_that_appends_loses_nothing(self):
        before = snapshot()
        assert shell("ogive describe b.csv --html /dev/stdout >> own.csv").returncode == 0
        assert Path("own.csv").read_bytes() == before["own.csv"] + before["page.html"]

    def test_a_failed_run_sends_no_table_that_looks_complete(self):
        pq.write_table(pa.table({"x": [1], "y": [1]}), "first.parquet")
        pq.write_table(pa.table({"x": [1], "y": ["text"]}), "second.parquet")
        result = shell("ogive bins apply bins.json first.parquet second.parquet -o /dev/stdout")
        assert result.returncode == 1 and b"second.parquet" in result.stderr
        with pytest.raises(pa.ArrowInvalid):
            pq.read_metadata(io.BytesIO(result.stdout))

    def test_a_named_pipe(self):
        os.mkfifo("pipe")
        reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
        assert run("describe a.csv --save pipe").exit_code == 0
        with open(reader, "rb") as file:
            assert ogive.from_bytes(file.read()).rows == 2
        assert Path("pipe").is_fifo()


class TestSignals:
    @pytest.fixture
    def stalled(self):
        """Starts a command that writes its first file, and then waits for a pipe to be read."""
        os.mkfifo("pipe")
        children = []

        def start(hangup):
            code = (
                "from signal import *; signal(SIGINT, default_int_handler);"
                f"signal(SIGHUP, {hangup}); from ogive.cli import main; main()"
            )
            arguments = ["describe", "b.csv", "--save", "a.ogive", "--html", "pipe"]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            children.append(subprocess.Popen([sys.executable, "-c", code, *arguments], **pipes))
            deadline = time.monotonic() + 30
            while not any(each.stat().st_size for each in Path().glob(".ogive-*")):
                assert children[0].poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            return children[0]

        yield start
        for child in children:
            with child:
                child.kill()

    @pytest.mark.parametrize(
        ("number", "status"),
        [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP)],
    )
    def test_a_signal_leaves_everything_as_it_was(self, stalled, number, status):
        before = snapshot()
        child = stalled("SIG_DFL")
        child.send_signal(number)
        assert (child.communicate(timeout=30), child.returncode) == ((b"", b""), status)
        assert snapshot() == before

    @pytest.mark.slow
    def test_a_closing_terminal_leaves_no_worker_and_no_file(self):
        """Its SIGHUP goes to every process of the command."""
        os.mkfifo("pipe")
        rows = np.random.default_rng(0).random(500_000)
        pq.write_table(pa.table({"x": rows, "y": rows}), "big.parquet")
        os.mkdir("scratch")
        code = "from signal import *; signal(SIGHUP, SIG_DFL); from ogive.cli import main; main()"
        arguments = ["bins", "apply", "bins.json", "big.parquet", "-o", "pipe", "--workers", "1"]
        with subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            env=os.environ | {"TMPDIR": os.path.abspath("scratch")},
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as child:
            reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
            # The table is larger than the pipe holds, so the command waits with its worker alive.
            select.select([reader], [], [], 60)
            os.killpg(child.pid, signal.SIGHUP)
            os.set_blocking(reader, True)
            with open(reader, "rb") as file:
                file.read()
            # The workers hold standard error too, so its end shows that they have gone.
            assert (child.communicate(timeout=60)[1], child.returncode) == (b"", -signal.SIGHUP)
        assert not list(Path("scratch").glob("*/worker-*"))

    def test_an_ignored_hangup_stays_ignored(self, stalled):
        child = stalled("SIG_IGN")
        child.send_signal(signal.SIGHUP)
        reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
        child.communicate(timeout=30)
        os.close(reader)
        assert (child.returncode, ogive.load("a.ogive").rows) == (0, 3)
