"""Giving a new file the permissions of the one that it replaces."""

from __future__ import annotations

import contextlib
import os
import stat
import sys

_ACCESS_LIST = "system.posix_acl_access"


def copy_permissions(source: str, descriptor: int) -> None:
    """Copy the owner, group, access list and mode, as far as this user may.

    Only root may give a file away, and others only to a group that they are in. If the group
    cannot be kept, the file's group and everyone else get only what both had.
    """
    old = os.stat(source)
    with contextlib.suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    mode = stat.S_IMODE(old.st_mode)
    if os.fstat(descriptor).st_gid == old.st_gid:
        _copy_access_list(source, descriptor)
    else:
        common = (mode >> 3) & mode & stat.S_IRWXO
        mode = (mode & stat.S_IRWXU) | (common << 3) | common
    os.fchmod(descriptor, mode)


def _copy_access_list(source: str, descriptor: int) -> None:
    """With a list, the mode's group bits are its mask, so the mode alone could grant more."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.removexattr(descriptor, _ACCESS_LIST)  # one inherited from the folder
        try:
            entries = os.getxattr(source, _ACCESS_LIST)
        except OSError:
            return  # the file has none, or its file system has none
        os.setxattr(descriptor, _ACCESS_LIST, entries)
