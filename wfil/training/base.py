"""Base training: many labelled images of the base classes."""

from functools import partial
from typing import Any

import numpy as np
import torch

from wfil.data.task import Task
from wfil.model.encoders import Encoder
from wfil.model.freeze import frozen_copy
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Lesson, Segmenter
from wfil.recipes import BaseRecipe, Network
from wfil.training.batches import Examples, Sampler, cycled, stacked
from wfil.training.feed import Cache
from wfil.training.loop import Run, fit
from wfil.training.loss import pop_loss

DECAY_POWER = 0.9


def sgd(groups: list[dict[str, Any]], rate: float) -> torch.optim.SGD:
    return torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=1e-4, fused=True)


def train_base(
    encoder: Encoder, network: Network, task: Task, recipe: BaseRecipe, run: Run, cache: Cache | None = None
) -> Segmenter:
    torch.manual_seed(0)
    head = PrototypeHead(encoder.width, network, len(task.base))
    model = Segmenter(network, encoder, head, task.classes(learnt=0))
    trains_encoder = recipe.base_encoder_share > 0
    working = model.train() if trains_encoder else frozen_copy(model, run.compute)
    working.head = head
    working.to(run.compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    decoder = dict(head.decoder.named_parameters())
    biases = [decoder.pop(name) for name in list(decoder) if name.endswith("bias")]
    groups: list[dict[str, Any]] = [
        {"params": [*decoder.values(), head.base_prototypes, *head.base_scorer.parameters()]},
        {"params": biases, "weight_decay": 0},
    ]
    if trains_encoder:
        groups.append({"params": list(encoder.parameters()), "lr": recipe.base_rate * recipe.base_encoder_share})

    rows, sampler = task.base_rows, Sampler(working, task.dataset, recipe, cache)

    def batch_at(iteration: int) -> list[Examples]:
        random = np.random.default_rng(iteration)
        positions = range(iteration * recipe.base_batch, (iteration + 1) * recipe.base_batch)
        chosen = [rows[cycled(len(rows), position)] for position in positions]
        return stacked(sampler.example(row, task.base_labels(row), random) for row in chosen)

    iterations = -(-recipe.base_epochs * len(rows) // recipe.base_batch)
    fit(working, sgd(groups, recipe.base_rate), batch_at, partial(pop_loss, working), iterations, run, DECAY_POWER)
    model.lessons = [Lesson("base", task.base_image_counts())]
    return model.cpu().eval()
