"""Softmax regression on regions."""

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.learners.plus.regions import Regions, group_sum

LOGIT_SCALE = 10.0
BIAS_INPUT = 0.5  # The bias is the weight of a constant input, so that it decays too.


def fit_classifier(regions: Regions, classes: int, decay: float, balance: float, iterations: int) -> Tensor:
    """[classes, D + 1], by L-BFGS. A class weighs its area to the power of 1 − `balance`."""
    share = regions.area / group_sum(regions.area, regions.label, classes)[regions.label] ** balance
    share = share / share.sum()
    inputs = LOGIT_SCALE * F.pad(regions.direction, (0, 1), value=BIAS_INPUT)
    target = F.one_hot(regions.label, classes).T * share
    weight = torch.zeros(classes, inputs.shape[1])

    def loss() -> Tensor:
        log_probabilities = (weight @ inputs.T).log_softmax(dim=0)
        weight.grad = (log_probabilities.exp() * share - target) @ inputs + 2 * decay * weight
        return decay * weight.square().sum() - (log_probabilities * target).sum()

    torch.optim.LBFGS([weight], max_iter=iterations, history_size=8, line_search_fn="strong_wolfe").step(loss)
    weight[:, -1] *= BIAS_INPUT
    return LOGIT_SCALE * weight
