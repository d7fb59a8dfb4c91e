"""Fills the feature cache."""

from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.training.feed import fill_cache
from wfil.workflow.job import Job
from wfil.workflow.stages.data_inputs import dataset_of
from wfil.workflow.stages.model_inputs import backbone_of


def run(job: Job, threads: int) -> None:
    dataset, compute = dataset_of(job), Compute.choose(job.settings["precision"])
    model = backbone_of(job)
    rows = [row for part in job.settings["parts"] for row in dataset.rows(part)]
    depths = [model.encoder.first_of_last(blocks) for blocks in (job.settings["adapted_blocks"], 0)]
    fill_cache(frozen_copy(model, compute), dataset, rows, job.folder, depths, job.settings["cache_gb"] * 1e9, compute)
