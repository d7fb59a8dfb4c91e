"""Muon (Jordan et al., 2024) for a small network's spatial convolutions, and AdamW for its other weights.

torch's own Muon takes no convolutions, and multiplies in bf16, which many processors only emulate.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # Five rounds of it bring every singular value near 1.
ADAMS_STEP = 0.2  # The root mean square of a typical one, so that both share a learning rate.


class Muon(torch.optim.AdamW):
    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, weight_decay=weight_decay, fused=True)
        # torch's loss scaler leaves it to a fused step to skip an overflow. It must skip this step itself.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim == 4 and weight.shape[2] > 1:
                    self._move(weight, group["lr"], group["weight_decay"])
        super().step()

    def _move(self, weight: Tensor, rate: float, decay: float) -> None:
        assert weight.grad is not None
        gradient, state = weight.grad.flatten(1), self.state[weight]
        state["momentum"] = state.get("momentum", 0 * gradient).lerp(gradient, 1 - MOMENTUM)
        direction = _orthogonal(gradient.lerp(state["momentum"], MOMENTUM))
        weight.mul_(1 - rate * decay).sub_(
            direction.view(weight.shape), alpha=rate * ADAMS_STEP * gradient.shape[1] ** 0.5
        )
        weight.grad = None  # So AdamW passes it over.


def _orthogonal(wide: Tensor) -> Tensor:
    (first, third, fifth), wide = POLYNOMIAL, wide / (wide.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), wide, beta=first)
    return wide
