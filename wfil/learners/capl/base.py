"""CAPL's base training."""

from functools import partial

from wfil.data.examples import Examples
from wfil.learners.capl.auxiliary import Auxiliary
from wfil.learners.capl.head import CaplHead
from wfil.learners.capl.loss import CaplLoss
from wfil.learners.capl.settings import CaplSettings
from wfil.model.compute import seeded
from wfil.model.head import Head
from wfil.model.segmenter import Segmenter
from wfil.settings import BaseSettings
from wfil.training.base import fit_base_images
from wfil.training.run import Run


def train_base(start: Segmenter, examples: Examples, run: Run, settings: CaplSettings) -> Head:
    return train_head(CaplHead, CaplLoss, settings.capl_head_share, start, examples, run, settings)


def train_head(
    kind: type[CaplHead],
    loss: type[CaplLoss],
    share: float,
    start: Segmenter,
    examples: Examples,
    run: Run,
    settings: BaseSettings,
) -> Head:
    # The loss draws its fake novel classes from torch's generator too.
    with seeded(run.seed):
        head = kind(start.encoder.width, start.network, len(examples.classes) - 1)
        auxiliary = Auxiliary.for_encoder(start.encoder, len(examples.classes)) if settings.base_encoder_share else None
        weights = [*head.parameters(), *(auxiliary.to(run.compute.device).parameters() if auxiliary else ())]
        model, groups = start.with_head(head, examples.classes), [{"params": weights, "lr": share * settings.base_rate}]
        fit_base_images(model, examples.labelled, partial(loss, auxiliary=auxiliary), groups, settings, run)
    return head
