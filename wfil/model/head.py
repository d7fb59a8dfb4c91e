"""What every head offers, and what it is given."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from wfil.model.resample import Frame
from wfil.settings import Network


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

    learner: ClassVar[str] = ""
    """The learner whose `head.py` defines it. This class itself is the head of a model that knows nothing yet."""
    reads_pixels: ClassVar[bool] = False

    def __init__(self, encoder_width: int, network: Network, classes: int = 0) -> None:
        """`classes` does not count background. Saved tensors replace the first ones, whatever their shapes."""
        super().__init__()
        self.below: Head | None = None
        """Another learner's head, which this one builds on."""

    @property
    def kinds(self) -> list[str]:
        """The learners of this head and of those below it."""
        return [self.learner, *(self.below.kinds if self.below else [])]

    def sharpen(self, scores: Tensor, inputs: Inputs) -> Tensor:
        """The same scores, perhaps on a finer grid."""
        return scores

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(dim=-3)
