"""The model, the cache and the way of running that a job's inputs describe."""

from wfil.model.compute import Compute
from wfil.model.encoders import Encoder
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.model.store import load_encoder, load_model
from wfil.model.update import Update
from wfil.recipes import Network
from wfil.training.checkpoint import Checkpoint
from wfil.training.feed import Cache
from wfil.training.loop import Run
from wfil.workflow.job import CHECKPOINT, WEIGHTS, Job


def backbone_of(job: Job) -> Segmenter:
    """A model whose encoder the job builds on: a base model, or the first weights with no head."""
    if "base" in job.inputs:
        return model_of(job)
    encoder = load_encoder(job.settings["encoder"], job.input("weights") / WEIGHTS, job.remedy("weights"))
    return Segmenter(job.read(Network), encoder, Head(), [])


def model_of(job: Job) -> Segmenter:
    """The base model with each step's update applied in turn."""
    model = load_model(job.input("base") / WEIGHTS, job.remedy("base"))
    for role in job.inputs:
        if role.startswith("step"):
            Update.load(job.input(role) / WEIGHTS, job.remedy(role)).apply_to(model)
    return model


def cache_of(job: Job, encoder: Encoder) -> Cache | None:
    if "features" not in job.inputs:
        return None
    return Cache(job.input("features"), encoder.first_of_last(job.options.get("changed_blocks", 0)))


def run_of(job: Job) -> Run:
    checkpoint = Checkpoint(job.folder / CHECKPOINT, job.options["checkpoint_seconds"])
    return Run(Compute.choose(job.settings["precision"]), checkpoint)
