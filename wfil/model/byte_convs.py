"""8-bit convolutions, for frozen networks on x86 processors.

Each image's own range sets the step of its bytes. So nothing is clipped, and nothing needs calibrating.
"""

import math

import torch
from torch import Tensor, nn

MIN_CHANNELS = 256  # Narrower layers gain less than the conversion costs.
BAND_VALUES = 1 << 18  # These stay in the cache while they become bytes.
TINY = 1e-12


def weight_as_bytes(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """With the step and the zero of each output channel. It overwrites `weight`."""
    rows = weight.flatten(1)
    steps = torch.maximum(rows.amax(dim=1), -rows.amin(dim=1)) / 127 + TINY
    counts = rows.div_(steps[:, None]).round_().to(torch.int8)
    return counts.view(weight.shape), steps, torch.zeros_like(steps, dtype=torch.long)


class ByteConv(nn.Module):
    def __init__(self, conv: nn.Conv2d, dtype: torch.dtype) -> None:
        super().__init__()
        counts, steps, zeros = weight_as_bytes(conv.weight.to(torch.float32, copy=True).contiguous())
        self._geometry, self._dtype = (conv.stride, conv.padding, conv.dilation, conv.groups), dtype
        packed = torch.ops.onednn.qconv_prepack(counts, steps, 1.0, 0, *self._geometry, [1, conv.in_channels, 60, 60])
        self._weight = (packed, steps, zeros, None if conv.bias is None else conv.bias.float())

    def forward(self, maps: Tensor) -> Tensor:
        outputs = [self._one_image(image) for image in maps.split(1)]
        return torch.cat(outputs) if outputs[1:] else outputs[0]

    def _one_image(self, maps: Tensor) -> Tensor:
        low, high = min(float(maps.amin()), 0), max(float(maps.amax()), 0)
        step = (high - low) / 254 + TINY  # Rounding the zero may take one more.
        zero = round(-low / step) if math.isfinite(step) else 0
        counts, rows = torch.empty_like(maps, dtype=torch.uint8), max(BAND_VALUES // maps[:, :, 0].numel(), 1)
        for band, values in zip(counts.split(rows, dim=2), maps.split(rows, dim=2), strict=True):
            band.copy_(values.to(torch.float32, copy=True).mul_(1 / step).add_(zero + 0.5))
        operands = (counts, step, zero, *self._weight, *self._geometry)
        return torch.ops.onednn.qconv_pointwise(*operands, 1.0, 0, self._dtype, "none", [], "")


def to_byte_convs(module: nn.Module, dtype: torch.dtype) -> None:
    """Replaces the wide convolutions inside `module`."""
    for name, conv in list(module.named_modules()):
        if type(conv) is nn.Conv2d and min(conv.weight.shape[:2]) >= MIN_CHANNELS:
            module.set_submodule(name, ByteConv(conv, dtype))
