"""The merge W ← W + δ·ΔW."""

from importlib import import_module
from typing import Any

import torch

from wfil.learners.pop.lesson.adapters import Adapter
from wfil.learners.pop.lesson.factorise import rank
from wfil.model.encoders import Encoder
from wfil.model.update import Factors


@torch.no_grad()
def merge(
    adapters: dict[str, Adapter], encoder: Encoder, rule: str | None, threshold: float
) -> tuple[Factors, list[dict[str, Any]]]:
    """The factors of δ·ΔW for each layer of the unchanged `encoder`, and a record of each r, Δr and δ.

    Without a rule, δ is 1.
    """
    factors, layers = {}, []
    for name, adapter in adapters.items():
        weight = encoder.get_parameter(f"{name}.weight").flatten(1)
        left, right = (factor.cpu() for factor in adapter.factors())
        r = len(adapter.a)
        rank_change = abs(rank(weight + left @ right, threshold) - r)
        scale = import_module(f"{__package__}.merge_rules.{rule}").scale(r, rank_change) if rule else 1.0
        factors[name] = (scale * left, right)
        layers.append({"name": name, "rank": r, "rank_change": rank_change, "scale": scale})
    return factors, layers
