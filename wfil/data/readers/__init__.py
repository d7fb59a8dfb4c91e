"""One module for each format, found by being here.

A reader has `read(root, files, names)`, which returns None for files that are not in its format, and `SUFFIXES`, the
kinds of file that it needs beside images.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from wfil.data.listing import IMAGE_SUFFIXES, list_files
from wfil.data.readers import coco, folders, labelme, voc, yolo
from wfil.data.source import Source
from wfil.errors import WfilError

# Some exports would pass for two of these, so the order matters. Any other reader is asked before them.
LAST = [voc, coco, labelme, yolo, folders]
MODULES = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
READERS = [module for module in MODULES if hasattr(module, "read") and module not in LAST] + LAST
DATA_SUFFIXES = (*IMAGE_SUFFIXES, *(suffix for reader in READERS for suffix in reader.SUFFIXES))
BENCHMARKS = {"pascal": voc, "coco": coco}


def read_source(root: Path, names: Sequence[str] = (), benchmark: str | None = None) -> Source:
    """`names` says what the masks' values mean, in place of any list in the folder."""
    files = list_files(root, DATA_SUFFIXES)
    for reader in [BENCHMARKS[benchmark]] if benchmark else READERS:
        if source := reader.read_benchmark(root, files) if benchmark else reader.read(root, files, names):
            source.reader = reader.__name__
            return source
    raise WfilError(
        f"Found no labels in {root}. Put images in images/ and PNG masks of the same names in masks/, "
        "or give an export in one of these formats: Pascal VOC, CVAT, COCO JSON, Roboflow, LabelMe, YOLO."
    )
