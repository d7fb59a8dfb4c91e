"""CAPL's registration. Nothing trains."""

import copy

import torch

from wfil.data.examples import Examples
from wfil.learners.capl.head import CaplHead
from wfil.model.cells import joined, unit
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.settings import Settings
from wfil.training.registration import base_head, support_cells
from wfil.training.run import Run


@torch.no_grad()
def learn(model: Segmenter, examples: Examples, run: Run, settings: Settings) -> Learnt:
    head, base = copy.deepcopy(base_head(model, examples, CaplHead)), len(model.classes)
    supports, novel, contexts = support_cells(model, examples, run, CaplHead.decode), [], []
    for label in range(base, len(examples.classes)):
        means, present = joined([cells for cells in supports if label in cells.labels]).means(label + 1)
        novel.append(means[label])
        contexts.append(means[:base].where(present[:base, None], head.prototypes))
    context = unit(torch.stack(contexts).mean(dim=0))
    head.registered = unit(torch.cat([head.mixed_with(context), torch.stack(novel)]))
    return Learnt(head)
