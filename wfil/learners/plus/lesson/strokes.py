"""Strokes rarely label the background right beside a thin object, which would then be drawn a patch wide.

So a small classifier that sees only colour and local contrast weakly labels the pixels that look like background.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.learners.plus.lesson.crops import shares
from wfil.learners.plus.lesson.views import View
from wfil.model.compute import seeded

WEIGHT, POWER = 0.1, 4  # A pixel counts by the weight, times its probability to this power.
ITERATIONS, BATCH, RATE = 300, 512, 1e-2


@torch.enable_grad()
def guessed_backgrounds(views: Sequence[View], classes: int, seed: int) -> list[Tensor]:
    """For each view, [H / 2, W / 2]: how much an unlabelled pixel counts as background."""
    looks, inputs, targets, unlabelled = [_look(view) for view in views], [], [], []
    for look, view in zip(looks, views, strict=True):
        target = shares(view.labels[None], classes, 2)[0].permute(1, 2, 0)
        unlabelled.append(1 - target.sum(dim=2))
        inputs.append(look[unlabelled[-1] < 1])
        targets.append(target[unlabelled[-1] < 1])
    known, target = torch.cat(inputs), torch.cat(targets)
    centre, spread = known.mean(dim=0), known.std(dim=0, correction=0) + 1e-3

    with seeded(seed):
        network = nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, classes)).to(known.device)
        chances = (target / target.sum(dim=0).clamp(min=1)).sum(dim=1).cpu()  # The same for every class.
        batches = chances.multinomial(ITERATIONS * BATCH, replacement=True).view(ITERATIONS, BATCH)
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for batch in batches:
        optimiser.zero_grad()
        F.cross_entropy(network((known[batch] - centre) / spread), target[batch]).backward()
        optimiser.step()

    network.requires_grad_(False)
    backgrounds = (network((look - centre) / spread).permute(2, 0, 1).softmax(dim=0)[0] for look in looks)
    return [WEIGHT * background**POWER * free for background, free in zip(backgrounds, unlabelled, strict=True)]


def _look(view: View) -> Tensor:
    """[H / 2, W / 2, 6]"""
    colours = F.avg_pool2d(view.pixels, 2)
    around = F.avg_pool2d(colours, 7, 1, 3, count_include_pad=False)
    return torch.cat([colours, colours - around]).permute(1, 2, 0)
