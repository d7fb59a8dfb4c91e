"""What every head offers, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from wfil.model.encoders import Encoder
from wfil.model.labels import label_map
from wfil.model.resample import Frame, Size
from wfil.settings import Network


@dataclass(frozen=True)
class Inputs:
    """Images of one frame that have passed `depth` stages of the encoder. At depth 0 they are normalised pixels."""

    values: Tensor
    depth: int
    frame: Frame
    pixels: Tensor | None = None
    """The values at depth 0, for a head that `reads_pixels`."""
    pixels_at: Callable[[Size], Tensor] | None = None
    """The frame's content as normalised pixels [1, 3, H, W] of any size, taken from the original image."""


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

    def make_room(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Called before saved tensors are loaded: adds modules whose number varies, and brings old files up to date."""
        return tensors

    def predict(self, encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Frame]:
        """The final scores [classes, h, w] of one tile, and where the image lies in them."""
        features = encoder.features(inputs.values, inputs.depth, inputs.frame.padded)
        return self.sharpen(self(features), inputs)[0], inputs.frame

    def closest_look(self, encoder: Encoder, frame: Frame) -> Size:
        """The largest size at which it reads this frame's pixels."""
        return self.below.closest_look(encoder, frame) if self.below else frame.content

    @property
    def judges_scale(self) -> bool:
        return bool(self.below and self.below.judges_scale)

    def familiarity(self, features: Tensor) -> float:
        """How like its examples one tile's features [D, h, w] are. Asked only of a head that `judges_scale`."""
        assert self.below
        return self.below.familiarity(features)

    def sharpen(self, scores: Tensor, inputs: Inputs) -> Tensor:
        """The same scores, perhaps on a finer grid."""
        return scores

    def labels(self, scores: Tensor, frame: Frame, size: Size) -> Tensor:
        """[H, W], from what `predict` gave."""
        return label_map(scores, frame, size)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(dim=-3)
