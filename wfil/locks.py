"""Locks that the system releases however their holder ends, so none ever needs removing by hand."""

import errno
import fcntl
import time
from pathlib import Path
from typing import IO

from wfil.progress import log


def try_lock(path: Path) -> IO[str] | None:
    """The lock lasts until the file is closed. Where the file system has no locks, the work goes on without."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        log.warning(f"{path.parent} has no file locks, so nothing keeps a second run out of it.")
    return file


def waiting_for(path: Path) -> IO[str]:
    if not (lock := try_lock(path)):
        log.warning(f"Waiting for another process, which holds {path}")
    while not lock:
        time.sleep(1)
        lock = try_lock(path)
    return lock
