"""The threads, GPUs and helping processes of one job."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from multiprocessing import active_children
from pathlib import Path

import torch
from torch import distributed as dist

from wfil.data.decoding import allow_large_images
from wfil.errors import WfilError
from wfil.model.devices import find_device
from wfil.model.parallel import limit_this_thread
from wfil.startup import keep_freed_memory
from wfil.training.gpus import free_gpus
from wfil.workflow.job import Job
from wfil.workflow.launch import launch

Work = Callable[[Job], None]


def run_on_hardware(work: Work, job: Job) -> str:
    """Runs `work` here, and also in a process for each further GPU. Returns the devices' names."""
    with _devices(job) as devices:
        try:
            if devices[1:]:
                _lead(work, job, devices)
            else:
                _settle(job, devices[0], job.threads)
                work(job)
        except torch.OutOfMemoryError as error:
            remedy = "Raise gpu_gb" if job.options.get("gpu_gb") else "Raise batch_parts, or for base training gpus"
            raise WfilError(f"{error}\n{remedy}, and run again.") from None
    return ", ".join(devices)


@contextmanager
def _devices(job: Job) -> Iterator[list[str]]:
    """Without a GPU, processes on the CPU take their places."""
    wanted, name = job.options.get("gpus", 1), job.options.get("device", "cpu")
    if (device := find_device(name)).type != "cuda":
        yield [str(device) if wanted == 1 else "cpu"] * wanted
        return
    gpus = range(torch.cuda.device_count())
    if wanted > len(gpus):
        raise WfilError(f"gpus is {wanted}, but this job sees {len(gpus)}. Lower it, or check CUDA_VISIBLE_DEVICES.")
    needed = job.options.get("gpu_gb") if wanted == 1 else None
    memories = [torch.cuda.get_device_properties(gpu).total_memory / 1e9 for gpu in gpus]
    with free_gpus([max(int(memory // (needed or memory)), 1) for memory in memories], wanted) as numbers:
        yield [f"cuda:{number}" for number in numbers]


def _settle(job: Job, device: str, threads: int) -> None:
    limit_this_thread(threads)
    if device.startswith("cuda"):
        torch.cuda.set_device(device)
        # Trying every algorithm pays where all crops have one shape.
        torch.backends.cudnn.benchmark = bool(job.settings.get("augment"))
    job.options["device"] = device


def _lead(work: Work, job: Job, devices: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(devices)) as pool:
        meeting = Path(folder, "meeting")
        helpers = [
            pool.submit(launch, _help, work, job, devices, rank, meeting, forked=False)
            for rank in range(1, len(devices))
        ]
        try:
            _as_member(work, job, devices, 0, meeting)
        except RuntimeError:  # A lost connection has its cause in another process.
            done, _ = wait(helpers, timeout=5, return_when=FIRST_COMPLETED)
            if failures := [failure for future in done if (failure := future.result())]:
                raise WfilError(failures[0].message) from None
            raise
        finally:
            for child in active_children():
                child.kill()


def _help(work: Work, job: Job, devices: list[str], rank: int, meeting: Path) -> None:
    # SLURM tells every process to stop. The first needs the others to finish the iteration that it saves.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    keep_freed_memory()
    allow_large_images()
    _as_member(work, job, devices, rank, meeting)


def _as_member(work: Work, job: Job, devices: list[str], rank: int, meeting: Path) -> None:
    _settle(job, devices[rank], max(job.threads // len(devices), 1))
    for library in ("GLOO", "NCCL"):  # All run on this computer, so nothing listens on a network.
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    backend = "gloo" if devices[rank] == "cpu" else "nccl"
    dist.init_process_group(backend, meeting.as_uri(), world_size=len(devices), rank=rank)
    work(job)
    dist.destroy_process_group()
