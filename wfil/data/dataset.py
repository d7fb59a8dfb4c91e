"""The one dataset type: an SQLite index of checked images and their labels, so memory stays flat in their number."""

import json
import sqlite3
import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wfil.data.examples import Example, relabelling
from wfil.data.images import Size, fingerprint, image_bytes, read_image
from wfil.data.source import BACKGROUND, normal
from wfil.errors import WfilError

SCHEMA = """
CREATE TABLE about (json TEXT);
CREATE TABLE images (
    row INTEGER PRIMARY KEY, name TEXT, split TEXT, tuning INT, height INT, width INT, fingerprint TEXT
);
CREATE TABLE labels (row INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE areas (label INT, row INT, pixels INT, PRIMARY KEY (label, row)) WITHOUT ROWID;
"""
AREAS = "areas JOIN images USING (row)"
PARTS = {
    "train": "split = 'train'",
    "validation": "split = 'val'",
    "tuning": "split = 'train' AND tuning",
    "train-without-tuning": "split = 'train' AND NOT tuning",
    "all": "1",
}


class Dataset:
    """Images go by row number. `part` is a key of PARTS."""

    def __init__(self, index: Path, root: Path) -> None:
        self.root = root
        # An immutable database takes no locks, so it is safe on network file systems.
        self._index = sqlite3.connect(f"{index.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
        self._lock = threading.Lock()
        about = json.loads(self._query("SELECT json FROM about")[0][0])
        self.format: str = about["format"]
        self.classes: list[str] = about["classes"]
        self.own_split: bool = about["own_split"]
        self.is_sample: bool = about["sample"]
        self.notes: list[str] = about["notes"]
        self.skipped: list[str] = about["skipped"]
        self.has_background = bool(self._query("SELECT 1 FROM areas WHERE label = ? LIMIT 1", BACKGROUND))

    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Skipped: {problem}" for problem in self.skipped)]

    def close(self) -> None:
        self._index.close()

    def _query(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._index.execute(statement, values).fetchall()

    def rows(self, part: str) -> list[int]:
        return [row for (row,) in self._query(f"SELECT row FROM images WHERE {PARTS[part]} ORDER BY row")]

    def areas(self, label: int, part: str) -> dict[int, int]:
        """The pixels of one class in each image that has it."""
        return dict(
            self._query(f"SELECT row, pixels FROM {AREAS} WHERE label = ? AND {PARTS[part]} ORDER BY row", label)
        )

    def label(self, name: str) -> int:
        if normal(name) not in self.classes[1:]:
            raise WfilError(f"{self.root} has no class '{name}'. Its classes are: {', '.join(self.classes[1:])}.")
        return self.classes.index(normal(name))

    def name(self, row: int) -> str:
        """The image's path below the root."""
        return self._query("SELECT name FROM images WHERE row = ?", row)[0][0]

    def examples(self, part: str) -> dict[int, Example]:
        """By row."""
        areas: dict[int, dict[int, int]] = defaultdict(dict)
        for row, label, pixels in self._query(f"SELECT row, label, pixels FROM {AREAS} WHERE {PARTS[part]}"):
            areas[row][label] = pixels
        images = self._query(f"SELECT row, name, height, width, fingerprint FROM images WHERE {PARTS[part]}")
        return {
            row: Example(
                name, (height, width), content, partial(self.image, row), partial(self.labels, row), areas[row]
            )
            for row, name, height, width, content in sorted(images)
        }

    def labelled_as(self, classes: Sequence[str], part: str) -> list[Example]:
        """With labels that mean `classes`. The dataset's other classes become background."""
        table = relabelling(self.classes, classes)
        return [example.relabelled(table) for example in self.examples(part).values()]

    def size(self, row: int) -> Size:
        return self._query("SELECT height, width FROM images WHERE row = ?", row)[0]

    def image(self, row: int) -> Image.Image:
        [(name, expected)] = self._query("SELECT name, fingerprint FROM images WHERE row = ?", row)
        content = image_bytes(self.root / name)
        if fingerprint(content) != expected:
            raise WfilError(f"{self.root / name} changed while the run was under way. Run the same command again.")
        return read_image(self.root / name, content)

    def labels(self, row: int) -> np.ndarray:
        [(packed,)] = self._query("SELECT packed FROM labels WHERE row = ?", row)
        return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(self.size(row))
