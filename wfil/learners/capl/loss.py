"""CAPL's base training rehearses registration: half of a batch stands in for supports, and some classes for novel ones.

Shapes: N cells, E feature width, B base classes with background.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from wfil.learners.capl.auxiliary import Auxiliary
from wfil.learners.capl.head import CaplHead
from wfil.model.cells import Cells, cosine_logits, joined, unit
from wfil.model.compute import in_fp32
from wfil.model.segmenter import Segmenter
from wfil.training.batches import Sample
from wfil.training.decoded import DecodedBatch

AUXILIARY_WEIGHT = 0.4


class CaplLoss(nn.Module):
    def __init__(self, model: Segmenter, auxiliary: Auxiliary | None = None) -> None:
        super().__init__()
        assert isinstance(model.head, CaplHead)
        self.model, self.head, self.auxiliary = model, model.head, auxiliary

    def forward(self, samples: list[Sample]) -> Tensor:
        extra: Tensor | float = 0
        if self.auxiliary:
            samples, on_third_stage = self.auxiliary(self.model.encoder, samples)
            extra = AUXILIARY_WEIGHT * on_third_stage
        batch = DecodedBatch(samples, self.model.features, self.head.decode)
        with in_fp32(self.head.prototypes):
            directions = [unit(image.features) for image in batch.images]
            images = [Cells(own, image.labels) for own, image in zip(directions, batch.images, strict=True)]
            shared = self._fake_registration(joined(images[len(images) // 2 :]))
            pairs = zip(batch.images, directions, strict=True)
            enriched = torch.stack([shared + self.head.enriched(image.features, own) for image, own in pairs])

            def cross_entropy(prototypes: Tensor) -> Tensor:
                return batch.cross_entropy(map(cosine_logits, directions, prototypes, strict=True))

            return self.objective(cross_entropy, shared, enriched) + extra

    def objective(self, cross_entropy: Callable[[Tensor], Tensor], shared: Tensor, enriched: Tensor) -> Tensor:
        """`shared` is G [B, E], and `enriched` each image's Z [images, B, E], which is what `cross_entropy` takes."""
        return (cross_entropy(shared.expand_as(enriched)) + cross_entropy(enriched)) / 2

    def _fake_registration(self, supports: Cells) -> Tensor:
        """G [B, E]. Half of the supports' classes pass for novel, and background is mixed half of the time."""
        context, present = supports.means(len(self.head.prototypes))
        is_object, chances = torch.arange(len(present)).to(context) > 0, torch.rand(len(present)).to(context)
        order = chances.where(present & is_object, 2).argsort().argsort()
        is_novel = order < (present & is_object).sum() // 2
        is_mixed = present & (is_object | (chances < 0.5))
        base = self.head.mixed_with(context).where(is_mixed[:, None], unit(self.head.prototypes))
        return context.where(is_novel[:, None], base)
