"""A saved model on a folder of any size: a job for each shard of the files, and one that gathers their outputs."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from wfil.data.calibration import PixelSize
from wfil.data.folder import Naming, image_files
from wfil.data.manifest import file_digest
from wfil.errors import WfilError
from wfil.workflow.job import read_record
from wfil.workflow.settings import Config
from wfil.workflow.store import RESULTS, Spec, Store, specify

STEM = "predictions"


def shards_of(names: list[str], size: int) -> Iterator[list[str]]:
    """Runs of `size` names on average. A name's own hash decides whether it ends one, so a new file changes only the
    shard that it joins, and seldom the next."""
    shard: list[str] = []
    for name in names:
        shard.append(name)
        is_chosen = zlib.crc32(name.encode(errors="surrogateescape")) % (size - size // 4) == 0
        if (is_chosen and len(shard) > size // 4) or len(shard) == 3 * size:
            yield shard
            shard = []
    if shard:
        yield shard


class Prediction:
    def __init__(self, config: Config, name: str, store: Store) -> None:
        self.folder, self._settings, self._store = RESULTS / name, config.predictions[name], store

    def spec(self, stem: str) -> Spec:
        if stem != STEM:
            raise WfilError(f"{self.folder.name} is a prediction. Ask for {self.folder / STEM}/areas.csv.")
        return self._gathered

    def remove_outdated(self) -> None:
        """Its tables, so that the folder cannot pass for finished. Masks are replaced when the shards are gathered."""
        if (record := self.folder / f"{STEM}.json").exists() and read_record(record).get("key") != self._gathered.key:
            for path in (self.folder / STEM / "areas.csv", record):
                path.unlink(missing_ok=True)

    @cached_property
    def _gathered(self) -> Spec:
        own, model = self._settings, self._settings.model.expanduser().resolve()
        if not (images := own.images.expanduser()).is_dir():
            raise WfilError(f"predictions.{self.folder.name}.images: {images} is not a folder. Correct the path.")
        if own.pixel_size:
            PixelSize.parse(own.pixel_size)
        naming = Naming.of(files := image_files([images]))
        settings = own.model_dump(mode="json", exclude={"model", "images", "shard_size", "device", "threads"})
        settings |= {"model": file_digest(model), "home": str(naming.home), "keeps_suffix": naming.keeps_suffix}
        options: dict[str, Any] = {"model": str(model), "device": own.device, "threads": own.threads}
        names, folders = [file.relative_to(naming.home).as_posix() for file in files], []
        for shard in shards_of(names, own.shard_size):
            spec = specify("predict", "predicted", settings | {"files": _stamps(naming.home, shard)}, **options)
            folders.append(self._store.add(spec))
        return specify("gather", self.folder.name, {}, {"shards": folders})


def _stamps(home: Path, names: list[str]) -> dict[str, list[int]]:
    """Sizes and times stand for the content, since reading every image would take as long as a job."""
    return {name: [(status := (home / name).stat()).st_size, status.st_mtime_ns, status.st_ctime_ns] for name in names}
