"""A linear classifier. Once it has novel classes, it adapts to each image that it is shown.

Shapes: N cells, E feature width, B base classes with background, C all classes. A classifier is [classes, E + 1], with
the bias last.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.data.source import IGNORE
from wfil.learners.diam.adapt import Supports, adapted
from wfil.model.cells import as_cells, as_grid, cell_labels
from wfil.model.compute import in_fp32
from wfil.model.decoders import DECODERS, PyramidDecoder
from wfil.model.encoders import Encoder
from wfil.model.head import Head, Inputs
from wfil.model.resample import Frame
from wfil.settings import Network


def with_one(cells: Tensor) -> Tensor:
    """[N, E] -> [N, E + 1], so that the bias is a weight like any other."""
    return F.pad(cells, (0, 1), value=1)


class LinearHead(Head):
    learner = "diam"
    novel_classifier: Tensor  # This and the rest are empty in a base model.
    support_cells: Tensor  # [support cells, E + 1]
    support_labels: Tensor
    support_weights: Tensor
    rate: Tensor

    def __init__(self, encoder_width: int, network: Network, classes: int) -> None:
        super().__init__(encoder_width, network)
        self.decoder, bound = DECODERS[network.decoder](encoder_width, network.width), network.width**-0.5
        if isinstance(self.decoder, PyramidDecoder):
            del self.decoder.finish[-1]
        self.classifier = nn.Parameter(torch.empty(1 + classes, network.width + 1).uniform_(-bound, bound))
        for name in ("novel_classifier", "support_cells", "support_labels", "support_weights", "rate"):
            self.register_buffer(name, torch.zeros(0))

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features).relu()

    def base_logits(self, cells: Tensor) -> Tensor:
        """[N, E] -> [N, B]"""
        with in_fp32(cells):
            return F.linear(cells, self.classifier[:, :-1], self.classifier[:, -1])

    def forward(self, features: Tensor) -> Tensor:
        """Probabilities, since DIaM upsamples those."""
        return torch.stack(
            [self._one_image(grid, torch.ones_like(grid[0]).flatten()) for grid in self.decode(features)]
        )

    def predict(self, encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Frame]:
        """The same, but that the padding takes no part in adapting."""
        grid = self.decode(encoder.features(inputs.values, inputs.depth, inputs.frame.padded))[0]
        content = cell_labels(grid.new_zeros(inputs.frame.content), inputs.frame, grid) != IGNORE
        return self._one_image(grid, content), inputs.frame

    def _one_image(self, grid: Tensor, counted: Tensor) -> Tensor:
        cells = as_cells(grid)
        if not len(self.novel_classifier):
            return as_grid(self.base_logits(cells).softmax(dim=1), grid)
        supports = Supports(self.support_cells, self.support_labels, self.support_weights)
        classifier = torch.cat([self.classifier, self.novel_classifier]).detach()
        probabilities = adapted(classifier, len(self.classifier), supports, with_one(cells), counted.float(), self.rate)
        return as_grid(probabilities.T, grid)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores
