"""Runs one frozen job in this process. `python -m wfil.workflow.execute FOLDER` does so without Snakemake."""

import importlib
import logging
import os
import platform
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout

from wfil.errors import WfilError
from wfil.files import write_json
from wfil.progress import log
from wfil.workflow.hashing import code_has_changed
from wfil.workflow.job import CHECKPOINT, DONE, FAILURE, Job

ON_DEVICE = {"features", "base", "bank", "step", "evaluate", "report"}
LIBRARIES = ("wfil", "torch", "timm", "numpy", "pillow", "pycocotools")


def execute(folder: Path, threads: int) -> None:
    job = Job.load(folder)
    try:
        # A job that outlived its Snakemake, or one from another folder that shares the store, may be at work here.
        with FileLock(folder / "lock"), _logged(job):
            if not job.is_finished():
                _run(job, threads)
            if not job.published:
                (folder / DONE).touch()
    except (WfilError, OSError) as error:
        message = f"{job.title}: {error}"
        if isinstance(error, OSError):
            message += ". Make room or fix the permissions, then run the same command again."
        with suppress(OSError):
            (folder / FAILURE).write_text(message, encoding="utf-8")
        raise WfilError(message) from error


def _run(job: Job, threads: int) -> None:
    stage, *_ = [importlib.import_module(module) for module in job.code]
    if code_has_changed(job.code):
        raise WfilError("wfil's code changed after this job was planned. Run the same command again.")
    for leftover in job.folder.glob(".*.partial"):
        leftover.unlink()
    if job.published:
        job.record.unlink(missing_ok=True)
    started = time.monotonic()
    log.info("Started")
    with _device(job, threads) as device:
        stage.run(job, threads)
    seconds = round(time.monotonic() - started, 2)
    peak_gib = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2)
    versions = {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}
    write_json(
        job.record,
        {"key": job.folder.name, "settings": job.options.get("experiment", job.settings), "inputs": job.inputs}
        | {"versions": versions, "device": device, "threads": threads, "seconds": seconds, "peak_gib": peak_gib},
    )
    (job.folder / CHECKPOINT).unlink(missing_ok=True)
    log.info(f"Finished in {seconds} s")


@contextmanager
def _device(job: Job, threads: int) -> Iterator[str]:
    if job.kind not in ON_DEVICE:
        yield "cpu"
        return
    import torch

    torch.set_num_threads(threads)
    if not torch.cuda.is_available():
        yield "cpu"
        return
    with free_gpu(torch.cuda.device_count()) as number:
        torch.cuda.set_device(number)
        yield f"cuda:{number}"


@contextmanager
def free_gpu(count: int) -> Iterator[int]:
    """Waits until no other job of this user is on one of the visible GPUs, and holds that one."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    # SLURM may show every job its own GPU as number 0.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    for number in cycle(range(count)):
        name = visible[number].replace("/", "-") if visible[0] else number
        try:
            held = FileLock(Path(gettempdir(), f"wfil-gpu-{owner}-{name}.lock")).acquire(timeout=0.05)
        except Timeout:
            continue
        with held:
            yield number
        return


@contextmanager
def _logged(job: Job) -> Iterator[None]:
    file = logging.FileHandler(job.folder / "log.txt", encoding="utf-8")
    handlers: list[logging.Handler] = [logging.StreamHandler(), file]
    for handler in handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s [%(job)s] %(message)s", "%X", defaults={"job": job.title}))
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except Exception:
        file.handle(log.makeRecord(log.name, logging.ERROR, "", 0, "Failed", (), sys.exc_info()))
        raise
    finally:
        for handler in handlers:
            log.removeHandler(handler)
            handler.close()


if __name__ == "__main__":
    execute(Path(sys.argv[1]), os.cpu_count() or 1)
