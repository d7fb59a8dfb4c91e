"""What a reader gives: class names, and for each image a way to draw its labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from wfil.data.images import Size
from wfil.errors import WfilError

BACKGROUND = 0
IGNORE = 255
MAX_CLASSES = 250
RESERVED_NAMES = {
    **dict.fromkeys(("background", "_background_", "__background__"), BACKGROUND),
    **dict.fromkeys(("void", "ignore", "__ignore__"), IGNORE),
}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainaug"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def normal(text: str) -> str:
    """One spelling for names that look the same: macOS stores accents as separate characters."""
    return unicodedata.normalize("NFC", text)


def reserved(name: str) -> int | None:
    """BACKGROUND or IGNORE, for the names that mean those."""
    return RESERVED_NAMES.get(name.strip().lower())


def twins(names: Iterable[str]) -> list[list[str]]:
    """Groups of names that differ only in capitals, spaces, hyphens or underscores."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", name.casefold()), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


class Box(NamedTuple):
    """Says where an object is, not that it fills the box. In whole pixels; `right` and `bottom` lie outside."""

    label: int
    left: int
    top: int
    right: int
    bottom: int

    @property
    def area(self) -> tuple[slice, slice]:
        """Indexes an array [H, W]."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def pixels(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)


class Drawing(NamedTuple):
    labels: np.ndarray
    """[H, W], or [pages, H, W] for an image of several pages. IGNORE inside the boxes, unless an outline lies there."""
    boxes: tuple[Box, ...] = ()


class Classes:
    """Numbers classes by name, in order of first mention. Label 0 is always background."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = ["background"]
        for name in names:
            self.label(name)

    def label(self, name: str, where: object = "The data") -> int:
        given, name = name, normal(str(name)).strip()
        if given is None or not name or any(unicodedata.category(letter) == "Cc" for letter in name):
            raise WfilError(f"{where} names a class {given!r}. Give it one line, without control characters.")
        if (label := reserved(name)) is not None:
            return label
        if name not in self.names:
            if len(self.names) > MAX_CLASSES:
                raise WfilError(f"The data has more than {MAX_CLASSES} classes. Merge some, or split the dataset.")
            self.names.append(name)
        return self.names.index(name)


@dataclass(frozen=True)
class Entry:
    image: Path
    split: str | None
    draw: Callable[[Size], Drawing | np.ndarray]
    """Gives the labels for an image of this size, or raises a WfilError. Must be picklable."""
    label_file: Path | None
    """The file that its labels come from, if there is one."""


@dataclass
class Source:
    format: str
    classes: Classes = field(default_factory=Classes)
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Faults of single files. The rest can be used without them."""
    notes: list[str] = field(default_factory=list)
    """Choices that the reader made, for the user to confirm."""
    meanings: list[str] = field(default_factory=list)
    """For masks: which value is which class, in plain words."""
    colours: dict[str, str] = field(default_factory=dict)
    """Those that the data gives its classes, as #rrggbb."""
    legends: list[Path] = field(default_factory=list)
    """All other files whose content matters, such as lists of names. Nothing else counts as data."""
    own_names: bool = False
    """Each annotation names its class, so there is no use for a list."""
    reader: str = ""
    """The module that read it. `read_source` fills this in."""
    whole_size: tuple[int, int] | None = None
    """For a benchmark: the numbers of training and validation images in all of it."""

    def add_class(self, name: str, colour: object, where: object) -> int:
        label = self.classes.label(name, where)
        if isinstance(colour, str) and label != IGNORE:
            self.colours[self.classes.names[label]] = colour
        return label


def split_of(path: PurePath, root: Path) -> str | None:
    """The split that a folder between `root` and the file is named after."""
    folders = (part.lower().rstrip("0123456789") for part in path.relative_to(root).parent.parts)
    return next((SPLIT_NAMES[folder] for folder in folders if folder in SPLIT_NAMES), None)


def require_size(labels: Path, stated: Size, actual: Size) -> None:
    sides, expected = [str(side).removesuffix(".0") for side in stated], list(map(str, actual))
    if sides == expected:
        return
    if sides[::-1] == expected:
        raise WfilError(
            f"{labels} labels {stated[1]}×{stated[0]} pixels, but its image is {actual[1]}×{actual[0]} when upright. "
            "This happens when a tool ignores a photo's EXIF rotation. If you labelled the photo lying on its side, "
            "remove its Orientation tag. Otherwise save it upright, without the tag, and label that copy."
        )
    raise WfilError(
        f"{labels} labels {stated[1]}×{stated[0]} pixels, but its image has {actual[1]}×{actual[0]}. "
        "Export the labels again from this image."
    )


def require_near(points: np.ndarray, size: Size) -> None:
    """Drawing takes time and memory in proportion to an outline's length, so a wild coordinate must not reach it."""
    if not np.abs(points).max(initial=0) <= 10 * max(size):
        raise ValueError("a coordinate is no number, or lies far outside the image")
