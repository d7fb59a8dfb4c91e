"""The quick fit: a linear classifier on the encoder's patches and on each pixel's colour and contrast.

An image is encoded once. After that, a stroke costs a small regression and two products.
Shapes: D feature width, P pixel features, C classes, N samples, h and w the patches, H and W the pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from wfil.data.examples import label_areas, spread
from wfil.data.source import BACKGROUND, IGNORE
from wfil.learners.plus.detail import CELL, MIN_PATCHES, TILE, encode
from wfil.learners.plus.linear import fit_classifier
from wfil.learners.plus.regions import Regions
from wfil.model.cells import Cells, joined
from wfil.model.predict import Predictor

SAMPLES_PER_CLASS, MAX_SAMPLES = 200, 2000  # In one image, and in all.
LEAST_SHARE = 20  # One in this many samples stays, however many images there are.
BLURS = (3, 9, 25)
PIXEL_WEIGHT = 1.0  # Of the pixels' features against the patches'.
DECAY, ITERATIONS = 1e-2, 20


class Look(NamedTuple):
    patches: Tensor  # [D, h, w]
    pixels: Tensor  # [P, H, W]

    @classmethod
    @torch.no_grad()
    def at(cls, image: Image.Image, predictor: Predictor) -> Self:
        encoder = predictor.model.encoder
        width, height = (CELL * max(round(TILE * side / max(image.size)), MIN_PATCHES) for side in image.size)
        colours = torch.from_numpy(np.array(image.resize((width, height), reducing_gap=2))).permute(2, 0, 1)
        pixels = (colours.to(encoder.mean) - encoder.mean) / encoder.std
        with predictor.compute.autocast():
            patches = encode(encoder, pixels[None])[0]
        return cls(patches.cpu().half(), _colour_and_contrast(pixels.cpu()).half())

    def samples(self, labels: np.ndarray) -> Cells:
        """Some pixels of each label, and of those that have none."""
        random, parts = np.random.default_rng(0), []
        for label in label_areas(labels):
            places = random.choice(np.flatnonzero(labels == label), SAMPLES_PER_CLASS)
            centres = (np.column_stack(np.divmod(places, labels.shape[1])) + 0.5) / labels.shape
            where = torch.tensor(2 * centres - 1).float().flip(1)[None, None]
            maps = (F.grid_sample(each[None].float(), where, "bilinear", "border", False)[0, :, 0] for each in self)
            parts.append(Cells(torch.cat(list(maps)).T, torch.full((SAMPLES_PER_CLASS,), label)))
        return joined(parts)


def _colour_and_contrast(pixels: Tensor) -> Tensor:
    def blurred(maps: Tensor, side: int) -> Tensor:
        for kernel in ((side, 1), (1, side)):
            maps = F.avg_pool2d(maps, kernel, 1, (kernel[0] // 2, kernel[1] // 2), count_include_pad=False)
        return maps

    colours, *wider = (blurred(pixels, side) for side in BLURS)
    roughness = blurred((pixels - colours).abs().mean(dim=0, keepdim=True), BLURS[1])
    return torch.cat([colours, *(colours - each for each in wider), roughness])


def _bent(standardised: Tensor) -> Tensor:
    """[P, N] -> [2 P, N]. With the distance from the mean, a line can cut out a range of values."""
    return torch.cat([standardised, standardised.abs()])


class QuickFit:
    def __init__(self, samples: Sequence[Cells], width: int) -> None:
        """`width` is D. Until some background is painted, unlabelled pixels stand in for it."""
        self.knows_background = any(BACKGROUND in cells.labels for cells in samples)
        parts = []
        for cells in samples:
            places = (cells.labels != IGNORE if self.knows_background else cells.labels >= 0).nonzero()[:, 0]
            kept = places[spread(len(places), max(MAX_SAMPLES // len(samples), len(places) // LEAST_SHARE))]
            parts.append(Cells(cells.features[kept], cells.labels[kept]))
        features, labels = joined(parts)
        self.labels, places = labels.masked_fill(labels == IGNORE, BACKGROUND).unique(return_inverse=True)

        self._centre, deviation = features.mean(dim=0), features.std(dim=0, correction=0) + 1e-3
        self._spread = torch.cat([deviation[:width].norm().expand(width), deviation[width:]])
        patches, pixels = ((features - self._centre) / self._spread).tensor_split([width], dim=1)
        gain = PIXEL_WEIGHT / (2 * pixels.shape[1]) ** 0.5
        inputs = torch.cat([patches, gain * _bent(pixels.T).T], dim=1)
        regions = Regions(inputs, places, torch.ones(len(places)), places)
        classifier = fit_classifier(regions, len(self.labels), DECAY, balance=1, iterations=ITERATIONS)
        self._by_patch, by_pixel, self._bias = classifier.tensor_split([width, -1], dim=1)
        self._by_pixel = gain * by_pixel

    def probabilities(self, look: Look, classes: int) -> Tensor:
        """[C, H, W]"""
        (width, *grid), size = look.patches.shape, look.pixels.shape[1:]
        centres, spreads = (each[:, None].tensor_split([width]) for each in (self._centre, self._spread))
        patches, pixels = ((maps.flatten(1) - c) / s for maps, c, s in zip(look, centres, spreads, strict=True))
        coarse = (self._by_patch @ patches + self._bias).unflatten(1, grid)
        by_pixel = (self._by_pixel @ _bent(pixels)).unflatten(1, size)
        logits = F.interpolate(coarse[None], size, mode="bilinear")[0] + by_pixel
        return logits.new_zeros(classes, *size).index_copy_(0, self.labels, logits.softmax(dim=0))
