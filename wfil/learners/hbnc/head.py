"""HBNC predicts as CAPL does. Only its loss reads the matrix that mixes classes."""

import torch
from torch import nn

from wfil.learners.capl.head import CaplHead
from wfil.settings import Network


class HbncHead(CaplHead):
    learner = "hbnc"

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network, classes)
        bound = (1 + classes) ** -0.5  # As a linear layer starts.
        self.mixing = nn.Parameter(torch.empty(1 + classes, 1 + classes).uniform_(-bound, bound))  # M
