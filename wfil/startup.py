"""Tunes a process that wfil owns: a command's or a job's. The library itself never does."""

import atexit
import ctypes
import gc
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def keep_freed_memory() -> None:
    """glibc would return each large tensor's pages to the system, only to fault them in again for the next."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 << 20)


@contextmanager
def tuned_start() -> Iterator[None]:
    """Goes around the heavy imports."""
    keep_freed_memory()
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # What Apple's GPU lacks runs on the CPU.
    with lasting_imports():
        from wfil.data.images import allow_large_images  # Not above, so that --help needs no numpy.

        allow_large_images()
        yield


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What torch and timm make on import never becomes garbage, yet scanning it takes a third of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # At exit, it would print each of its frozen objects as a leak.
            atexit.register(gc.unfreeze)


def peak_gib() -> float:
    """The most memory that this process has held. Windows does not say."""
    if sys.platform == "win32":
        return math.nan
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30
