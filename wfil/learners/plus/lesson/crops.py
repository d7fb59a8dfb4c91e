"""Batches of small crops from the views.

Shapes: B batch, K classes with background, D feature width, N patches, H and W a view's pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.learners.plus.detail import CELL, MIN_PATCHES, DetailNetwork
from wfil.learners.plus.lesson.views import View, random_flips

CROPS, CROP = 16, MIN_PATCHES  # In a batch, and a crop's side in patches.
PATCHES = 256  # In a batch, for the classifier that reads the features alone.
BALANCE = 0.8  # A class gets crops by its area to the power of 1 − this.
DROPOUT = 0.6  # Of the encoder's features, which would otherwise be learnt by heart.
CONTRAST_JITTER, BRIGHTNESS_JITTER, TINT_JITTER = 0.15, 0.2, 0.08


class Batch(NamedTuple):
    pixels: Tensor
    features: Tensor
    target: Tensor  # [B, K, H / 2, W / 2] each class's share. Their sum is the pixel's weight.
    patches: Tensor  # [1, D, N, 1]
    patch_target: Tensor  # [1, K, N, 1]


def shares(labels: Tensor, classes: int, side: int) -> Tensor:
    """[B, H, W] -> [B, K, H / side, W / side]. Unlabelled pixels count for no class."""
    numbers = torch.arange(classes, dtype=labels.dtype, device=labels.device)
    return F.avg_pool2d((labels[:, None] == numbers[:, None, None]).float(), side)


class Crops:
    """`backgrounds` [H / 2, W / 2] add to each view's share of background."""

    def __init__(
        self, views: Sequence[View], backgrounds: Sequence[Tensor], network: DetailNetwork, classes: int, seed: int
    ) -> None:
        self._classes, self._seed, dtype = classes, seed, views[0].features.dtype
        # Channels go last, so that a crop is a few long rows.
        self._pixels = [view.pixels.permute(1, 2, 0).contiguous() for view in views]
        self._labels, self._backgrounds = [view.labels for view in views], backgrounds
        self._patches = torch.cat([network.standardised(view.features).flatten(1).T for view in views])  # [N, D]
        grids = [view.features.shape[1:] for view in views]
        parts = self._patches.split([grid.numel() for grid in grids])
        self._features = [part.unflatten(0, grid) for part, grid in zip(parts, grids, strict=True)]

        self._places = [(n, row, column) for n, grid in enumerate(grids) for row, column in np.ndindex(*grid)]
        self._cover = torch.cat([shares(view.labels[None], classes, CELL)[0].flatten(1) for view in views], dim=1)
        cover = self._cover.cpu().double().numpy()
        self._labelled = np.flatnonzero(cover.any(axis=0))
        self._chances = (cover / cover.sum(axis=1, keepdims=True).clip(min=1e-3) ** BALANCE).sum(axis=0).cumsum()
        # Drawing which features to drop anew would cost as much as an iteration.
        kept = np.random.default_rng(seed).random((8 * PATCHES, self._patches.shape[1]), np.float32) > DROPOUT
        self._kept = (torch.from_numpy(kept) / (1 - DROPOUT)).to(self._patches.device, dtype)

    def __call__(self, iteration: int) -> Batch:
        random = np.random.default_rng([self._seed, iteration])
        chosen = np.searchsorted(self._chances, self._chances[-1] * (1 - random.random(CROPS)))
        offsets = random.integers(CROP, size=(CROPS, 2)).tolist()
        crops = (self._crop(place, *offset) for place, offset in zip(chosen, offsets, strict=True))
        pixels, features, labels, backgrounds = map(torch.stack, zip(*crops, strict=True))
        target = shares(labels, self._classes, 2)
        target[:, 0] += backgrounds

        flips, some = random_flips(random), torch.from_numpy(random.choice(self._labelled, PATCHES))
        pixels, features = self._tinted(pixels, random).to(features.dtype), self._dropped(features, random)
        pixels, features = (maps.permute(0, 3, 1, 2).flip(flips) for maps in (pixels, features))
        patches = self._dropped(self._patches[some], random)[None, :, None].permute(0, 3, 1, 2)
        return Batch(pixels, features, target.flip(flips), patches, self._cover[None, :, some, None])

    def _crop(self, place: int, up: int, back: int) -> tuple[Tensor, ...]:
        number, row, column = self._places[place]
        rows, columns = self._features[number].shape[:2]
        top, left = min(max(row - up, 0), rows - CROP), min(max(column - back, 0), columns - CROP)
        maps = ((self._pixels, CELL), (self._features, 1), (self._labels, CELL), (self._backgrounds, CELL // 2))
        return tuple(each[number][n * top : n * (top + CROP), n * left : n * (left + CROP)] for each, n in maps)

    def _dropped(self, features: Tensor, random: np.random.Generator) -> Tensor:
        count = features.shape[:-1].numel()
        return features * self._kept.narrow(0, int(random.integers(len(self._kept) - count)), count).view_as(features)

    @staticmethod
    def _tinted(pixels: Tensor, random: np.random.Generator) -> Tensor:
        gain = np.exp(random.normal(0, CONTRAST_JITTER, (CROPS, 1, 1, 1)))
        shift = random.normal(0, BRIGHTNESS_JITTER, gain.shape) + random.normal(0, TINT_JITTER, (CROPS, 1, 1, 3))
        return torch.addcmul(torch.tensor(shift).to(pixels), pixels, torch.tensor(gain).to(pixels))
