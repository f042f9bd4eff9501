"""Default thread counts stay within a CPU quota, read here from made-up /proc and cgroup trees."""

import os
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ogive._support import cores
from ogive._support.parallel import map_in_order, thread_count

HOST = 16
V2 = "cgroup2 cgroup2 rw,nsdelegate"
V1 = "cgroup cgroup rw,cpu,cpuacct"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out a machine of 16 cores. A mount is its root, its folder and the end of its line."""
    monkeypatch.delenv("OGIVE_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(HOST)), raising=False)
    monkeypatch.setattr(cores, "_PROCESS", str(tmp_path))

    def lay_out(groups, mounts, files):
        lines = ["21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"]
        for root, folder, ending in mounts:
            point = str(tmp_path / folder).replace(" ", r"\040")
            lines.append(f"30 21 0:26 {root} {point} rw,nosuid shared:4 - {ending}")
        for name, text in {"cgroup": groups, "mountinfo": "\n".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(os.fsencode(f"{text}\n"))

    return lay_out


def v1(folder, quota, period=100_000):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": period}


def container(machine, limit):
    machine("0::/", [("/", "fs", V2)], {"fs/cpu.max": limit})


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("200000 100000", 2),
        ("150000 100000", 2),
        ("200001 100000", 3),
        ("1000 100000", 1),
        ("150000 50000", 3),
        ("6400000 100000", HOST),
        ("max 100000", HOST),
        ("", HOST),
        ("100000 0", HOST),
        ("two cores", HOST),
    ],
)
def test_a_containers_quota(machine, limit, expected):
    container(machine, limit)
    assert thread_count(None) == expected


LAYOUTS = {
    "a parent has the limit": (
        "0::/pod/box/job",
        [("/", "fs", V2)],
        {"fs/pod/cpu.max": "300000 100000", "fs/pod/box/cpu.max": "max 100000"},
        3,
    ),
    "a parent has a lower limit": (
        "0::/pod/box",
        [("/", "fs", V2)],
        {"fs/pod/cpu.max": "300000 100000", "fs/pod/box/cpu.max": "800000 100000"},
        3,
    ),
    "the group has a lower limit": (
        "0::/pod/box",
        [("/", "fs", V2)],
        {"fs/pod/cpu.max": "800000 100000", "fs/pod/box/cpu.max": "300000 100000"},
        3,
    ),
    "only a sibling and a child have limits": (
        "0::/box",
        [("/", "fs", V2)],
        {"fs/other/cpu.max": "100000 100000", "fs/box/job/cpu.max": "100000 100000"},
        HOST,
    ),
    "version 1, nested": (
        "5:cpuset:/other\n4:cpu,cpuacct:/pod/box\n3:memory:/other",
        [("/", "set", "cgroup cgroup rw,cpuset"), ("/", "cpu", V1)],
        v1("cpu/pod", 250_000) | v1("cpu/pod/box", -1) | v1("cpu/other", 1000) | v1("set", 1000),
        3,
    ),
    "version 1, no limit": ("4:cpu,cpuacct:/", [("/", "cpu", V1)], v1("cpu", -1), HOST),
    "version 1 beside an empty version 2": (
        "4:cpu:/box\n0::/box",
        [("/", "unified", V2), ("/", "cpu", "cgroup cgroup rw,cpu")],
        v1("cpu/box", 400_000),
        4,
    ),
    "the container's own group is mounted, with no namespace": (
        "4:cpu,cpuacct:/docker/abc/job",
        [("/docker/abc", "cpu", V1)],
        v1("cpu", 500_000) | v1("cpu/job", 200_000),
        2,
    ),
    "another group is mounted too": (
        "0::/docker/abc",
        [("/docker/ab", "other", V2), ("/docker/abc", "fs", V2)],
        {"other/cpu.max": "100000 100000", "fs/cpu.max": "500000 100000"},
        5,
    ),
    "the process has left its namespace": (
        "0::/../other",
        [("/", "fs", V2)],
        {"fs/cpu.max": "100000 100000"},
        HOST,
    ),
    "odd names": (
        "0::/a b/c:d/\udcff",
        [(r"/a\040b", "my fs", V2)],
        {"my fs/c:d/cpu.max": "200000 100000"},
        2,
    ),
    "nothing is mounted": ("0::/box", [], {}, HOST),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(machine, name):
    *layout, expected = LAYOUTS[name]
    machine(*layout)
    assert thread_count(None) == expected


def test_no_cgroup_files_and_no_affinity_as_on_macos(machine, monkeypatch):
    assert thread_count(None) == HOST
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 10)
    assert thread_count(None) == 10


def test_a_count_that_is_asked_for_is_kept(machine, monkeypatch):
    container(machine, "200000 100000")
    assert thread_count(8) == 8
    monkeypatch.setenv("OGIVE_NUM_THREADS", "6")
    assert thread_count(None) == 6


def test_the_files_are_read_once(machine, monkeypatch):
    container(machine, "200000 100000")
    assert thread_count(None) == 2
    monkeypatch.setattr(cores, "_read", pytest.fail)
    assert thread_count(None) == 2


def test_ogives_own_threads(machine):
    container(machine, "200000 100000")
    before = threading.active_count()
    assert max(map_in_order(range(200), lambda _: threading.active_count(), None)) <= before + 1


def test_onnxruntimes_threads(machine):
    from ogive.onnx.runtime import session_options

    container(machine, "300000 100000")
    assert session_options(None).intra_op_num_threads == 3


def test_the_threads_of_dasks_workers(machine, monkeypatch):
    from ogive.dask import cluster

    def start(**options):
        raise LookupError(options["threads_per_worker"])

    container(machine, "600000 100000")
    monkeypatch.setattr(cluster.distributed, "LocalCluster", start)
    with pytest.raises(LookupError, match=r"^3$"), cluster.local_cluster(2, None):
        pass


COMMAND = """
import atexit, sys
from ogive._support import cores
from ogive.cli import main

cores._PROCESS = sys.argv.pop()
atexit.register(lambda: print(sys.modules["pyarrow"].cpu_count()))
main()
"""


def test_arrows_threads_in_the_command(machine, tmp_path, monkeypatch):
    container(machine, "100000 100000")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    pq.write_table(pa.table({"x": [1]}), table := tmp_path / "t.parquet")
    command = [sys.executable, "-c", COMMAND, "describe", table, "--json", tmp_path]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "1"
