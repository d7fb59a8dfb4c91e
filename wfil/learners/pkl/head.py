"""PKL's head: one kernel for each class, and a small network that tells foreground from background.

Shapes: N cells, E feature width, C classes with background, h and w the grid.
"""

import torch
from torch import Tensor, nn

from wfil.model.cells import Cells, as_cells, as_grid, cosine_logits, unit
from wfil.model.compute import in_fp32
from wfil.model.decoders import DECODERS
from wfil.model.head import Head
from wfil.settings import Network

FOREGROUND_WIDTH = 256


class PklHead(Head):
    learner = "pkl"
    novel_kernels: Tensor
    bias: Tensor  # b

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.decoder = DECODERS[network.decoder](encoder_width, network.width)
        self.kernels = nn.Parameter(unit(torch.randn(1 + classes, network.width)))  # W
        self.perceive = nn.Sequential(
            nn.Conv2d(network.width + 1, FOREGROUND_WIDTH, 3, padding=1), nn.ReLU(), nn.Conv2d(FOREGROUND_WIDTH, 1, 1)
        )
        self.register_buffer("novel_kernels", torch.zeros(0, network.width))
        self.register_buffer("bias", torch.tensor(0.0))

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features)

    def updated_kernels(self, directions: Tensor) -> Tensor:
        """[C, E]. Each base kernel steps toward the mean of the cells that it wins, as far as it resembles that."""
        kernels = unit(self.kernels)
        winners = cosine_logits(directions, torch.cat([kernels, self.novel_kernels])).argmax(dim=1)
        found = unit(Cells(directions, winners).means(len(kernels))[0])  # Zero for a kernel that wins no cell.
        step = (kernels * found).sum(dim=1, keepdim=True).relu()
        return torch.cat([kernels.lerp(found, step), self.novel_kernels])

    def logits(self, directions: Tensor) -> Tensor:
        """[N, E] of unit length -> [N, C]"""
        with in_fp32(directions):
            return cosine_logits(directions, self.updated_kernels(directions))

    def foreground(self, directions: Tensor, context: Tensor, grid: Tensor) -> Tensor:
        """m [N]. `context` [any, E] holds what other objects look like. `grid` gives only its shape."""
        likeness = (directions @ context.T).amax(dim=1, keepdim=True) if len(context) else 0 * directions[:, :1]
        return self.perceive(as_grid(torch.cat([directions, likeness], dim=1), grid)[None]).float().sigmoid().flatten()

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([self._one_image(grid) for grid in self.decode(features)])

    def _one_image(self, grid: Tensor) -> Tensor:
        directions = unit(as_cells(grid))
        base, novel = self.logits(directions).tensor_split([len(self.kernels)], dim=1)
        if len(self.novel_kernels):
            novel = novel + self.bias * (self.foreground(directions, self.novel_kernels, grid) > 0.5)[:, None]
        return as_grid(torch.cat([base, novel], dim=1), grid)
