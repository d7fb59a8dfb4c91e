"""Dropout of whole channels that does not depend on the hardware."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.compute import sent_to
from wfil.training import team

SHARE = 0.1


class ChannelDropout(nn.Module):
    """Draws for the whole batch, from the CPU's generator: the one that is seeded, and that checkpoints hold."""

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return maps
        gains = F.dropout(torch.ones(team.size(), *maps.shape[:2], 1, 1, dtype=maps.dtype), SHARE)
        return maps * sent_to(maps.device, gains[team.rank()])
