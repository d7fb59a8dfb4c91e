"""Which files under a folder count as data."""

import os
from collections.abc import Iterator
from pathlib import Path

from wfil.errors import WfilError

HEIF_SUFFIXES = (".heic", ".heif", ".hif")
READ_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".gif", ".jp2", ".j2k",
    ".pbm", ".pgm", ".ppm", ".pnm", ".tga", *HEIF_SUFFIXES,
)  # fmt: skip
# These are not read, but they are listed, so that none is passed over without a word.
OTHER_IMAGE_SUFFIXES = (
    ".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2", ".czi", ".dm3", ".dm4", ".lif", ".lsm",
    ".mrc", ".nd2", ".ndpi", ".svs", ".dcm", ".nii", ".nii.gz", ".nrrd", ".fits", ".exr", ".hdr", ".jxl", ".psd",
)  # fmt: skip
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
IMAGE_SUFFIXES = (*READ_SUFFIXES, *OTHER_IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
LABELS_FOLDER = "wfil-labels"  # Where `wfil label` keeps its dataset, inside the folder of images.
OUTPUT_MARKER = ".wfil-output"  # Keeps results that lie inside a dataset's folder from being read as data.


def walk(root: Path, suffixes: tuple[str, ...]) -> Iterator[os.DirEntry[str]]:
    """Such files in a fixed order. Links are followed; hidden files and wfil's own outputs are left out."""
    if not root.is_dir():
        raise WfilError(f"{root} is not a folder. Give the folder that holds the images and their labels.")
    return (entry for entry in _walk(str(root), frozenset()) if entry.name.lower().endswith(suffixes))


def _walk(folder: str, ancestors: frozenset[str]) -> Iterator[os.DirEntry[str]]:
    real = os.path.realpath(folder)
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    if real in ancestors or (ancestors and any(entry.name == OUTPUT_MARKER for entry in entries)):
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "config.yaml"):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, ancestors | {real})
        elif entry.is_file():
            yield entry


def list_files(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [Path(entry.path) for entry in walk(root, suffixes)]


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(READ_SUFFIXES + OTHER_IMAGE_SUFFIXES)


def mark_as_output(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARKER).touch()
