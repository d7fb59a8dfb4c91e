"""POP's loss: cross-entropy on the upsampled logits, plus a penalty on prototypes that are not orthogonal."""

import torch
from torch import Tensor, nn

from wfil.learners.pop.head import PrototypeHead
from wfil.model.labels import label_map
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.training import team
from wfil.training.batches import Sample, labelled_pixels, scored
from wfil.training.cross_entropy import summed_cross_entropy

ORTHOGONALITY_WEIGHT = 10
UNKNOWN = 254  # A base image's background, which may hide novel objects.


class PopLoss(nn.Module):
    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: list[Sample]) -> Tensor:
        head = self.model.head
        assert isinstance(head, PrototypeHead)
        sums = []
        for logits, labels, frame in scored(self.model, batch):
            if len(head.novel_prototypes):
                labels = torch.where(labels == UNKNOWN, _own_guess(head, logits, labels, frame), labels)
            sums.append(summed_cross_entropy(logits, labels, frame))
        cross_entropy = team.summed(torch.stack(sums).sum()) / labelled_pixels(batch).clamp(min=1)
        return cross_entropy + ORTHOGONALITY_WEIGHT * head.overlap()


def _own_guess(head: PrototypeHead, logits: Tensor, labels: Tensor, frame: Frame) -> Tensor:
    """The model's choice among background and the novel classes, at the labels' size."""
    rivals = torch.cat([logits[:, :1], logits[:, -len(head.novel_prototypes) :]], dim=1).detach()
    guesses = torch.stack([label_map(scores, frame, (labels.shape[1], labels.shape[2])) for scores in rivals])
    return guesses + (guesses > 0) * len(head.base_prototypes)
