"""Time and peak memory, each measurement in a process of its own."""

import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import torch

ENOUGH_SECONDS = 4
LONG_SECONDS = 15  # A run this long gains next to nothing from a warm-up.
MAX_RUNS = 12


class Cost(NamedTuple):
    seconds: float
    gib: float


def peak_gib(process="self"):
    """ru_maxrss would not do: a process inherits it from its parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 2**20 if found else 0


def seconds_of(work):
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def fastest(work):
    """The best of two or more runs, or one long run."""
    times = []
    while len(times) < MAX_RUNS and sum(times) < (LONG_SECONDS if len(times) < 2 else ENOUGH_SECONDS):
        times.append(seconds_of(work))
    return min(times)


def relative_times(prepare, variants):
    """Each variant's time over the first's. They take turns, so that a drift in the machine's speed hits all alike."""
    works = [prepare(*arguments) for arguments in variants]
    rounds = np.array([[seconds_of(work) for work in works] for _ in range(MAX_RUNS)])
    return np.median(rounds / rounds[:, :1], axis=0)


def in_own_process(function, *arguments):
    multiprocessing.set_forkserver_preload(["benchmarks.speed.stages", "wfil.api"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def cost_of_work(prepare, *arguments):
    """Times the function that `prepare` returns. None if that runs out of memory."""
    return in_own_process(_cost_of_work, prepare, arguments)


def _cost_of_work(prepare, arguments):
    if not torch.cuda.is_available():  # A refused allocation is gentler than the kernel's killer.
        resource.setrlimit(resource.RLIMIT_DATA, (int(0.9 * psutil.virtual_memory().available),) * 2)
    work = prepare(*arguments)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    try:
        seconds = fastest(work)
    except RuntimeError as error:
        if re.search("allocate memory|out of memory", str(error)):
            return None
        raise
    return Cost(seconds, torch.cuda.max_memory_allocated() / 2**30 if torch.cuda.is_available() else peak_gib())


def cost_of_command(*arguments, folder=None):
    """One run of `wfil`, start-up included."""
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "wfil", *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        while process.poll() is None:
            peak = max(peak, peak_gib(process.pid))
            time.sleep(0.01)
        output.seek(0)
        assert process.returncode == 0, output.read()
    return Cost(time.perf_counter() - started, peak)
