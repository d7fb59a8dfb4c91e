"""One module for each format, found by being here.

A reader has `read(root, files, names)`, which returns None for files that are not in its format, and `SUFFIXES`, the
kinds of file that it needs beside images.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from wfil.data.listing import IMAGE_SUFFIXES, LABELS_FOLDER, list_files
from wfil.data.readers import coco, cvat, folders, label_studio, labelme, predictions, voc, yolo
from wfil.data.readers.accounting import account_for, unreadable_documents
from wfil.data.source import Source
from wfil.errors import WfilError, bullets

# Some exports would pass for two of these, so the order matters. Any other reader is asked before them.
LAST = [predictions, label_studio, voc, coco, cvat, labelme, yolo, folders]
MODULES = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
READERS = [module for module in MODULES if hasattr(module, "read") and module not in LAST] + LAST
DATA_SUFFIXES = (*IMAGE_SUFFIXES, *(suffix for reader in READERS for suffix in reader.SUFFIXES))
BENCHMARKS = {"pascal": voc, "coco": coco}


def read_source(root: Path, names: Sequence[str] = (), benchmark: str | None = None) -> Source:
    """`names` says what the masks' values mean, in place of any list in the folder."""
    files = list_files(root, DATA_SUFFIXES)
    if benchmark:
        source = BENCHMARKS[benchmark].read_benchmark(root, files)
        source.reader = BENCHMARKS[benchmark].__name__
        return source
    for reader in READERS:
        if source := reader.read(root, files, names):
            source.reader = reader.__name__
            if names and source.own_names:
                source.notes.append(f"{source.format} names its own classes, so the list that you gave is not used.")
            account_for(files, root, source)
            return source
    if (painted := root / LABELS_FOLDER).is_dir():
        raise WfilError(f"The labels that you painted are in {painted}. Give that folder.")
    raise WfilError(
        f"Found no labels in {root}. Paint some with `wfil label`, put images in images/ and PNG masks of the same "
        "names in masks/, or give an "
        "export as COCO JSON, YOLO, LabelMe, CVAT for images, Pascal VOC masks, Roboflow masks or Label Studio's "
        f"brush PNGs.{bullets(unreadable_documents(files))}"
    )
