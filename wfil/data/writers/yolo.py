"""YOLO polygons, as Ultralytics lays them out. The format has no holes, so they are filled."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import yaml

from wfil.data.colours import Colours
from wfil.data.writers.common import Annotated, outline

IMAGES, DOCUMENT = "images/train", "data.yaml"


def label_file(image: PurePosixPath) -> PurePosixPath:
    return "labels/train" / image.with_suffix(".txt")


def for_image(image: Annotated, classes: Mapping[int, str]) -> bytes:
    numbers, rows = {label: number for number, label in enumerate(classes)}, []
    for found in image.objects:
        points = (outline(found) + 0.5) / image.size[::-1]
        rows.append(f"{numbers[found.box.label]} {' '.join(f'{value:.7f}' for value in points.flat)}\n")
    return "".join(rows).encode()


def for_folder(images: Sequence[bytes], classes: Mapping[int, str], colours: Colours) -> bytes:
    settings = {"train": IMAGES, "val": IMAGES, "names": dict(enumerate(classes.values()))}
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()
