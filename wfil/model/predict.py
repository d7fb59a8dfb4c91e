"""From an image of any size to its features or its labels."""

import copy
from collections.abc import Callable, Iterator
from functools import cache as remembered

import numpy as np
import torch
from torch import Tensor

from wfil.data.examples import Example
from wfil.errors import WfilError
from wfil.model.cache import NO_CACHE, Cache
from wfil.model.compute import Compute
from wfil.model.freeze import predicting_copy
from wfil.model.head import Head
from wfil.model.labels import sure_labels
from wfil.model.parallel import side_by_side
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import Tile, Tiles
from wfil.progress import track

MANY_TILES = 8  # From here on, a tile for each core is faster than all cores on each tile.
SLOW_TILES = 100  # These take long enough to report their progress.


class Predictor:
    """Runs a frozen copy of a model. Several threads may use one at once."""

    def __init__(self, model: Segmenter, compute: Compute, cache: Cache = NO_CACHE) -> None:
        self.model, self.compute, self.cache = predicting_copy(model, compute), compute, cache

    def with_head(self, head: Head) -> Predictor:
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
        """[H, W]. Memory holds the image, its labels and a tile for each core. `working_size` replaces the model's."""
        return self._maps(example, min_confidence, working_size, confidence=False)[0]

    def with_confidence(self, example: Example, min_confidence: float = 0, working_size: int = 0) -> np.ndarray:
        """[2, H, W]: the labels, and the likeliest class's probability from 0 to 255."""
        return self._maps(example, min_confidence, working_size, confidence=True)

    def _maps(self, example: Example, min_confidence: float, working_size: int, confidence: bool) -> np.ndarray:
        maps, head = np.empty((1 + confidence, *example.size), np.uint8), self.model.head

        def fill(scores: Tensor, frame: Frame, tile: Tile) -> None:
            size, probabilities = maps[0][tile.area].shape, remembered(lambda: head.probabilities(scores))
            if min_confidence:
                parts = [sure_labels(probabilities(), min_confidence, frame, size)]
            else:
                parts = [head.labels(scores, frame, size)]
            if confidence:
                parts.append(frame.upsample(255 * probabilities().amax(dim=0), size).round_().byte())
            for whole, part in zip(maps, parts, strict=True):
                whole[tile.core] = part.cpu().numpy()[tile.core_in_area]

        self._for_each_tile(fill, example, working_size)
        return maps

    def probabilities(self, example: Example, working_size: int = 0) -> np.ndarray:
        """[classes, H, W]"""
        probabilities = np.empty((len(self.model.classes), *example.size), np.float32)

        def fill(scores: Tensor, frame: Frame, tile: Tile) -> None:
            scores = frame.upsample(scores, probabilities[0][tile.area].shape)
            probabilities[:, *tile.core] = self.model.head.probabilities(scores)[:, *tile.core_in_area].cpu().numpy()

        self._for_each_tile(fill, example, working_size)
        return probabilities

    def _for_each_tile(self, use: Callable[[Tensor, Frame, Tile], None], example: Example, working_size: int) -> None:
        tiles = Tiles(self.model, example, self.cache, self.model.head.reads_pixels, working_size)

        @torch.no_grad()
        def predict(number: int) -> None:
            tile = tiles[number]
            with self.compute.autocast():
                scores, frame = self.model.head.predict(self.model.encoder, tile.inputs)
            if not scores.sum().isfinite():
                raise WfilError("The model's scores are NaN or infinite. Lower the learning rates, and train it again.")
            use(scores.float(), frame, tile)

        done = (map if len(tiles) < MANY_TILES else side_by_side)(predict, range(len(tiles)))
        list(track(done, "Predicting tiles", len(tiles)) if len(tiles) >= SLOW_TILES else done)
