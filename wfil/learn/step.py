"""One incremental step of the paper: grow, factorise, train, merge. Every row of the ablation is this function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from wfil.data.source import BACKGROUND
from wfil.data.task import Task
from wfil.learn.adapters import attach_adapters
from wfil.learn.base import sgd
from wfil.learn.batches import UNKNOWN, Examples, Sampler, cycled, stacked
from wfil.learn.feed import Cache
from wfil.learn.loop import Run, fit
from wfil.learn.loss import pop_loss
from wfil.learn.merge import merge
from wfil.model.freeze import frozen_copy
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.update import Update
from wfil.recipes import METHODS, AdapterRecipe, StepRecipe


def learn_step(
    model: Segmenter,
    task: Task,
    supports: list[list[int]],
    method: str,
    recipe: StepRecipe,
    adapting: AdapterRecipe,
    seed: int,
    run: Run,
    cache: Cache | None = None,
) -> Update:
    """`supports` holds the rows of each novel class so far, the new ones included. `model` is left as it is."""
    switches, learnt = METHODS[method], len(supports)
    new_classes = task.classes(learnt)[len(model.classes) :]
    torch.manual_seed(np.random.default_rng([seed, learnt]).integers(1 << 32))
    working = frozen_copy(model, run.compute)
    head = working.head
    assert isinstance(head, PrototypeHead)

    head.grow(len(new_classes))
    head.novel_scorer.requires_grad_(True)
    trained = {name: weight for name, weight in head.named_parameters() if weight.requires_grad}

    adapters = {}
    if switches.adapters != "none":
        adapters = attach_adapters(working.encoder, model.encoder, switches.adapters, adapting)
    # Decay would pull ΔW toward −B₀A₀ rather than toward zero.
    factors = [factor for adapter in adapters.values() for factor in (adapter.b, adapter.a)]
    groups: list[dict[str, Any]] = [
        {"params": list(trained.values())},
        {"params": factors, "lr": adapting.adapter_rate, "weight_decay": 0},
    ]

    batch_at = paired_batches(Sampler(working, task.dataset, recipe, cache), task, supports, recipe, seed)
    iterations = -(-recipe.step_epochs * sum(map(len, supports)) // recipe.step_batch)
    fit(working, sgd(groups, recipe.step_rate), batch_at, partial(pop_loss, working), iterations, run)

    merged, layers = merge(adapters, model.encoder, switches.merge, adapting.rank_threshold)
    examples = {name: len(rows) for name, rows in zip(new_classes, supports[-len(new_classes) :], strict=True)}
    changed = {name: weight.detach().cpu() for name, weight in trained.items()}
    return Update(new_classes, Lesson(method, examples, layers), changed, merged)


def paired_batches(
    sampler: Sampler, task: Task, supports: list[list[int]], recipe: StepRecipe, seed: int
) -> Callable[[int], list[Examples]]:
    """An epoch shows each support once, beside a base image from a reshuffled cycle of the base classes."""
    learnt, rows = len(supports), [row for rows in supports for row in rows]
    partners = [found for label in task.base if (found := _partners(task, label, set(rows), recipe.min_area))]

    def batch_at(iteration: int) -> list[Examples]:
        random, examples = np.random.default_rng([seed, learnt, iteration]), []
        for position in range(iteration * recipe.step_batch, (iteration + 1) * recipe.step_batch):
            support = rows[cycled(len(rows), position, seed, learnt, 1)]
            examples.append(sampler.example(support, task.labels(support, learnt), random))
            if partners:
                partner = int(random.choice(partners[cycled(len(partners), position, seed, learnt, 2)]))
                labels = task.base_labels(partner)
                examples.append(sampler.example(partner, np.where(labels == BACKGROUND, UNKNOWN, labels), random))
        return stacked(examples)

    return batch_at


def _partners(task: Task, label: int, supports: set[int], min_area: int) -> list[int]:
    """Base images in which this class is large. If it is never large, all that show it."""
    areas = {row: area for row, area in task.training_areas(label).items() if row not in supports}
    return [row for row, area in areas.items() if area >= min_area] or list(areas)
