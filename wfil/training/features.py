"""Fills a feature cache on disk."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from torch import Tensor

from wfil.data.examples import Example
from wfil.model.cache import FolderCache
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.model.tensors import save_tensors
from wfil.model.tiles import Tiles, tile_name
from wfil.progress import log, track


def fill_cache(
    predictor: Predictor, examples: Sequence[Example], folder: Path, depths: Iterable[int], max_bytes: float
) -> None:
    """Images past the size limit are left out, and get computed whenever they are needed."""
    cache, stops, model, compute = FolderCache(0, folder), sorted(set(depths) - {0}), predictor.model, predictor.compute

    def files_of(example: Example) -> dict[Path, dict[str, Tensor]]:
        files: dict[Path, dict[str, Tensor]] = {}
        for number, tile in enumerate(Tiles(model, example)):
            values, tensors = tile.inputs.values, files.setdefault(cache.path(tile_name(example, number)), {})
            for start, stop in pairwise([0, *stops]):
                with compute.autocast():
                    values = tensors[str(stop)] = model.encoder(values, start, stop).to(compute.dtype)
        return files

    used = sum(file.stat().st_size for file in folder.glob("*/*.safetensors"))
    missing = [example for example in examples if not cache.path(tile_name(example, 0)).exists()]
    for files in track(side_by_side(files_of, missing), "Caching features", len(missing)):
        for path, tensors in files.items():
            save_tensors(path, tensors, durable=False)
            if (used := used + path.stat().st_size) > max_bytes:
                path.unlink()
                log.info("The feature cache is full. The other images' features will be computed as needed.")
                return
