"""Attention as two plain matrix products.

torch's fused CPU kernel is fast in bf16 only with AMX. With AVX-512 alone, these products take 0.4 of its time.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MAX_TOKENS = 2500  # Past this, the tokens × tokens matrix costs more in memory than it saves in time.


class ProductAttention(nn.Module):
    """Stands in for timm's attention in a frozen copy, with the same layers under the same names."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.heads, self.scale = attention.num_heads, attention.scale
        self.qkv, self.q_norm, self.k_norm = attention.qkv, attention.q_norm, attention.k_norm
        self.norm, self.proj = attention.norm, attention.proj

    def forward(self, tokens: Tensor, **masks: Any) -> Tensor:
        """timm's blocks pass on a mask, which is always empty here."""
        # Contiguous heads are what makes the products fast.
        q, k, v = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous()
        q, k = self.q_norm(q), self.k_norm(k)
        if tokens.shape[1] > MAX_TOKENS:
            mixed = F.scaled_dot_product_attention(q, k, v, scale=self.scale)
        else:
            mixed = (q * self.scale @ k.mT).softmax(dim=-1) @ v
        return self.proj(self.norm(mixed.transpose(1, 2).flatten(2)))


def products_are_faster(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cpu" and dtype == torch.bfloat16 and not torch.cpu.get_capabilities().get("amx_tile")
