"""POP's head: one unit prototype for each class, and background as what the prototypes leave over.

Shapes: B batch, E feature width, C classes without background, h and w the grid.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.errors import WfilError
from wfil.model.compute import in_fp32
from wfil.model.decoders import DECODERS
from wfil.model.head import Head
from wfil.settings import Network


def _scorer(width: int) -> nn.Sequential:
    hidden = [nn.Linear(width, width, bias=False), nn.ReLU(), nn.Linear(width, width, bias=False), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(width, 1, bias=False))


class PrototypeHead(Head):
    learner = "pop"

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.decoder = DECODERS[network.decoder](encoder_width, network.width)
        self.base_prototypes = nn.Parameter(nn.init.orthogonal_(torch.empty(classes, network.width)))
        self.novel_prototypes = nn.Parameter(torch.empty(0, network.width))
        self.base_scorer = _scorer(network.width)  # f
        self.novel_scorer = _scorer(network.width)  # g

    def prototypes(self) -> Tensor:
        return F.normalize(torch.cat([self.base_prototypes, self.novel_prototypes]), dim=1)  # [C, E]

    def forward(self, features: Tensor) -> Tensor:
        """Logits [B, 1 + C, h, w].

        The scorers have no biases, so f(p·u) = relu(p)·f(u) + relu(−p)·f(−u). They run on 2C vectors and one map,
        never on C maps.
        """
        pixels = self.decoder(features).permute(0, 2, 3, 1).float()  # [B, h, w, E]
        with in_fp32(pixels):
            prototypes = self.prototypes()
            projections = pixels @ prototypes.T  # [B, h, w, C]
            residual = pixels - projections @ prototypes
            base, novel = torch.stack([prototypes, -prototypes]).tensor_split([len(self.base_prototypes)], dim=1)
            along, against = torch.cat([self.base_scorer(base), self.novel_scorer(novel)], dim=1)[..., 0]  # [C] each
            logits = projections * torch.where(projections > 0, along, -against)
        background = (self.novel_scorer if len(self.novel_prototypes) else self.base_scorer)(residual)
        return torch.cat([background.float(), logits], dim=3).permute(0, 3, 1, 2)

    def overlap(self) -> Tensor:
        """The mean |cos| over distinct pairs of prototypes; after base training, over pairs with a novel one."""
        prototypes = self.prototypes()
        first = len(self.base_prototypes) if len(self.novel_prototypes) else 0
        with in_fp32(prototypes):
            cosines = (prototypes[first:] @ prototypes.T).tril(first - 1)
        return cosines.abs().sum() / max(sum(range(first, len(prototypes))), 1)

    @torch.no_grad()
    def grow(self, count: int) -> None:
        """Add prototypes, orthonormal to each other and to those that exist."""
        known = self.prototypes()
        if len(known) + count > known.shape[1]:
            raise WfilError(f"width: {len(known) + count} orthogonal prototypes need at least that many channels.")
        if not len(self.novel_prototypes):
            self.novel_scorer.load_state_dict(self.base_scorer.state_dict())
        basis = torch.linalg.qr(torch.cat([known.cpu(), torch.randn(count, known.shape[1])]).T).Q.T.to(known)
        self.novel_prototypes = nn.Parameter(torch.cat([self.novel_prototypes, basis[len(known) :]]))
