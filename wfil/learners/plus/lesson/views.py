"""What a detail network is trained on: a fixed number of views, so that its cost does not grow with the images."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wfil.data.examples import Example
from wfil.data.source import IGNORE
from wfil.learners.plus.detail import CELL, MIN_PATCHES, TILE, encode, with_context
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.progress import track

VIEWS = 32
VIEWS_PER_TILE = 16  # More add nothing.
ZOOM_JITTER, GAMMA_JITTER, GAIN_JITTER, TINT_JITTER = 0.2, 0.2, 0.15, 0.04  # Of their logarithms.


class View(NamedTuple):
    example: Example
    pixels: Tensor  # [3, H, W]
    features: Tensor  # [D, h, w]
    labels: Tensor  # [H, W]


class _Place(NamedTuple):
    """A part of an image, as rows and columns of patches."""

    number: int
    corner: np.ndarray
    extent: np.ndarray


def draw_views(
    predictor: Predictor, examples: Sequence[Example], masks: Sequence[np.ndarray], patches: float, seed: int
) -> list[View]:
    """Tiles that are shifted, zoomed, tinted and flipped. `patches` is their number along an image's long side."""
    grids = [(np.array(mask.shape) * patches / max(mask.shape)).round().clip(MIN_PATCHES).astype(int) for mask in masks]
    places, encoder = sorted(_places(masks, grids), key=lambda place: place.number), predictor.model.encoder

    @torch.no_grad()
    def view(job: tuple[int, _Place, Image.Image]) -> View:
        count, place, image = job
        random = np.random.default_rng([seed, count])
        colours, labels = _cut(image, masks[place.number], grids[place.number], place, random)
        flips = random_flips(random)
        pixels = ((_tinted(colours, random).to(encoder.mean) - encoder.mean) / encoder.std).flip(flips)
        with predictor.compute.autocast():
            features = with_context(encode(encoder, pixels[None]))[0].to(predictor.compute.dtype)
        return View(examples[place.number], pixels, features, labels.flip(flips).to(pixels.device))

    def jobs() -> Iterator[tuple[int, _Place, Image.Image]]:
        for count, place in enumerate(places):
            if not count or place.number != places[count - 1].number:
                image = examples[place.number].image()
            yield count, place, image

    return list(track(side_by_side(view, jobs()), "Looking closely", len(places)))


def random_flips(random: np.random.Generator) -> list[int]:
    return [axis for axis in (-1, -2) if random.random() < 0.5]


def _places(masks: Sequence[np.ndarray], grids: Sequence[np.ndarray]) -> Iterator[_Place]:
    """Each is where most is still unseen. A rare class counts for more."""
    areas = np.sum([np.array(Image.fromarray(mask).histogram()) / mask.size for mask in masks], axis=0)
    worth = (1 / np.sqrt(areas + 1e-12)).astype(np.float32)
    worth[IGNORE] = 0
    unseen = [
        np.array(Image.fromarray(worth[mask]).resize((grid[1], grid[0]), Image.Resampling.BOX), np.float64)
        for mask, grid in zip(masks, grids, strict=True)
    ]
    for _ in range(min(VIEWS, VIEWS_PER_TILE * sum(math.ceil(each.size / TILE**2) for each in unseen))):
        number = int(np.argmax([each.sum() for each in unseen]))
        height, width = extent = np.minimum(grids[number], TILE)
        total = np.pad(unseen[number].cumsum(0).cumsum(1), (1, 0))
        in_tile = total[height:, width:] - total[:-height, width:] - total[height:, :-width] + total[:-height, :-width]
        top, left = corner = np.array(np.unravel_index(in_tile.argmax(), in_tile.shape))
        unseen[number][top : top + height, left : left + width] /= 4
        yield _Place(number, corner, extent)


def _cut(
    image: Image.Image, mask: np.ndarray, grid: np.ndarray, place: _Place, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    size = np.array(mask.shape)
    patch = size / grid
    zoomed_patch = patch * math.exp(random.uniform(-ZOOM_JITTER, ZOOM_JITTER))
    span = np.minimum(place.extent * zoomed_patch, size)
    middle = (place.corner + place.extent / 2 + random.uniform(-1, 1, 2)) * patch
    top, left = start = np.clip(middle - span / 2, 0, size - span)
    bottom, right = np.minimum(start + span, size)
    height, width = (CELL * (span / zoomed_patch).round().clip(MIN_PATCHES).astype(int)).tolist()
    colours = np.array(image.resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom)))
    labels = np.array(
        Image.fromarray(mask).resize((width, height), Image.Resampling.NEAREST, (left, top, right, bottom))
    )
    return torch.from_numpy(colours).permute(2, 0, 1), torch.from_numpy(labels)


def _tinted(colours: Tensor, random: np.random.Generator) -> Tensor:
    gain = torch.tensor(random.normal(0, GAIN_JITTER) + random.normal(0, TINT_JITTER, (3, 1, 1))).float().exp()
    return 255 * ((colours / 255) ** math.exp(random.normal(0, GAMMA_JITTER)) * gain).clamp(max=1)
