"""DIaM's inference: gradient descent on the whole classifier, for one query image.

The gradient is written out, since autograd would more than double the cost of every prediction. The tests compare the
two. Shapes: N query cells, S support cells, E feature width, B base classes with background, C all classes.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from wfil.model.compute import in_fp32

STEPS = 100
PRIOR_STEPS = (0, 10)  # After these many steps, the query's mean prediction becomes the prior π.
SUPPORT_WEIGHT, DISTILLATION_WEIGHT = 100, 100
TINY = 1e-10


class Supports(NamedTuple):
    cells: Tensor  # [S, E + 1]
    labels: Tensor  # [S]
    weights: Tensor  # [S] each cell's share of the cross-entropy.


def adapted(classifier: Tensor, base: int, supports: Supports, query: Tensor, counted: Tensor, rate: Tensor) -> Tensor:
    """The query's probabilities [C, N]. Only the cells that are `counted` take part."""
    cells, labels = torch.cat([query, supports.cells]), torch.arange(len(classifier), device=query.device)[:, None]
    with in_fp32(query):
        first_logits = classifier @ cells.T
    # Only the change is multiplied in autocast's precision, so the first weights cannot swamp it.
    change, shares = torch.zeros_like(classifier), counted / counted.sum()
    if torch.is_autocast_enabled(query.device.type):
        cells = cells.to(torch.get_autocast_dtype(query.device.type))
    old = (first_logits[:base, : len(query)].softmax(dim=0) + TINY).log()
    is_right = (labels == supports.labels).where(supports.labels >= base, labels < base).float()

    for step in range(STEPS):
        probabilities = (first_logits + change @ cells.T).softmax(dim=0)
        of_query, of_supports = probabilities.tensor_split([len(query)], dim=1)
        if step in PRIOR_STEPS:
            prior = marginal(of_query, shares)
        on_query = prior_slope(of_query, shares, prior) + _entropy_slope(of_query) + _distillation_slope(of_query, old)
        slopes = torch.cat([on_query * shares, _support_slope(of_supports, is_right, supports.weights)], dim=1)
        by_logit = slopes.sub_((slopes * probabilities).sum(dim=0)).mul_(probabilities)  # Back through the softmax.
        change -= rate * (by_logit @ cells)
    return (first_logits[:, : len(query)] + change @ query.T).softmax(dim=0)


def marginal(probabilities: Tensor, shares: Tensor) -> Tensor:
    return (probabilities * shares).sum(dim=1, keepdim=True)


# Each slope is a term's derivative by a cell's probabilities, but for a constant, which the softmax cancels.


def _support_slope(probabilities: Tensor, is_right: Tensor, weights: Tensor) -> Tensor:
    """L₁, in which any base class is right for a cell that shows no novel one."""
    return is_right * (-SUPPORT_WEIGHT * weights / ((probabilities * is_right).sum(dim=0) + TINY))


def prior_slope(probabilities: Tensor, shares: Tensor, prior: Tensor) -> Tensor:
    """L₂ = KL(p̄ ‖ π)"""
    return ((marginal(probabilities, shares) + TINY) / (prior + TINY)).log()


def _entropy_slope(probabilities: Tensor) -> Tensor:
    """L₃"""
    return -(probabilities + TINY).log()


def _distillation_slope(probabilities: Tensor, log_old: Tensor) -> Tensor:
    """L₄ = KL(p' ‖ p_old), where p' counts the novel classes as background."""
    base, novel = probabilities.tensor_split([len(log_old)])
    as_before = torch.cat([base[:1] + novel.sum(dim=0), base[1:]])
    slope = DISTILLATION_WEIGHT * ((as_before + TINY).log() - log_old)
    return torch.cat([slope, slope[:1].expand_as(novel)])
