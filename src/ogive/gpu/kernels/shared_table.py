"""A program's own table of 32-bit counts, in shared memory.

Triton has no atomics on shared memory, and 3.6's `tl.histogram` does work for every 32 bins on
every value. So these four operations are PTX. The interpreter runs no PTX, and keeps the table in
`spare` instead: its programs run one after another.

An operation runs once for each element that a thread holds, so a block must have at least as many
elements as the program has threads.
"""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels import tuning
from ogive.gpu.kernels.launching import IS_INTERPRETED, inlined

_IS_INTERPRETED = tl.constexpr(IS_INTERPRETED)
_DECLARE = tl.constexpr(
    f"{{ .shared .align 4 .b32 counts[{tuning.SHARED_CELLS + 1}]; mov.u32 $0, counts; }}"
)
_IF_WANTED = "{{ .reg .pred wanted; setp.ne.s32 wanted, $2, 0; mov.u32 $0, 0; @wanted {}; }}"
_CLEAR = tl.constexpr(_IF_WANTED.format("st.shared.u32 [$1], 0"))
_ADD_ONE = tl.constexpr("mov.u32 $0, 0; red.relaxed.cta.shared.add.u32 [$1], 1;")
_READ = tl.constexpr(_IF_WANTED.format("ld.shared.u32 $0, [$1]"))


@inlined
def _run(CODE: tl.constexpr, table: tl.tensor, cells: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    # The result is written before the address is read, so the two must not share a register.
    return tl.inline_asm_elementwise(
        CODE, "=&r,r,r", [table + 4 * cells, wanted.to(tl.int32)], tl.int32, is_pure=False, pack=1
    )


@inlined
def declare(spare: tl.tensor) -> tl.tensor:
    """The table's address."""
    if _IS_INTERPRETED:
        table = spare
    else:
        table = tl.inline_asm_elementwise(_DECLARE, "=r", [], tl.int32, is_pure=False, pack=1)
    return table


@inlined
def clear(table: tl.tensor, cells: tl.tensor, wanted: tl.tensor) -> None:
    if _IS_INTERPRETED:
        tl.store(table + cells, 0, wanted)
    else:
        _run(_CLEAR, table, cells, wanted)


@inlined
def add_one(table: tl.tensor, cells: tl.tensor) -> None:
    """A condition would cost a branch for each value, so the table has one cell for the unwanted.

    The card adds up a warp's hits on one cell in a single step.
    """
    if _IS_INTERPRETED:
        tl.atomic_add(table + cells, 1)
    else:
        _run(_ADD_ONE, table, cells, cells)


@inlined
def read(table: tl.tensor, cells: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """The counts, or 0 where they are not wanted."""
    if _IS_INTERPRETED:
        counts = tl.load(table + cells, wanted, 0)
    else:
        counts = _run(_READ, table, cells, wanted)
    return counts
