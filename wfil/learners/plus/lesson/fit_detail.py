"""Training a detail network."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from wfil.learners.plus.detail import DetailNetwork
from wfil.learners.plus.lesson.crops import Batch, Crops
from wfil.learners.plus.lesson.views import View
from wfil.model.compute import seeded
from wfil.training.loop import fit
from wfil.training.muon import Muon
from wfil.training.run import Run

RATE, PROJECTION_RATE, DECAY = 1e-2, 3e-3, 0.05
WARM_UP = 0.1  # Of the iterations.
PATCH_LOSS = 0.5


class _Loss(nn.Module):
    def __init__(self, network: DetailNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Tensor:
        alone = self.network.by_patch(self.network.project(batch.patches).relu()).float()
        by_pixel = _cross_entropy_and_dice(self.network(batch.pixels, batch.features), batch.target)
        return by_pixel + PATCH_LOSS * _cross_entropy_and_dice(alone, batch.patch_target)


def _cross_entropy_and_dice(logits: Tensor, target: Tensor) -> Tensor:
    logits, target = (maps.transpose(0, 1).flatten(1) for maps in (logits, target))  # [K, N]
    weight, log_probabilities = target.sum(dim=0), logits.log_softmax(dim=0)
    predicted = log_probabilities.exp() * weight
    dice = (2 * (predicted * target).sum(dim=1) + 1) / ((predicted + target).sum(dim=1) + 1)
    return 1 - dice[1:].mean() - (log_probabilities * target).sum() / weight.sum()


def fit_detail(
    views: Sequence[View], backgrounds: Sequence[Tensor], classes: int, iterations: int, run: Run
) -> DetailNetwork:
    sample = torch.cat([view.features.flatten(1)[:, ::7] for view in views], dim=1).float()[..., None, None]
    with seeded(run.seed):
        network = DetailNetwork(len(sample), classes)
    deviation = sample.std(dim=1, correction=0) + 1e-6
    network.centre, network.spread = sample.mean(dim=1), deviation + 0.2 * deviation.mean()
    network.to(run.compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    others = [weight for name, weight in network.named_parameters() if not name.startswith("project")]
    groups = [{"params": others, "lr": RATE}, {"params": list(network.project.parameters()), "lr": PROJECTION_RATE}]
    optimiser = Muon(groups, weight_decay=DECAY)
    crops = Crops(views, backgrounds, network, classes, run.seed)
    fit(_Loss(network), optimiser, crops, iterations, replace(run, checkpoint=None), schedule=_rise_and_fall)
    return network.cpu().eval().requires_grad_(False)


def _rise_and_fall(share_done: float) -> float:
    return min(0.04 + share_done / WARM_UP, (1 - share_done) / (1 - WARM_UP), 1)
