"""From an image of any size to its labels."""

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F

from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import tiles

UNLABELLED = 255
MAX_IMAGES_AT_ONCE = 4  # Users' images can take a gigabyte each.


class Predictor:
    def __init__(self, model: Segmenter, compute: Compute) -> None:
        self.model, self.compute = frozen_copy(model, compute), compute

    @torch.no_grad()
    def labels(self, image: Image.Image, min_confidence: float = 0) -> np.ndarray:
        """[H, W]. Memory holds the image, its labels and one tile."""
        labels = np.empty((image.height, image.width), np.uint8)
        for tile in tiles(self.model, image):
            with self.compute.autocast():
                scores = self.model(tile.inputs)[0]
            if min_confidence:  # One more class, which wins wherever no other is likely enough.
                scores = F.pad(self.model.head.probabilities(scores), (0, 0, 0, 0, 0, 1), value=min_confidence)
            part = tile.inputs.frame.label_map(scores, labels[tile.area].shape).cpu().numpy()[tile.core_in_area]
            labels[tile.core] = np.where(part == len(self.model.classes), UNLABELLED, part) if min_confidence else part
        return labels
