"""Checks every file of a source once, and writes the index that `Dataset` reads."""

import hashlib
import json
import multiprocessing
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from wfil.data.dataset import PAGE, SCHEMA, page_from
from wfil.data.decoding import allow_large_images
from wfil.data.depth import AS_FOUND, Depth
from wfil.data.examples import label_areas, photo_name
from wfil.data.images import Page, measured_on, pages_of
from wfil.data.source import BACKGROUND, IGNORE, Box, Drawing, Entry, Source
from wfil.errors import WfilError, bullets, may_pass
from wfil.files import replacing
from wfil.progress import track

HELD_OUT_EVERY = 5  # One image in five is for tuning, and for validation where the data has no such split.
IMAGES_PER_WORKER = 1000


class _Checked(NamedTuple):
    page: Page
    packed_labels: bytes
    areas: dict[int, int]
    boxes: tuple[Box, ...]


def write_index(
    source: Source,
    root: Path,
    path: Path,
    *,
    skip_bad: bool = False,
    split_seed: int = 0,
    workers: int = 1,
    depth: Depth = AS_FOUND,
) -> None:
    """Raises one error that lists all faulty files, unless `skip_bad` says to go on without them.

    If `depth` has no range, the images give it one.
    """
    with replacing(path) as temporary:
        try:
            with closing(sqlite3.connect(temporary)) as index, index:
                index.executescript("PRAGMA journal_mode = OFF;" + SCHEMA)
                problems = source.problems + _insert_images(index, source, root, split_seed, workers, depth)
                if problems and not skip_bad:
                    raise faults_error(root, problems)
                if not index.execute("SELECT count(*) FROM images").fetchone()[0]:
                    raise WfilError(f"{root} holds no usable labelled image.{bullets(problems)}")
                deep = [page_from(root, *row) for row in index.execute(f"SELECT {PAGE} FROM images WHERE deep")]
                _describe(index, source, problems, measured_on(deep, depth))
        except sqlite3.OperationalError as error:
            raise OSError(str(error)) from error


def faults_error(root: Path, problems: list[str]) -> WfilError:
    return WfilError(
        f"{root} has {len(problems)} faults:{bullets(problems, limit=100)}\n"
        "Correct them, or go on without those files: --skip-bad, or 'skip_bad: true' in config.yaml."
    )


def _insert_images(
    index: sqlite3.Connection, source: Source, root: Path, seed: int, workers: int, depth: Depth
) -> list[str]:
    splits = _splits(source.entries, seed)
    results = track(_check_all(source.entries, workers, depth), "Checking images", len(source.entries))
    problems, rows = [], count()
    for pages, entry, split in zip(results, source.entries, splits, strict=True):
        if isinstance(pages, str):
            problems.append(pages)
            next(rows)  # So that repairing a file does not renumber the others.
            continue
        tuning = _hash(photo_name(entry.image)) % HELD_OUT_EVERY == 0
        name = entry.image.relative_to(root).as_posix()
        for (page, packed_labels, areas, boxes), row in zip(pages, rows, strict=False):
            index.execute(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (row, split, tuning, name, page.content, page.number, *page.size, page.deep),
            )
            index.execute("INSERT INTO labels VALUES (?, ?)", (row, packed_labels))
            index.executemany("INSERT INTO areas VALUES (?, ?, ?)", [(label, row, n) for label, n in areas.items()])
            index.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?)", [(row, *box) for box in boxes])
    return problems


def _check_all(entries: list[Entry], workers: int, depth: Depth) -> Iterator[list[_Checked] | str]:
    workers, check = min(workers, len(entries) // IMAGES_PER_WORKER), partial(_check, depth=depth)
    if workers <= 1:
        yield from map(check, entries)
        return
    with multiprocessing.get_context("spawn").Pool(workers, allow_large_images, [Image.MAX_IMAGE_PIXELS]) as pool:
        yield from pool.imap(check, entries, chunksize=64)


def _check(entry: Entry, depth: Depth) -> list[_Checked] | str:
    try:
        if any(unicodedata.category(letter) == "Cs" for letter in str(entry.image)):
            raise WfilError(
                f"The name {str(entry.image)!a} is not UTF-8. Rename it, or unpack its archive with the right encoding."
            )
        pages = pages_of(entry.image)
        for page in pages:
            page.check(depth)
        stack, boxes = _drawn(entry, pages)
    except WfilError as error:
        if may_pass(error):  # The file is not at fault, and must not be skipped.
            raise
        return str(error)
    return [
        _Checked(page, zlib.compress(labels.data, 1), label_areas(labels, boxes), boxes)
        for page, labels in zip(pages, stack, strict=True)
    ]


def _drawn(entry: Entry, pages: list[Page]) -> Drawing:
    """With labels [pages, H, W]."""
    if len({page.size for page in pages}) > 1:
        raise WfilError(f"{entry.image} has pages of different sizes. Save each page as a file of its own.")
    drawn = entry.draw(pages[0].size)
    labels, boxes = drawn if isinstance(drawn, Drawing) else Drawing(drawn)
    stack = np.ascontiguousarray(labels).reshape(-1, *pages[0].size)
    if len(stack) != len(pages):
        raise WfilError(
            f"{entry.image} has {len(pages)} pages, but {entry.label_file or 'nothing'} labels {len(stack)}. "
            "Give a TIFF mask with a page for each, or save each page as a file of its own."
        )
    return Drawing(stack, boxes)


def _hash(text: str) -> int:
    return int(hashlib.sha256(text.encode(errors="replace")).hexdigest(), 16)


def _splits(entries: list[Entry], seed: int) -> list[str]:
    if any(entry.split == "val" for entry in entries):
        return [entry.split or "train" for entry in entries]
    photos = sorted(
        {photo_name(e.image) for e in entries if e.split != "test"}, key=lambda photo: _hash(f"{seed} {photo}")
    )
    held_out = set(photos[1::HELD_OUT_EVERY])
    return ["test" if e.split == "test" else "val" if photo_name(e.image) in held_out else "train" for e in entries]


def _describe(index: sqlite3.Connection, source: Source, skipped: list[str], depth: Depth) -> None:
    counts = dict(index.execute("SELECT split, count(*) FROM images GROUP BY split"))
    copies = index.execute(
        "UPDATE images SET split = 'copy' "
        "WHERE split = 'train' AND fingerprint IN (SELECT fingerprint FROM images WHERE split = 'val')"
    ).rowcount
    # Copies among the training images must not straddle the tuning split either.
    index.execute("UPDATE images SET tuning = 1 WHERE fingerprint IN (SELECT fingerprint FROM images WHERE tuning)")
    notes = list(dict.fromkeys(source.notes))
    if not index.execute("SELECT 1 FROM areas WHERE label NOT IN (?, ?)", (BACKGROUND, IGNORE)).fetchone():
        notes.append("All masks are empty.")
    if copies:
        notes.append(f"{copies} training images are copies of validation images, so experiments do not train on them.")
    about = {
        "format": source.format,
        "classes": source.classes.names,
        "colours": source.colours,
        "own_split": any(entry.split == "val" for entry in source.entries),
        "sample": bool(source.whole_size) and (counts.get("train"), counts.get("val")) != source.whole_size,
        "notes": notes,
        "meanings": list(dict.fromkeys(source.meanings)),
        "depth": asdict(depth),
        "skipped": skipped,
    }
    index.execute("INSERT INTO about VALUES (?)", (json.dumps(about),))
