"""Training examples, and the order in which they come."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from wfil.data.dataset import Dataset
from wfil.data.views import padded_labels, random_crop, resized_labels
from wfil.model.head import Inputs
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.recipes import Sampling
from wfil.training.feed import Cache, whole_image

UNKNOWN = 254  # A base image's background, which may hide novel objects.


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    labels: Tensor  # [B, H, W], spanning the frame's content.


@dataclass(frozen=True)
class Sampler:
    model: Segmenter
    dataset: Dataset
    sampling: Sampling
    cache: Cache | None

    def example(self, row: int, labels: np.ndarray, random: np.random.Generator) -> Examples:
        if self.sampling.augment:
            side = self.model.frame((1, 1), self.sampling.crop_size).padded
            frame = Frame(side, side, self.model.encoder.corners_aligned)
            pixels, labels = random_crop(self.dataset.image(row), labels, side[0], self.sampling.scale_range, random)
            inputs, labels = self.model.inputs(pixels, frame), padded_labels(labels, side)
        else:
            inputs = whole_image(self.model, self.dataset, row, self.cache)
        height, width = (-(-side // self.sampling.label_stride) for side in inputs.frame.content)
        return Examples(
            inputs, torch.from_numpy(resized_labels(labels, (height, width)))[None].to(inputs.values.device)
        )


def stacked(examples: Iterable[Examples]) -> list[Examples]:
    """Joins examples of the same shape. Crops all have one; whole images have a few."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.inputs.depth, example.inputs.frame].append(example)
    return [
        Examples(Inputs(torch.cat([e.inputs.values for e in group]), *shape), torch.cat([e.labels for e in group]))
        for shape, group in groups.items()
    ]


def cycled(count: int, position: int, *seed: int) -> int:
    """The item at `position` in an endless row of shuffles of `count` items."""
    return int(_shuffle(count, *seed, position // count)[position % count])


@lru_cache(maxsize=8)
def _shuffle(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
