"""YOLO polygons and boxes: a text file of rows for each image, and the names in a YAML file or a list."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from wfil.data.images import Size
from wfil.data.legend import NAME_FILES, parse_legend
from wfil.data.listing import is_image
from wfil.data.readers.pairing import ImageFinder, by_key
from wfil.data.readers.shapes import Shape, drawn
from wfil.data.source import Drawing, Entry, Source, reserved, split_of
from wfil.errors import WfilError
from wfil.files import read_lines, read_yaml

SUFFIXES = (".txt", ".yaml", ".yml", ".names")
ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\s+[\d.e+-]+){4}")


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    def inside(folder: str, file: Path) -> bool:
        return folder in map(str.lower, file.relative_to(root).parent.parts)

    def key(file: Path) -> str:
        *folders, stem = file.relative_to(root).with_suffix("").parts
        return "/".join([*(folder for folder in folders if folder.lower() not in ("images", "labels")), stem])

    pictures = list(filter(is_image, files))
    texts = [file for file in files if file.suffix.lower() == ".txt" and file.name.lower() not in NAME_FILES]
    if in_labels := [file for file in texts if inside("labels", file)]:
        texts, pictures = in_labels, [file for file in pictures if inside("images", file)] or pictures
    else:
        stems = {file.with_suffix("") for file in pictures}
        texts = [file for file in texts if file.with_suffix("") in stems]
        if not any(ROW.match(file.read_bytes()) for file in texts):
            return None

    source = Source("YOLO")
    settings, settings_file = _settings(files, source)
    named = (
        _names_in_yaml(settings, settings_file)
        if settings and not names
        else _names_in_list(root, files, names, source)
    )
    labels = {number: source.classes.label(name, (source.legends or [root])[0]) for number, name in named.items()}
    images, rows = by_key(pictures, key, source), by_key(texts, key, source)
    splits = _listed_splits(settings, settings_file, list(images.values()), source)
    if has_confidence := _end_in_confidence(texts):
        source.notes.append("Every row ends in one number more, which is taken for a confidence and not used.")
    for name in _labelled(images, rows, source):
        image, draw = images[name], partial(_draw, rows.get(name), labels, has_confidence)
        source.entries.append(Entry(image, splits.get(image) or split_of(image, root), draw, rows.get(name)))
    return source


def _labelled(images: dict[str, Path], rows: dict[str, Path], source: Source) -> list[str]:
    """In this format, an image without a label file shows no object. That is believed unless files seem to be lost."""
    orphans, without = [name for name in rows if name not in images], [name for name in images if name not in rows]
    source.problems += [f"{rows[name]} has no image of the same name. Add it, or remove the file." for name in orphans]
    if orphans or len(without) > len(images) / 2:
        source.problems += [
            f"{images[name]} has no label file. Add one (empty if it shows no object), or remove the image."
            for name in without
        ]
        return [name for name in images if name in rows]
    if without:
        source.notes.append(f"{len(without)} images have no label file, which in YOLO means that they show no object.")
    return list(images)


def _settings(files: list[Path], source: Source) -> tuple[dict[str, Any], Path]:
    """The YAML file that has names, if there is one."""
    documents = ((read_yaml(file, as_text=True), file) for file in files if file.suffix.lower() in (".yaml", ".yml"))
    found = [(document, file) for document, file in documents if isinstance(document, dict) and "names" in document]
    if not found:
        return {}, Path()
    settings, path = found[0]
    if other := next((file for document, file in found if document["names"] != settings["names"]), None):
        raise WfilError(f"{path} and {other} give different names. Keep one of them.")
    if "kpt_shape" in settings:
        raise WfilError(f"{path} describes poses, whose rows are no outlines. Export polygons or boxes.")
    source.legends.append(path)
    return settings, path


def _names_in_yaml(settings: dict[str, Any], path: Path) -> dict[int, str]:
    names = settings["names"]
    named = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(named, dict) or not all(str(n).isdecimal() and isinstance(named[n], str) for n in named):
        raise WfilError(f"{path}: 'names' should list the classes, as in names: [crack, rust].")
    if settings.get("nc", str(len(named))) != str(len(named)):
        raise WfilError(f"{path} has {len(named)} names, but nc is {settings['nc']}. Correct one of them.")
    return {int(number): name for number, name in named.items()}


def _names_in_list(root: Path, files: list[Path], names: Sequence[str], source: Source) -> dict[int, str]:
    if not names:
        lists = [file for file in files if file.name.lower() == "classes.txt" or file.suffix.lower() == ".names"]
        if not lists:
            raise WfilError(f"{root} holds YOLO labels, but no names. Add a data.yaml with names: [crack, rust]")
        if not (names := read_lines(lists[0])):
            raise WfilError(f"{lists[0]} names no class. Write one on each line.")
        if other := next((file for file in lists if read_lines(file) != names), None):
            raise WfilError(f"{lists[0]} and {other} give different names. Keep one of them.")
        source.legends += lists
    legend = parse_legend(names)
    if not legend.stated and reserved(first := legend.names.get(0, "")) is not None:
        raise WfilError(
            f"The names for {root} begin with '{first}', but in YOLO, class 0 is the first kind of object. "
            f"Leave '{first}' out. If rows of class 0 do outline it, write it as '{first}:0'."
        )
    return legend.names


def _listed_splits(settings: dict[str, Any], path: Path, images: list[Path], source: Source) -> dict[Path, str]:
    """Validation comes last, so that an image listed twice is never trained on."""
    if settings.get("train") == settings.get("val"):
        return {}
    splits: dict[Path, str] = {}
    for split in ("test", "train", "val"):
        stated = settings.get(split) or []
        for place in stated if isinstance(stated, list) else [stated]:
            splits |= dict.fromkeys(_images_at(str(place), path, images, source), split)
    return splits


def _images_at(place: str, settings_file: Path, images: list[Path], source: Source) -> Iterator[Path]:
    """`place` is a folder or a list of images. It may begin on another computer, so its longest end here counts."""
    parts = [part for part in PureWindowsPath(place).parts if part != ".." and "\\" not in part]
    ends = (settings_file.parent.joinpath(*parts[start:]) for start in range(len(parts)))
    found = next(filter(Path.exists, ends), None)
    if found and found.is_file():
        source.legends.append(found)
        finder = ImageFinder(images)
        if not (lines := read_lines(found)):
            source.notes.append(f"{found.name} lists no image.")
        for line in lines:
            try:
                yield finder.find(line, found)
            except WfilError as error:
                source.problems.append(str(error))
    elif found and len(inside := [image for image in images if image.is_relative_to(found)]) < len(images):
        yield from inside
    elif place.lower().endswith(".txt"):
        source.problems.append(
            f"{settings_file} names the list {place}, which is missing. Add it, or correct the line."
        )


def _end_in_confidence(texts: Iterable[Path]) -> bool:
    """A model's output has it in every row. In just some rows, a number is more likely lost."""
    rows = 0
    for text in texts:
        with suppress(WfilError):  # Reported when the file is drawn.
            for line in read_lines(text):
                if len(line.split()) % 2:
                    return False
                rows += 1
    return rows > 1


