"""What every head offers, and what it is given."""

from dataclasses import dataclass

from torch import Tensor, nn

from wfil.model.resample import Frame


@dataclass(frozen=True)
class Inputs:
    """Images of one frame that have passed `depth` stages of the encoder. At depth 0 they are normalised pixels."""

    values: Tensor
    depth: int
    frame: Frame
    pixels: Tensor | None = None
    """The values at depth 0, for a head that `reads_pixels`."""


class Head(nn.Module):
    """Takes the encoder's features [B, D, h, w], and gives scores [B, classes, h, w] whose arg-max is the label."""

    reads_pixels = False

    def sharpen(self, scores: Tensor, inputs: Inputs) -> Tensor:
        """The same scores, perhaps on a finer grid."""
        return scores

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(dim=-3)
