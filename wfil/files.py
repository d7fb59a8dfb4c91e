"""Reading users' text files, and writing files that are either whole or absent."""

import csv
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from wfil.errors import WfilError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise WfilError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text


def read_lines(path: Path) -> list[str]:
    """The stripped lines, without blank ones and comments. A comment's # stands apart, since '#8 bar' is a name."""
    lines = (line.strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and line.split()[0].strip("#")]


def read_json(path: Path, **options: Any) -> Any:
    if not (text := read_text(path)) or text.isspace():
        raise WfilError(f"{path} is empty. Export it again, or remove it.")
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise WfilError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from None


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """`as_text` keeps every value as it was typed, so that `no` and `007` stay names."""
    try:
        return yaml.load(read_text(path), yaml.BaseLoader if as_text else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise WfilError(f"{path} is not valid YAML. Correct this: {error}") from None


def require_new(path: Path) -> None:
    if path.exists():
        raise WfilError(f"{path} exists, and wfil does not overwrite it. Choose another name, or move it away.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which becomes `path` only if the block succeeds."""
    temporary = path.with_name(f".{uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise WfilError(
            f"Could not write {path}: {error.strerror or error}. Make room or fix the permissions, then run again."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def filling(folder: Path, resume: bool = False) -> Iterator[Path]:
    """Yields a folder that becomes `folder` if the block succeeds. `resume` keeps what an earlier try put there."""
    partial = folder.with_name(f"{folder.name}.partial")
    if partial.exists() and not resume:
        shutil.rmtree(partial)
    partial.mkdir(parents=True, exist_ok=True)
    yield partial
    if folder.exists():
        shutil.rmtree(folder)
    partial.rename(folder)


def write_bytes(path: Path, content: bytes, durable: bool = True) -> None:
    """`durable` waits for the disk, so that a power cut cannot leave an empty file under the final name."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1).encode())


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.DictWriter(text := StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _as_text(value) for column, value in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    write_bytes(path, csv_bytes(columns, rows))


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def from_cell(cell: str) -> str:
    """The text that `csv_bytes` was given."""
    return cell[1:] if cell == _as_text(cell[1:]) else cell