def _draw(path: Path | None, labels: dict[int, int], has_confidence: bool, size: Size) -> Drawing:
    """The format has no layers, so small objects are drawn on top of large ones."""
    shapes = [_shape(path, line, labels, has_confidence, size) for line in read_lines(path)] if path else []
    return drawn(sorted(shapes, key=lambda shape: -_area(shape.points)), size, str(path))


def _shape(path: Path, line: str, labels: dict[int, int], has_confidence: bool, size: Size) -> Shape:
    try:
        number, *coordinates = map(float, line.split())
        points = np.reshape(coordinates[:-1] if has_confidence else coordinates, (-1, 2))
        first, second, *more = points
    except ValueError:
        raise WfilError(
            f"{path} has the row '{line[:40]}', with a number too many, too few or misspelt. "
            "Write a class number, then x y pairs like 0.5 0.25."
        ) from None
    if number not in labels:
        raise WfilError(f"{path} uses class {number:g}, which has no name. Names count from 0; add it, or correct it.")
    if not (np.abs(points - 0.5) < 0.6).all() or (not more and second.min() < 0):
        raise WfilError(f"{path} has coordinates outside 0 to 1. Divide them by the image's width and height.")
    if more:
        return Shape(labels[int(number)], "polygon", points * size[::-1])
    return Shape(labels[int(number)], "box", np.array([first - second / 2, first + second / 2]) * size[::-1])


def _area(points: np.ndarray) -> float:
    x, y = points.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
