"""HBNC's base training: CAPL's loss, a graph over the classes, and a contrast between them.

Shapes: E feature width, B base classes with background.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from wfil.data.examples import Examples
from wfil.learners.capl.base import train_head
from wfil.learners.capl.loss import CaplLoss
from wfil.learners.hbnc.head import HbncHead
from wfil.learners.hbnc.settings import HbncSettings
from wfil.model.cells import unit
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.training.run import Run

GRAPH_WEIGHT, CONTRAST_WEIGHT = 0.05, 1e-5


class HbncLoss(CaplLoss):
    head: HbncHead

    def objective(self, cross_entropy: Callable[[Tensor], Tensor], shared: Tensor, enriched: Tensor) -> Tensor:
        itself = torch.eye(len(shared), device=shared.device)
        likeness = unit(enriched) @ unit(enriched).mT * (1 + itself)  # A [images, B, B]
        graph = cross_entropy(likeness @ self.head.mixing @ enriched + 2 * enriched)

        distances = (shared[:, None] - shared).square().sum(dim=2).where(itself == 0, torch.inf)
        contrast = len(enriched) * shared.square().sum() / distances.amin(dim=1).sum()  # Z − Q is G in every image.
        return super().objective(cross_entropy, shared, enriched) + GRAPH_WEIGHT * graph + CONTRAST_WEIGHT * contrast


def train_base(start: Segmenter, examples: Examples, run: Run, settings: HbncSettings) -> Head:
    return train_head(HbncHead, HbncLoss, settings.hbnc_head_share, start, examples, run, settings)
