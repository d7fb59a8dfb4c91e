"""CAPL's head: cosine prototypes, which each image enriches with its own features.

Shapes: N cells, E feature width, B base classes with background.
"""

import torch
from torch import Tensor, nn

from wfil.learners.capl.dropout import ChannelDropout
from wfil.model.cells import as_cells, as_grid, cosine_logits, unit
from wfil.model.compute import in_fp32
from wfil.model.decoders import DECODERS, PyramidDecoder
from wfil.model.head import Head
from wfil.settings import Network


class CaplHead(Head):
    learner = "capl"
    registered: Tensor  # G [all classes, E]. It is empty until novel classes are registered.

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.decoder, width = DECODERS[network.decoder](encoder_width, network.width), network.width
        if isinstance(self.decoder, PyramidDecoder):
            self.decoder.finish.insert(-1, ChannelDropout())
        self.prototypes = nn.Parameter(unit(torch.randn(1 + classes, width)))  # W
        self.gate = nn.Sequential(nn.Linear(2 * width, width, bias=False), nn.ReLU(), nn.Linear(width, 1), nn.Sigmoid())
        self.register_buffer("registered", torch.zeros(0, width))

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features)

    def mixed_with(self, context: Tensor) -> Tensor:
        """[B, E]: each prototype, moved toward what the supports show of its class as far as the gate allows."""
        own = unit(self.prototypes)
        return context.lerp(own, self.gate(torch.cat([own, context], dim=1)))

    def enriched(self, cells: Tensor, directions: Tensor) -> Tensor:
        """Q [B, E]: each prototype, moved toward the image's cells that are most like it."""
        found = cosine_logits(directions, self.prototypes).T.softmax(dim=1) @ cells
        trust = (unit(found) * unit(self.prototypes)).sum(dim=1, keepdim=True).relu()
        return self.prototypes.lerp(found, trust)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([self._one_image(grid) for grid in self.decode(features)])

    def _one_image(self, grid: Tensor) -> Tensor:
        with in_fp32(grid):
            known = self.registered if len(self.registered) else unit(self.prototypes)
            base, novel = known.tensor_split([len(self.prototypes)])
            directions = unit(cells := as_cells(grid))
            prototypes = torch.cat([base + self.enriched(cells, directions), novel])
            return as_grid(cosine_logits(directions, prototypes), grid)
