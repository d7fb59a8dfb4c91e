"""The detail network. The coarse head says what is where, patch by patch, and this draws it pixel by pixel.

Shapes: B batch, K a lesson's classes with background, C all classes, D the width of both layers' features together,
h and w the patches, H = 16 h and W = 16 w their pixels.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.model.compute import in_fp32
from wfil.model.encoders import Encoder
from wfil.model.head import Inputs
from wfil.model.resample import Frame, Size
from wfil.model.tiles import spans

CELL = 16  # The detail network's pixels to a patch.
TILE = 32  # The most patches to a side that the encoder sees at once.
MIN_PATCHES = 3
CONTEXT = 5  # In patches. Training crops are too small to show the network as much.


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _enlarged(maps: Tensor, factor: float = 2) -> Tensor:
    return F.interpolate(maps, scale_factor=factor, mode="bilinear")


def with_context(features: Tensor) -> Tensor:
    """[B, D, h, w] -> [B, 1.5 D, h, w]: each patch's features, and then the last layer's, averaged around it."""
    last = features.chunk(2, dim=1)[1].contiguous(memory_format=torch.channels_last)
    return torch.cat([features, F.avg_pool2d(last, CONTEXT, 1, CONTEXT // 2, count_include_pad=False)], dim=1)


class DetailNetwork(nn.Module):
    """One lesson's small U-Net on the pixels, with the encoder's features at its bottom. Layers go by their stride."""

    centre: Tensor  # [D, 1, 1]
    spread: Tensor
    zoom: Tensor  # [2 × zoom_factor]. Shapes depend on it, and an export can read a length but not a value.
    labels: Tensor  # [K − 1] the model's label for each of its classes.
    weights: Tensor  # [K − 1] its say in each, in examples: those of its lesson, less the coarse head's share.
    classifier: Tensor  # The coarse head's, as it was in this network's lesson.
    first_labels: Tensor  # [K − 1] what `labels` were then.

    def __init__(self, width: int = 1, classes: int = 2) -> None:
        super().__init__()
        self.project, self.by_patch = nn.Conv2d(width, 64, 1), nn.Conv2d(64, classes, 1)
        self.down2, self.down4, self.down8 = _block(3, 16, 5, 2), _block(16, 32, 3, 2), _block(32, 64, 3, 2)
        self.up8, self.up4, self.narrow, self.up2 = _block(64, 32), _block(32, 32), nn.Conv2d(32, 16, 1), _block(16, 16)
        self.by_pixel = nn.Conv2d(16, classes, 1)
        for name in ("centre", "spread", "zoom", "labels", "weights", "classifier", "first_labels"):
            self.register_buffer(name, torch.zeros(0))

    @property
    def zoom_factor(self) -> float:
        """Its patches for each of the coarse head's, along a side."""
        return len(self.zoom) / 2

    def standardised(self, features: Tensor) -> Tensor:
        return ((features - self.centre) / self.spread).to(features.dtype)

    def forward(self, pixels: Tensor, standardised: Tensor) -> Tensor:
        """[B, 3, H, W] and [B, D, h, w] -> logits [B, K, H / 2, W / 2]"""
        what = self.project(standardised).relu()
        at2 = self.down2(pixels)
        at4 = self.down4(at2)
        where = self.up4(at4 + _enlarged(self.up8(self.down8(at4) + _enlarged(what))))
        where = self.up2(at2 + _enlarged(self.narrow(where)))
        return self.by_pixel(where).float() + _enlarged(self.by_patch(what).float(), CELL / 2)

    def probabilities(self, pixels: Tensor, features: Tensor, size: Size) -> Tensor:
        """[K − 1, *size]. Enlarging the logits rather than the probabilities keeps thin lines sharp."""
        features = features[:, : len(self.centre)]  # A network may have been saved without context.
        logits = self(pixels, self.standardised(features)).contiguous()
        return F.interpolate(logits, size, mode="bilinear")[0].softmax(dim=0)[1:]


def patch_side(encoder: Encoder) -> int:
    """The encoder's pixels to a patch."""
    return encoder.size_multiple if 8 <= encoder.size_multiple <= CELL else CELL


def grid_at(zoom: float, frame: Frame, encoder: Encoder) -> Size:
    rows, columns = (max(round(zoom * side / patch_side(encoder)), MIN_PATCHES) for side in frame.content)
    return rows, columns


