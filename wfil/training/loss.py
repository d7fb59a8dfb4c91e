"""POP's loss: cross-entropy on the upsampled logits, plus a penalty on prototypes that are not orthogonal."""

import torch
from torch import Tensor

from wfil.data.source import IGNORE
from wfil.model.labels import label_map
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Segmenter
from wfil.training.batches import UNKNOWN, Examples
from wfil.training.cross_entropy import summed_cross_entropy

ORTHOGONALITY_WEIGHT = 10


def pop_loss(model: Segmenter, batch: list[Examples]) -> Tensor:
    head = model.head
    assert isinstance(head, PrototypeHead)
    sums, counts = [], []
    for examples in batch:
        labels, frame = examples.labels, examples.inputs.frame
        logits, size = model(examples.inputs), (labels.shape[1], labels.shape[2])
        if novel := len(head.novel_prototypes):
            # Where a base image may hide a novel object, the model's own choice among background and the novel
            # classes is the label.
            rivals = torch.cat([logits[:, :1], logits[:, -novel:]], dim=1).detach()
            guesses = torch.stack([label_map(scores, frame, size) for scores in rivals])
            labels = torch.where(labels == UNKNOWN, guesses + (guesses > 0) * len(head.base_prototypes), labels)
        sums.append(summed_cross_entropy(logits, labels, frame))
        counts.append((labels != IGNORE).sum())
    return torch.stack(sums).sum() / torch.stack(counts).sum().clamp(min=1) + ORTHOGONALITY_WEIGHT * head.overlap()
