"""Plain vision transformers, such as DINOv2.

Shapes: B batch, D feature width, N tokens.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from timm.layers import Attention, LayerScale, resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn

from wfil.model.encoders.attention import ProductAttention, products_are_faster
from wfil.model.encoders.encoder import Encoder


class _Tokens(nn.Module):
    """A ViT's stem: patches with their positions, after the class and register tokens."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.project, self.norm = network.patch_embed.proj, network.norm_pre
        self.trained_grid = list(network.patch_embed.grid_size)
        tokens = (network.pos_embed[:, :0], network.cls_token, network.reg_token)
        prefix = torch.cat([token for token in tokens if token is not None], dim=1)
        placed = 0 if network.no_embed_class else network.num_prefix_tokens
        self.prefix = nn.Parameter(prefix + network.pos_embed[:, :placed] if placed else prefix)
        self.positions = nn.Parameter(network.pos_embed[:, placed:].clone())
        self._resampled: dict[tuple[int, int], Tensor] = {}

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.project(pixels)
        tokens = patches.flatten(2).mT + self._positions(patches.shape[2], patches.shape[3])  # [B, N, D]
        return self.norm(torch.cat([self.prefix.expand(len(tokens), -1, -1), tokens], dim=1))

    def _positions(self, rows: int, columns: int) -> Tensor:
        # Resampling costs as much as a block. Only a frozen stem's result can be kept.
        if (kept := self._resampled.get((rows, columns))) is not None:
            return kept
        positions = resample_abs_pos_embed(self.positions, [rows, columns], self.trained_grid, num_prefix_tokens=0)
        if not self.positions.requires_grad and not torch.compiler.is_exporting():
            self._resampled[rows, columns] = positions
        return positions


class ViT(Encoder):
    timm_class = VisionTransformer
    timm_options: ClassVar = {"dynamic_img_size": True}

    def __init__(self, network: Any) -> None:
        *blocks, last = network.blocks
        super().__init__(network, [_Tokens(network), *blocks, nn.Sequential(last, network.norm)])
        self.size_multiple = network.patch_embed.patch_size[0]

    def as_grid(self, output: Tensor, size: tuple[int, int]) -> Tensor:
        rows, columns = (side // self.size_multiple for side in size)
        return output[:, -rows * columns :].mT.unflatten(2, (rows, columns))

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        blocks: list[Any] = [
            module for module in self.modules() if isinstance(getattr(module, "ls1", None), LayerScale)
        ]
        return (pair for block in blocks for pair in ((block.attn.proj, block.ls1), (block.mlp.fc2, block.ls2)))

    def tune(self, device: torch.device, dtype: torch.dtype) -> None:
        super().tune(device, dtype)
        if products_are_faster(device, dtype):
            for name, module in list(self.named_modules()):
                if type(module) is Attention and getattr(module, "gate", None) is None:
                    self.set_submodule(name, ProductAttention(module))
