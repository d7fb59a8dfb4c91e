"""From the feature grid to pixels. Bilinear upsampling is one matrix for the rows and one for the columns.

Shapes: C classes, h and w the grid, H and W the output.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wfil.model.compute import in_fp32
from wfil.model.devices import CPU

Size = tuple[int, int]
# A band stays in a processor's cache, or keeps a GPU busy.
CPU_BAND_VALUES, GPU_BAND_VALUES = 1 << 19, 1 << 26


@lru_cache(maxsize=256)
def interpolation(
    cells: int, pixels: int, corners_aligned: bool, device: torch.device, content: int = 0, padded: int = 0
) -> Tensor:
    """[pixels, cells]. The cells span an input of length `padded`, and the pixels only its first `content`."""
    content, padded = content or pixels, padded or pixels
    centres = (torch.arange(pixels, dtype=torch.float64) + 0.5) * content / pixels
    if corners_aligned:
        positions = (centres - 0.5) * (cells - 1) / max(padded - 1, 1)
    else:
        positions = centres * cells / padded - 0.5
    distances = (positions.clamp(0, cells - 1)[:, None] - torch.arange(cells)).abs()
    return (1 - distances).clamp(min=0).float().to(device)


class Band(NamedTuple):
    """Some rows of pixels, which are `weights` times some rows of cells."""

    pixels: slice
    cells: slice
    weights: Tensor


@dataclass(frozen=True)
class Frame:
    """Where an image lies in the network's input: it fills `content`, and zeros fill the rest of `padded`."""

    content: Size
    padded: Size
    corners_aligned: bool

    def _matrix(self, axis: int, scores: Tensor, size: Size, device: torch.device) -> Tensor:
        cells = scores.shape[axis - 2]
        return interpolation(cells, size[axis], self.corners_aligned, device, self.content[axis], self.padded[axis])

    def rows(self, scores: Tensor, size: Size) -> Tensor:
        return self._matrix(0, scores, size, scores.device)  # [H, h]

    def columns(self, scores: Tensor, size: Size) -> Tensor:
        return self._matrix(1, scores, size, scores.device)  # [W, w]

    def upsample(self, scores: Tensor, size: Size) -> Tensor:
        """[..., h, w] -> [..., H, W], without the padding."""
        with in_fp32(scores):
            return self.rows(scores, size) @ (scores.float() @ self.columns(scores, size).T)

    def bands(self, scores: Tensor, size: Size, maps: int) -> Iterator[Band]:
        """For upsampling this many maps piece by piece, in bounded memory."""
        height = max((CPU_BAND_VALUES if scores.is_cpu else GPU_BAND_VALUES) // (maps * size[1]), 1)
        # The CPU's copy of the matrix gives the slices, so the host never waits for a GPU.
        rows, used = self.rows(scores, size), self._matrix(0, scores, size, CPU).numpy()
        for top in range(0, size[0], height):
            pixels = slice(top, top + height)
            first, last = np.flatnonzero(used[pixels].any(axis=0))[[0, -1]].tolist()
            yield Band(pixels, slice(first, last + 1), rows[pixels, first : last + 1])
