"""Generates the demo's dataset."""

from wfil.data.demo import write_demo
from wfil.workflow.job import Job


def run(job: Job, threads: int) -> None:
    write_demo(job.folder / "data", **job.settings)
