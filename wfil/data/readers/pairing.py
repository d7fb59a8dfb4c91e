"""Which image a label belongs to. Each has exactly one, or it is reported."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from wfil.data.listing import READ_SUFFIXES, is_image
from wfil.data.source import Source, normal
from wfil.errors import WfilError

UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")  # Label Studio puts this before a file's own name.


def by_key(files: Iterable[Path], key: Callable[[Path], str], source: Source) -> dict[str, Path]:
    groups = defaultdict(list)
    for file in files:
        groups[normal(key(file))].append(file)
    found = {}
    for name, group in groups.items():
        # A camera saves its raw file beside the JPEG.
        first, *others = [file for file in group if file.suffix.lower() in READ_SUFFIXES] or group
        if others:
            source.problems.append(f"{' and '.join(map(str, [first, *others]))} have the same name. Keep one of them.")
        else:
            found[name] = first
    return found


def matched(images: Mapping[str, Path], masks: Mapping[str, Any], source: Source) -> list[str]:
    """The keys that have both an image and a mask. Orphans become problems."""
    source.problems += [
        f"{image} has no mask. Add one (all zero if it shows no object), or remove the image."
        for key, image in images.items()
        if key not in masks
    ]
    source.problems += [
        f"{mask} has no image of the same name. Add the image, or remove the mask."
        for key, mask in masks.items()
        if key not in images
    ]
    return [key for key in images if key in masks]


class ImageFinder:
    """Finds the image that a document names, by a path that may be another computer's."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_name = defaultdict(list)
        for file in filter(is_image, files):
            self._by_name[normal(file.name)].append(file)

    def find(self, stated: str, document: Path, subset: str = "") -> Path:
        path = PureWindowsPath(normal(stated))
        plain = normal(unquote(path.name))
        spellings = (path.name, plain, UPLOAD_PREFIX.sub("", plain))
        found = next((self._by_name[name] for name in spellings if name in self._by_name), [])
        if not found:
            raise WfilError(f"{document} lists {stated}, which is missing. Add the image, or export again.")
        if len(found) == 1:
            return found[0]

        def closeness(image: Path) -> tuple[int, bool, bool]:
            """By the folders that the document states, then by its own folder and its subset."""
            shared = sum(a == b for a, b in zip(reversed(path.parts), reversed(image.parts), strict=False))
            return shared, image.is_relative_to(document.parent), subset in image.parts

        best, second, *_ = sorted(found, key=closeness, reverse=True)
        if closeness(best) == closeness(second):
            raise WfilError(f"{document} lists {stated}, which could be {best} or {second}. Keep one of them.")
        return best
