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

from wfil.data.depth import Depth
from wfil.data.examples import Example, relabelling
from wfil.data.images import Page, Size, file_fingerprint
from wfil.data.source import BACKGROUND, Box, normal
from wfil.errors import WfilError

SCHEMA = """
CREATE TABLE about (json TEXT);
CREATE TABLE images (
    row INTEGER PRIMARY KEY, split TEXT, tuning INT,
    name TEXT, fingerprint TEXT, page INT, height INT, width INT, deep INT
);
CREATE TABLE boxes (row INT, label INT, left_edge INT, top_edge INT, right_edge INT, bottom_edge INT);
CREATE TABLE labels (row INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE areas (label INT, row INT, pixels INT, PRIMARY KEY (label, row)) WITHOUT ROWID;
"""
AREAS = "areas JOIN images USING (row)"
PAGE = "name, fingerprint, page, height, width, deep"
PARTS = {
    "train": "split = 'train'",
    "validation": "split = 'val'",
    "tuning": "split = 'train' AND tuning",
    "train-without-tuning": "split = 'train' AND NOT tuning",
    "all": "1",
}


def page_from(root: Path, name: str, content: str, number: int, height: int, width: int, deep: int) -> Page:
    """From the columns in PAGE."""
    return Page(root / name, content, number, (height, width), bool(deep))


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
        self.colours: dict[str, str] = about["colours"]
        self.own_split: bool = about["own_split"]
        self.is_sample: bool = about["sample"]
        self.notes: list[str] = about["notes"]
        self.meanings: list[str] = about["meanings"]
        self.depth = Depth.from_json(about["depth"])
        self.skipped: list[str] = about["skipped"]
        self.has_background = bool(self._query("SELECT 1 FROM areas WHERE label = ? LIMIT 1", BACKGROUND))

    def choices(self) -> list[str]:
        """How it was read, for the user to confirm."""
        values = [f"In the masks, {'; '.join(self.meanings)}."] if self.meanings else []
        return [*values, *self.depth.in_words(), *self.notes]

    def remarks(self) -> list[str]:
        return [*self.choices(), *(f"Skipped: {problem}" for problem in self.skipped)]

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
        """The image's path below the root, and its page if the file has several."""
        [columns] = self._query(f"SELECT {PAGE} FROM images WHERE row = ?", row)
        return page_from(self.root, *columns).named(columns[0])

    def pixels(self) -> dict[int, int]:
        """Of each label, over all images."""
        return dict(self._query("SELECT label, sum(pixels) FROM areas GROUP BY label"))

    def examples(self, part: str) -> dict[int, Example]:
        """By row."""
        areas: dict[int, dict[int, int]] = defaultdict(dict)
        for row, label, pixels in self._query(f"SELECT row, label, pixels FROM {AREAS} WHERE {PARTS[part]}"):
            areas[row][label] = pixels
        boxes: dict[int, tuple[Box, ...]] = defaultdict(tuple)
        for row, *box in self._query("SELECT * FROM boxes ORDER BY rowid"):
            boxes[row] += (Box(*box),)
        examples = {}
        for row, name, *columns in self._query(f"SELECT row, {PAGE} FROM images WHERE {PARTS[part]} ORDER BY row"):
            page = page_from(self.root, name, *columns)
            examples[row] = Example(
                page.named(name),
                page.size,
                page.fingerprint(self.depth),
                partial(self.image, row),
                partial(self.labels, row),
                areas[row],
                boxes[row],
                stack=page.content if page.number else "",
            )
        return examples

    def labelled_as(self, classes: Sequence[str], part: str) -> list[Example]:
        """With labels that mean `classes`. The dataset's other classes become background."""
        table = relabelling(self.classes, classes)
        return [example.relabelled(table) for example in self.examples(part).values()]

    def size(self, row: int) -> Size:
        return self._query("SELECT height, width FROM images WHERE row = ?", row)[0]

    def image(self, row: int) -> Image.Image:
        [columns] = self._query(f"SELECT {PAGE} FROM images WHERE row = ?", row)
        page = page_from(self.root, *columns)
        if file_fingerprint(page.path) != page.content:
            raise WfilError(f"{page.path} changed while the run was under way. Run the same command again.")
        return page.image(self.depth)

    def labels(self, row: int) -> np.ndarray:
        [(packed,)] = self._query("SELECT packed FROM labels WHERE row = ?", row)
        return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(self.size(row))
