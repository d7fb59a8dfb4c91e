"""A user's folder of labelled images, opened for one command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from wfil.data.dataset import Dataset
from wfil.data.depth import AS_FOUND, Depth
from wfil.data.index import write_index
from wfil.data.listing import IMAGE_SUFFIXES, list_files
from wfil.data.readers import read_source
from wfil.errors import WfilError


@contextmanager
def opened(root: Path, names: Sequence[str] = (), skip_bad: bool = False, depth: Depth = AS_FOUND) -> Iterator[Dataset]:
    """Checks every file first. The index is temporary, so nothing is written into `root`."""
    with TemporaryDirectory() as folder:
        index = Path(folder, "index.sqlite")
        write_index(read_source(root, names), root, index, skip_bad=skip_bad, depth=depth)
        with closing(Dataset(index, root)) as dataset:
            yield dataset


def image_counts(dataset: Dataset) -> dict[str, int]:
    return {name: len(dataset.areas(label, "all")) for label, name in enumerate(dataset.classes) if label}


def image_files(paths: Sequence[Path]) -> list[Path]:
    """The files themselves, and the images anywhere inside the folders, each once."""
    files = [file for path in paths for file in (list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path])]
    if not files:
        raise WfilError(f"Found no images in {', '.join(map(str, paths))}. Give files such as JPEG, PNG or TIFF.")
    return list(dict.fromkeys(Path(os.path.abspath(file)) for file in files))  # noqa: PTH100 (links keep their names)


class Naming(NamedTuple):
    """Outputs mirror the inputs' folders below `home`. Where two inputs differ only in suffix, all keep theirs."""

    home: Path
    keeps_suffix: bool

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        stems = {str(file.with_suffix("")).lower() for file in files}
        return cls(Path(os.path.commonpath([file.parent for file in files])), len(stems) < len(files))
