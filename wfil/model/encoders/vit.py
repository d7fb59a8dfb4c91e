"""Vision transformers, split into timm's own blocks.

Shapes: B batch, D feature width, N tokens.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.compute import Compute
from wfil.model.encoders.attention import Attention
from wfil.model.encoders.encoder import Encoder


class Tokens(nn.Module):
    """A ViT's stem: patches with their positions, after the class and register tokens."""

    def __init__(self, project: nn.Module, prefix: Tensor, positions: Tensor, grid: list[int], norm: nn.Module) -> None:
        super().__init__()
        self.project, self.norm, self.trained_grid = project, norm, grid
        self.prefix, self.positions = nn.Parameter(prefix), nn.Parameter(positions)
        self._resampled: dict[tuple[int, int], Tensor] = {}

    @classmethod
    def of(cls, network: Any) -> Self:
        tokens = (network.pos_embed[:, :0], network.cls_token, network.reg_token)
        prefix = torch.cat([token for token in tokens if token is not None], dim=1)
        placed = 0 if network.no_embed_class else network.num_prefix_tokens
        prefix = prefix + network.pos_embed[:, :placed] if placed else prefix
        positions, patches = network.pos_embed[:, placed:].clone(), network.patch_embed
        return cls(patches.proj, prefix, positions, list(patches.grid_size), network.norm_pre)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.project(pixels)
        tokens = patches.flatten(2).mT + self._positions(patches.shape[2], patches.shape[3])  # [B, N, D]
        return self.norm(torch.cat([self.prefix.expand(len(tokens), -1, -1), tokens], dim=1))

    def _positions(self, rows: int, columns: int) -> Tensor:
        # Resampling costs as much as a block. Only a frozen stem's result can be kept.
        if (kept := self._resampled.get((rows, columns))) is not None:
            return kept
        grid = self.positions.float().unflatten(1, self.trained_grid).permute(0, 3, 1, 2)
        grid = F.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
        positions = grid.permute(0, 2, 3, 1).flatten(1, 2).to(self.positions.dtype)
        if not self.positions.requires_grad and not torch.compiler.is_exporting():
            self._resampled[rows, columns] = positions
        return positions


class ViT(Encoder):
    timm_class = "VisionTransformer"
    timm_options: ClassVar = {"dynamic_img_size": True}

    def __init__(self, network: Any) -> None:
        *blocks, last = network.blocks
        super().__init__(network, [Tokens.of(network), *blocks, nn.Sequential(last, network.norm)])
        self.size_multiple = network.patch_embed.patch_size[0]

    def as_grid(self, output: Tensor, size: tuple[int, int]) -> Tensor:
        rows, columns = (side // self.size_multiple for side in size)
        return output[:, -rows * columns :].mT.unflatten(2, (rows, columns))

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        blocks: list[Any] = [module for module in self.modules() if hasattr(getattr(module, "ls1", None), "gamma")]
        return (pair for block in blocks for pair in ((block.attn.proj, block.ls1), (block.mlp.fc2, block.ls2)))

    def tune(self, compute: Compute, fixed_stages: int) -> None:
        from timm import layers

        super().tune(compute, fixed_stages)
        for name, own in list(self.named_modules()):
            if type(own) is not layers.Attention or getattr(own, "gate", None) is not None:
                continue
            if all(type(norm) is nn.Identity for norm in (own.q_norm, own.k_norm, own.norm)):
                self.set_submodule(name, Attention(own.qkv, own.proj, own.num_heads))
