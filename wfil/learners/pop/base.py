"""POP's base training."""

from typing import Any

from wfil.data.examples import Examples
from wfil.learners.pop.head import PrototypeHead
from wfil.learners.pop.loss import PopLoss
from wfil.model.compute import seeded
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.settings import BaseSettings
from wfil.training.base import fit_base_images
from wfil.training.run import Run


def train_base(start: Segmenter, examples: Examples, run: Run, settings: BaseSettings) -> Head:
    with seeded(run.seed):
        head = PrototypeHead(start.encoder.width, start.network, len(examples.classes) - 1)
    decoder = dict(head.decoder.named_parameters())
    biases = [decoder.pop(name) for name in list(decoder) if name.endswith("bias")]
    groups: list[dict[str, Any]] = [
        {"params": [*decoder.values(), head.base_prototypes, *head.base_scorer.parameters()]},
        {"params": biases, "weight_decay": 0},
    ]
    fit_base_images(start.with_head(head, examples.classes), examples.labelled, PopLoss, groups, settings, run)
    return head
