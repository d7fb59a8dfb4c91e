"""Any timm model that gives spatial features, as a single stage that timm itself runs."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.compute import Compute
from wfil.model.encoders.encoder import Encoder, timms_features

# Each lets some families take images of any shape. A stride of 16 keeps a convolutional model's grid fine enough.
OPTIONS: list[dict[str, Any]] = [{"dynamic_img_size": True}, {"strict_img_size": False}, {"output_stride": 16}, {}]
TRIED_GRIDS = [(1, 9), (13, 6)]


class _Features(nn.Module):
    def __init__(self, network: nn.Module, fixed_size: list[int] | None) -> None:
        super().__init__()
        self.network, self.fixed_size = network, fixed_size

    def forward(self, pixels: Tensor) -> Tensor:
        if self.fixed_size:
            pixels = F.interpolate(pixels.float(), self.fixed_size, mode="bilinear", antialias=True)
        return timms_features(self.network, pixels)


class WholeModel(Encoder):
    def __init__(self, network: Any, options: dict[str, Any], cell: int | None, width: int | None = None) -> None:
        """`cell` is the side of a cell of the grid. Without one, images are scaled to the only size that it takes."""
        fixed_size = None if cell else list(network.pretrained_cfg["input_size"][1:])
        super().__init__(network, [_Features(network, fixed_size)])
        self.size_multiple = cell or 1
        with torch.no_grad():
            self.width = width or self.eval()(torch.zeros(1, 3, *[2 * self.size_multiple] * 2)).shape[1]
        self.layout |= {"options": options, "cell": cell, "width": self.width}

    def modules_of_last(self, blocks: int | str) -> list[str]:
        from timm.models import group_modules

        network: Any = self.stages[0].network
        layers = [name for name, module in network.named_modules() if isinstance(module, nn.Conv2d | nn.Linear)]
        # What follows the last block serves the classifier alone.
        last_block = f"{network.feature_info[-1]['module']}."
        layers = layers[: max((n + 1 for n, name in enumerate(layers) if name.startswith(last_block)), default=None)]
        if isinstance(blocks, int):
            groups = (group_modules(network, network.group_matcher(coarse=False))).values()
            used = [found for group in groups if (found := [name for name in group if name in layers])]
            layers = [name for group in used[max(len(used) - blocks, 0) :] for name in group]
        return [f"stages.0.network.{name}" for name in layers]

    def tune(self, compute: Compute, fixed_stages: int) -> None:
        """Other tensors, such as rotary frequencies, need their precision."""
        for module in self.modules():
            if type(module) in (nn.Conv2d, nn.Linear):
                module.to(compute.dtype)


def find_options(name: str) -> tuple[dict[str, Any], int | None]:
    """The first options with which the model takes any shape, and its cell. Trying them on shapes alone is quick."""
    import timm

    for options in OPTIONS:
        with suppress(Exception), torch.device("meta"):  # A model refuses an option or a shape in its own way.
            network: Any = timm.create_model(name, num_classes=0, **options).eval()
            cell = int(network.feature_info[-1]["reduction"])
            inputs = (torch.zeros(1, 3, rows * cell, columns * cell) for rows, columns in TRIED_GRIDS)
            if [timms_features(network, pixels).shape[2:] for pixels in inputs] == TRIED_GRIDS:
                return options, cell
    return {}, None
