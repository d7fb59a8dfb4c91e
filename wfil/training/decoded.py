"""A batch as each image's decoded cells, for losses in which the images of a batch depend on each other.

Shapes: N cells, C classes.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from wfil.model.cells import Cells, as_cells, as_grid, cell_labels
from wfil.model.head import Inputs
from wfil.training import team
from wfil.training.batches import Sample, each_through, labelled_pixels
from wfil.training.cross_entropy import summed_cross_entropy


class DecodedBatch:
    def __init__(
        self, samples: list[Sample], encode: Callable[[Inputs], Tensor], decode: Callable[[Tensor], Tensor]
    ) -> None:
        """In a team, each process decodes its own samples, and then holds those of all."""
        self.grids = team.gathered_tensors(each_through(samples, encode, decode))
        self._labels = team.gathered_tensors([sample.labels for sample in samples])
        self._frames = team.gathered([sample.inputs.frame for sample in samples])
        self.images = [
            Cells(as_cells(grid), cell_labels(labels[0], frame, grid))
            for grid, labels, frame in zip(self.grids, self._labels, self._frames, strict=True)
        ]
        self._labelled = labelled_pixels(samples).clamp(min=1)

    def cross_entropy(self, logits: Iterable[Tensor]) -> Tensor:
        """From each image's [N, C]: the mean over the batch's labelled pixels."""
        sums = [
            summed_cross_entropy(as_grid(own, grid)[None], labels, frame)
            for own, grid, labels, frame in zip(logits, self.grids, self._labels, self._frames, strict=True)
        ]
        return torch.stack(sums).sum() / self._labelled
