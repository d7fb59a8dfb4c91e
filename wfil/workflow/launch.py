"""Calls a function in a process of its own, which ends when Snakemake does.

Importing torch and timm takes longer than a small job. So those processes are forked from one that has imported them.
"""

import multiprocessing
import os
import pkgutil
import signal
import threading
from multiprocessing.connection import Connection
from typing import Any

from wfil.errors import WfilError
from wfil.startup import tuned_start

# wfil itself is left out: each job imports its code afresh, and checks it against its key.
PRELOADED = ["snakemake.cli", "torch", "torch._dynamo", "timm", "safetensors.torch", "filelock", "pydantic.main"]


def launch(function: str, *arguments: Any, forked: bool) -> None:
    """`function` is `module:name`. A WfilError in the child is raised again here."""
    multiprocessing.set_forkserver_preload(PRELOADED)
    context: Any = multiprocessing.get_context("forkserver" if forked else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(function, arguments, sender))
    process.start()
    sender.close()
    try:
        message = receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode >= 0:
            raise WfilError("The job failed with the error shown above.") from None
        name = signal.Signals(-process.exitcode).name
        raise WfilError(
            f"The job was ended by {name}, perhaps for lack of memory. It resumes if you run again."
        ) from None
    process.join()
    if message:
        raise WfilError(message)


def _child(function: str, arguments: tuple[Any, ...], sender: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with tuned_start():
            work = pkgutil.resolve_name(function)
        work(*arguments)
        sender.send(None)
    except WfilError as error:
        sender.send(str(error))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
