"""Runs one job in this process. `python -m wfil.workflow.execute FOLDER` repeats a job without Snakemake."""

import importlib
import json
import logging
import platform
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from wfil.errors import WfilError, may_pass
from wfil.files import write_json
from wfil.locks import waiting_for
from wfil.progress import LogLines, log, reporting
from wfil.startup import peak_gib, tuned_start
from wfil.workflow.code import code_digest
from wfil.workflow.job import JOB, Job, size_of

LIBRARIES = ("wfil", "torch", "timm", "numpy", "pillow", "pycocotools")
PAUSES = (1, 5, 20)  # Seconds to wait for a file system that is away.


def execute(job: Job) -> None:
    _log_to(Path(job.log), job.title)
    try:
        # A job that outlived its Snakemake, or one of another project that shares the store, may be at work here.
        with waiting_for(job.folder / "lock"), reporting(LogLines()):
            _run_patiently(job)
    except Exception:
        log.debug("Failed", exc_info=True)
        raise


def _run_patiently(job: Job) -> None:
    for pause in PAUSES:
        try:
            return _run(job)
        except Exception as error:
            if not may_pass(error):
                raise
            log.warning(f"{error} Trying again in {pause} s")
            time.sleep(pause)
    return _run(job)


def _run(job: Job) -> None:
    write_json(job.folder / JOB, vars(job))
    with tuned_start():
        entry, *_ = [importlib.import_module(module) for module in job.spec["modules"]]
    if code_digest(job.spec["modules"]) != job.spec["code"]:
        raise WfilError("wfil's code changed after this job was planned. Run the same command again.")
    for leftover in filter(Path.is_file, job.folder.glob(".*.partial")):
        leftover.unlink()

    started = time.monotonic()
    log.debug("Started")
    device = _do(entry.run, job)
    outputs = [job.output(name) for name in job.output_files if name != "record"]
    record = {
        "key": job.key,
        "settings": job.settings.get("experiment", job.settings),
        "sizes": {str(path.relative_to(job.output("record").parent)): size_of(path) for path in outputs},
        "versions": {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()},
        "device": device,
        "threads": job.threads,
        "seconds": round(time.monotonic() - started, 2),
        "peak_gib": round(peak_gib(), 2),
    }
    write_json(job.output("record"), record)
    log.debug("Finished")


def _do(work: Callable[[Job], None], job: Job) -> str:
    """Returns where it ran."""
    if "torch" not in sys.modules:
        work(job)
        return "cpu"
    from wfil.workflow.hardware import run_on_hardware

    return run_on_hardware(work, job)


def _log_to(path: Path, title: str) -> None:
    """The file gets everything, and the terminal only what is worth a line there."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    for handler in (terminal, logging.FileHandler(path, encoding="utf-8")):
        handler.setFormatter(logging.Formatter("%(asctime)s %(job)s: %(message)s", "%X", defaults={"job": title}))
        log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.propagate = False


if __name__ == "__main__":
    execute(Job(**json.loads(Path(sys.argv[1], JOB).read_bytes())))
