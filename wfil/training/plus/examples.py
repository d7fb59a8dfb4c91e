"""From an image's features and labels to its regions."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from wfil.data.source import BACKGROUND, IGNORE
from wfil.model.compute import Compute
from wfil.model.head import Inputs
from wfil.model.plus import PlusHead
from wfil.model.regions import Regions, joined
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter

REGIONS_PER_VIEW = 20

View = tuple[Tensor, Frame, np.ndarray]  # Features [D, h, w], where the image lies in them, and its labels.


class Example(NamedTuple):
    regions: Regions
    shown: set[int]
    """The classes that its mask labels."""


class Reader:
    """Reads images with `working`, a frozen copy of a model. Regions come back on the CPU, where they are fitted."""

    def __init__(self, working: Segmenter, compute: Compute) -> None:
        assert isinstance(working.head, PlusHead)
        self.working, self.head, self.compute = working, working.head, compute

    @torch.no_grad()
    def features(self, inputs: Inputs) -> Tensor:
        with self.compute.autocast():
            return self.working.features(inputs)[0]

    def find_centre(self, views: Iterable[Tensor]) -> Tensor:
        if means := [features.float().mean(dim=(1, 2)) for features in views]:
            self.head.centre = torch.stack(means).mean(dim=0)
        return self.head.centre.cpu()

    def regions(self, features: Tensor, frame: Frame, labels: np.ndarray, unlabelled: Collection[int] = ()) -> Regions:
        """Where `labels` say background but the model sees one of the classes in `unlabelled`, it is believed."""
        label = _patch_labels(labels, frame, features).to(features.device)
        with self.compute.autocast():
            embeddings = self.head.embed(features)
            if unlabelled:
                guess = self.head.classify(features, embeddings).argmax(dim=1)
                believed = (label == BACKGROUND) & torch.isin(guess, torch.tensor(list(unlabelled)).to(guess))
                label = guess.where(believed, label)
        patches = Regions(embeddings, label, torch.ones_like(embeddings[:, 0]), torch.zeros_like(label))
        regions = patches.clustered(REGIONS_PER_VIEW)
        return Regions(*(column.cpu() for column in regions.take(regions.label != IGNORE)))

    def unlabelled_regions(self, features: Tensor, frame: Frame) -> Regions:
        """Labelled as a base image would be: with the base classes that the model sees, and background."""
        return self.regions(features, frame, np.zeros((1, 1), np.uint8), range(1, len(self.head.base_classifier)))

    def example(self, views: Iterable[View], unlabelled: Collection[int] = ()) -> Example:
        """One labelled image, which may come in several tiles."""
        parts, shown = [], set()
        for features, frame, labels in views:
            parts.append(self.regions(features, frame, labels, unlabelled))
            shown |= set(_present(labels)) - {BACKGROUND, IGNORE}
        return Example(joined(parts), shown)


def _present(labels: np.ndarray) -> list[int]:
    return np.flatnonzero(Image.fromarray(labels).histogram()).tolist()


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
    present = _present(labels)
    cover = torch.stack([_cover(labels == label, rows, columns) for label in present])
    chosen = torch.tensor(present)[(cover / cover.amax(dim=(1, 2), keepdim=True)).argmax(dim=0)]
    return F.pad(chosen, (0, grid[1] - columns, 0, grid[0] - rows), value=IGNORE).flatten()
