"""What every encoder offers.

Shapes: B batch, D feature width, H and W the input, h and w the feature grid.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from wfil.model.compute import Compute


class Encoder(nn.Module):
    """A timm model as a row of stages, so that a frozen start can be computed once and skipped after that.

    A subclass that names a `timm_class` splits that family into its stem, stage 0, and one further stage a block.
    """

    timm_class: ClassVar[str] = ""
    """Its name, so that timm is imported only when it is needed."""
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
        self.layout: dict[str, Any] = {"family": type(self).__name__}
        """What a model file needs, beside timm's name, to build this encoder again."""
        for name in ("mean", "std"):
            # On the meta device, arithmetic would import torch's compiler, which takes a second.
            self.register_buffer(name, 255 * torch.tensor(network.pretrained_cfg[name], device="cpu").view(3, 1, 1))

    def forward(self, values: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        values = values.to(next(self.parameters()).dtype)
        for stage in list(self.stages)[start:stop]:
            values = stage(values)
        return values

    def as_grid(self, output: Tensor, size: tuple[int, int]) -> Tensor:
        """The last stage's output as [B, D, h, w], for an input of this size."""
        return output

    def features(self, values: Tensor, start: int, size: tuple[int, int]) -> Tensor:
        """[B, D, h, w], from values that have passed `start` stages."""
        return self.as_grid(self(values, start=start), size)

    def first_of_last(self, blocks: int | str) -> int:
        """The stage in which the last `blocks` blocks begin. "all" includes the stem."""
        return max(len(self.stages) - blocks, 0) if isinstance(blocks, int) else 0

    def modules_of_last(self, blocks: int | str) -> list[str]:
        """The names of all modules in the last `blocks` blocks."""
        numbers = range(self.first_of_last(blocks), len(self.stages))
        return [name for n in numbers for name, _ in self.stages[n].named_modules(prefix=f"stages.{n}")]

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        """Layers, each with the module that then rescales its channels. A frozen copy folds each pair into one."""
        return iter(())

    def tune(self, compute: Compute, fixed_stages: int) -> None:
        """Makes a frozen copy as fast as it can be. No gradient will pass its first `fixed_stages`.

        Autocast alone would cast its weights again on every call.
        """
        self.stages.to(compute.dtype)


def timms_features(network: Any, pixels: Tensor) -> Tensor:
    """[B, D, h, w]: the last block's output, after the final normalisation, as timm itself computes it."""
    return network.forward_intermediates(pixels, 1, norm=True, intermediates_only=True)[-1]
