"""Work on several images at once, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from wfil.model.compute import Compute

Item = TypeVar("Item")
Result = TypeVar("Result")


def limit_this_thread(threads: int) -> None:
    """OpenMP's limit holds for the calling thread alone. torch.set_num_threads would change it for the process."""
    torch.get_num_threads()  # A thread's first call to torch sets the limit, so it must come before ours.
    _openmp().limit(limits=threads)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], max_workers: int = 64) -> Iterator[Result]:
    """`map` on threads that divide torch's own among them.

    One image for each core is faster than all cores on each image, whose decoding and small operations use just one.
    """
    threads = torch.get_num_threads()
    workers = max(min(threads, max_workers), 1)
    pool = ThreadPoolExecutor(workers, initializer=limit_this_thread, initargs=(threads // workers,))
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched(load: Callable[[Item], Result], items: Iterable[Item], compute: Compute) -> Iterator[Result]:
    """`map` that keeps a GPU fed. On a CPU, the network already uses every core that it was given."""
    return map(load, items) if compute.device.type == "cpu" else side_by_side(load, items)
