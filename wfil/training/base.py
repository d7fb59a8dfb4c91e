"""Base training by SGD: many labelled images of the base classes. A learner brings its head and its loss."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from wfil.data.examples import Example
from wfil.model.cache import NO_CACHE
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.segmenter import Segmenter
from wfil.settings import BaseSettings
from wfil.training import team
from wfil.training.batches import Sample, Sampler, cycled, in_parts
from wfil.training.loop import fit, sgd
from wfil.training.run import Run

DECAY_POWER = 0.9


def fit_base_images(
    model: Segmenter,
    images: Sequence[Example],
    loss: Callable[[Segmenter], nn.Module],
    head_groups: list[dict[str, Any]],
    settings: BaseSettings,
    run: Run,
) -> None:
    """Trains `model` in place. `head_groups` are the optimiser's groups for its head."""
    working, groups, cache = ready_for_base_training(model, settings, run.compute), head_groups, run.cache
    if settings.base_encoder_share:
        rate = settings.base_rate * settings.base_encoder_share
        groups, cache = [*groups, {"params": list(model.encoder.parameters()), "lr": rate}], NO_CACHE
    batch_at = base_batches(Sampler(working, settings, cache), images, settings.base_batch, settings.batch_parts)
    iterations = -(-settings.base_epochs * len(images) // settings.base_batch)
    split = partial(in_parts, settings.batch_parts)
    fit(loss(working), sgd(groups, settings.base_rate), batch_at, iterations, run, _polynomial, split)
    model.cpu().eval()


def _polynomial(share_done: float) -> float:
    return (1 - share_done) ** DECAY_POWER


def ready_for_base_training(model: Segmenter, settings: BaseSettings, compute: Compute) -> Segmenter:
    """The model itself, or a frozen copy that shares its head."""
    working = model.train() if settings.base_encoder_share else frozen_copy(model, compute)
    working.head = model.head.train()
    return working.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def base_batches(
    sampler: Sampler, images: Sequence[Example], size: int, parts: int = 1
) -> Callable[[int], list[Sample]]:
    """This process's share of each part. A sample depends on its position alone, whichever process draws it."""

    def batch_at(iteration: int) -> list[Sample]:
        by_part = np.arange(iteration * size, (iteration + 1) * size).reshape(parts, -1).tolist()
        positions = (position for part in by_part for position in team.own_share(part))
        return [sampler.sample(images[cycled(len(images), at)], np.random.default_rng(at)) for at in positions]

    return batch_at
