"""From an image of any size to its labels."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F

from wfil.data.source import IGNORE
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.labels import label_map
from wfil.model.resample import Size
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import Tile, tiles
from wfil.startup import keep_freed_memory

MAX_IMAGES_AT_ONCE = 4  # Users' images can take a gigabyte each.


class Predictor:
    def __init__(self, model: Segmenter, compute: Compute) -> None:
        keep_freed_memory()
        self.model, self.compute = frozen_copy(model, compute), compute

    def labels(self, image: Image.Image, min_confidence: float = 0) -> np.ndarray:
        """[H, W]. Memory holds the image, its labels and one tile."""
        return self.stitched(tiles(self.model, image), (image.height, image.width), min_confidence)

    @torch.no_grad()
    def stitched(self, parts: Iterable[Tile], size: Size, min_confidence: float = 0) -> np.ndarray:
        labels = np.empty(size, np.uint8)
        for tile in parts:
            with self.compute.autocast():
                scores = self.model(tile.inputs)[0]
            if min_confidence:  # One more class, which wins wherever no other is likely enough.
                scores = F.pad(self.model.head.probabilities(scores), (0, 0, 0, 0, 0, 1), value=min_confidence)
            part = label_map(scores, tile.inputs.frame, labels[tile.area].shape).cpu().numpy()[tile.core_in_area]
            labels[tile.core] = np.where(part == len(self.model.classes), IGNORE, part) if min_confidence else part
        return labels
