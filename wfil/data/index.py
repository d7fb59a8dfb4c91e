"""Checks every file of a source once, and writes the index that `Dataset` reads."""

import hashlib
import json
import multiprocessing
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from wfil.data.dataset import SCHEMA
from wfil.data.examples import label_areas, photo_name
from wfil.data.images import Size, allow_large_images, checked_size, fingerprint, image_bytes
from wfil.data.source import Entry, Source
from wfil.errors import WfilError, bullets, may_pass
from wfil.files import replacing
from wfil.progress import track

HELD_OUT_EVERY = 5  # One image in five is for tuning, and for validation where the data has no such split.
IMAGES_PER_WORKER = 1000


class _Checked(NamedTuple):
    size: Size
    fingerprint: str
    packed_labels: bytes
    areas: dict[int, int]


def write_index(
    source: Source, root: Path, path: Path, *, skip_bad: bool = False, split_seed: int = 0, workers: int = 1
) -> None:
    """Raises one error that lists all faulty files, unless `skip_bad` says to go on without them."""
    with replacing(path) as temporary:
        try:
            with closing(sqlite3.connect(temporary)) as index, index:
                index.executescript("PRAGMA journal_mode = OFF;" + SCHEMA)
                problems = source.problems + _insert_images(index, source, root, split_seed, workers)
                if problems and not skip_bad:
                    raise faults_error(root, problems)
                if not index.execute("SELECT count(*) FROM images").fetchone()[0]:
                    raise WfilError(f"{root} holds no usable labelled image.{bullets(problems)}")
                _describe(index, source, problems)
        except sqlite3.OperationalError as error:
            raise OSError(str(error)) from error


def faults_error(root: Path, problems: list[str]) -> WfilError:
    return WfilError(
        f"{root} has {len(problems)} faults:{bullets(problems, limit=100)}\n"
        "Correct them, or go on without those files: --skip-bad, or 'skip_bad: true' in config.yaml."
    )


def _insert_images(index: sqlite3.Connection, source: Source, root: Path, seed: int, workers: int) -> list[str]:
    splits = _splits(source.entries, seed)
    results = track(_check_all(source.entries, workers), "Checking images", len(source.entries))
    problems = []
    for row, (checked, entry, split) in enumerate(zip(results, source.entries, splits, strict=True)):
        if isinstance(checked, str):
            problems.append(checked)
            continue
        tuning = _hash(photo_name(entry.image)) % HELD_OUT_EVERY == 0
        name = entry.image.relative_to(root).as_posix()
        index.execute(
            "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?)",
            (row, name, split, tuning, *checked.size, checked.fingerprint),
        )
        index.execute("INSERT INTO labels VALUES (?, ?)", (row, checked.packed_labels))
        index.executemany("INSERT INTO areas VALUES (?, ?, ?)", [(label, row, n) for label, n in checked.areas.items()])
    return problems


def _check_all(entries: list[Entry], workers: int) -> Iterator[_Checked | str]:
    workers = min(workers, len(entries) // IMAGES_PER_WORKER)
    if workers <= 1:
        yield from map(_check, entries)
        return
    with multiprocessing.get_context("spawn").Pool(workers, allow_large_images, [Image.MAX_IMAGE_PIXELS]) as pool:
        yield from pool.imap(_check, entries, chunksize=64)


def _check(entry: Entry) -> _Checked | str:
    try:
        if any(unicodedata.category(letter) == "Cs" for letter in str(entry.image)):
            raise WfilError(
                f"The name {str(entry.image)!a} is not UTF-8. Rename it, or unpack its archive with the right encoding."
            )
        content = image_bytes(entry.image)
        size = checked_size(entry.image, content)
        labels = np.ascontiguousarray(entry.draw(size))
    except WfilError as error:
        if may_pass(error):  # The file is not at fault, and must not be skipped.
            raise
        return str(error)
    return _Checked(size, fingerprint(content), zlib.compress(labels.data, 1), label_areas(labels))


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


def _describe(index: sqlite3.Connection, source: Source, skipped: list[str]) -> None:
    counts = dict(index.execute("SELECT split, count(*) FROM images GROUP BY split"))
    copies = index.execute(
        "UPDATE images SET split = 'copy' "
        "WHERE split = 'train' AND fingerprint IN (SELECT fingerprint FROM images WHERE split = 'val')"
    ).rowcount
    # Copies among the training images must not straddle the tuning split either.
    index.execute("UPDATE images SET tuning = 1 WHERE fingerprint IN (SELECT fingerprint FROM images WHERE tuning)")
    notes = list(dict.fromkeys(source.notes))
    if copies:
        notes.append(f"{copies} training images are copies of validation images, so experiments do not train on them.")
    about = {
        "format": source.format,
        "classes": source.classes.names,
        "own_split": any(entry.split == "val" for entry in source.entries),
        "sample": bool(source.whole_size) and (counts.get("train"), counts.get("val")) != source.whole_size,
        "notes": notes,
        "skipped": skipped,
    }
    index.execute("INSERT INTO about VALUES (?)", (json.dumps(about),))
