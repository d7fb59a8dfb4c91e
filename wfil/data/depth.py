"""From pixels of any type, in any number of bands, to the three bytes that an encoder takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from wfil.errors import WfilError

WHITES = (1, 255, 1023, 4095, 16383, 65535)  # The tops of the usual ranges.
TAIL = 0.001  # The share of values at each end that may be hot pixels.
SAMPLED_PIXELS = 100_000  # Of each image.


class Bands(NamedTuple):
    """Pixels as they were stored."""

    values: np.ndarray
    """[H, W, bands]"""
    visible: int
    """How many of the first bands make the picture: 3 of RGBA, but all of a multispectral image."""


Pixels = Image.Image | Bands


def as_bands(pixels: Pixels | np.ndarray) -> Bands:
    """An array's second or fourth band is taken for alpha."""
    if isinstance(pixels, Bands):
        return pixels
    if isinstance(pixels, Image.Image) and not is_deep(pixels) and pixels.mode not in ("L", "RGB", "RGBA"):
        pixels = pixels.convert("RGB")
    values = np.atleast_3d(np.asarray(pixels))
    values = values * np.uint8(255) if values.dtype == bool else values
    return Bands(values, {2: 1, 4: 3}.get(values.shape[2], values.shape[2]))


def is_deep(pixels: Pixels) -> bool:
    """Whether its values are anything but bytes."""
    return pixels.values.dtype != np.uint8 if isinstance(pixels, Bands) else pixels.mode.startswith(("I", "F"))


@dataclass(frozen=True)
class Depth:
    """How all the images of a dataset or a model are shown, so that one value always has one brightness."""

    value_range: tuple[float, float] | None = None
    """The values that become black and white. Images of 8 bits are never scaled."""
    bands: tuple[int, ...] = ()
    """Those that become red, green and blue, counted from 1. A single one becomes grey."""
    by_image: bool = False
    """Models of format 1 were taught with a range for each image, and so must predict with one."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(by_image=stored["by_image"]).overridden(stored["value_range"], stored["bands"])

    def in_words(self) -> list[str]:
        """Nothing for ordinary images."""
        words = [f"Bands: {', '.join(map(str, self.bands))}"] if self.bands else []
        if self.value_range:
            words.append("Values beyond 8 bits: {:g} is black, and {:g} is white".format(*self.value_range))
        return words

    def overridden(self, value_range: Sequence[float] | None = None, bands: Sequence[int] | None = None) -> Self:
        """With what a user chose."""
        chosen = self
        if bands:
            if len(bands) > 3 or min(bands) < 1:
                raise WfilError(f"The bands are {list(bands)}. Choose one to three, counted from 1, such as 3,2,1.")
            chosen = replace(chosen, bands=tuple(map(int, bands)))
        if value_range is not None:
            if len(value_range) != 2 or not -np.inf < value_range[0] < value_range[1] < np.inf:
                raise WfilError(f"The value range is {list(value_range)}. Give the value of black, then a higher one.")
            chosen = replace(chosen, value_range=(float(value_range[0]), float(value_range[1])), by_image=False)
        return chosen

    def measured(self, images: Iterable[tuple[str, Pixels]]) -> Self:
        """With the range of these named images, unless it has one."""
        if self.value_range or self.by_image:
            return self
        samples = [_sample(self.chosen_bands(pixels, name)) for name, pixels in images if is_deep(pixels)]
        return replace(self, value_range=_robust_range(np.concatenate(samples))) if samples else self

    def chosen_bands(self, pixels: Pixels, name: str) -> np.ndarray:
        values, visible = as_bands(pixels)
        count = values.shape[2]
        if max(self.bands, default=0) > count:
            raise WfilError(f"{name} has {count} bands, but band {max(self.bands)} is chosen. Choose with --bands.")
        if not self.bands and visible not in (1, 3):
            raise WfilError(
                f"{name} has {count} bands, and wfil sees up to three. Choose them, counting from 1, "
                "as in --bands 3,2,1 for red, green and blue, or --bands 2 for grey."
            )
        return values[..., [band - 1 for band in self.bands]] if self.bands else values[..., :visible]

    def shown(self, pixels: Pixels, name: str) -> Image.Image:
        """In RGB."""
        if isinstance(pixels, Image.Image) and not self.bands and not is_deep(pixels):
            return pixels if pixels.mode == "RGB" else pixels.convert("RGB")
        values = self.chosen_bands(pixels, name)
        if is_deep(pixels):
            values = _as_bytes(values, self._range_for(values), name)
        if values.shape[2] == 1:
            return Image.fromarray(values[..., 0]).convert("RGB")
        return Image.fromarray(np.pad(values, [(0, 0), (0, 0), (0, 3 - values.shape[2])]))

    def _range_for(self, values: np.ndarray) -> tuple[float, float]:
        if self.by_image:
            whites = (1, 255, 4095) if values.dtype.kind == "f" else (255, 4095)
            return 0, next((white for white in whites if np.nanmax(values) <= white), 65535)
        return self.value_range or _robust_range(_sample(values))


AS_FOUND = Depth()
"""Nothing is chosen or measured yet."""


def _as_bytes(values: np.ndarray, value_range: tuple[float, float], name: str) -> np.ndarray:
    low, high = value_range
    scaled = values.astype(np.result_type(values, np.float32)).clip(low, high)
    scaled -= low
    scaled *= 255 / (high - low)
    shown = np.nan_to_num(scaled, copy=False).round().astype(np.uint8)
    if shown.max() == 0 or shown.min() == 255:
        # A blank frame may lie just outside the range. Other units lie far from it, or run from 0 to 1.
        sample, span = _sample(values), high - low
        varies = sample.size and np.ptp(sample)
        if varies and (
            np.abs(sample - low).min() > 2 * span or (values.dtype.kind == "f" and sample.max() <= 1 < span)
        ):
            raise WfilError(
                f"{name} holds values of {sample.min():g} to {sample.max():g}, and would be blank in the range "
                f"{low:g} to {high:g}. Convert it to the units of the other images, or give --value-range LOW HIGH."
            )
    return shown


def _sample(values: np.ndarray) -> np.ndarray:
    step = int(np.sqrt(values.shape[0] * values.shape[1] / SAMPLED_PIXELS)) + 1
    sample = values[::step, ::step].astype(np.float64).ravel()
    return sample[np.isfinite(sample)]


def _robust_range(sample: np.ndarray) -> tuple[float, float]:
    """A usual range if the values fill it, and otherwise their own, without outliers."""
    if not sample.size:
        return 0.0, 1.0
    # The very least and greatest values often stand for missing data or saturation, over any share of the image.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.quantile(inner if len(np.unique(inner)) > 16 else sample, [TAIL, 1 - TAIL], method="nearest")
    span = high - low
    ordinary = sample[(sample >= low - span) & (sample <= high + span)] if span else sample

    for white in (white for white in WHITES if low >= 0 and high <= white):
        steps = ordinary[ordinary <= white] * (255 / white)
        were_bytes = steps.max() > 0.5 and np.abs(steps - steps.round()).max() < 1e-3
        if were_bytes or (low <= white / 4 and high >= white / 2):
            return 0.0, float(white)
    return float(ordinary.min()), float(ordinary.max() if np.ptp(ordinary) else ordinary.min() + 1)
