"""Work on several images at once, in order and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from wfil.model.compute import Compute

MAX_PIXELS_AT_ONCE = 100e6  # A photo takes about 20 bytes a pixel, with its overlay.


def limit_this_thread(threads: int) -> Any:
    """OpenMP's limit holds for the calling thread alone. torch.set_num_threads would change it for the process.

    In a `with` statement, it holds until the block ends.
    """
    torch.get_num_threads()  # A thread's first call to torch sets the limit, so it must come before ours.
    return _openmp().limit(limits=threads)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], max_workers: int = 64
) -> Iterator[Result]:
    """`map` on threads that divide torch's own among them.

    One image for each core is faster than all cores on each image, whose decoding and small operations use just one.
    """
    threads = torch.get_num_threads()
    workers = max(min(threads, max_workers), 1)
    pool = ThreadPoolExecutor(workers, initializer=limit_this_thread, initargs=(threads // workers,))
    try:
        yield from pool.map(work, items, buffersize=workers)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[..., object], *arguments: Any) -> Iterator[None]:
    """Runs `work` beside the block, each on half of the threads. Small networks gain little from more."""
    threads = torch.get_num_threads()
    half = max(threads // 2, 1)
    with ThreadPoolExecutor(1, initializer=limit_this_thread, initargs=(half,)) as pool:
        # With one thread, they take turns.
        beside = pool.submit(work, *arguments) if threads > 1 else None
        with limit_this_thread(half):
            yield
        (beside or pool.submit(work, *arguments)).result()


def prefetched[Item, Result](
    load: Callable[[Item], Result], items: Iterable[Item], compute: Compute
) -> Iterator[Result]:
    """`map` that keeps a GPU fed. On a CPU, the network already uses every core that it was given."""
    return map(load, items) if compute.device.type == "cpu" else side_by_side(load, items)
