"""The C allocator's settings, which matter to speed on a CPU."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """glibc hands each freed activation back to the system, and faulting it in again costs a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
