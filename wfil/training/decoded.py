"""A batch as each image's decoded cells, for losses in which the images of a batch depend on each other.

Shapes: N cells, C classes.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from wfil.data.source import IGNORE
from wfil.model.cells import Cells, as_cells, as_grid, cell_labels
from wfil.model.head import Inputs
from wfil.training.batches import Sample, each_through
from wfil.training.cross_entropy import summed_cross_entropy


class DecodedBatch:
    def __init__(
        self, samples: list[Sample], encode: Callable[[Inputs], Tensor], decode: Callable[[Tensor], Tensor]
    ) -> None:
        self._samples, self.grids = samples, each_through(samples, encode, decode)
        self.images = [
            Cells(as_cells(grid), cell_labels(sample.labels[0], sample.inputs.frame, grid))
            for sample, grid in zip(samples, self.grids, strict=True)
        ]
        self._labelled = torch.stack([(sample.labels != IGNORE).sum() for sample in samples]).sum().clamp(min=1)

    def cross_entropy(self, logits: Iterable[Tensor]) -> Tensor:
        """From each image's [N, C]: the mean over the batch's labelled pixels."""
        sums = [
            summed_cross_entropy(as_grid(own, grid)[None], sample.labels, sample.inputs.frame)
            for own, grid, sample in zip(logits, self.grids, self._samples, strict=True)
        ]
        return torch.stack(sums).sum() / self._labelled
