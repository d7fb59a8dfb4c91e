"""Labelled images as learners and the scorer get them, whether from an index, from files or from memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from wfil.data.boxes import filled
from wfil.data.depth import Depth
from wfil.data.images import Page, Size, fingerprint
from wfil.data.source import BACKGROUND, IGNORE, Box


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """One image and its labels. Both are read only when they are asked for."""

    name: str
    size: Size
    fingerprint: str
    """Differs wherever the pixels of `image` do."""
    image: Callable[[], Image.Image]
    labels: Callable[[], np.ndarray]
    """[H, W] of uint8. IGNORE marks the pixels that nobody labelled, and those inside boxes."""
    areas: Mapping[int, int] = field(default_factory=dict)
    """The pixels of each label that it has. Those inside a box count for the box's label."""
    boxes: tuple[Box, ...] = ()
    fully_labelled: bool = False
    """Its background shows no class at all, whatever `Examples.fully_labelled` says of the others."""
    stack: str = ""
    """For a page of a larger file: that file's fingerprint."""

    @classmethod
    def in_memory(cls, name: str, image: Image.Image, labels: np.ndarray, boxes: tuple[Box, ...] = ()) -> Self:
        size, areas = (image.height, image.width), label_areas(labels, boxes)
        return cls(name, size, pixel_fingerprint(image), lambda: image, lambda: labels, areas, boxes)

    @classmethod
    def unlabelled(cls, image: Image.Image) -> Self:
        """It gets no fingerprint, and so is never cached."""
        size = (image.height, image.width)
        return cls("", size, "", lambda: image, partial(np.full, size, IGNORE, np.uint8))

    @classmethod
    def unlabelled_page(cls, page: Page, depth: Depth) -> Self:
        """It is checked now and read later."""
        page.check(depth)
        unknown = partial(np.full, page.size, IGNORE, np.uint8)
        return cls(page.named(page.path), page.size, page.fingerprint(depth), partial(page.image, depth), unknown)

    @property
    def photo(self) -> str:
        """The same for all copies of one photo, exact or augmented, and for the pages of one stack."""
        return photo_name(Path(self.name)) if ".rf." in self.name else self.stack or self.fingerprint

    @property
    def is_sparse(self) -> bool:
        """Whether most pixels have no label, as with scribbles and points."""
        return self.areas.get(IGNORE, 0) > self.size[0] * self.size[1] / 2

    def relabelled(self, table: np.ndarray) -> Self:
        """`table` gives the new label for each old one. A box that loses its class is dropped."""
        areas: Counter[int] = Counter()
        for label, pixels in self.areas.items():
            areas[int(table[label])] += pixels
        boxes = [box._replace(label=int(table[box.label])) for box in self.boxes]
        kept = tuple(box for box in boxes if box.label not in (BACKGROUND, IGNORE))

        def labels() -> np.ndarray:
            new = table.take(self.labels())
            if len(kept) == len(boxes):
                return new
            outside_kept = filled(new, kept) == IGNORE
            return np.where(outside_kept, filled(new, boxes), new)

        return replace(self, labels=labels, areas=dict(areas), boxes=kept)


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
    depth: Depth = field(default_factory=Depth)
    """How the images were brought to three bytes. A model keeps it, to see later images in the same way."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """Those that the data gives its classes, as #rrggbb."""

    def sides(self) -> list[int]:
        """The least, the median and the greatest long side of the labelled images."""
        sides = sorted(max(example.size) for example in self.labelled)
        return [sides[0], sides[len(sides) // 2], sides[-1]] if sides else []

    def counts(self) -> dict[str, int]:
        """How many images show each taught class."""
        distinct = {example.name: example for example in self.labelled}.values()
        return {self.classes[label]: len(showing(distinct, label)) for label in self.taught}


def showing(examples: Iterable[Example], label: int) -> list[Example]:
    return [example for example in examples if label in example.areas]


def label_areas(labels: np.ndarray, boxes: Sequence[Box] = ()) -> dict[int, int]:
    counts = Image.fromarray(filled(labels, boxes) if boxes else labels).histogram()
    # A box that others cover still shows its class.
    return {box.label: 1 for box in boxes} | {label: count for label, count in enumerate(counts) if count}


def pixel_fingerprint(image: Image.Image) -> str:
    return fingerprint(f"{image.size}".encode() + image.tobytes())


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
