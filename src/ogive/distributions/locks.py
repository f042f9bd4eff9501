"""Locks for objects that threads share.

They are pooled rather than owned, so that a forked child can replace them all: a lock that another
thread held at the fork would otherwise stay held for ever. Never hold two at once.
"""

from __future__ import annotations

import os
import threading

_POOL_SIZE = 251
_pool: list[threading.RLock] = []


def _renew() -> None:
    _pool[:] = [threading.RLock() for _ in range(_POOL_SIZE)]


def lock_for(owner: object) -> threading.RLock:
    return _pool[id(owner) % _POOL_SIZE]


_renew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
