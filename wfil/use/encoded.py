"""A lesson looks at its images up to three times: for the centre, for their regions, and when they are held out."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from wfil.data.dataset import Dataset
from wfil.model.predict import Predictor
from wfil.model.tiles import Tile, tiles

MAX_BYTES = 500e6


class EncodedTiles:
    """Each image's tiles after the encoder. They are kept while they fit, so that it sees them once."""

    def __init__(self, predictor: Predictor, dataset: Dataset) -> None:
        self.predictor, self.dataset = predictor, dataset
        self._kept: dict[int, list[Tile]] = {}
        self._bytes = 0

    def of(self, row: int) -> Iterator[Tile]:
        if row in self._kept:
            yield from self._kept[row]
            return
        seen = []
        for tile in tiles(self.predictor.model, self.dataset.image(row)):
            encoded = self._encoded(tile)
            self._bytes += tile.inputs.values.nbytes + encoded.inputs.values.nbytes
            if self._bytes <= MAX_BYTES:
                seen.append(encoded)
            yield encoded
        if self._bytes <= MAX_BYTES:
            self._kept[row] = seen

    @torch.no_grad()
    def _encoded(self, tile: Tile) -> Tile:
        encoder = self.predictor.model.encoder
        with self.predictor.compute.autocast():
            values = encoder(tile.inputs.values)
        return replace(tile, inputs=replace(tile.inputs, values=values, depth=len(encoder.stages)))
