"""timm's ResNets and ViTs as a row of stages, so that a frozen start can be computed once and skipped after that.

Shapes: B batch, D feature width, N tokens, H and W the input, h and w the feature grid.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import timm
import torch
from timm.layers import LayerScale, resample_abs_pos_embed
from timm.models import ResNet, VisionTransformer
from torch import Tensor, nn

from wfil.errors import WfilError


class Encoder(nn.Module):
    """Each subclass serves one family of timm's models. Stage 0 is the stem, and each block is one further stage."""

    timm_class: ClassVar[type[nn.Module]]
    timm_options: ClassVar[dict[str, Any]] = {}
    corners_aligned: ClassVar[bool] = False
    """Whether the outer cells of the grid are centred on the outer pixels. Otherwise the cells tile the image."""
    size_multiple: int = 1
    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, stages: list[nn.Module]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.width: int = network.num_features
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(network.pretrained_cfg[name]).view(3, 1, 1))

    def forward(self, values: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        values = values.to(next(self.parameters()).dtype)
        for stage in list(self.stages)[start:stop]:
            values = stage(values)
        return values

    def first_of_last(self, blocks: int | str) -> int:
        """The stage at which the last `blocks` blocks begin."""
        return max(len(self.stages) - blocks, 0) if isinstance(blocks, int) else 0

    def as_grid(self, output: Tensor, size: tuple[int, int]) -> Tensor:
        """The last stage's output as [B, D, h, w], for an input of this size."""
        return output

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        """Layers, each with the module that then rescales its channels. A frozen copy folds each pair into one."""
        return iter(())


class DilatedResNet(Encoder):
    timm_class = ResNet
    timm_options: ClassVar = {"output_stride": 8}
    corners_aligned = True

    def __init__(self, network: Any) -> None:
        layers = [network.layer1, network.layer2, network.layer3, network.layer4]
        # timm gives a layer's first block the dilation of the layer before it. POP dilates all blocks alike.
        for layer, dilation in zip(layers[2:], (2, 4), strict=True):
            for conv in layer.modules():
                if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
                    conv.dilation = conv.padding = (dilation, dilation)
        stem = nn.Sequential(network.conv1, network.bn1, network.act1, network.maxpool)
        super().__init__(network, [stem, *(block for layer in layers for block in layer)])

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        leaves = (module for module in self.modules() if not list(module.children()))
        return ((a, b) for a, b in pairwise(leaves) if isinstance(a, nn.Conv2d) and type(b) is nn.BatchNorm2d)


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


def create_encoder(name: str, pretrained: bool = False) -> Encoder:
    """`pretrained` downloads timm's weights, or takes them from its cache."""
    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained(name)):
        raise WfilError(f"encoder: timm has no model '{name}'. Try resnet50.tv_in1k or vit_small_patch14_reg4_dinov2.")
    with torch.device("meta"):
        outline = timm.create_model(name)
    family: Any = next((family for family in Encoder.__subclasses__() if type(outline) is family.timm_class), None)
    if family is None or set(dict(outline.named_buffers())) - set(outline.state_dict()):
        raise WfilError(f"encoder: '{name}' is neither a plain ResNet nor a plain ViT. Choose one of those.")
    try:
        network = timm.create_model(name, pretrained=pretrained, num_classes=0, **family.timm_options)
    except Exception as error:  # The hub's client raises many kinds.
        if not pretrained:
            raise
        raise WfilError(
            f"Could not get the weights of '{name}': {error}\n"
            "Connect to huggingface.co once, or copy its cache from another computer and set HF_HOME."
        ) from None
    return family(network)
