"""How far long work has come. The work says so with `track`, and its caller chooses who hears it with `reporting`."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

Progress = Callable[[str, int, int | None], object]
"""Called with what is being done, how many items are done, and how many there are if that is known."""

log = logging.getLogger("wfil")
_listener: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(progress: Progress | None) -> Iterator[None]:
    """Holds for the calling thread alone. None leaves things as they are."""
    token = _listener.set(progress or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


def track[T](items: Iterable[T], label: str, total: int | None = None, done: int = 0) -> Iterator[T]:
    report = _listener.get() or (lambda *_: None)
    if total is None and isinstance(items, Sized):
        total = len(items)
    report(label, done, total)
    for count, item in enumerate(items, done + 1):
        yield item
        report(label, count, total)


class Bar:
    """A bar with the time left, if there is a terminal to show it."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if self._bar is None or done == 0:
            self.close()
            self._bar = tqdm(desc=label, total=total, initial=done, disable=None, delay=0.5, leave=False)
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


class LogLines:
    """An occasional line with the time left. For jobs that run side by side, whose bars would overwrite each other."""

    EVERY_SECONDS = 30

    def __init__(self) -> None:
        self._label, self._first = "", 0
        self._started = self._logged = time.monotonic()

    def __call__(self, label: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if label != self._label or done <= self._first:
            self._label, self._first, self._started = label, done, now
        elif total and done < total and now - self._logged >= self.EVERY_SECONDS:
            left = (now - self._started) * (total - done) / (done - self._first)
            log.info(f"{label}: {done}/{total}, {tqdm.format_interval(left)} left")
            self._logged = now
