"""An encoder, a head and the classes' names, with the one way in which images enter them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.data.depth import Depth
from wfil.model.compute import sent_to
from wfil.model.encoders import Encoder
from wfil.model.head import Head, Inputs
from wfil.model.resample import Frame, Size
from wfil.settings import Network


@dataclass(frozen=True)
class Lesson:
    """How some classes were learnt."""

    method: str
    examples: dict[str, int]
    """The number of labelled images of each class."""
    layers: list[dict[str, Any]] = field(default_factory=list)
    """For each adapted layer: its name, rank (r), rank_change (Δr) and scale (δ)."""
    seen: list[str] | None = None
    """Digests of the labelled images, so that no score comes from them unawares. Format 1 has none."""
    sides: list[int] = field(default_factory=list)
    """The least, the median and the greatest long side of those images, in pixels. Format 1 has none."""


class Segmenter(nn.Module):
    def __init__(self, network: Network, encoder: Encoder, head: Head, classes: list[str]) -> None:
        super().__init__()
        self.network, self.encoder, self.head = network, encoder, head
        self.classes = classes
        self.lessons: list[Lesson] = []
        self.working_size = network.image_size
        """The long side at which users' images are seen. Above the network's own size, they are cut into tiles."""
        self.depth = Depth()
        self.colours: dict[str, str] = {}
        """In which pictures show its classes, as #rrggbb. Those that it lacks are chosen then."""

    def with_head(self, head: Head, classes: list[str]) -> Segmenter:
        """A new model that shares this one's encoder."""
        model = Segmenter(self.network, self.encoder, head, classes).eval()
        model.lessons, model.working_size = list(self.lessons), self.working_size
        model.depth, model.colours = self.depth, dict(self.colours)
        return model

    def seen(self) -> set[str]:
        return {digest for lesson in self.lessons for digest in lesson.seen or ()}

    def knows_what_it_saw(self) -> bool:
        return all(lesson.seen is not None for lesson in self.lessons)

    def frame(self, size: Size, long_side: int | None = None) -> Frame:
        """How a whole image of this size is shown."""
        scale, multiple = (long_side or self.network.image_size) / max(size), self.encoder.size_multiple
        height, width = (max(round(side * scale / multiple), 1) * multiple for side in size)
        # Pooled bins depend on the input's shape, so that decoder always gets the square that it was trained on.
        padded = (max(height, width),) * 2 if self.network.decoder == "pyramid" else (height, width)
        return Frame((height, width), padded, self.encoder.corners_aligned)

    def inputs(self, pixels: np.ndarray | Tensor, frame: Frame) -> Inputs:
        """From one image's bytes [H, W, 3]."""
        mean, std = self.encoder.mean, self.encoder.std
        values = (sent_to(mean.device, pixels).permute(2, 0, 1)[None] - mean) / std
        if pixels.shape[:2] != frame.padded:
            values = F.pad(values, (0, frame.padded[1] - pixels.shape[1], 0, frame.padded[0] - pixels.shape[0]))
        values = values.contiguous(memory_format=torch.channels_last)
        return Inputs(values, 0, frame, values)

    def features(self, inputs: Inputs) -> Tensor:
        return self.encoder.features(inputs.values, inputs.depth, inputs.frame.padded)

    def forward(self, inputs: Inputs) -> Tensor:
        """Scores on a grid: [B, classes, h, w]."""
        return self.head.sharpen(self.head(self.features(inputs)), inputs)
