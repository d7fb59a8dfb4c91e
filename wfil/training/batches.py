"""Training samples, the order in which they come, and a model's scores for a batch of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from wfil.data.examples import Example
from wfil.data.source import IGNORE
from wfil.data.views import padded_labels, random_crop, resized_labels
from wfil.model.cache import Cache
from wfil.model.compute import sent_to
from wfil.model.head import Inputs
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import Tiles
from wfil.settings import Sampling
from wfil.training import team


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    labels: Tensor  # [1, H, W], spanning the frame's content.


@dataclass(frozen=True)
class Sampler:
    model: Segmenter
    sampling: Sampling
    cache: Cache

    def sample(self, example: Example, random: np.random.Generator) -> Sample:
        if self.sampling.augment:
            side = self.model.frame((1, 1), self.sampling.crop_size).padded
            frame = Frame(side, side, self.model.encoder.corners_aligned)
            pixels, labels = random_crop(example.image(), example.labels(), side[0], self.sampling.scale_range, random)
            inputs, labels = self.model.inputs(pixels, frame), padded_labels(labels, side)
        else:
            tiles = Tiles(self.model, example, self.cache)
            tile = tiles[int(random.integers(len(tiles)))]
            inputs, labels = tile.inputs, example.labels()[tile.area]
        height, width = (-(-side // self.sampling.label_stride) for side in inputs.frame.content)
        return Sample(inputs, sent_to(inputs.values.device, resized_labels(labels, (height, width))[None]))


def labelled_pixels(batch: list[Sample]) -> Tensor:
    """Over all processes."""
    return team.summed(torch.stack([(sample.labels != IGNORE).sum() for sample in batch]).sum())


def in_parts(count: int, batch: list[Sample]) -> list[tuple[list[Sample], Tensor | float]]:
    """Each with its share of the batch's labelled pixels."""
    if count == 1:
        return [(batch, 1)]
    size, total = -(-len(batch) // count), labelled_pixels(batch).clamp(min=1)
    parts = (batch[first : first + size] for first in range(0, len(batch), size))
    return [(part, labelled_pixels(part) / total) for part in parts]


def scored(model: Segmenter, batch: list[Sample]) -> Iterator[tuple[Tensor, Tensor, Frame]]:
    """Scores [B, classes, h, w] and labels [B, H, W] for the samples of each frame."""
    for samples, scores in through(batch, model.features, model.head):
        for same_frame in _grouped(enumerate(samples), lambda item: item[1].inputs.frame):
            places, labels = [place for place, _ in same_frame], _joined([sample.labels for _, sample in same_frame])
            yield scores if len(places) == len(scores) else scores[places], labels, same_frame[0][1].inputs.frame


def through(
    batch: list[Sample], encode: Callable[[Inputs], Tensor], head: Callable[[Tensor], Tensor]
) -> Iterator[tuple[list[Sample], Tensor]]:
    """The samples of one padded shape pass `head` together, since batch normalisation needs more than one."""
    for same_shape in _grouped(batch, lambda sample: sample.inputs.frame.padded):
        by_depth = _grouped(same_shape, lambda sample: sample.inputs.depth)
        maps = head(_joined([encode(_stacked(group)) for group in by_depth])).float()
        yield [sample for group in by_depth for sample in group], maps


def each_through(
    batch: list[Sample], encode: Callable[[Inputs], Tensor], head: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """The same, as one map for each sample, in the batch's order."""
    passes = through(batch, encode, head)
    by_sample = {id(sample): own for samples, maps in passes for sample, own in zip(samples, maps, strict=True)}
    return [by_sample[id(sample)] for sample in batch]


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _stacked(samples: list[Sample]) -> Inputs:
    return replace(samples[0].inputs, values=_joined([sample.inputs.values for sample in samples]))


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat(tensors) if len(tensors) > 1 else tensors[0]


def cycled(count: int, position: int, *seed: int) -> int:
    """The item at `position` in an endless row of shuffles of `count` items."""
    return int(_shuffle(count, *seed, position // count)[position % count])


@lru_cache(maxsize=8)
def _shuffle(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
