"""How large an image is to be seen whose size is unlike the examples': as the same scene, or with the same pixels.

A larger photo shows what the examples show, more finely. A mosaic or an orthophoto shows more of it, equally finely.
"""

from statistics import fmean, median
from typing import NamedTuple, get_args

import torch

from wfil.data.examples import Example
from wfil.errors import WfilError
from wfil.model.predict import Predictor
from wfil.model.segmenter import Segmenter
from wfil.model.tiles import Tiles
from wfil.settings import Scale

LIKE_THE_EXAMPLES = 1.5  # An image within this factor of their sizes is taken for one of their kind.
SAMPLED_TILES = 3
MIN_WORKING_SIZE = 28


class Fitted(NamedTuple):
    scale: Scale
    working_size: int
    by_evidence: bool = False

    def in_words(self) -> str:
        kind = "a scene like theirs at another resolution" if self.scale == "scene" else "a view with their pixel size"
        return f"unlike the examples in size, and taken for {kind} (scale '{self.scale}')"


def require_scale(model: Segmenter, scale: str) -> None:
    if scale not in get_args(Scale):
        raise WfilError(f"The scale is '{scale}'. Choose from {', '.join(get_args(Scale))}.")
    if scale == "pixels" and not any(lesson.sides for lesson in model.lessons):
        raise WfilError("This older model does not know how large its examples were. Teach it again for that scale.")


def fitted(predictor: Predictor, example: Example, scale: Scale = "auto") -> Fitted:
    model, side = predictor.model, max(example.size)
    require_scale(model, scale)
    sides, scene = [side for lesson in model.lessons for side in lesson.sides], Fitted("scene", model.working_size)
    if scale == "scene" or not sides:
        return scene
    pixels = Fitted("pixels", max(round(model.working_size * side / median(sides)), MIN_WORKING_SIZE))
    if scale == "pixels":
        return pixels
    if min(sides) / LIKE_THE_EXAMPLES <= side <= max(sides) * LIKE_THE_EXAMPLES or not model.head.judges_scale:
        return scene
    best = max(scene, pixels, key=lambda option: _familiarity(predictor, example, option.working_size))
    return best._replace(by_evidence=True)


@torch.no_grad()
def _familiarity(predictor: Predictor, example: Example, working_size: int) -> float:
    model = predictor.model
    tiles = Tiles(model, example, predictor.cache, size=working_size)
    # These strides fall in no one row or column, and keep away from the corners.
    places = {int(len(tiles) * (0.5 + 0.382 * number)) % len(tiles) for number in range(SAMPLED_TILES)}
    with predictor.compute.autocast():
        return fmean(model.head.familiarity(model.features(tiles[place].inputs)[0]) for place in places)
