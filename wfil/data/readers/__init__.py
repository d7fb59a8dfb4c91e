"""One reader for each format. A reader returns None for files that are not in its format."""

from collections.abc import Sequence
from pathlib import Path

from wfil.data.listing import list_files
from wfil.data.readers import coco, folders, labelme, voc, yolo
from wfil.data.source import Source
from wfil.errors import WfilError

READERS = (voc.read, coco.read, labelme.read, yolo.read, folders.read)
BENCHMARKS = {"pascal": voc.read_benchmark, "coco": coco.read_benchmark}


def read_source(root: Path, names: Sequence[str] = (), benchmark: str | None = None) -> Source:
    """`names` says what the masks' values mean, in place of any list in the folder."""
    files = list_files(root)
    if benchmark:
        return BENCHMARKS[benchmark](root, files)
    for reader in READERS:
        if source := reader(root, files, names):
            return source
    raise WfilError(
        f"Found no labels in {root}. Put images in images/ and PNG masks of the same names in masks/, "
        "or give an export in one of these formats: Pascal VOC, CVAT, COCO JSON, Roboflow, LabelMe, YOLO."
    )
