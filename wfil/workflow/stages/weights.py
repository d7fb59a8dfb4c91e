"""Fetches the encoder's first weights, so that no later job needs a network."""

import torch

from wfil.model.encoders import create_encoder
from wfil.model.tensors import save_tensors
from wfil.workflow.job import WEIGHTS, Job


def run(job: Job, threads: int) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    save_tensors(job.folder / WEIGHTS, create_encoder(job.settings["encoder"], job.settings["pretrained"]).state_dict())
