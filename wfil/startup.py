"""Shortens the start and the end of a process that wfil owns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived_imports() -> Iterator[None]:
    """torch and timm make a million objects that never become garbage. Scanning them takes 40% of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
