"""Keeps the memory of a likelihood's temporary arrays in the process between calls."""

from functools import cache

import numpy as np

_BLOCK_BYTES = 31 << 20  # glibc ignores blocks above 32 MB


@cache
def keep_freed_memory() -> None:
    """Free one large block, which is never touched and so takes no real memory.

    glibc returns freed memory to the system once it exceeds twice the largest block freed so far
    (see M_MMAP_THRESHOLD in mallopt(3)). A function with a few data-sized arrays would otherwise
    fault in every page of them at every call, which takes longer than its arithmetic.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