def middle_and_last(encoder: Encoder, pixels: Tensor) -> list[Tensor]:
    """The grids after half of the encoder's stages, and after all. An encoder that runs whole gives only the last."""
    size, middle = (pixels.shape[2], pixels.shape[3]), (len(encoder.stages) + 1) // 2
    outputs = [encoder(pixels, stop=middle)]
    if middle < len(encoder.stages):
        outputs.append(encoder(outputs[0], start=middle))
    return [encoder.as_grid(output, size) for output in outputs]


def as_features(layers: list[Tensor], grid: Size) -> Tensor:
    """[B, D, h, w], with each layer normalised."""
    layers = [layer if layer.shape[2:] == grid else F.adaptive_avg_pool2d(layer.float(), grid) for layer in layers]
    by_patch = [layer.permute(0, 2, 3, 1) for layer in layers]
    return torch.cat([F.layer_norm(layer, layer.shape[3:]) for layer in by_patch], dim=3).permute(0, 3, 1, 2)


def encode(encoder: Encoder, pixels: Tensor) -> Tensor:
    """[1, 3, H, W] -> [1, D, h, w]"""
    grid = (pixels.shape[2] // CELL, pixels.shape[3] // CELL)
    size = [max(patch_side(encoder) * side // encoder.size_multiple, 1) * encoder.size_multiple for side in grid]
    return as_features(middle_and_last(encoder, F.interpolate(pixels, size, mode="bilinear", antialias=True)), grid)


def encode_in_tiles(encoder: Encoder, pixels: Tensor) -> Tensor:
    """The same for any size. Tiles need no margins, as the network is trained on features that end at an edge."""
    grid = [side // CELL for side in pixels.shape[2:]]
    features = None
    for rows, columns in product(*(spans(side, TILE, margin_share=0) for side in grid)):
        area, core, core_in_area = zip(rows, columns, strict=True)
        high, wide = (slice(CELL * part.start, CELL * part.stop) for part in area)
        tile = encode(encoder, pixels[..., high, wide])
        if features is None:
            features = tile.new_zeros(1, *grid, tile.shape[1]).permute(0, 3, 1, 2)
        features[..., *core] = tile[..., *core_in_area]
    assert features is not None
    return features


class Opinion(NamedTuple):
    network: DetailNetwork
    grid: Size
    allowance: Tensor  # [K − 1, h, w] the share of its probabilities that it may keep.
    experience: Tensor  # [1, h, w] the share of its say that it has at each patch.


def with_details(
    coarse: Tensor,
    examples: Tensor,
    opinions: Sequence[Opinion],
    encoder: Encoder,
    inputs: Inputs,
    encoded: dict[Size, Tensor],
) -> tuple[Tensor, Frame]:
    """Probabilities [C, H, W] at the finest grid. `encoded` holds features that are at hand, with their context.

    Each network moves its classes from the coarse probability toward its own, by its say among the class's `examples`.
    Background and the other classes share what is left, in the coarse head's proportions.
    """
    assert inputs.pixels_at
    rows, columns = max(opinion.grid for opinion in opinions)
    size = (CELL * rows, CELL * columns)
    coarse, pixels = inputs.frame.upsample(coarse, size), {}
    shares, drawn = coarse, coarse.new_zeros(len(coarse), 1, 1)
    for network, grid, allowance, experience in opinions:
        if grid not in pixels:
            pixels[grid] = inputs.pixels_at((CELL * grid[0], CELL * grid[1]))
        if grid not in encoded:
            encoded[grid] = with_context(encode_in_tiles(encoder, pixels[grid]))
        own = network.probabilities(pixels[grid], encoded[grid], size) * inputs.frame.upsample(allowance, size)
        with in_fp32(own):
            # After an edit, several of its classes may have one label, or background's.
            members = (torch.arange(len(coarse), device=own.device)[:, None] == network.labels) & (network.labels > 0)
            say = ((members * network.weights).amax(dim=1) / examples.clamp(min=1))[:, None, None]
            change = torch.einsum("ck,khw->chw", members.float(), own) - coarse
            shares = shares + say * inputs.frame.upsample(experience, size) * change
            drawn = drawn + say
    shares, rest = shares * (drawn > 0), (coarse + 1e-6) * (drawn == 0)
    taken = shares.sum(dim=0)
    return (shares + rest * ((1 - taken).clamp(min=0) / rest.sum(dim=0))) / taken.clamp(min=1), Frame(size, size, False)
