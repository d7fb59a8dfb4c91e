"""One incremental step of the paper: grow, factorise, train, merge. Every row of the ablation is this function."""

import copy
from functools import partial
from typing import Any, Literal

import numpy as np

from wfil.data.examples import Examples
from wfil.errors import WfilError
from wfil.learners.pop.head import PrototypeHead
from wfil.learners.pop.lesson.adapters import attach_adapters
from wfil.learners.pop.lesson.merge import merge
from wfil.learners.pop.lesson.pairs import paired_batches
from wfil.learners.pop.loss import PopLoss
from wfil.learners.pop.settings import AdapterSettings, MergeSettings, StepSettings
from wfil.model.compute import seeded
from wfil.model.freeze import frozen_copy
from wfil.model.segmenter import Segmenter
from wfil.model.tensors import assign
from wfil.model.update import Learnt
from wfil.training.batches import Sampler, in_parts
from wfil.training.loop import fit, sgd
from wfil.training.run import Run


def learn(
    model: Segmenter, examples: Examples, run: Run, settings: StepSettings, start: Literal["svd", "random"] = "svd"
) -> Learnt:
    working = frozen_copy(model, run.compute, settings.changed_blocks())
    head, new = working.head, len(examples.classes) - len(model.classes)
    if not isinstance(head, PrototypeHead) or not (new or len(head.novel_prototypes)):
        raise WfilError(
            "The paper's methods add new classes to a model with POP's head. "
            "Give the base.safetensors of one of them, or choose the method wfil-plus."
        )
    if any(example.boxes for example in examples.labelled):
        raise WfilError("The paper's methods need outlines or masks, and some labels are boxes. Choose wfil-plus.")
    seed = (run.seed, len(head.novel_prototypes) + new)  # Each step has random numbers of its own.

    adapters = {}
    with seeded(int(np.random.default_rng(seed).integers(1 << 32))):
        # Grow: one orthonormal prototype for each new class.
        head.grow(new)
        # Factorise: W ≈ B₀A₀, at the rank that τ gives.
        if isinstance(settings, AdapterSettings):
            adapters = attach_adapters(working.encoder, model.encoder, start, settings)

    # Train: the novel prototypes, their scorer, B and A. Decay would pull ΔW toward −B₀A₀ rather than toward zero.
    head.novel_scorer.requires_grad_(True)
    trained = {name: weight for name, weight in head.named_parameters() if weight.requires_grad}
    groups: list[dict[str, Any]] = [{"params": list(trained.values())}]
    if isinstance(settings, AdapterSettings):
        factors = [factor for adapter in adapters.values() for factor in (adapter.b, adapter.a)]
        groups.append({"params": factors, "lr": settings.adapter_rate, "weight_decay": 0})
    sampler, base_classes = Sampler(working, settings, run.cache), len(head.base_prototypes)
    batch_at = paired_batches(sampler, examples, base_classes, settings, seed)
    iterations = -(-settings.step_epochs * len(examples.labelled) // settings.step_batch)
    split = partial(in_parts, settings.batch_parts)
    fit(PopLoss(working), sgd(groups, settings.step_rate), batch_at, iterations, run, split=split)
    learnt = copy.deepcopy(model.head)
    assign(learnt, {name: weight.detach().cpu() for name, weight in trained.items()})

    # Merge: W ← W + δ·ΔW.
    if not isinstance(settings, AdapterSettings):
        return Learnt(learnt)
    rule = settings.merge_rule if isinstance(settings, MergeSettings) else None
    return Learnt(learnt, *merge(adapters, model.encoder, rule, settings.rank_threshold))
