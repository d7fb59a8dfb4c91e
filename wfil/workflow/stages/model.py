"""Writes one self-contained model."""

from wfil.model.store import save_model
from wfil.workflow.job import Job
from wfil.workflow.stages.model_inputs import model_of


def run(job: Job, threads: int) -> None:
    save_model(model_of(job), job.published[0])
