"""How many cores this process can keep busy: its affinity, within any CPU quota.

A container with a quota still sees every core of its host. Threads beyond the quota only wait for
their turn, and each holds a block of the data meanwhile.
"""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Iterator

_PROCESS = "/proc/self"
# The quota and then the period, both in microseconds, by the type of the file system.
_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_cores() -> int:
    """A fractional quota is rounded up, so that all of it can be used."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    quota = _least_quota(_PROCESS)
    return cores if quota is None else min(cores, quota)


@functools.cache
def _least_quota(process: str) -> int | None:
    """A group's quota binds all the groups inside it. It is read once, since calls may be small."""
    quotas = (_quota_of(folder, kind) for folder, kind in _enclosing_groups(process))
    return min((quota for quota in quotas if quota is not None), default=None)


def _quota_of(folder: str, kind: str) -> int | None:
    """No limit is "max" in version 2, and -1 in version 1."""
    texts = [_read(os.path.join(folder, name)) for name in _QUOTA_FILES[kind]]
    found = re.fullmatch(r"([1-9]\d*)\s+([1-9]\d*)\s*", " ".join(texts))
    if found is None:
        return None
    return math.ceil(int(found[1]) / int(found[2]))


def _enclosing_groups(process: str) -> Iterator[tuple[str, str]]:
    """The folder and file system type of the process's group, and of each visible one above it."""
    groups = _own_groups(process)
    for kind, root, mount_point in _mounts(process):
        if kind not in groups:
            continue
        # A mount shows only the groups under its root. A path has ".." where it leaves the
        # process's cgroup namespace.
        group = groups[kind]
        below = group[len(root) :]
        if group[: len(root)] != root or ".." in below:
            continue
        for depth in range(len(below) + 1):
            yield os.path.join(mount_point, *below[:depth]), kind


def _own_groups(process: str) -> dict[str, list[str]]:
    """The path of the process's group, for each version of cgroups that may control its CPU."""
    groups = {}
    for controllers, path in re.findall(r"^\d+:(.*?):(.*)", _read(f"{process}/cgroup"), re.M):
        if not controllers:
            groups["cgroup2"] = _parts(path)
        elif "cpu" in controllers.split(","):
            groups["cgroup"] = _parts(path)
    return groups


def _mounts(process: str) -> Iterator[tuple[str, list[str], str]]:
    """The type, root and mount point of each file system that may hold CPU quotas."""
    line = r"^\d+ \d+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)"
    for root, mount_point, kind, options in re.findall(line, _read(f"{process}/mountinfo"), re.M):
        if kind == "cgroup2" or "cpu" in options.split(","):
            yield kind, _parts(_unescaped(root)), _unescaped(mount_point)


def _unescaped(path: str) -> str:
    """`mountinfo` writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _read(path: str) -> str:
    """Empty if it cannot be read, as on macOS or in a group without the CPU controller."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
