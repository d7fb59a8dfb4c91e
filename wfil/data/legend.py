"""What a user's list of classes says about the values of masks."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wfil.data.mask_files import COLOUR, packed
from wfil.data.source import IGNORE, Source, reserved
from wfil.errors import WfilError
from wfil.files import from_cell, read_lines, read_text

# Where a folder has several of these, the first counts.
NAME_FILES = ("classes.txt", "labelmap.txt", "_classes.csv", "classes.csv", "class_names.txt", "labels.txt")
COLOUR_LINE = re.compile(r"(.+?)\s*:\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:.*)?")
VALUE_LINE = re.compile(r"(?P<name>.+?)\s*:\s*(?P<low>\d+)(?P<span>-(?P<high>\d*))?")
NUMBERED_LINE = re.compile(r"(?P<value>\d+)(?P<separator>\s*[:,;=\t]\s*| +)(?P<name>.+)")


@dataclass
class Legend:
    names: dict[int, str] = field(default_factory=dict)
    """By code."""
    spans: dict[range, str] = field(default_factory=dict)
    stated: bool = False
    """The list says where its values begin, so nothing rests on the places of its lines."""
    origin: str = "the list of classes"
    """What messages call it."""


def parse_legend(lines: Sequence[str], origin: str = "the list of classes") -> Legend:
    """Each line names the next value, from 0. `rust:7`, `cell:1-40` and `rust:200,30,30` name their own."""
    lines = _with_values_last([str(line) for line in lines])
    if lines[:1] == ["__ignore__"]:  # LabelMe's list begins at -1.
        lines = lines[1:]
    legend, value = Legend(origin=origin), 0
    for place, line in enumerate(lines):
        name, codes = line, [value]
        if match := COLOUR_LINE.fullmatch(line):
            name, codes = match[1], [value, int(packed(np.array(match.groups()[1:4], int)))]
        elif match := VALUE_LINE.fullmatch(line):
            name, value = match["name"], int(match["low"])
            codes, legend.stated = [value], legend.stated or place == 0 or bool(match["span"])
            if match["span"]:
                span = range(value, int(match["high"] or COLOUR - 1) + 1)
                legend.spans[span], value = name, span.stop - 1
        for code in codes:
            _add(legend, code, name)
        value += 1
    return legend


def _with_values_last(lines: list[str]) -> list[str]:
    """A list such as `0 background`, `1 crack` states its values, but `10 mm`, `20 mm` holds plain names."""
    numbered = [match for line in lines if not COLOUR_LINE.fullmatch(line) and (match := NUMBERED_LINE.fullmatch(line))]
    if not lines or len(numbered) < len(lines):
        return lines
    first = int(numbered[0]["value"])
    counts_up = first <= 1 and [int(match["value"]) for match in numbered] == list(range(first, first + len(lines)))
    differ = len({match["name"] for match in numbered}) == len(lines)
    if (counts_up and differ) or first == 0 or all(match["separator"].strip(" ") for match in numbered):
        return [f"{match['name']}:{match['value']}" for match in numbered]
    return lines


def _add(legend: Legend, code: int, name: str) -> None:
    if (other := legend.names.setdefault(code, name)) != name:
        raise WfilError(f"In {legend.origin}, '{other}' and '{name}' have the same value or colour. Correct one.")


def read_legend(path: Path) -> Legend:
    legend = _read_table(path) if path.suffix.lower() == ".csv" else _read_list(path)
    if not legend.names:
        raise WfilError(f"{path} names no class. Write one on each line, or delete the file.")
    return legend


def _read_list(path: Path) -> Legend:
    lines = read_lines(path)
    if len(lines) == 1 and reserved(lines[0].split(",")[0]) is not None:  # As it would be typed after --classes.
        lines = [name.strip() for name in lines[0].split(",")]
    # Every line takes a value, so a stray one would shift all that follow.
    coloured = any(map(COLOUR_LINE.fullmatch, lines)) or path.name.lower() == "labelmap.txt"
    if coloured:
        lines = [line for line in lines if not line.startswith("#") or COLOUR_LINE.fullmatch(line)]
    if stray := [line for line in lines if coloured and re.search("[,;\t`]", line) and not COLOUR_LINE.fullmatch(line)]:
        raise WfilError(f"{path} has the line '{stray[0]}'. Write a name and its colour, as in 'rust:200,30,30'.")
    return parse_legend(lines, str(path))


def _read_table(path: Path) -> Legend:
    """Roboflow's has the header 'Pixel Value, Class', and that of wfil's predictions 'value,class,colour'."""
    lines = read_text(path).splitlines(keepends=True)
    header = next((row for row, line in enumerate(lines) if re.search("(?i)value.*class|class.*value", line)), None)
    separator = header is not None and re.search("[,;\t|]", lines[header])
    if header is None or not separator:
        raise WfilError(f"{path} lacks the header 'Value, Class'. Add it, and a row for each class, as in '1, rust'.")
    rows = csv.reader(lines[header:], delimiter=separator[0], skipinitialspace=True)
    columns = [re.sub("[^a-z]|pixel", "", cell.lower()) for cell in next(rows)]
    legend = Legend(stated=True, origin=str(path))
    for row in rows:
        cells = {column: cell.strip() for column, cell in zip(columns, row, strict=False)}
        value, name = cells.get("value", "").removesuffix(".0"), from_cell(cells.get("class", ""))
        if not any(cells.values()) or value.startswith("# "):
            continue
        if not value.isdecimal() or not name:
            raise WfilError(f"{path} has the row {row}. Each row should be a pixel value and a class, as in '1, rust'.")
        _add(legend, int(value), "void" if (int(value), name) == (IGNORE, "unlabelled") else name)
        if re.fullmatch("#[0-9a-fA-F]{6}", colour := cells.get("colour", "")):
            _add(legend, COLOUR | int(colour[1:], 16), legend.names[int(value)])
    return legend


def name_files(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """By folder, the one that counts first."""
    found: dict[Path, list[Path]] = {}
    lists = (file for file in files if file.name.lower() in NAME_FILES)
    for file in sorted(lists, key=lambda file: NAME_FILES.index(file.name.lower())):
        found.setdefault(file.parent, []).append(file)
    return found


def nearest_lists(file: Path, by_folder: dict[Path, list[Path]]) -> tuple[Path, ...]:
    return next((tuple(by_folder[folder]) for folder in file.parents if folder in by_folder), ())


def chosen_legend(names: Sequence[str], lists: Sequence[Path], source: Source) -> Legend:
    """What the user passed, or else what the first of a folder's `lists` says."""
    if names or not lists:
        return parse_legend(names)
    source.legends.append(lists[0])
    if lists[1:]:
        source.notes.append(f"The names come from {lists[0].name}, and not from {lists[1].name} beside it.")
    return read_legend(lists[0])
