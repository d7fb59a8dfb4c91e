"""Unpacks a benchmark's archives."""

import shutil

from wfil.data.unpack import derive_trainaug, unpack
from wfil.errors import WfilError
from wfil.workflow.job import Job


def run(job: Job, threads: int) -> None:
    archives = {name: job.store / "archives" / name for name in job.settings["archives"]}
    for name, path in archives.items():
        if not path.exists():
            raise WfilError(f"{path} is gone. {job.remedy(name)}")
    shutil.rmtree(job.folder / "data", ignore_errors=True)  # What an interrupted attempt left.
    unpack(archives.values(), job.folder / "data")
    if expected := job.settings["trainaug_size"]:
        derive_trainaug(job.folder / "data", expected)
