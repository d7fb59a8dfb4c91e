"""Sharing GPUs among the jobs on one computer."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count, islice
from pathlib import Path
from tempfile import gettempdir

from wfil.locks import try_lock
from wfil.progress import log

PAUSE, PATIENCE = 0.05, 200  # Seconds between two tries, and tries before it says that it waits.


@contextmanager
def free_gpus(seats: Sequence[int], wanted: int = 1) -> Iterator[list[int]]:
    """Waits for a seat on each of `wanted` GPUs, and gives their numbers.

    `seats` says how many jobs like this one fit on each visible GPU. A job with the only seat has the GPU to itself.
    """
    for tries in count():
        with ExitStack() as held:
            # Jobs spread over all GPUs before any is shared.
            places = [(seat, gpu) for seat in range(max(seats)) for gpu in range(len(seats)) if seat < seats[gpu]]
            taken = list(islice((gpu for seat, gpu in places if _take(held, gpu, seat, seats[gpu] > 1)), wanted))
            if len(taken) == wanted:
                yield taken
                return
        if tries == PATIENCE:
            log.info("Waiting for a GPU, as other jobs use them all")
        time.sleep(PAUSE)


def _take(held: ExitStack, gpu: int, seat: int, shared: bool) -> bool:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    name = visible[gpu].replace("/", "-") if visible[0] else gpu
    # SLURM may show every job its own GPU as number 0.
    stem = Path(gettempdir(), f"wfil-gpu-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}-{name}")
    with ExitStack() as own:
        for path, with_others in ((f"{stem}.lock", shared), (f"{stem}-{seat}.lock", False)):
            if not (lock := try_lock(Path(path), with_others)):
                return False
            own.enter_context(lock)
        held.push(own.pop_all())
    return True
