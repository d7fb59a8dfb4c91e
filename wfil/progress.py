"""Progress with time left: a bar in a terminal, and occasional log lines in workflow jobs."""

import logging
from collections.abc import Iterable
from io import StringIO
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("wfil")


class _LogLines(StringIO):
    def write(self, text: str) -> int:
        if text.strip():
            log.info(text.strip())
        return len(text)


def track(items: Iterable[T], label: str, total: int | None = None, done: int = 0) -> "tqdm[T]":
    # Jobs run side by side, so their bars would overwrite each other.
    if any(isinstance(handler, logging.FileHandler) for handler in log.handlers):
        line = "{desc}: {n_fmt}/{total_fmt}, {remaining} left{postfix}"
        return tqdm(
            items, label, total, initial=done, file=_LogLines(), bar_format=line, delay=5, mininterval=30,
            maxinterval=600, miniters=1, leave=False,
        )  # fmt: skip
    return tqdm(items, label, total, initial=done, disable=None, delay=0.5, leave=False)
