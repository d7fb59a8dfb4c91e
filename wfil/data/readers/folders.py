"""Plain folders: `images/a.jpg` with `masks/a.png`, or `a.jpg` beside `a_mask.png` as Roboflow writes them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from wfil.data.listing import is_image
from wfil.data.readers.masks import Legend, add_pairs, by_key, matched, parse_legend, read_legend, settle_legend
from wfil.data.source import Source, split_of
from wfil.errors import WfilError
from wfil.files import read_text

SUFFIXES = (".txt", ".csv")
IMAGE_FOLDERS = {"images", "image", "imgs", "img"}
MASK_FOLDERS = {"masks", "mask", "labels", "annotations"}
NAME_FILES = ("classes.txt", "labelmap.txt", "_classes.csv")


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    def is_mask(file: Path) -> bool:
        folders = {part.lower() for part in file.relative_to(root).parent.parts}
        return bool(folders & MASK_FOLDERS) or file.stem.lower().endswith("_mask")

    def key(file: Path) -> str:
        parts = file.relative_to(root).with_suffix("").parts
        kept = [part for part in parts[:-1] if part.lower() not in IMAGE_FOLDERS | MASK_FOLDERS]
        return "/".join([*kept, re.sub("(?i)_mask$", "", parts[-1])])

    pictures = list(filter(is_image, files))
    if not any(map(is_mask, pictures)):
        return None
    name_files = {file.parent: file for file in files if file.name.lower() in NAME_FILES}
    roboflow = any(file.suffix.lower() == ".csv" for file in name_files.values())
    source = Source("Roboflow PNG masks" if roboflow else "image and mask folders")
    images = by_key((file for file in pictures if not is_mask(file)), key, source)
    masks = by_key(filter(is_mask, pictures), key, source)

    # Each mask follows the nearest list of names above it, since splits may number their classes differently.
    groups: dict[Path | None, list[str]] = {}
    for name in matched(images, masks, source):
        nearest = next((name_files[folder] for folder in masks[name].parents if folder in name_files), None)
        groups.setdefault(None if names else nearest, []).append(name)
    for name_file, group in groups.items():
        source.legends += [name_file] if name_file else []
        legend = _read_legend(name_file) if name_file else parse_legend(names)
        legend = settle_legend(legend, [masks[name] for name in group], root, source)
        add_pairs(source, [(images[name], masks[name], split_of(images[name], root)) for name in group], legend)
    return source


def _read_legend(path: Path) -> Legend:
    if path.suffix.lower() != ".csv":
        return read_legend(path)
    lines = read_text(path).splitlines(keepends=True)
    header = next((row for row, line in enumerate(lines) if re.search("(?i)pixel.?value", line)), None)
    separator = header is not None and re.search("[,;\t|]", lines[header])
    if header is None or not separator:
        raise WfilError(f"{path} lacks the header 'Pixel Value, Class'. Restore it.")
    rows = csv.reader(lines[header:], delimiter=separator[0], skipinitialspace=True)
    columns = [re.sub("[^a-z]", "", cell.lower()) for cell in next(rows)]
    legend = {}
    for row in rows:
        cells = {column: cell.strip() for column, cell in zip(columns, row, strict=False)}
        value = cells.get("pixelvalue", "").removesuffix(".0")
        if not any(cells.values()) or value.startswith("# "):
            continue
        if not value.isdecimal() or not cells.get("class"):
            raise WfilError(f"{path} has the row {row}. Each row should be a pixel value and a class, as in '1, rust'.")
        legend[int(value)] = cells["class"]
    if not legend:
        raise WfilError(f"{path} names no class. Add a row for each, as in '1, rust'.")
    return legend
