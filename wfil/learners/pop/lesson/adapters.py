"""Low-rank adapters for conv and linear layers."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.learners.pop.lesson.factorise import factorise, rank
from wfil.learners.pop.settings import AdapterSettings
from wfil.model.encoders import Encoder
from wfil.model.freeze import folded_gains


class Adapter(nn.Module):
    """A frozen layer that acts as if its weight were W + ΔW, with ΔW = BA − B₀A₀.

    ΔW runs as a thin path beside the layer. No gradient of W's size is formed, and in bf16 W cannot swamp ΔW.
    """

    b0: Tensor
    a0: Tensor
    gain: Tensor

    def __init__(self, layer: nn.Conv2d | nn.Linear, b0: Tensor, a0: Tensor, gain: Tensor) -> None:
        """`gain` is what the layer's output channels were multiplied by when it was frozen."""
        super().__init__()
        self.layer = layer
        self.b, self.a = nn.Parameter(b0.clone()), nn.Parameter(a0.clone())
        self.register_buffer("b0", b0)
        self.register_buffer("a0", a0)
        self.register_buffer("gain", gain[:, None])

    def factors(self) -> tuple[Tensor, Tensor]:
        """ΔW as one product, (B − B₀)A + B₀(A − A₀), in which no two large terms cancel."""
        return torch.cat([self.b - self.b0, self.b0], dim=1), torch.cat([self.a, self.a - self.a0])

    @property
    def weight(self) -> Tensor:
        """For the models that read a layer's weight rather than call the layer."""
        left, right = self.factors()
        return self.layer.weight + (self.gain * left @ right).view(self.layer.weight.shape)

    @property
    def bias(self) -> Tensor | None:
        return self.layer.bias

    def forward(self, values: Tensor) -> Tensor:
        layer, (left, right) = self.layer, self.factors()
        left = self.gain * left
        if isinstance(layer, nn.Linear):
            return layer(values).add_(F.linear(F.linear(values, right), left))
        kernels = right.view(-1, *layer.weight.shape[1:])
        thin = F.conv2d(values, kernels, None, layer.stride, layer.padding, layer.dilation)
        return layer(values).add_(F.conv2d(thin, left[:, :, None, None]))


def attach_adapters(
    working: Encoder, exact: Encoder, start: Literal["svd", "random"], settings: AdapterSettings
) -> dict[str, Adapter]:
    """Wraps the layers of `working`, a frozen copy of `exact`. The factors come from the exact weights."""
    adapters, gains = {}, folded_gains(exact)
    for name in exact.modules_of_last(settings.adapted_blocks):
        layer: Any = exact.get_submodule(name)
        # A subclass may pad or transform its weight in a way that the thin path would miss.
        if not (type(layer) is nn.Linear or (type(layer) is nn.Conv2d and layer.groups == 1)):
            continue
        b0, a0 = (factorise if start == "svd" else _random_start)(layer.weight.detach(), settings.rank_threshold)
        if len(a0):  # A weight of zeros has rank 0.
            frozen: Any = working.get_submodule(name)
            adapters[name] = Adapter(frozen, b0, a0, gains.get(name, torch.ones(len(b0)))).to(frozen.weight.device)
            working.set_submodule(name, adapters[name])
    return adapters


def _random_start(weight: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Plain LoRA at the same rank: B is zero, and A is Gaussian with rows of about unit length."""
    r, inputs = rank(weight, threshold), weight[0].numel()
    return torch.zeros(len(weight), r), torch.randn(r, inputs) / inputs**0.5
