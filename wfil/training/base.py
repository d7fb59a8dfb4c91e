"""Base training: many labelled images of the base classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from wfil.data.task import Task
from wfil.model.compute import Compute
from wfil.model.encoders import Encoder
from wfil.model.freeze import frozen_copy
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Lesson, Segmenter
from wfil.recipes import BaseRecipe, Network
from wfil.training.batches import Examples, Sampler, cycled, stacked
from wfil.training.feed import Cache
from wfil.training.loop import Run, fit, sgd
from wfil.training.loss import pop_loss

DECAY_POWER = 0.9


def train_base(
    encoder: Encoder, network: Network, task: Task, recipe: BaseRecipe, run: Run, cache: Cache | None = None
) -> Segmenter:
    torch.manual_seed(0)
    head = PrototypeHead(encoder.width, network, len(task.base))
    model = Segmenter(network, encoder, head, task.classes(learnt=0))
    working = ready_for_base_training(model, recipe, run.compute)

    decoder = dict(head.decoder.named_parameters())
    biases = [decoder.pop(name) for name in list(decoder) if name.endswith("bias")]
    groups: list[dict[str, Any]] = [
        {"params": [*decoder.values(), head.base_prototypes, *head.base_scorer.parameters()]},
        {"params": biases, "weight_decay": 0},
    ]
    if recipe.base_encoder_share:
        groups.append({"params": list(encoder.parameters()), "lr": recipe.base_rate * recipe.base_encoder_share})

    batch_at = base_batches(Sampler(working, task.dataset, recipe, cache), task, recipe.base_batch)
    iterations = -(-recipe.base_epochs * len(task.base_rows) // recipe.base_batch)
    fit(working, sgd(groups, recipe.base_rate), batch_at, partial(pop_loss, working), iterations, run, DECAY_POWER)
    model.lessons = [Lesson("base", task.base_image_counts())]
    return model.cpu().eval()


def ready_for_base_training(model: Segmenter, recipe: BaseRecipe, compute: Compute) -> Segmenter:
    """The model itself, or a frozen copy that shares its head."""
    working = model.train() if recipe.base_encoder_share else frozen_copy(model, compute)
    working.head = model.head
    return working.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def base_batches(sampler: Sampler, task: Task, size: int) -> Callable[[int], list[Examples]]:
    def batch_at(iteration: int) -> list[Examples]:
        random, rows = np.random.default_rng(iteration), task.base_rows
        chosen = [rows[cycled(len(rows), position)] for position in range(iteration * size, (iteration + 1) * size)]
        return stacked(sampler.example(row, task.base_labels(row), random) for row in chosen)

    return batch_at
