"""Faster layers for the blocks of a ViT that no gradient passes, on x86 processors.

They call oneDNN, which comes with torch, through the operators that torch's own compiler emits. So nothing is compiled,
and there is no second runtime. docs/speed.md says what they gain, and what they cost in accuracy.
Shapes: B batch, N tokens, D feature width, d a head's width.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.byte_convs import TINY, weight_as_bytes
from wfil.model.compute import Compute
from wfil.model.devices import CPU, cpu_has_onednn
from wfil.model.encoders.attention import Attention, suits_products
from wfil.model.encoders.calibration import Peaks, measure_peaks

HEADROOM = 1.3  # Over the peaks of the calibration picture.
SMOOTHING = 0.75  # How much of the difference between the inputs' channels moves into the weights.
MAX_HIDDEN_PEAK = 7  # A layer with greater outliers stays in floating point, as bytes would drown its other inputs.
GELU_DIP = 0.17  # GELU is never below the negative of this.
SHIFT = -70.0  # exp(SHIFT) is still a normal number in bf16.


def speed_up(stem: nn.Module, blocks: Sequence[Any], compute: Compute, bears_bytes: bool) -> None:
    """Replaces the layers of an encoder's first blocks, in place. Their layer scales must be folded already."""
    is_suited = compute.eight_bit or (compute == Compute(CPU, torch.float32) and cpu_has_onednn())
    if not (blocks and is_suited):
        return
    for block in blocks:
        block.attn = _HeadByHead(_Product(block.attn.qkv), _Product(block.attn.proj), block.attn.heads)
        block.mlp = nn.Sequential(_Product(block.mlp.fc1, "gelu"), _Product(block.mlp.fc2))
    if compute.eight_bit and bears_bytes:
        for block, peaks in zip(blocks, measure_peaks(stem, blocks), strict=True):
            _to_bytes(block, peaks, compute.dtype)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`F.linear`, and an activation. In fp32, torch would choose MKL, which has under half the speed on AMD's chips."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, then, [], "none")


class _Product(nn.Module):
    def __init__(self, layer: nn.Linear, then: str = "none") -> None:
        super().__init__()
        self.weight, self.bias, self.then = layer.weight, layer.bias, then

    def forward(self, tokens: Tensor) -> Tensor:
        return _product(tokens.to(self.weight.dtype), self.weight, self.bias, self.then)


class _HeadByHead(Attention):
    """One head's N × N weights stay in the processor's cache."""

    def mix(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if not suits_products(q):
            return super().mix(q, k, v)
        # Centring the keys changes no weight, and leaves each row of scores with a maximum of at least 0.
        q, k = q * q.shape[3] ** -0.5, k - k.mean(dim=2, keepdim=True)
        shift = q.new_full(q.shape[2:3], SHIFT)
        heads = zip(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), strict=True)
        return torch.stack([_one_head(*head, shift) for head in heads]).view_as(q)


def _one_head(q: Tensor, k: Tensor, v: Tensor, shift: Tensor) -> Tensor:
    """oneDNN can end a product with a sigmoid, though not with exp. Far below zero they are equal, so this saves the
    passes of a softmax. In fp32, such small numbers are slow to multiply."""
    if q.dtype == torch.bfloat16:
        weights = _product(q, k, shift, "sigmoid")
        totals = weights.sum(dim=1, keepdim=True)
        if totals.amax() < 1e-3:
            return _product(weights, v.T).div_(totals)
    return _product(_product(q, k).softmax(dim=1), v.T)


class _NormToBytes(nn.Module):
    """A layer norm whose output is counted in `steps` [D], from 128."""

    def __init__(self, norm: nn.LayerNorm, steps: Tensor) -> None:
        super().__init__()
        # The half makes the conversion round.
        self._weight, self._bias, self._epsilon = norm.weight / steps, norm.bias / steps + 128.5, norm.eps

    def forward(self, tokens: Tensor) -> Tensor:
        counted = F.layer_norm(tokens.float(), self._weight.shape, self._weight, self._bias, self._epsilon)
        return counted.clamp_(0, 255).to(torch.uint8)


class _ByteProduct(nn.Module):
    """A product of 8-bit weights with bytes that mean `steps` × (byte − `zero`)."""

    def __init__(self, layer: _Product, steps: Tensor | float, zero: int, dtype: torch.dtype) -> None:
        super().__init__()
        counts, *steps_and_zeros = weight_as_bytes(layer.weight.to(torch.float32, copy=True).mul_(steps))
        packed = torch.ops.onednn.qlinear_prepack(counts, None)
        self._operands = (1.0, zero, packed, *steps_and_zeros, layer.bias.float())
        self._then = layer.then
        self.output: tuple[float, int, torch.dtype | None] = (1.0, 0, dtype)
        """Its step, its zero and its type. None gives bytes."""

    def forward(self, counts: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(counts, *self._operands, *self.output, self._then, [], "none")


def _to_bytes(block: Any, peaks: Peaks, dtype: torch.dtype) -> None:
    """The attention's own products, and its output layer, would gain too little."""
    block.norm1, block.attn.qkv = _after_norm(block.norm1, block.attn.qkv, peaks.norm1, dtype)
    block.norm2, block.mlp[0] = _after_norm(block.norm2, block.mlp[0], peaks.norm2, dtype)
    if peaks.hidden <= MAX_HIDDEN_PEAK:
        step = (HEADROOM * peaks.hidden + GELU_DIP) / 255
        zero = round(GELU_DIP / step)
        block.mlp[0].output = (step, zero, None)
        block.mlp[1] = _ByteProduct(block.mlp[1], step, zero, dtype)


def _after_norm(norm: nn.LayerNorm, layer: _Product, peaks: Tensor, dtype: torch.dtype) -> tuple[nn.Module, nn.Module]:
    """Each channel gets a step of its own, as in SmoothQuant (Xiao et al., ICML 2023)."""
    columns = layer.weight.float().square().sum(dim=0).sqrt()
    steps = (peaks + TINY) ** SMOOTHING / (columns + TINY) ** (1 - SMOOTHING)
    steps *= HEADROOM * (peaks / steps).max() / 127
    return _NormToBytes(norm, steps), _ByteProduct(layer, steps, 128, dtype)
