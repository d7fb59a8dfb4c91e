"""The merge W ← W + δ·ΔW."""

from typing import Any

import torch
from torch import Tensor

from wfil.model.encoders import Encoder
from wfil.training.adapters import Adapter
from wfil.training.factorise import rank
from wfil.training.merge_rules import RULES


@torch.no_grad()
def merge(
    adapters: dict[str, Adapter], encoder: Encoder, rule: str, threshold: float
) -> tuple[dict[str, tuple[Tensor, Tensor]], list[dict[str, Any]]]:
    """The factors of δ·ΔW for each layer of the unchanged `encoder`, and a record of each r, Δr and δ."""
    factors, layers = {}, []
    for name, adapter in adapters.items():
        weight = encoder.get_parameter(f"{name}.weight").flatten(1)
        left, right = (factor.cpu() for factor in adapter.factors())
        r = len(adapter.a)
        rank_change = abs(rank(weight + left @ right, threshold) - r)
        scale = RULES[rule](r, rank_change)
        factors[name] = (scale * left, right)
        layers.append({"name": name, "rank": r, "rank_change": rank_change, "scale": scale})
    return factors, layers
