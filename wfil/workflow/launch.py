"""Calls a function in a process of its own, which ends when Snakemake does.

Importing torch and timm takes longer than a small job. So those processes are forked from one that has imported them.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from wfil.errors import WfilError, may_pass


class Failure(NamedTuple):
    message: str
    may_pass: bool


STOPPED = Failure("Stopped. The same command carries on from here.", may_pass=True)


def launch(function: Callable[..., None], *arguments: Any, forked: bool) -> Failure | None:
    multiprocessing.set_forkserver_preload(["__main__", "wfil.workflow.preload"])
    # Apple's GPU cannot be used after a fork.
    context: Any = multiprocessing.get_context("forkserver" if forked and sys.platform == "linux" else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(function, arguments, sender))
    # Ctrl-C is for Snakemake alone, which then stops its jobs in good order. New processes inherit this block.
    resource_tracker.ensure_running()  # It would lift the block.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    process.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGTERM:
            return STOPPED
        time.sleep(1)  # If the cluster is killing the whole job, that is no fault, and this process is next.
        return Failure(f"Its process died with the code {process.exitcode}, perhaps for lack of memory.", False)
    finally:
        process.join()


def _child(function: Callable[..., None], arguments: tuple[Any, ...], sender: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        function(*arguments)
        sender.send(None)
    except KeyboardInterrupt:
        sender.send(STOPPED)
    except Exception as error:
        message = str(error) if isinstance(error, WfilError) else traceback.format_exc(limit=-3)
        sender.send(Failure(message, may_pass(error)))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
