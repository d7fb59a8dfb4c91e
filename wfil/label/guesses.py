"""What the page predicts: the latest fine model's opinion, moved by what the quick fit has learnt since.

So a stroke shows at once, and leaves the fine model's detail wherever it changes nothing.
Shapes: C classes, H and W the pixels of a `Look`.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from wfil import api
from wfil.data.images import Size
from wfil.data.source import BACKGROUND, IGNORE
from wfil.evaluation.pictures import shrunk
from wfil.label.labels import Labels
from wfil.label.quick import Look, QuickFit
from wfil.learners.interface import blank_model
from wfil.model.cells import Cells
from wfil.model.compute import Compute
from wfil.model.doubt import doubt
from wfil.model.labels import label_map, sure_labels
from wfil.model.predict import Predictor
from wfil.model.resample import Frame
from wfil.settings import Network

KEPT_IMAGES = 64
SURE = 0.7
FINE_SIDE = 1024  # Larger images are shrunk for the fine model, whose answer is shown at a Look's size anyway.


class _Fine(NamedTuple):
    model: api.Model
    classes: list[str]
    """As they were called when it was taught."""
    quick: QuickFit
    """Of the same labels."""


class Guesses:
    def __init__(
        self, labels: Labels, image_of: Callable[[str], Image.Image], old: api.Model | None, encoder: str, device: str
    ) -> None:
        self._labels, self._image_of, self._old, self._device = labels, image_of, old, device
        if old:
            self._predictor = old._predictor
        else:
            blank = blank_model(Network(encoder=encoder), api.create_encoder(encoder, pretrained=True))
            self._predictor = Predictor(blank, Compute.choose(device=device))
        self._look = lru_cache(KEPT_IMAGES)(lambda key: Look.at(image_of(key), self._predictor))
        first_classes = list(labels.classes)
        self._before = lru_cache(KEPT_IMAGES)(
            lambda key: self._opinion(cast(api.Model, old), first_classes, key).half()
        )
        self._samples: dict[str, tuple[int, int, Cells]] = {}
        self._fitting, self._version = threading.Lock(), -1
        self._quick: QuickFit | None = None
        self._fine: _Fine | None = None
        self._offsets: dict[str, tuple[_Fine, Tensor]] = {}

    @property
    def knows_background(self) -> bool:
        """Whether any was painted, as of the last fit."""
        return bool(self._quick and self._quick.knows_background)

    def quick(self) -> QuickFit | None:
        """Of the labels as they are now."""
        with self._fitting:
            with self._labels.lock:
                version, changed_at = self._labels.version, dict(self._labels.changed_at)
            if version != self._version:
                self._samples = {key: self._sampled(key, at) for key, at in sorted(changed_at.items())}
                parts = list(self._samples.values())
                self._quick = QuickFit([cells for *_, cells in parts], parts[0][1]) if parts else None
                self._version = version
            return self._quick

    def use_fine(self, path: Path, classes: list[str], quick: QuickFit) -> None:
        self._fine = _Fine(api.load(path, device=self._device), classes, quick)

    def _sampled(self, key: str, version: int) -> tuple[int, int, Cells]:
        if (kept := self._samples.get(key)) and kept[0] == version:
            return kept
        look, mask = self._look(key), self._labels.mask(key, self._image_of(key).size[::-1])
        return version, len(look.patches), look.samples(mask)

    def labels(self, key: str, size: Size, ask_fine: bool = False) -> tuple[np.ndarray, float]:
        """With the doubt in them. `ask_fine` waits for the fine model, if its opinion of this image is out of date."""
        if ask_fine and (fine := self._fine) and self._offsets.get(key, [None])[0] is not fine:
            offset = self._opinion(fine.model, fine.classes, key) - self._rough(fine.quick, key, len(fine.classes))
            self._offsets = dict([*self._offsets.items(), (key, (fine, offset.half()))][-KEPT_IMAGES:])
        scores = self._rough(self.quick(), key, len(self._labels.classes))
        confidence = (255 * scores.amax(dim=0)).byte().numpy()
        if self._quick and (known := self._offsets.get(key)):
            scores[: len(known[1])] += known[1]
        return label_map(scores, _filled_by(scores), size).numpy(), doubt(confidence)

    def completed(self, key: str, painted: np.ndarray) -> np.ndarray:
        """With the quick fit's labels wherever none is painted and it is sure.

        The user has seen those and let them stand. Corrections alone lie along edges, and teach a network little.
        """
        scores = self._rough(self.quick(), key, len(self._labels.classes))
        labels = sure_labels(scores, SURE, _filled_by(scores), (len(painted), painted.shape[1]))
        return np.where(painted == IGNORE, labels.numpy(), painted)

    def _rough(self, quick: QuickFit | None, key: str, classes: int) -> Tensor:
        """[C, H, W]. What the quick fit calls background, the old model shares among its unpainted classes."""
        look = self._look(key)
        scores = quick.probabilities(look, classes) if quick else torch.zeros(classes, *look.pixels.shape[1:])
        if not quick:
            scores[BACKGROUND] = 1
        if self._old:
            taken = self._before(key) * scores[BACKGROUND]
            taken[torch.isin(torch.arange(len(taken)), quick.labels if quick else BACKGROUND)] = 0
            scores[: len(taken)] += taken
            scores[BACKGROUND] -= taken.sum(dim=0)
        return scores

    def _opinion(self, model: api.Model, classes: list[str], key: str) -> Tensor:
        """[classes, H, W]. The image is in bytes already, so its bands are the three that it has."""
        own = model.probabilities(shrunk(self._image_of(key), FINE_SIDE), scale="scene", bands=(1, 2, 3))
        size = self._look(key).pixels.shape[1:]
        scores = F.interpolate(torch.from_numpy(own)[None], size, mode="bilinear", antialias=True)[0]
        places = torch.tensor([classes.index(name) for name in model.classes])
        return scores.new_zeros(len(classes), *size).index_copy_(0, places, scores)


def _filled_by(scores: Tensor) -> Frame:
    whole = (scores.shape[1], scores.shape[2])
    return Frame(whole, whole, False)
