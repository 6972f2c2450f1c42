"""Telling the C library which freed memory to keep."""

import ctypes
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as malloc.h numbers them


def reuse_freed_blocks(up_to: int) -> None:
    """Have glibc keep freed blocks of `up_to` bytes, which Linux would have to clear again.

    Left alone, it would raise that limit after one huge text, and then keep that text's memory.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_MMAP_THRESHOLD, up_to)
        libc.mallopt(_TRIM_THRESHOLD, 2 * up_to)
