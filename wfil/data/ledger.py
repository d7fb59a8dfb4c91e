"""What wfil wrote into an output folder, and from which images. Only such files may ever be replaced."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wfil.data.images import file_fingerprint, fingerprint
from wfil.data.listing import OUTPUT_MARKER, mark_as_output
from wfil.errors import WfilError, bullets
from wfil.files import write_bytes


class Line(NamedTuple):
    fingerprint: str
    image_fingerprint: str
    image: str = ""
    """Its path from the folder."""

    def was_made_from(self, image: Path) -> bool:
        return image.is_file() and file_fingerprint(image) == self.image_fingerprint


class Ledger:
    """One line for each file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / OUTPUT_MARKER
        self._lock = threading.Lock()

    def clear(self, planned: Mapping[Path, Path | None] | None) -> None:
        """Removes an earlier prediction of the same images, or else nothing. `planned` gives each output's image.

        Without it, any images will do: the workflow's store still holds what was made from them.
        """
        if self.folder.is_file():
            raise WfilError(f"{self.folder} is a file. Give a new or empty folder.")
        found = sorted(path for path in self.folder.rglob("[!.]*") if not path.is_dir())
        written = self.lines()
        if kept := [f"{path} {reason}" for path in found if (reason := self._reason_to_keep(path, planned, written))]:
            raise WfilError(
                f"{self.folder} already holds other files, which wfil could not make again:{bullets(kept, limit=5)}\n"
                "Move those away, or give a new or empty folder."
            )
        for path in found:
            path.unlink()
        mark_as_output(self.folder)
        write_bytes(self._path, b"")

    def write(self, path: Path, content: bytes, image: Path | None = None, image_fingerprint: str = "") -> None:
        """The line comes first, so that an interrupted run leaves no file unaccounted for."""
        origin = ""
        with suppress(ValueError):  # On Windows, no path leads from one drive to another.
            origin = os.path.relpath(image, self.folder.resolve()) if image else ""
        line = json.dumps([path.relative_to(self.folder).as_posix(), fingerprint(content), image_fingerprint, origin])
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
        write_bytes(path, content, durable=False)

    def lines(self) -> dict[Path, Line]:
        written = {}
        with suppress(FileNotFoundError, ValueError):  # A power cut may leave half a line at the end.
            for line in self._path.read_text(encoding="utf-8").splitlines():
                name, *fields = json.loads(line)
                written[self.folder / name] = Line(*fields)
        return written

    @staticmethod
    def _reason_to_keep(path: Path, planned: Mapping[Path, Path | None] | None, written: dict[Path, Line]) -> str:
        if path not in written:
            return "is not on record as wfil's"
        if fingerprint(path.read_bytes()) != written[path].fingerprint:
            return "was edited"
        if planned is None:
            return ""
        if path not in planned:
            return "belongs to an image that is not among these"
        if (image := planned[path]) and not written[path].was_made_from(image):
            return f"was made from another image than {image}"
        return ""
