"""The fast form of a network whose encoder does not train."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from wfil.model.byte_convs import MIN_CHANNELS, ByteConv
from wfil.model.compute import Compute
from wfil.model.decoders import PyramidDecoder
from wfil.model.encoders import Encoder
from wfil.model.segmenter import Segmenter


def frozen_copy(model: Segmenter, compute: Compute, adapted_blocks: int | str = 0) -> Segmenter:
    """A working copy with nothing trainable. It is never saved: the original keeps the exact weights.

    Gradients can pass its head, and the last `adapted_blocks` blocks of its encoder.
    """
    # The encoder's weights are about to be replaced, so their values are not copied first.
    shared = {id(weight): nn.Parameter(weight.data) for weight in model.encoder.parameters()}
    working = copy.deepcopy(model, shared).requires_grad_(False).eval()
    working.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    _fold_scales(working.encoder, compute.dtype)
    working.encoder.tune(compute, working.encoder.first_of_last(adapted_blocks))
    for module in working.head.modules():
        if isinstance(module, nn.Conv2d):
            module.to(compute.dtype)
    return working


def predicting_copy(model: Segmenter, compute: Compute) -> Segmenter:
    """A frozen copy that no gradient will pass."""
    working = frozen_copy(model, compute)
    if compute.eight_bit and model.network.width >= MIN_CHANNELS:
        for decoder in [module for module in working.head.modules() if isinstance(module, PyramidDecoder)]:
            # Its other convolutions see only a few pooled cells, or are small.
            decoder.set_submodule("fuse_features", ByteConv(decoder.fuse_features, compute.dtype))
    return working


def folded_gains(exact: Encoder) -> dict[str, Tensor]:
    """By name: what a frozen copy of `exact` multiplied each layer's output channels by."""
    names = {module: name for name, module in exact.named_modules()}
    return {names[layer]: _gain_and_shift(scaler)[0].detach() for layer, scaler in exact.scaled_layers()}


def _fold_scales(encoder: Encoder, dtype: torch.dtype) -> None:
    """Moves each batch normalisation or layer scale into the layer before it."""
    names = {module: name for name, module in encoder.named_modules()}
    layer: Any
    for layer, scaler in list(encoder.scaled_layers()):
        gain, shift = _gain_and_shift(scaler)
        layer.weight.data = (layer.weight * gain.view(-1, *[1] * (layer.weight.ndim - 1))).to(dtype)
        layer.bias = nn.Parameter(shift if layer.bias is None else shift + gain * layer.bias, requires_grad=False)
        encoder.set_submodule(names[scaler], nn.Identity())


def _gain_and_shift(scaler: Any) -> tuple[Tensor, Tensor]:
    if not isinstance(scaler, nn.BatchNorm2d):
        return scaler.gamma.detach(), torch.zeros_like(scaler.gamma)
    assert scaler.running_mean is not None and scaler.running_var is not None
    gain = scaler.weight * (scaler.running_var + scaler.eps).rsqrt()
    return gain, scaler.bias - gain * scaler.running_mean
