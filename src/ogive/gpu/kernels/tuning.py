"""Every constant that decides the kernels' speed. None changes a count.

They were chosen from the compiled code, and have not been measured on a card.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    """How a kernel is launched."""

    # The values that a program takes at a time. With fewer than its threads, several threads would
    # count the same value in shared memory.
    tile: int
    warps: int
    # Programs take tile after tile, so that each adds its own figures to the result only once.
    programs_per_processor: int


# At 64 registers a thread, four of these programs are resident together.
SHARED = Shape(tile=2048, warps=8, programs_per_processor=4)
# The other kernels keep more for each value. Twelve fill whole waves of two, three or four.
GLOBAL = Shape(tile=1024, warps=8, programs_per_processor=12)

# A table of 32-bit counts in shared memory. With Triton's own use, that must stay within 48 KiB.
SHARED_CELLS = 8192
# Shorter rows, or rows shorter than their tables, do not repay a program of their own.
SHORTEST_ROW = 1024
# Programs share out copies of a table in global memory, which together should fit the L2 cache.
MOST_COPIES = 64
MOST_COPIED_CELLS = 1 << 20
# Places within a launch, and counts in shared memory, have 32 bits. Addresses have 64.
MOST_VALUES_A_LAUNCH = 1 << 30
# Bounds the tables of quantiles and calibration, and the blocks that torch's own operators convert.
MOST_SCRATCH_CELLS = 1 << 22
# The bits of a quantile that one pass settles.
MOST_RADIX_BITS = 11
FEWEST_RADIX_BITS = 4
