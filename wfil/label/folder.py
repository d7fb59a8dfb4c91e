"""The user's images. They go by keys, so no path ever comes from a request, and they are only ever read."""

import re
from pathlib import Path

from wfil.data.depth import Depth
from wfil.data.examples import spread
from wfil.data.images import Page, measured_on, pages_of
from wfil.data.listing import READ_SUFFIXES, list_files
from wfil.errors import WfilError
from wfil.files import digest
from wfil.progress import log

MEASURED_FILES = 8
PAGE_MARK = "+"  # In a key, before the number of any page but the first.
KEY = re.compile(r"[\w-]*-[0-9a-f]{10}(\+\d+)?")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self.files = root.resolve(), {}
        found = list_files(self.root, READ_SUFFIXES)
        for file in (file for file in found if file.resolve().is_relative_to(self.root)):
            readable = re.sub(r"[^\w-]", "_", file.stem)[:50]
            self.files[f"{readable}-{digest(self.name(file))[:10]}"] = file
        if links := len(found) - len(self.files):
            log.warning(f"{links} images are links to files outside {root}, and are left out. Copy them there instead.")
        if not self.files:
            raise WfilError(f"Found no images in {root}. Give a folder of files such as JPEG, PNG or TIFF.")

    def name(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def pages(self, key: str) -> list[Page]:
        """Of the file that this key belongs to."""
        file = self.files.get(key.partition(PAGE_MARK)[0])
        if not file or not file.resolve().is_relative_to(self.root):
            raise WfilError("The folder has no such image. Load the page again.")
        return pages_of(file)

    def page(self, key: str) -> Page:
        first, pages = key.partition(PAGE_MARK)[0], self.pages(key)
        by_key = {f"{first}{PAGE_MARK}{page.number}" if page.number > 1 else first: page for page in pages}
        if key not in by_key:
            raise WfilError("The image has no such page. Load the page again.")
        return by_key[key]

    def measured(self, depth: Depth) -> Depth:
        """With one value range for the whole folder."""
        keys, pages = list(self.files), []
        for place in spread(len(keys), MEASURED_FILES):
            try:
                pages += self.pages(keys[place])
            except WfilError as error:
                log.warning(error)
        return measured_on(pages, depth)
