"""Attention as two plain matrix products.

torch's fused CPU kernel is fast in bf16 only with AMX. With AVX-512 alone, these products take 0.4 of its time.
"""

from typing import Any

import torch
from timm.layers import Attention
from torch import Tensor, nn

from wfil.model.compute import Compute

MAX_TOKENS = 2500  # Past this, the tokens × tokens matrix costs more in memory than it saves in time.


class _ProductAttention(Attention):
    def forward(self, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if x.shape[1] > MAX_TOKENS:
            return super().forward(x, *arguments, **options)
        # Contiguous heads are what makes the products fast.
        q, k, v = self.qkv(x).unflatten(2, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        weights = (self.q_norm(q) * self.scale @ self.k_norm(k).mT).softmax(dim=-1)
        return self.proj(self.norm((weights @ v).transpose(1, 2).flatten(2)))


def use_fastest_attention(encoder: nn.Module, compute: Compute) -> None:
    if compute == Compute(torch.device("cpu"), torch.bfloat16) and not torch.cpu._is_amx_tile_supported():
        for module in encoder.modules():
            if type(module) is Attention and getattr(module, "gate", None) is None:
                module.__class__ = _ProductAttention
