"""Whole images as inputs for a model, taken from the feature cache where it has them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from torch import Tensor

from wfil.data.dataset import Dataset
from wfil.data.views import resized
from wfil.model.compute import Compute
from wfil.model.head import Inputs
from wfil.model.parallel import side_by_side
from wfil.model.segmenter import Segmenter
from wfil.model.tensors import load_tensors, save_tensors
from wfil.progress import log, track


@dataclass(frozen=True)
class Cache:
    """What the first `depth` stages of a frozen encoder give for each image: one file an image."""

    folder: Path
    depth: int

    def path(self, row: int) -> Path:
        return self.folder / str(row // 1000) / f"{row}.safetensors"


def whole_image(
    model: Segmenter, dataset: Dataset, row: int, cache: Cache | None = None, pixels: bool = False
) -> Inputs:
    """`pixels` asks for those too, even where the cache makes them needless for the encoder."""
    frame = model.frame(dataset.size(row))
    if not (cache and cache.depth and cache.path(row).exists()):
        return model.inputs(resized(dataset.image(row), frame.content), frame)
    tensors, _ = load_tensors(cache.path(row), "Delete it; it is only a cache.", only=str(cache.depth))
    image = whole_image(model, dataset, row).pixels if pixels else None
    return Inputs(tensors[str(cache.depth)].to(model.encoder.mean.device), cache.depth, frame, image)


def fill_cache(
    model: Segmenter,
    dataset: Dataset,
    rows: Sequence[int],
    folder: Path,
    depths: Iterable[int],
    max_bytes: float,
    compute: Compute,
) -> None:
    """`model` is a frozen copy. Rows past the size limit are left out, and get computed whenever they are needed."""
    cache, stops = Cache(folder, 0), sorted(set(depths) - {0})

    def outputs(row: int) -> dict[str, Tensor]:
        values, tensors = whole_image(model, dataset, row).values, {}
        for start, stop in pairwise([0, *stops]):
            with compute.autocast():
                values = tensors[str(stop)] = model.encoder(values, start, stop).to(compute.dtype)
        return tensors

    used = sum(file.stat().st_size for file in folder.glob("*/*.safetensors"))
    missing = [row for row in rows if not cache.path(row).exists()]
    for tensors, row in zip(
        track(side_by_side(outputs, missing), "Caching features", len(missing)), missing, strict=True
    ):
        save_tensors(cache.path(row), tensors, durable=False)
        if (used := used + cache.path(row).stat().st_size) > max_bytes:
            cache.path(row).unlink()
            log.info("The feature cache is full. The other images' features will be computed as needed.")
            return
