"""PKL's base training. A batch is an episode: each image looks for objects like those of the others."""

import torch
from torch import Tensor, nn

from wfil.data.examples import Examples
from wfil.data.source import BACKGROUND, IGNORE
from wfil.learners.pkl.head import PklHead
from wfil.model.cells import Cells, unit
from wfil.model.compute import in_fp32, seeded
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.settings import BaseSettings
from wfil.training.base import fit_base_images
from wfil.training.batches import Sample
from wfil.training.decoded import DecodedBatch
from wfil.training.run import Run

CLASS_WEIGHT, FOREGROUND_WEIGHT = 0.6, 0.4


class PklLoss(nn.Module):
    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        assert isinstance(model.head, PklHead)
        self.model, self.head = model, model.head

    def forward(self, samples: list[Sample]) -> Tensor:
        batch = DecodedBatch(samples, self.model.features, self.head.decode)
        directions = [unit(image.features) for image in batch.images]
        by_class = batch.cross_entropy(map(self.head.logits, directions))
        by_foreground = 1 - self._foreground_iou(batch, directions)
        return CLASS_WEIGHT * by_class + FOREGROUND_WEIGHT * by_foreground + self._misalignment(batch, directions)

    def _misalignment(self, batch: DecodedBatch, directions: list[Tensor]) -> Tensor:
        """Keeps each kernel near its class's mean. A novel kernel is one, and could otherwise win every cell."""
        cells = Cells(torch.cat(directions).detach(), torch.cat([image.labels for image in batch.images]))
        means, present = cells.means(len(self.head.kernels))
        return ((1 - (unit(means) * unit(self.head.kernels)).sum(dim=1)) * present).mean()

    def _foreground_iou(self, batch: DecodedBatch, directions: list[Tensor]) -> Tensor:
        objects = [(image.labels != BACKGROUND) & (image.labels != IGNORE) for image in batch.images]
        with in_fp32(directions[0]):  # In fp16, such sums overflow.
            sums = [shown.float() @ image.features for shown, image in zip(objects, batch.images, strict=True)]
        context, masks = unit(torch.stack(sums).float()), []
        for number, (own, grid) in enumerate(zip(directions, batch.grids, strict=True)):
            masks.append(self.head.foreground(own, torch.cat([context[:number], context[number + 1 :]]), grid))
        labelled = torch.cat([image.labels for image in batch.images]) != IGNORE
        predicted, truth = torch.cat(masks) * labelled, torch.cat(objects)
        both = (predicted * truth).sum()
        return both / (predicted.sum() + truth.sum() - both).clamp(min=1e-6)


def train_base(start: Segmenter, examples: Examples, run: Run, settings: BaseSettings) -> Head:
    with seeded(run.seed):
        head = PklHead(start.encoder.width, start.network, len(examples.classes) - 1)
    groups = [{"params": list(head.parameters())}]
    fit_base_images(start.with_head(head, examples.classes), examples.labelled, PklLoss, groups, settings, run)
    return head
