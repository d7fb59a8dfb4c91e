"""The usual vision transformer, which wfil runs without timm: importing that takes longer than predicting a photo.

It has timm's weights under timm's names, and stands in for a timm model only if both give the same features.
Shapes: B batch, D feature width, N tokens.
"""

from collections import OrderedDict
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from wfil.model.compute import Compute
from wfil.model.encoders.attention import Attention
from wfil.model.encoders.encoder import Encoder
from wfil.model.encoders.kernels import speed_up
from wfil.model.encoders.vit import Tokens, ViT

# Other ViTs have outliers among their patches, which the calibration picture may not provoke.
MEASURED_IN_BYTES = ("vit_small_patch14_reg4_dinov2", "vit_base_patch14_reg4_dinov2")


class Shape(NamedTuple):
    width: int
    hidden_width: int
    heads: int
    blocks: int
    epsilon: float
    has_layer_scale: bool
    patch: int
    trained_grid: list[int]
    prefix_tokens: int


class _LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.gamma


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, hidden, scale = shape.width, shape.hidden_width, _LayerScale if shape.has_layer_scale else nn.Identity
        self.norm1 = nn.LayerNorm(width, shape.epsilon)
        self.attn = Attention(nn.Linear(width, 3 * width), nn.Linear(width, width), shape.heads)
        self.ls1 = scale(width)
        self.norm2 = nn.LayerNorm(width, shape.epsilon)
        self.mlp = nn.Sequential(OrderedDict(fc1=nn.Linear(width, hidden), act=nn.GELU(), fc2=nn.Linear(hidden, width)))
        self.ls2 = scale(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.ls1(self.attn(self.norm1(tokens)))
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))


class _WithoutRandomWeights(TorchFunctionMode):
    """Even on the meta device, drawing them would import sympy, which takes longer than predicting a photo."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_initialiser = getattr(func, "__module__", None) == nn.init.__name__
        return kwargs["tensor"] if is_initialiser else func(*args, **(kwargs or {}))


class PlainViT(ViT):
    timm_class = ""

    def __init__(self, name: str, shape: Shape) -> None:
        """Its weights are yet to be assigned."""
        width, cells = shape.width, shape.trained_grid[0] * shape.trained_grid[1]
        with torch.device("meta"), _WithoutRandomWeights():
            project, prefix = nn.Conv2d(3, width, shape.patch, shape.patch), torch.empty(1, shape.prefix_tokens, width)
            stem = Tokens(project, prefix, torch.empty(1, cells, width), shape.trained_grid, nn.Identity())
            *blocks, last = (Block(shape) for _ in range(shape.blocks))
            stages = [stem, *blocks, nn.Sequential(last, nn.LayerNorm(width, shape.epsilon))]
        outline = SimpleNamespace(num_features=width, pretrained_cfg={"mean": [0.0] * 3, "std": [1.0] * 3})
        Encoder.__init__(self, outline, stages)
        self.size_multiple = shape.patch
        self.bears_bytes = name.startswith(MEASURED_IN_BYTES)
        self.layout["shape"] = shape._asdict()

    @classmethod
    def like(cls, name: str, vit: ViT) -> Self:
        """With the same weights. It raises an error if `vit` has other parts."""
        stem: Any = vit.stages[0]
        block: Any = vit.stages[1]
        if repr(block.mlp.act) != repr(nn.GELU()):
            raise TypeError("It has another activation.")
        shape = Shape(
            width=vit.width,
            hidden_width=block.mlp.fc1.out_features,
            heads=block.attn.num_heads,
            blocks=len(vit.stages) - 1,
            epsilon=block.norm1.eps,
            has_layer_scale=hasattr(block.ls1, "gamma"),
            patch=vit.size_multiple,
            trained_grid=stem.trained_grid,
            prefix_tokens=stem.prefix.shape[1],
        )
        plain = cls(name, shape)
        plain.load_state_dict(vit.state_dict(), assign=True)
        return plain

    def tune(self, compute: Compute, fixed_stages: int) -> None:
        Encoder.tune(self, compute, fixed_stages)
        blocks = [module for module in self.stages[:fixed_stages].modules() if isinstance(module, Block)]
        speed_up(self.stages[0], blocks, compute, self.bears_bytes)
