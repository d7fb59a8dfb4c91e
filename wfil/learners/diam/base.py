"""The base model of DIaM and BCM: plain cross-entropy on a linear classifier."""

from torch import Tensor, nn

from wfil.data.examples import Examples
from wfil.learners.diam.head import LinearHead
from wfil.learners.diam.settings import LinearSettings
from wfil.model.compute import seeded
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.training.base import fit_base_images
from wfil.training.batches import Sample
from wfil.training.decoded import DecodedBatch
from wfil.training.run import Run


class LinearLoss(nn.Module):
    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        assert isinstance(model.head, LinearHead)
        self.model, self.head = model, model.head

    def forward(self, samples: list[Sample]) -> Tensor:
        batch = DecodedBatch(samples, self.model.features, self.head.decode)
        return batch.cross_entropy(self.head.base_logits(image.features) for image in batch.images)


def train_base(start: Segmenter, examples: Examples, run: Run, settings: LinearSettings) -> Head:
    with seeded(run.seed):
        head = LinearHead(start.encoder.width, start.network, len(examples.classes) - 1)
    groups = [{"params": list(head.parameters()), "lr": settings.linear_head_share * settings.base_rate}]
    fit_base_images(start.with_head(head, examples.classes), examples.labelled, LinearLoss, groups, settings, run)
    return head
