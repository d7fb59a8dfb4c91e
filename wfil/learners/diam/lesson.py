"""DIaM's registration. The head keeps the supports' cells, since every prediction trains on them."""

import copy

import torch
from torch.nn import functional as F

from wfil.data.examples import Examples
from wfil.learners.diam.head import LinearHead, with_one
from wfil.learners.diam.settings import DiamSettings
from wfil.model.cells import joined, unit
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.training.registration import base_head, support_cells
from wfil.training.run import Run

ONE_SHOT_BACKGROUND, BACKGROUND_WEIGHT = 0.01, 0.15  # Of a cell without a novel class, against one with.


def learn(model: Segmenter, examples: Examples, run: Run, settings: DiamSettings) -> Learnt:
    head, base = copy.deepcopy(base_head(model, examples, LinearHead)), len(model.classes)
    supports = joined(support_cells(model, examples, run, LinearHead.decode))
    means, _ = supports.means(len(examples.classes))
    head.novel_classifier = F.pad(unit(means[base:]), (0, 1))

    background = ONE_SHOT_BACKGROUND if len(examples.labelled) <= len(head.novel_classifier) else BACKGROUND_WEIGHT
    head.support_cells, head.support_labels = with_one(supports.features), supports.labels
    head.support_weights = torch.where(supports.labels >= base, 1, background) / len(supports.labels)
    head.rate = torch.tensor(settings.diam_rate)
    return Learnt(head)
