"""The painted labels, kept as an ordinary dataset: images/, masks/ and classes.csv.

The files are the only truth. Each edit reads a mask, changes its own pixels and replaces the file, so edits from two
tabs add up, and one that was answered outlives the process.
"""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from wfil.data.colours import colours_for, legend_csv
from wfil.data.depth import Depth
from wfil.data.images import Page, Size, encoded
from wfil.data.legend import read_legend
from wfil.data.listing import mark_as_output
from wfil.data.mask_files import COLOUR, read_mask
from wfil.data.source import IGNORE, Classes, require_size, twins
from wfil.data.writers.copies import copy_of, suffix_of_copy
from wfil.errors import WfilError
from wfil.evaluation.pictures import indexed_mask
from wfil.files import write_bytes
from wfil.label.folder import KEY
from wfil.locks import try_lock

LOCK = ".wfil-label"
UNDO_DEPTH = 200


class _Edit(NamedTuple):
    key: str
    area: tuple[slice, slice]
    before: np.ndarray
    after: np.ndarray


class Labels:
    def __init__(self, root: Path) -> None:
        if root.exists() and not (root / LOCK).exists() and (root.is_file() or any(root.iterdir())):
            raise WfilError(f"{root} holds files that `wfil label` did not write. Give --labels a new folder.")
        if not (lock := try_lock(root / LOCK)):
            raise WfilError(f"Another `wfil label` is using {root}. Open the address that it printed, or stop it.")
        mark_as_output(root)
        self.root, self._file_lock, self.lock = root, lock, threading.RLock()
        self.classes, self.colours = self._read_classes()
        self.version = 0
        """Counts changes."""
        self.changed_at = {mask.stem: 0 for mask in sorted(root.glob("masks/[!.]*.png"))}
        """The version of each labelled image's last change."""
        self.images = {file.stem: file for file in root.glob("images/[!.]*") if KEY.fullmatch(file.stem)}
        for key in self.images.keys() - self.changed_at.keys():  # A kill can leave a copy without its mask.
            self.images.pop(key).unlink()
        if lost := self.changed_at.keys() - self.images.keys():
            raise WfilError(
                f"{self._path(min(lost))} has no image in {root / 'images'}. Restore it, or remove the mask."
            )
        self._edits: dict[str, _Edit] = {}

    def close(self) -> None:
        self._file_lock.close()

    def _read_classes(self) -> tuple[list[str], dict[str, str]]:
        if not (path := self.root / "classes.csv").exists():
            return ["background"], {}
        names = read_legend(path).names
        values = sorted(value for value in names if value < IGNORE)
        if values != list(range(len(values))):
            raise WfilError(f"{path} should number its classes 0, 1, 2 and so on. Restore the missing row.")
        colours = {name: f"#{code - COLOUR:06x}" for code, name in names.items() if code & COLOUR}
        return [names[value] for value in values], colours

    def name_classes(self, names: list[str], colours: Mapping[str, str], images: list[Image.Image]) -> None:
        """All of them, with background first. New ones get colours that stand out from `images`."""
        checked = Classes(names[1:]).names
        if len(checked) < len(names) or twins(checked):
            raise WfilError("That name is taken, or is too like another. Choose a different one.")
        with self.lock:
            renamed = zip(self.classes, checked, strict=False)
            kept = {new: self.colours[old] for old, new in renamed if old in self.colours}
            chosen = colours_for(checked, {**colours, **kept}, images)
            write_bytes(
                self.root / "classes.csv", legend_csv(dict(enumerate(checked)) | {IGNORE: "unlabelled"}, chosen)
            )
            self.version += checked[: len(self.classes)] != self.classes
            self.classes, self.colours = self._read_classes()

    def _path(self, key: str) -> Path:
        return self.root / "masks" / f"{key}.png"

    def mask(self, key: str, size: Size) -> np.ndarray:
        with self.lock:
            if key not in self.changed_at:
                return np.full(size, IGNORE, np.uint8)
            labels = read_mask(self._path(key)).codes
        require_size(self._path(key), labels.shape, size)
        if labels.dtype != np.uint8 or ((labels >= len(self.classes)) & (labels != IGNORE)).any():
            raise WfilError(f"{self._path(key)} holds values that classes.csv lacks. Save it with its palette again.")
        return labels

    def edit(self, name: str, key: str, page: Page, depth: Depth, change: Callable[[np.ndarray], np.ndarray]) -> None:
        """An edit whose `name` is known was sent twice, and is not made again."""
        with self.lock:
            if name in self._edits:
                return
            after = change(before := self.mask(key, page.size))
            changed = before != after
            rows, columns = (np.flatnonzero(changed.any(axis=axis)) for axis in (1, 0))
            area = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) else np.s_[:0, :0]
            if len(rows):
                self._write(key, page, depth, after)
            self._edits[name] = _Edit(key, area, before[area].copy(), after[area].copy())
            self._edits = dict(list(self._edits.items())[-UNDO_DEPTH:])

    def undo(self, name: str, key: str, page: Page, depth: Depth) -> None:
        """Pixels that another edit has changed since stay as they are."""
        with self.lock:
            if name not in self._edits or self._edits[name].key != key:
                raise WfilError("That stroke is too old to undo. Use the eraser.")
            (_, area, before, after), labels = self._edits[name], self.mask(key, page.size).copy()
            labels[area] = np.where(labels[area] == after, before, labels[area])
            self._write(key, page, depth, labels)

    def _write(self, key: str, page: Page, depth: Depth, labels: np.ndarray) -> None:
        """An image whose labels are all erased leaves the dataset."""
        if (labels == IGNORE).all():
            for file in filter(None, (self._path(key), self.images.pop(key, None))):
                file.unlink(missing_ok=True)
            self.changed_at.pop(key, None)
        else:
            if key not in self.images:
                copy = self.root / "images" / (key + suffix_of_copy(page, depth, for_tools=False))
                write_bytes(copy, copy_of(page, depth, for_tools=False))
                self.images[key] = copy
            write_bytes(self._path(key), encoded(indexed_mask(labels, colours_for(self.classes, self.colours)), "PNG"))
            self.changed_at[key] = self.version + 1
        self.version += 1

    def copy_to(self, folder: Path) -> None:
        """As it is now, for a fit that takes a while."""
        with self.lock:
            for kind in ("images", "masks"):
                (folder / kind).mkdir(parents=True)
            (self.root / "classes.csv").copy_into(folder)
            for key, image in self.images.items():
                self._path(key).copy(folder / "masks" / f"{key}.png")
                (folder / "images" / image.name).symlink_to(image.resolve())
