"""Sharing several GPUs among jobs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import gettempdir

from wfil.locks import try_lock


@contextmanager
def free_gpu(count: int) -> Iterator[int]:
    """Waits until no other job of this user is on one of the visible GPUs, and holds that one."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    # SLURM may show every job its own GPU as number 0.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    for number in cycle(range(count)):
        name = visible[number].replace("/", "-") if visible[0] else number
        if lock := try_lock(Path(gettempdir(), f"wfil-gpu-{owner}-{name}.lock")):
            with lock:
                yield number
            return
        time.sleep(0.05)
