"""A digest of what a reader finds in a folder. Files that it does not use, and files' times, have no part in it."""

import hashlib
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wfil.data.listing import walk
from wfil.data.readers import DATA_SUFFIXES, read_source
from wfil.errors import WfilError
from wfil.files import digest, write_bytes
from wfil.progress import track

SETTLED_NS = 2 * 10**9  # File systems with coarse clocks can hide a second edit within this time.


class Manifest(NamedTuple):
    content: str
    reader: str
    images: int
    has_faults: bool


def read_manifest(root: Path, names: Sequence[str], benchmark: str | None, memory: Path) -> Manifest:
    """Sizes and times, remembered in the folder `memory`, decide only what is read again."""
    memo, known = memory / f"{digest(str(root))}.json", dict[str, Any](files={})
    with suppress(OSError, ValueError):
        known = json.loads(memo.read_bytes())
    stamps = _stamps(root)
    code = [file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.rglob("[!.]*.py"))]
    state = digest([stamps, names, benchmark, code])
    if known.get("state") == state:
        return Manifest(*known["manifest"])

    source, prefix = read_source(root, names, benchmark), len(str(root)) + 1
    entries = [
        [entry.split, str(entry.image)[prefix:], str(entry.label_file or entry.image)[prefix:]]
        for entry in source.entries
    ]
    used = {name for _, *files in entries for name in files} | {str(file)[prefix:] for file in source.legends}
    files = _digests(root, {str(name): stamps.get(str(name)) for name in used}, known["files"])
    content = digest([source.classes.names, entries, {name: content for name, (_, content) in files.items()}])
    manifest = Manifest(content, source.reader, len(entries), bool(source.problems))
    trusted = all(stamps.values()) and used <= stamps.keys()  # Predictions may name images outside the folder.
    remembered = {"state": trusted and state, "manifest": manifest, "files": files}
    write_bytes(memo, json.dumps(remembered).encode(), durable=False)
    return manifest


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise WfilError(f"{path} cannot be read ({error.strerror}). Restore the file, or correct the path.") from None


def _stamps(root: Path) -> dict[str, str | None]:
    """None for a file that is too fresh for its time to be trusted."""
    stamps, settled, prefix = {}, time.time_ns() - SETTLED_NS, len(str(root)) + 1
    for entry in walk(root, DATA_SUFFIXES):
        status = entry.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        stamps[entry.path[prefix:]] = stamp if status.st_ctime_ns < settled else None
    return stamps


def _digests(root: Path, stamps: dict[str, str | None], known: dict[str, Any]) -> dict[str, Any]:
    """Each file's stamp and digest."""
    files = {name: known[name] for name, stamp in stamps.items() if stamp and known.get(name, [None])[0] == stamp}
    changed = [name for name in stamps if name not in files]
    with ThreadPoolExecutor(4) as pool:
        digests = track(pool.map(file_digest, (root / name for name in changed)), f"Reading {root}", len(changed))
        return files | {name: [stamps[name], content] for content, name in zip(digests, changed, strict=True)}
