"""From the encoder's features to the ones that the prototypes read.

Shapes: B batch, D encoder width, E decoder width, h and w the grid, n the side of a bin.
"""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.resample import interpolation

BINS = (1, 2, 3, 6)


class PyramidDecoder(nn.Module):
    """Pyramid pooling, then a 3×3 conv over the features and the upsampled bins, then a 1×1 conv.

    The 3×3 conv is linear in the bins' 50 cells. So its nine taps are applied to the cells, and the results are
    spread over the grid; the upsampled bins never exist.
    """

    def __init__(self, encoder_width: int, width: int) -> None:
        super().__init__()
        self.bins = nn.ModuleList(
            nn.Sequential(nn.Conv2d(encoder_width, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU())
            for _ in BINS
        )
        self.fuse_features = nn.Conv2d(encoder_width, width, 3, padding=1, bias=False)
        self.fuse_bins = nn.ModuleList(nn.Linear(width, 9 * width, bias=False) for _ in BINS)
        self.finish = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, width, 1))
        # The parts start as one conv over the concatenation would.
        bound = (9 * (encoder_width + len(BINS) * width)) ** -0.5
        for weight in (self.fuse_features.weight, *self.fuse_bins.parameters()):
            nn.init.uniform_(weight, -bound, bound)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        cells = features.permute(0, 2, 3, 1).flatten(1, 2)  # [B, h·w, D]
        by_rows, columns = [], []
        for side, reduce, taps in zip(BINS, self.bins, self.fuse_bins, strict=True):
            pool = _pooling(height, width, side, cells.device)
            pooled = reduce((pool @ cells).mT.unflatten(2, (side, side)))  # [B, E, n, n]
            tapped = taps(pooled.permute(0, 2, 3, 1)).unflatten(3, (3, 3, -1))  # [B, n, n, 3, 3, E]
            by_rows.append(torch.einsum("iyr,brcije->byjce", _spread(side, height, cells), tapped).flatten(2, 3))
            columns.append(_spread(side, width, cells).transpose(0, 1).flatten(1))  # [w, 3·n]
        from_bins = torch.cat(columns, dim=1) @ torch.cat(by_rows, dim=2)  # [B, h, w, E]
        return self.finish(self.fuse_features(features) + from_bins.permute(0, 3, 1, 2))


@lru_cache(maxsize=64)
def _pooling(height: int, width: int, side: int, device: torch.device) -> Tensor:
    """[n·n, h·w]: adaptive average pooling. As a product, it is faster than the pooling kernel."""
    rows, columns = (F.adaptive_avg_pool1d(torch.eye(length), side) for length in (height, width))
    return torch.einsum("yr,xc->rcyx", rows, columns).reshape(side * side, -1).to(device)


def _spread(side: int, length: int, like: Tensor) -> Tensor:
    """[3, length, n]: upsampling along one axis as each tap sees it: shifted, and zero past the border."""
    padded = F.pad(interpolation(side, length, corners_aligned=False, device=like.device), (0, 0, 1, 1))
    return torch.stack([padded[shift : shift + length] for shift in range(3)])


class LightDecoder(nn.Linear):
    """One linear layer. A ViT's features already hold the context that pyramid pooling would add."""

    def forward(self, features: Tensor) -> Tensor:
        # Unless its input is contiguous, torch copies the weight once for each row of the grid.
        return super().forward(features.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)


DECODERS = {"pyramid": PyramidDecoder, "light": LightDecoder}
