"""Tunes a process that wfil owns: a command's or a job's. A program that imports wfil is left as it is."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


@contextmanager
def tuned_start() -> Iterator[None]:
    """Goes around the heavy imports."""
    if sys.platform == "linux":
        # glibc would return each large tensor's pages to the system, only to fault them in again for the next.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 << 20)
    # What torch and timm make on import never becomes garbage, yet scanning it takes a third of a short command.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
