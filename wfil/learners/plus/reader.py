"""From an example to its regions."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.examples import Example, label_areas, thinned
from wfil.data.source import BACKGROUND, IGNORE
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.regions import Regions
from wfil.model.cells import joined
from wfil.model.predict import Predictor
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.progress import track
from wfil.training.run import Run

REGIONS_PER_TILE = 20
# These bound time and memory on a dataset of any size.
MAX_IMAGES = 1500
CENTRE_TILES = 200


def bank_size(head: PlusHead) -> int:
    """In regions. A smaller bank has broader ones, which match a new class more surely."""
    return min(max(160 * len(head.base_labels), 1000), 2000)


class Reader:
    """Reads images with a frozen copy of a model. Regions come back on the CPU, where they are fitted."""

    def __init__(self, model: Segmenter, run: Run) -> None:
        self.predictor = Predictor(model, run.compute, run.cache)
        assert isinstance(self.predictor.model.head, PlusHead)
        self.head = self.predictor.model.head

    def find_centre(self, examples: Sequence[Example]) -> Tensor:
        chosen = track(thinned(examples, CENTRE_TILES), "Finding the centre")
        grids = (features for example in chosen for features, _ in self.predictor.features(example))
        if means := [features.float().mean(dim=(1, 2)) for features in islice(grids, CENTRE_TILES)]:
            self.head.centre = torch.stack(means).mean(dim=0)
        return self.head.centre.cpu()

    def regions(self, example: Example, filled_in: Collection[int] = ()) -> Regions:
        """Where the labels say background but the model sees one of the classes in `filled_in`, the model is right."""
        labels, tiles = example.labels(), self.predictor.features(example)
        return joined([self._of_tile(grid, tile.inputs.frame, labels[tile.area], filled_in) for grid, tile in tiles])

    def unlabelled_regions(self, examples: Sequence[Example]) -> list[Regions]:
        """Labelled as base images would be: with the base classes that the model sees, and background."""
        as_background = np.full(256, BACKGROUND, np.uint8)
        base_classes = set(self.head.base_labels.tolist()) - {BACKGROUND}
        chosen = track(thinned(examples, MAX_IMAGES), "Reading unlabelled images")
        return [self.regions(example.relabelled(as_background), base_classes) for example in chosen]

    @torch.no_grad()
    def _of_tile(self, features: Tensor, frame: Frame, labels: np.ndarray, filled_in: Collection[int]) -> Regions:
        label = _patch_labels(labels, frame, features).to(features.device)
        with self.predictor.compute.autocast():
            embeddings = self.head.embed(features)
            if filled_in:
                guess = self.head.base_labels[self.head.base_probabilities(features, embeddings).argmax(dim=1)]
                overruled = (label == BACKGROUND) & torch.isin(guess, torch.tensor(list(filled_in)).to(guess))
                label = guess.where(overruled, label)
        patches = Regions(embeddings, label, torch.ones_like(embeddings[:, 0]), torch.zeros_like(label))
        regions = patches.clustered(REGIONS_PER_TILE)
        return Regions(*(column.cpu() for column in regions.take(regions.label != IGNORE)))


def _cover(mask: np.ndarray, rows: int, columns: int) -> Tensor:
    """Adaptive average pooling, a band at a time: a large photo's mask would be slow to turn into floats."""
    bands = (mask[row * len(mask) // rows : -(-(row + 1) * len(mask) // rows)] for row in range(rows))
    shares = np.stack([band.view(np.uint8).sum(axis=0, dtype=np.uint32) / len(band) for band in bands])
    return F.adaptive_avg_pool1d(torch.from_numpy(shares), columns)


def _patch_labels(labels: np.ndarray, frame: Frame, features: Tensor) -> Tensor:
    """[N]. A patch goes to its largest class, but a class too thin to fill any patch keeps its best ones."""
    grid = features.shape[1:]
    rows, columns = (
        max(round(cells * content / padded), 1)
        for cells, content, padded in zip(grid, frame.content, frame.padded, strict=True)
    )
    present = list(label_areas(labels))
    cover = torch.stack([_cover(labels == label, rows, columns) for label in present])
    chosen = torch.tensor(present)[(cover / cover.amax(dim=(1, 2), keepdim=True)).argmax(dim=0)]
    return F.pad(chosen, (0, grid[1] - columns, 0, grid[0] - rows), value=IGNORE).flatten()
