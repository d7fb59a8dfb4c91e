"""PKL's registration: a novel kernel is the direction of its class's mean feature."""

import copy

import torch

from wfil.data.examples import Examples
from wfil.learners.pkl.head import PklHead
from wfil.learners.pkl.settings import PklSettings
from wfil.model.cells import joined, unit
from wfil.model.segmenter import Segmenter
from wfil.model.update import Learnt
from wfil.training.registration import base_head, support_cells
from wfil.training.run import Run


def learn(model: Segmenter, examples: Examples, run: Run, settings: PklSettings) -> Learnt:
    head = copy.deepcopy(base_head(model, examples, PklHead))
    means, _ = joined(support_cells(model, examples, run, PklHead.decode)).means(len(examples.classes))
    head.novel_kernels, head.bias = unit(means[len(model.classes) :]), torch.tensor(float(settings.pkl_bias))
    return Learnt(head)
