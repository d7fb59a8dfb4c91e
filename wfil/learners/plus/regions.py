"""Regions: groups of similar patches that share a label. They are what wfil-plus remembers in place of images.

Shapes: N regions, D feature width.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wfil.data.examples import spread
from wfil.model.cells import joined, unit

CLUSTERING_ROUNDS = 5


class Regions(NamedTuple):
    direction: Tensor  # [N, D] the mean embedding, of unit length.
    label: Tensor  # [N]
    area: Tensor  # [N] in patches.
    lesson: Tensor  # [N] when it was labelled, 0 for base images.

    def take(self, index: Tensor) -> Regions:
        return Regions(*(column[index] for column in self))

    def clustered(self, count: int) -> Regions:
        """Merges those of one lesson's regions that share a label and one of `count` spherical k-means clusters."""
        centres = self.direction[spread(len(self.label), count)]
        for _ in range(CLUSTERING_ROUNDS):
            nearest = (self.direction @ centres.T).argmax(dim=1)
            centres = unit(group_sum(self.direction, nearest, len(centres)))
        keys, group = (nearest * 256 + self.label).unique(return_inverse=True)
        direction = unit(group_sum(self.direction * self.area[:, None], group, len(keys)))
        return Regions(direction, keys % 256, group_sum(self.area, group, len(keys)), self.lesson[:1].repeat(len(keys)))

    def compressed(self, size: int) -> Regions:
        """About `size` regions at most, shared among each lesson's classes by the square root of their counts."""
        if len(self.label) <= size:
            return self
        kinds = self.lesson * 256 + self.label
        distinct, counts = kinds.unique(return_counts=True)
        quotas = (size * counts.sqrt() / counts.sqrt().sum()).ceil().int().tolist()
        return joined([self.take(kinds == kind).clustered(n) for kind, n in zip(distinct, quotas, strict=True)])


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


def group_sum(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)
