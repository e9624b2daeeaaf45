"""Keeping the C heap's freed pages, which the next step would otherwise have to fault in again."""

import ctypes
import platform
from functools import cache

# glibc's numbers for the options of `mallopt`.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_NEVER = -1
_THREAD_HEAP_BYTES = 64 << 20  # with less padding than this, an empty heap is unmapped all the same
_LARGEST_IN_HEAP = 32 << 20  # glibc's own ceiling. Larger arrays are still handed back at once.


@cache
def keep_freed_memory() -> None:
    """For the rest of the process. Other C libraries are left as they are."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_TRIM_THRESHOLD, _NEVER)
        set_option(_TOP_PAD, _THREAD_HEAP_BYTES)
        set_option(_MMAP_THRESHOLD, _LARGEST_IN_HEAP)
