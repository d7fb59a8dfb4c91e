"""From scores on the feature grid to pixels. Bilinear upsampling is one matrix for the rows and one for the columns.

Shapes: C classes, h and w the grid, H and W the output.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from wfil.model.compute import in_fp32

Size = tuple[int, int]
BAND_PIXELS = 1 << 15  # Small enough for a band's scores to stay in the processor's cache.


@lru_cache(maxsize=256)
def interpolation(
    cells: int, pixels: int, corners_aligned: bool, device: torch.device, content: int = 0, padded: int = 0
) -> Tensor:
    """[pixels, cells]. The cells span an input of length `padded`, and the pixels only its first `content`."""
    content, padded = content or pixels, padded or pixels
    centres = (torch.arange(pixels, dtype=torch.float64) + 0.5) * content / pixels
    if corners_aligned:
        positions = (centres - 0.5) * (cells - 1) / max(padded - 1, 1)
    else:
        positions = centres * cells / padded - 0.5
    distances = (positions.clamp(0, cells - 1)[:, None] - torch.arange(cells)).abs()
    return (1 - distances).clamp(min=0).to(device, torch.float32)


@dataclass(frozen=True)
class Frame:
    """Where an image lies in the network's input: it fills `content`, and zeros fill the rest of `padded`."""

    content: Size
    padded: Size
    corners_aligned: bool

    def matrices(self, scores: Tensor, size: Size) -> tuple[Tensor, Tensor]:
        rows, columns = (
            interpolation(cells, pixels, self.corners_aligned, scores.device, content, padded)
            for cells, pixels, content, padded in zip(scores.shape[-2:], size, self.content, self.padded, strict=True)
        )
        return rows, columns

    def upsample(self, scores: Tensor, size: Size) -> Tensor:
        """[..., h, w] -> [..., H, W], without the padding."""
        rows, columns = self.matrices(scores, size)
        with in_fp32(scores):
            return rows @ (scores.float() @ columns.T)

    def label_map(self, scores: Tensor, size: Size) -> Tensor:
        """[C, h, w] -> [H, W]: the arg-max of the upsampled scores, at a cost that hardly grows with C."""
        if scores.is_cuda:  # Finding the contenders would make the host wait.
            return self.upsample(scores, size).max(dim=0).indices.to(torch.uint8)
        rows, columns = self.matrices(scores, size)
        contenders = _contenders(scores)
        labels = torch.empty(size, dtype=torch.uint8)
        band_height = max(BAND_PIXELS // size[1], 1)
        for band, weights in zip(labels.split(band_height), rows.split(band_height), strict=True):
            used = weights.any(dim=0).nonzero()
            first, last = int(used[0]), int(used[-1])
            classes = contenders[:, first : max(last, first + 1)].any(dim=1).nonzero()[:, 0]
            if len(classes) == 1:
                band.fill_(classes[0])
                continue
            upsampled = weights[:, first : last + 1] @ (scores[classes, first : last + 1] @ columns.T)
            band.copy_(classes[upsampled.max(dim=0).indices])
        return labels


def _contenders(scores: Tensor) -> Tensor:
    """[C, h]: the classes that may win between a row of cells and the next.

    A pixel is a weighted mean of the four cells around it. So a class cannot win there if it trails the first cell's
    winner at all four.
    """
    edged = torch.nn.functional.pad(scores, (0, 1, 0, 1), mode="replicate")
    winner = scores.max(dim=0, keepdim=True).indices
    corners = (edged[:, :-1, :-1], edged[:, 1:, :-1], edged[:, :-1, 1:], edged[:, 1:, 1:])
    return ~torch.stack([(corner < corner.gather(0, winner)).all(dim=2) for corner in corners]).all(dim=0)
