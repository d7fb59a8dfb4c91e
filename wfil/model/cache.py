"""What the first stages of a frozen encoder give for a tile, kept so that they run once."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from wfil.errors import WfilError
from wfil.model.compute import Compute, sent_to
from wfil.model.encoders import Encoder
from wfil.model.head import Inputs
from wfil.model.segmenter import Segmenter
from wfil.model.tensors import load_tensors


@dataclass(frozen=True)
class Cache:
    """This class itself keeps nothing."""

    depth: int
    """How many of the encoder's stages its values have passed."""

    def up_to(self, depth: int) -> Self:
        """For work that changes the encoder from this stage on."""
        return replace(self, depth=min(self.depth, depth))

    def encoded(self, name: str, encoder: Encoder, read: Callable[[], Inputs]) -> Tensor | None:
        return None


NO_CACHE = Cache(0)


@dataclass(frozen=True)
class FolderCache(Cache):
    """One file for each tile, with a tensor for each depth. `training/features.py` writes them."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name}.safetensors"

    def encoded(self, name: str, encoder: Encoder, read: Callable[[], Inputs]) -> Tensor | None:
        if not self.depth:
            return None
        try:
            return sent_to(encoder.mean.device, load_tensors(self.path(name), "", str(self.depth))[0][str(self.depth)])
        except WfilError:  # A tile that is missing or damaged is computed.
            return None


@dataclass
class Encoded:
    """Encoded images in memory. Pass the same one to several lessons, and the encoder sees each image once."""

    max_bytes: float = 500e6
    _tiles: dict[tuple[str, int], Tensor] = field(default_factory=dict, init=False, repr=False)
    _made_by: Any = field(default=None, init=False, repr=False)

    def cache_for(self, model: Segmenter, compute: Compute) -> Cache:
        """What another encoder or scale left is dropped."""
        weights = [zlib.crc32(tensor.cpu().contiguous().numpy()) for tensor in model.encoder.state_dict().values()]
        if (made_by := (weights, model.network, model.working_size, compute)) != self._made_by:
            self._made_by, self._tiles = made_by, {}
        return _MemoryCache(len(model.encoder.stages), self._tiles, self.max_bytes, compute)


@dataclass(frozen=True)
class _MemoryCache(Cache):
    tiles: dict[tuple[str, int], Tensor]
    max_bytes: float
    compute: Compute

    def encoded(self, name: str, encoder: Encoder, read: Callable[[], Inputs]) -> Tensor | None:
        if not self.depth or (name, self.depth) in self.tiles:
            return self.tiles.get((name, self.depth))
        with torch.no_grad(), self.compute.autocast():
            values = encoder(read().values, stop=self.depth)
        if (len(self.tiles) + 1) * values.nbytes <= self.max_bytes:
            self.tiles[name, self.depth] = values
        return values
