"""How large a ViT's activations get, measured on one generated picture.

It is the same picture every time. So a prediction depends on no other image, and a model file holds no ranges.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SIDE = 224


class Peaks(NamedTuple):
    """Of one block: each channel's greatest magnitude after its norms, and the greatest value inside its MLP."""

    norm1: Tensor
    norm2: Tensor
    hidden: float


@torch.no_grad()
def measure_peaks(stem: nn.Module, blocks: Sequence[Any]) -> list[Peaks]:
    return list(_peaks(stem(_picture().to(next(stem.parameters()))), blocks))


def _peaks(tokens: Tensor, blocks: Sequence[Any]) -> Iterator[Peaks]:
    found: list[Tensor] = []

    def note(_layer: nn.Module, _inputs: Any, output: Tensor) -> None:
        found.append(output.abs().amax(dim=(0, 1)).float())

    for block in blocks:
        hooks = [layer.register_forward_hook(note) for layer in (block.norm1, block.norm2, block.mlp[0])]
        tokens = block(tokens)
        for hook in hooks:
            hook.remove()
        yield Peaks(found[-3], found[-2], float(found[-1].max()))


def _picture() -> Tensor:
    """Normalised pixels with blotches, edges and grain of every size, each stronger in some parts than in others."""
    generator, picture = torch.Generator().manual_seed(0), torch.zeros(1, 3, SIDE, SIDE)
    for cells in (2, 4, 8, 16, 32, 64, 128, SIDE):
        grey, tint = (torch.randn(1, channels, cells, cells, generator=generator) for channels in (1, 3))
        layer = F.interpolate(grey + tint / 2, SIDE, mode="nearest" if cells in (8, 32) else "bilinear")
        strength = F.interpolate(torch.rand(1, 1, 3, 3, generator=generator), SIDE, mode="bilinear")
        picture += 2 * cells**-0.1 * strength**2 * layer
    return picture.clamp(-2, 2.4)
