"""BCM's head. The base model decides first. Where it says β, a regression may then choose one of β's novel classes.

Its scores are the base model's probabilities, then each base class's probability of staying, then the novel classes'.
The two decisions are made apart at each pixel, so a base class with no novel class keeps exactly its pixels.
Shapes: N cells, E feature width, B base classes with background, C all classes, M the ensemble's members.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.learners.diam.head import LinearHead, with_one
from wfil.model.cells import as_cells, as_grid
from wfil.model.compute import in_fp32
from wfil.model.head import Head
from wfil.model.resample import Frame, Size
from wfil.settings import Network


class BcmHead(Head):
    learner = "bcm"
    below: LinearHead
    regressions: Tensor  # [M, C, E + 1]. A base class's row stands for "other" in its own regression.
    member_weights: Tensor  # [M]

    def __init__(self, encoder_width: int, network: Network, classes: int = 0) -> None:
        super().__init__(encoder_width, network)
        self.mapping: list[int] = []
        """β for each novel class. A list, since it decides what is computed, and an export cannot read a tensor."""
        for name in ("regressions", "member_weights", "saved_mapping"):
            self.register_buffer(name, torch.zeros(0))

    def make_room(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        self.mapping = tensors["saved_mapping"].tolist()
        return tensors

    def groups(self) -> list[list[int]]:
        """The labels in each regression: its β, and then the novel classes that are mapped to that."""
        novel = list(enumerate(self.mapping, len(self.below.classifier)))
        return [[base, *(label for label, own in novel if own == base)] for base in sorted(set(self.mapping))]

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([self._one_image(grid) for grid in self.below.decode(features)])

    def _one_image(self, grid: Tensor) -> Tensor:
        cells = as_cells(grid)
        with in_fp32(cells):
            logits = with_one(cells.sqrt()) @ self.regressions.mT  # [M, N, C]
            choices = torch.zeros_like(logits[0])
            for labels in self.groups():
                choices[:, labels] = (self.member_weights[:, None, None] * logits[..., labels].softmax(dim=2)).sum(0)
        return as_grid(torch.cat([self.below.base_logits(cells).softmax(dim=1), choices], dim=1), grid)

    def labels(self, scores: Tensor, frame: Frame, size: Size) -> Tensor:
        return self._decisions(scores, partial(self.below.labels, frame=frame, size=size))[1]

    def probabilities(self, scores: Tensor) -> Tensor:
        """The base model's, with that of β handed to the novel class that replaces it."""
        first, final = (labels.unsqueeze(-3) for labels in self._decisions(scores, partial(torch.argmax, dim=-3)))
        base = F.pad(scores[..., : len(self.below.classifier), :, :], (0, 0, 0, 0, 0, len(self.mapping)))
        return base.scatter(-3, first, 0).scatter(-3, final, base.gather(-3, first))

    def _decisions(self, scores: Tensor, best: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The base model's labels, and the final ones. `best` finds the map that wins at each pixel."""
        base, choices = scores.tensor_split([len(self.below.classifier)], dim=-3)
        first = final = best(base)
        for labels in self.groups():
            chosen = torch.tensor(labels).to(first)[best(choices[..., labels, :, :]).long()]
            final = chosen.where(first == labels[0], final)
        return first, final
