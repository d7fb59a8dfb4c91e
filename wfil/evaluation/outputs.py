"""The files that `predict` writes for its images: masks and overlays, or a labelling tool's dataset."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import tifffile
from PIL import Image

from wfil.data.calibration import Calibration
from wfil.data.colours import Colours, legend_csv
from wfil.data.depth import Depth
from wfil.data.images import Page, encoded
from wfil.data.large import LargeImage
from wfil.data.objects import Object
from wfil.data.source import BACKGROUND, IGNORE
from wfil.data.writers.common import Annotated
from wfil.data.writers.copies import copy_of, suffix_of_copy
from wfil.evaluation.pictures import indexed_mask, overlay, palette

MASK_TILE = (512, 512)  # For pages that are read by windows.

Files = dict[str, bytes]
"""By their paths below the output folder."""


class Source(NamedTuple):
    """One image file."""

    name: str
    stem: str
    """What its outputs are called."""
    pages: list[Page]
    calibrations: list[Calibration]


class Predicted(NamedTuple):
    page: Page
    image: Image.Image | LargeImage
    labels: np.ndarray
    objects: list[Object]


class Masks:
    """`paths` must name all that the other methods write, so that nothing of the user's is overwritten."""

    documents: Sequence[str] = ["classes.csv"]

    def __init__(self, classes: Mapping[int, str], colours: Colours) -> None:
        self._classes, self._colours = classes, colours
        self._masks: dict[str, list[np.ndarray]] = {}

    def paths(self, source: Source) -> list[str]:
        is_tiff = source.pages[1:] or source.pages[0].by_windows or source.calibrations[0].geo_tags
        overlays = [f"overlays/{page.named(source.stem)}.jpg" for page in source.pages]
        return [f"masks/{source.stem}.{'tif' if is_tiff else 'png'}", *overlays]

    def for_page(self, source: Source, predicted: Predicted) -> Files:
        """The mask comes with a file's last page."""
        (mask, *overlays), names = self.paths(source), [name for n, name in self._classes.items() if n != IGNORE]
        shown = predicted.image.overview() if isinstance(predicted.image, LargeImage) else predicted.image
        picture = overlay(shown, predicted.labels, names, colours=self._colours)
        files = {overlays[source.pages.index(predicted.page)]: encoded(picture, "JPEG")}
        self._masks.setdefault(mask, []).append(predicted.labels)
        if predicted.page == source.pages[-1]:
            files[mask] = self._encoded(self._masks.pop(mask), mask, source)
        return files

    def for_folder(self) -> Files:
        return {"classes.csv": legend_csv(self._classes, self._colours)}

    def _encoded(self, pages: list[np.ndarray], name: str, source: Source) -> bytes:
        if name.endswith(".png"):
            return encoded(indexed_mask(pages[0], self._colours), "PNG")
        colours, tags = 257 * palette(self._colours).T.astype(np.uint16), source.calibrations[0].geo_tags
        tile = MASK_TILE if source.pages[0].by_windows else None
        with tifffile.TiffWriter(stream := BytesIO()) as file:
            for page in pages:
                file.write(page, colormap=colours, compression="zlib", tile=tile, extratags=tags, metadata=None)
        return stream.getvalue()


class ToolDataset:
    """It holds a copy of each image, since that is how the tools import a folder."""

    def __init__(self, format: str, classes: Mapping[int, str], colours: Colours, depth: Depth) -> None:
        self._writer, self._colours, self._depth = import_module(f"wfil.data.writers.{format}"), colours, depth
        # Every reader takes the name "void" for pixels without a label.
        self._classes = {n: "void" if n == IGNORE else name for n, name in classes.items() if n != BACKGROUND}
        self._images: dict[PurePosixPath, Any] = {}
        self.documents: Sequence[str] = [self._writer.DOCUMENT] if self._writer.DOCUMENT else []

    def _name(self, source: Source, page: Page) -> PurePosixPath:
        return PurePosixPath(page.named(source.stem) + suffix_of_copy(page, self._depth, for_tools=True))

    def paths(self, source: Source) -> list[str]:
        names = [self._name(source, page) for page in source.pages]
        paths = [*(self._writer.IMAGES / name for name in names), *map(self._writer.label_file, names)]
        return [str(path) for path in paths if path]

    def for_page(self, source: Source, predicted: Predicted) -> Files:
        name = self._name(source, predicted.page)
        files = {str(self._writer.IMAGES / name): copy_of(predicted.page, self._depth, for_tools=True)}
        own = self._writer.for_image(Annotated(name, predicted.page.size, predicted.objects), self._classes)
        if path := self._writer.label_file(name):
            return files | {str(path): own}
        self._images[name] = own
        return files

    def for_folder(self) -> Files:
        images = [self._images[name] for name in sorted(self._images)]
        return {path: self._writer.for_folder(images, self._classes, self._colours) for path in self.documents}
