"""One incremental step of the paper: grow, factorise, train, merge. Every row of the ablation is this function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from wfil.data.source import BACKGROUND
from wfil.data.task import Task
from wfil.errors import WfilError
from wfil.model.freeze import frozen_copy
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Segmenter
from wfil.model.update import Update
from wfil.recipes import METHODS
from wfil.training.adapters import attach_adapters
from wfil.training.batches import UNKNOWN, Examples, Sampler, cycled, stacked
from wfil.training.learner import Step
from wfil.training.loop import fit, sgd
from wfil.training.loss import pop_loss
from wfil.training.merge import merge


def learn_step(model: Segmenter, step: Step) -> Update:
    switches, recipe, adapting = METHODS[step.method], step.recipe, step.adapting
    torch.manual_seed(np.random.default_rng([step.seed, len(step.supports)]).integers(1 << 32))
    working = frozen_copy(model, step.run.compute)
    head = working.head
    if not isinstance(head, PrototypeHead):
        raise WfilError(
            f"base_model was made by wfil-plus, and {step.method} needs POP's head. Set methods=[wfil-plus]."
        )

    # Grow: one orthonormal prototype for each new class.
    head.grow(len(step.new_classes(model)))
    head.novel_scorer.requires_grad_(True)
    trained = {name: weight for name, weight in head.named_parameters() if weight.requires_grad}

    # Factorise: W ≈ B₀A₀, at the rank that τ gives.
    adapters = {}
    if switches.adapters != "none":
        adapters = attach_adapters(working.encoder, model.encoder, switches.adapters, adapting)

    # Train: the novel prototypes, their scorer, B and A. Decay would pull ΔW toward −B₀A₀ rather than toward zero.
    factors = [factor for adapter in adapters.values() for factor in (adapter.b, adapter.a)]
    groups: list[dict[str, Any]] = [
        {"params": list(trained.values())},
        {"params": factors, "lr": adapting.adapter_rate, "weight_decay": 0},
    ]
    batch_at = paired_batches(Sampler(working, step.task.dataset, recipe, step.cache), step)
    iterations = -(-recipe.step_epochs * sum(map(len, step.supports)) // recipe.step_batch)
    fit(working, sgd(groups, recipe.step_rate), batch_at, partial(pop_loss, working), iterations, step.run)

    # Merge: W ← W + δ·ΔW.
    changed = {name: weight.detach().cpu() for name, weight in trained.items()}
    rule = adapting.merge_rule if switches.scaled_merge else "full"
    return step.update(model, changed, *merge(adapters, model.encoder, rule, adapting.rank_threshold))


def paired_batches(sampler: Sampler, step: Step) -> Callable[[int], list[Examples]]:
    """An epoch shows each support once, beside a base image from a reshuffled cycle of the base classes."""
    task, recipe, seed = step.task, step.recipe, step.seed
    learnt, rows = len(step.supports), [row for rows in step.supports for row in rows]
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
