"""The first model, the cache and the way of running that a job's inputs describe."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from math import inf

import numpy as np
import torch

from wfil.files import write_json
from wfil.learners.interface import load_model
from wfil.model.cache import NO_CACHE, Cache, FolderCache
from wfil.model.compute import Compute
from wfil.model.segmenter import Segmenter
from wfil.settings import Network, settings_from
from wfil.training import team
from wfil.training.checkpoint import Checkpoint
from wfil.training.run import Run
from wfil.workflow.job import Job

CURVE_POINTS = 40


def start_of(job: Job) -> Segmenter:
    """A model that has a head keeps its own sizes. The first weights take the experiment's."""
    model = load_model(job.input("start"))
    if not model.head.learner:
        model.network = settings_from(Network, job.settings)
        model.working_size = model.network.image_size
    return model


def compute_of(job: Job) -> Compute:
    return Compute.choose(job.settings["precision"], job.options["device"])


def cache_of(job: Job, model: Segmenter) -> Cache:
    depth = model.encoder.first_of_last(job.options.get("changed_blocks", 0))
    return FolderCache(depth, job.input("features")) if job.inputs("features") else NO_CACHE


@contextmanager
def training(job: Job, model: Segmenter) -> Iterator[Run]:
    """In a team, all processes resume from the checkpoint, and only the first writes anything."""
    leads = team.rank() == 0
    checkpoint = Checkpoint(job.folder / "checkpoint.safetensors", job.options["checkpoint_seconds"] if leads else inf)
    # A checkpoint belongs to the model that it started from, which --forcerun may have replaced since.
    started_from = max((file.stat().st_mtime for file in job.inputs("base") + job.inputs("updates")), default=0)
    if checkpoint.path.exists() and checkpoint.path.stat().st_mtime < started_from:
        checkpoint.path.unlink()
    if leads:
        signal.signal(signal.SIGTERM, lambda *_: checkpoint.stop())
    torch.manual_seed(seed := int(job.wildcards.get("seed", 0)))
    yield (run := Run(compute_of(job), seed, cache_of(job, model), checkpoint))
    if leads:
        write_json(job.output("losses"), [_curve(losses) for losses in run.losses])
        checkpoint.path.unlink(missing_ok=True)


def _curve(losses: list[float]) -> dict[str, list[float]]:
    """The mean loss of each stretch of iterations, with the last iteration of that stretch."""
    stretches = np.array_split(losses, min(len(losses), CURVE_POINTS))
    return {"iteration": list(accumulate(map(len, stretches))), "loss": [float(each.mean()) for each in stretches]}
