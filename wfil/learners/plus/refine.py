"""Moves the edges of coarse probabilities onto the image's own edges.

This is pixel-adaptive mask refinement (Araslanov and Roth, CVPR 2020): probabilities diffuse among neighbours of like
colour. Shapes: C classes, h and w the feature grid, H and W the input.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

CELL_PIXELS = 3.5  # The side of a cell of the finer grid.
DILATIONS = (1, 2, 4)
ROUNDS = 10
SOFTNESS = 0.2  # Of the local contrast.
STRONGEST_CLASSES = 8  # Only these are refined, so the cost does not grow with C.


def refine(probabilities: Tensor, pixels: Tensor, corners_aligned: bool) -> Tensor:
    """[C, h, w] and [3, H, W] -> probabilities on a finer grid."""
    factor = max(round(pixels.shape[-1] / probabilities.shape[-1] / CELL_PIXELS), 1)
    size = [(side - 1) * factor + 1 if corners_aligned else side * factor for side in probabilities.shape[1:]]
    guide = F.avg_pool2d(F.interpolate(pixels[None], [2 * side for side in size], mode="bilinear"), 2)[0]
    near = torch.stack(_neighbours(guide.contiguous()))
    contrast = (near - near.mean(dim=0)).square().mean(dim=0).sqrt()
    weights = (-(near - guide).abs() / (SOFTNESS * contrast + 1e-6)).mean(dim=1).softmax(dim=0)

    fine = F.interpolate(probabilities[None].contiguous(), size, mode="bilinear", align_corners=corners_aligned)[0]
    strongest = probabilities.amax(dim=(1, 2)).topk(min(STRONGEST_CLASSES, len(fine))).indices
    current = fine[strongest]
    for _ in range(ROUNDS):
        total = torch.zeros_like(current)
        for weight, shifted in zip(weights, _neighbours(current), strict=True):
            total.addcmul_(shifted, weight)
        current = total
    return fine.index_copy_(0, strongest, current)


def _neighbours(maps: Tensor) -> list[Tensor]:
    (height, width), reach = maps.shape[1:], max(DILATIONS)
    padded = F.pad(maps[None], [reach] * 4, mode="replicate")[0]
    steps = [(y * d + reach, x * d + reach) for d in DILATIONS for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    return [padded[:, y : y + height, x : x + width] for y, x in steps]
