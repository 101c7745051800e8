"""The allocators' settings, which matter to speed on a CPU."""

import ctypes
import os
import platform
from pathlib import Path


def avoid_page_faults() -> None:
    """glibc hands each freed activation back to the system, and faulting it in again costs a third of a step.

    Small ones are now kept, and large ones come in huge pages. Torch reads that setting at its first allocation.
    """
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
