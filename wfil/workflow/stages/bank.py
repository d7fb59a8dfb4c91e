"""Fits a fold's base model for wfil-plus."""

from wfil.model.compute import Compute
from wfil.model.store import save_model
from wfil.training.plus.bank import fit_bank
from wfil.workflow.job import WEIGHTS, Job
from wfil.workflow.stages.data_inputs import task_of
from wfil.workflow.stages.model_inputs import backbone_of, cache_of


def run(job: Job, threads: int) -> None:
    source, compute = backbone_of(job), Compute.choose(job.settings["precision"])
    cache, extra = cache_of(job, source.encoder), job.settings["extra_unlabelled"]
    save_model(fit_bank(source.encoder, source.network, task_of(job), compute, cache, extra), job.folder / WEIGHTS)
