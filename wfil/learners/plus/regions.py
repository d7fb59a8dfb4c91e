"""Regions: groups of similar patches that share a label. They are what wfil-plus remembers in place of images.

Shapes: N regions, D feature width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.data.examples import spread

CLUSTERING_ROUNDS = 5


class Regions(NamedTuple):
    direction: Tensor  # [N, D] the mean embedding, of unit length.
    label: Tensor  # [N]
    area: Tensor  # [N] in patches.
    lesson: Tensor  # [N] when it was labelled, 0 for base images. Classes of later lessons may hide in it.

    def take(self, index: Tensor) -> "Regions":
        return Regions(*(column[index] for column in self))

    def clustered(self, count: int) -> "Regions":
        """Merges the regions that share a label and one of `count` spherical k-means clusters. Needs no seed."""
        centres = self.direction[spread(len(self.label), count)]
        for _ in range(CLUSTERING_ROUNDS):
            nearest = (self.direction @ centres.T).argmax(dim=1)
            centres = unit(group_sum(self.direction, nearest, len(centres)))
        keys, group = (nearest * 256 + self.label).unique(return_inverse=True)
        direction = unit(group_sum(self.direction * self.area[:, None], group, len(keys)))
        lesson = torch.zeros_like(keys).scatter_reduce(0, group, self.lesson, "amin", include_self=False)
        return Regions(direction, keys % 256, group_sum(self.area, group, len(keys)), lesson)

    def compressed(self, size: int) -> "Regions":
        """About `size` regions at most, shared among the classes by the square root of their counts."""
        if len(self.label) <= size:
            return self
        labels, counts = self.label.unique(return_counts=True)
        quotas = (size * counts.sqrt() / counts.sqrt().sum()).ceil().int().tolist()
        return joined([self.take(self.label == label).clustered(n) for label, n in zip(labels, quotas, strict=True)])


class Memory(nn.Module):
    """Regions as part of a model's weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        none = torch.zeros(0, dtype=torch.long)
        self.keep(Regions(torch.zeros(0, width), none, torch.zeros(0), none.clone()))

    def keep(self, regions: Regions) -> None:
        for name, column in regions._asdict().items():
            self.register_buffer(name, column)

    def regions(self) -> Regions:
        return Regions(*map(self.get_buffer, Regions._fields))


def joined(parts: Sequence[Regions]) -> Regions:
    return Regions(*map(torch.cat, zip(*parts, strict=True)))


def unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1)


def group_sum(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)
