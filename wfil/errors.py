"""The error that users are meant to read."""

import errno
import os
from collections.abc import Sequence

# What a network file system reports while its server is away. The last is SQLite's wording for all of them.
PASSING = (*map(os.strerror, (errno.ESTALE, errno.EIO, errno.ETIMEDOUT)), "disk I/O error")


class WfilError(Exception):
    """Names what is at fault, the cause and the remedy. Interfaces show it without a traceback."""


def bullets(lines: Sequence[str], limit: int = 20) -> str:
    """An indented list for a message, cut short when it is long."""
    rest = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
    return "".join(f"\n  - {line}" for line in [*lines[:limit], *rest])


def may_pass(error: BaseException | None) -> bool:
    """Whether trying again may help. It goes by the words, since safetensors and SQLite give no error number."""
    if error is None:
        return False
    return any(words in str(error) for words in PASSING) or may_pass(error.__context__)
