"""Trains a fold's base model."""

from wfil.model.store import save_model
from wfil.recipes import BaseRecipe, Network
from wfil.training.base import train_base
from wfil.workflow.job import WEIGHTS, Job
from wfil.workflow.stages.data_inputs import task_of
from wfil.workflow.stages.model_inputs import backbone_of, cache_of, run_of


def run(job: Job, threads: int) -> None:
    encoder = backbone_of(job).encoder
    model = train_base(
        encoder, job.read(Network), task_of(job), job.read(BaseRecipe), run_of(job), cache_of(job, encoder)
    )
    save_model(model, job.folder / WEIGHTS)
