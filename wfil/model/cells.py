"""Features as a list of cells, each with a label: the form in which prototypes and linear classifiers are fitted.

Shapes: N cells, E feature width, C classes with background, h and w the grid, H and W the labels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.source import IGNORE
from wfil.model.resample import Frame

COSINE_SCALE = 10


class Cells(NamedTuple):
    features: Tensor  # [N, E]
    labels: Tensor  # [N]

    def means(self, classes: int) -> tuple[Tensor, Tensor]:
        """Each class's mean feature [C, E], and whether it has any cell [C]."""
        members = (torch.arange(classes, device=self.labels.device)[:, None] == self.labels).float()
        counts = members.sum(dim=1)
        return members @ self.features / counts.clamp(min=1)[:, None], counts > 0


def joined[Columns: tuple](parts: Sequence[Columns]) -> Columns:
    """Named tuples of tensors, such as `Cells`, end to end."""
    return type(parts[0])(*map(torch.cat, zip(*parts, strict=True)))


def as_cells(grid: Tensor) -> Tensor:
    """[E, h, w] -> [N, E]"""
    return grid.flatten(1).T.float()


def as_grid(cells: Tensor, like: Tensor) -> Tensor:
    """[N, C] -> [C, h, w]"""
    return cells.T.unflatten(1, like.shape[-2:])


def cell_labels(labels: Tensor, frame: Frame, grid: Tensor) -> Tensor:
    """[H, W] -> [N]. A cell takes the label of its nearest pixel, and a cell of the padding is ignored."""
    size = (labels.shape[0], labels.shape[1])
    (row_weights, rows), (column_weights, columns) = frame.rows(grid, size).max(0), frame.columns(grid, size).max(0)
    inside = (row_weights[:, None] * column_weights) > 0
    return labels[rows][:, columns].long().where(inside, IGNORE).flatten()


def unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1)


def cosine_logits(directions: Tensor, prototypes: Tensor) -> Tensor:
    """[N, E] of unit length, and [C, E] -> [N, C]"""
    return directions @ (COSINE_SCALE * unit(prototypes)).T
