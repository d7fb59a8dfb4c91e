"""Labelled images as learners and the scorer get them, whether from an index, from files or from memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from wfil.data.images import Size, checked_size, fingerprint, image_bytes, read_image
from wfil.data.source import BACKGROUND, IGNORE


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """One image and its labels. Both are read only when they are asked for."""

    name: str
    size: Size
    fingerprint: str
    """Of the image's content."""
    image: Callable[[], Image.Image]
    labels: Callable[[], np.ndarray]
    """[H, W] of uint8. IGNORE marks the pixels that nobody labelled, so labels may be sparse."""
    areas: Mapping[int, int] = field(default_factory=dict)
    """The pixels of each label that it has."""

    @classmethod
    def in_memory(cls, name: str, image: Image.Image, labels: np.ndarray) -> Self:
        content = fingerprint(f"{image.size}".encode() + image.tobytes())
        return cls(name, (image.height, image.width), content, lambda: image, lambda: labels, label_areas(labels))

    @classmethod
    def unlabelled(cls, source: Path | Image.Image) -> Self:
        """A file is checked now and read later. An image in memory gets no fingerprint, and so is never cached."""
        if isinstance(source, Image.Image):
            size = (source.height, source.width)
            return cls("", size, "", lambda: source, partial(np.full, size, IGNORE, np.uint8))
        size = checked_size(source, content := image_bytes(source))
        unknown = partial(np.full, size, IGNORE, np.uint8)
        return cls(str(source), size, fingerprint(content), partial(read_image, source), unknown)

    @property
    def photo(self) -> str:
        """The same for all copies of one photo, exact or augmented."""
        return photo_name(Path(self.name)) if ".rf." in self.name else self.fingerprint

    def relabelled(self, table: np.ndarray) -> Self:
        """`table` gives the new label for each old one."""
        areas: Counter[int] = Counter()
        for label, pixels in self.areas.items():
            areas[int(table[label])] += pixels
        return replace(self, labels=lambda: table.take(self.labels()), areas=dict(areas))


@dataclass(frozen=True)
class Examples:
    """All that a learner is given. Whatever is not here cannot leak into a model."""

    classes: list[str]
    """What the labels mean. In a lesson: the model's classes, and then the new ones."""
    labelled: Sequence[Example]
    taught: Sequence[int] = ()
    """The labels that the lesson is about."""
    fully_labelled: bool = True
    """Otherwise, what the masks call background may show classes that the model knows."""
    base: Sequence[Example] = ()
    """The base model's own training images, where the caller still has them. They may hide novel objects."""
    unlabelled: Sequence[Example] = ()

    def counts(self) -> dict[str, int]:
        """How many images show each taught class."""
        distinct = {example.name: example for example in self.labelled}.values()
        return {self.classes[label]: len(showing(distinct, label)) for label in self.taught}


def showing(examples: Iterable[Example], label: int) -> list[Example]:
    return [example for example in examples if label in example.areas]


def label_areas(labels: np.ndarray) -> dict[int, int]:
    return {label: count for label, count in enumerate(Image.fromarray(labels).histogram()) if count}


def relabelling(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """A table from labels that mean `names` to labels that mean `classes`. Other names become background."""
    table = np.full(256, IGNORE, np.uint8)
    table[: len(names)] = [classes.index(name) if name in classes else BACKGROUND for name in names]
    return table


def photo_name(image: Path) -> str:
    """Roboflow's augmented copies of one photo share this name, and must share a split."""
    return image.stem.split(".rf.")[0]


def spread(count: int, limit: int) -> list[int]:
    """At most `limit` evenly spaced places among `count`."""
    places = min(count, limit)
    return [number * (count - 1) // max(places - 1, 1) for number in range(places)]


def thinned(examples: Sequence[Example], limit: int) -> list[Example]:
    return [examples[place] for place in spread(len(examples), limit)]
