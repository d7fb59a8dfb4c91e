"""From an image of any size to its features or its labels."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.examples import Example
from wfil.data.source import IGNORE
from wfil.errors import WfilError
from wfil.model.cache import NO_CACHE, Cache
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.head import Head
from wfil.model.labels import label_map
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import Tile, Tiles


class Predictor:
    """Runs a frozen copy of a model. Several threads may use one at once."""

    def __init__(self, model: Segmenter, compute: Compute, cache: Cache = NO_CACHE) -> None:
        self.model, self.compute, self.cache = frozen_copy(model, compute), compute, cache

    def with_head(self, head: Head) -> "Predictor":
        """Another predictor, which shares this one's frozen encoder."""
        other = copy.copy(self)
        other.model = self.model.with_head(copy.deepcopy(head).to(self.compute.device), self.model.classes)
        return other

    def features(self, example: Example) -> Iterator[tuple[Tensor, Tile]]:
        """The encoder's output [D, h, w] for each tile."""
        for tile in Tiles(self.model, example, self.cache):
            with torch.no_grad(), self.compute.autocast():
                features = self.model.features(tile.inputs)[0]
            yield features, tile

    def labels(self, example: Example, min_confidence: float = 0, working_size: int = 0) -> np.ndarray:
        """[H, W]. Memory holds the image, its labels and one tile. `working_size` replaces the model's."""
        return self._maps(example, min_confidence, working_size, confidence=False)[0]

    def with_confidence(self, example: Example, min_confidence: float = 0, working_size: int = 0) -> np.ndarray:
        """[2, H, W]: the labels, and the likeliest class's probability from 0 to 255."""
        return self._maps(example, min_confidence, working_size, confidence=True)

    @torch.no_grad()
    def _maps(self, example: Example, min_confidence: float, working_size: int, confidence: bool) -> np.ndarray:
        maps, head = np.empty((1 + confidence, *example.size), np.uint8), self.model.head
        for scores, frame, tile in self._scores(example, working_size):
            size = maps[0][tile.area].shape
            if min_confidence:  # One more class, which wins wherever no other is likely enough.
                rivals = F.pad(head.probabilities(scores), (0, 0, 0, 0, 0, 1), value=min_confidence)
                labels = label_map(rivals, frame, size)
                parts = [labels.masked_fill(labels == len(self.model.classes), IGNORE)]
            else:
                parts = [head.labels(scores, frame, size)]
            if confidence:
                parts.append(frame.upsample(255 * head.probabilities(scores).amax(dim=0), size).round_().byte())
            for whole, part in zip(maps, parts, strict=True):
                whole[tile.core] = part.cpu().numpy()[tile.core_in_area]
        return maps

    @torch.no_grad()
    def probabilities(self, example: Example, working_size: int = 0) -> np.ndarray:
        """[classes, H, W]"""
        probabilities = np.empty((len(self.model.classes), *example.size), np.float32)
        for scores, frame, tile in self._scores(example, working_size):
            scores = frame.upsample(scores, probabilities[0][tile.area].shape)
            probabilities[:, *tile.core] = self.model.head.probabilities(scores)[:, *tile.core_in_area].cpu().numpy()
        return probabilities

    def _scores(self, example: Example, working_size: int) -> Iterator[tuple[Tensor, Frame, Tile]]:
        for tile in Tiles(self.model, example, self.cache, self.model.head.reads_pixels, working_size):
            with self.compute.autocast():
                scores, frame = self.model.head.predict(self.model.encoder, tile.inputs)
            if not scores.sum().isfinite():
                raise WfilError("The model's scores are NaN or infinite. Lower the learning rates, and train it again.")
            yield scores.float(), frame, tile
