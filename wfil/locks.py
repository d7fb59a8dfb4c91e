"""Locks that the system releases however their holder ends, so none ever needs removing by hand."""

import errno
import sys
import time
from pathlib import Path
from typing import IO

from wfil.errors import WfilError
from wfil.progress import log


def require_posix(what: str) -> None:
    if sys.platform == "win32":
        raise WfilError(
            f"{what} needs Linux or macOS. On Windows, run it in WSL. learn, predict and evaluate run here."
        )


def try_lock(path: Path, shared: bool = False) -> IO[str] | None:
    """The lock lasts until the file is closed. Where the file system has no locks, the work goes on without."""
    import fcntl  # Windows has none, and `require_posix` must be able to say so.

    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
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
