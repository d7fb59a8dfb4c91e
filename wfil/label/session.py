"""Everything that the page can ask for, apart from HTTP."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw

from wfil.data.colours import Colours, as_hex, colours_for
from wfil.data.depth import Depth
from wfil.data.images import Page, pages_of
from wfil.data.mask_files import read_mask
from wfil.data.source import BACKGROUND, IGNORE
from wfil.errors import WfilError
from wfil.evaluation.pictures import OPACITY, indexed_mask, opacity_of, shrunk
from wfil.files import digest
from wfil.label.fine import FineFits
from wfil.label.folder import PAGE_MARK, Folder
from wfil.label.labels import Labels

if TYPE_CHECKING:
    from wfil.label.guesses import Guesses

IMAGE_SIDE, PAINT_SIDE, PREDICTION_SIDE, THUMBNAIL_SIDE = 4096, 2048, 1024, 240
BACKGROUND_PAINT = (235, 238, 245)
FULLY_LABELLED = 0.9  # Beyond this share, the labels show as outlines, since paint would hide the image.


class Session:
    def __init__(
        self, folder: Path, labels: Path, model: Path | None, encoder: str | None, depth: Depth, device: str = "auto"
    ) -> None:
        self.folder, self._encoder, self._device, self._old = Folder(folder), encoder, device, None
        if model:
            from wfil.api import load

            self._old = load(model, device=device)
            depth = self._old._segmenter.depth.overridden(depth.value_range, depth.bands)
        self._depth, self.labels = self.folder.measured(depth), Labels(labels)
        self._known = self._old.classes if self._old else ["background"]
        names = list(dict.fromkeys([*self.labels.classes, *self._known]))
        self.labels.name_classes(names, self._old._segmenter.colours if self._old else {}, [])

        self.image = lru_cache(4)(lambda key: self._page(key).image(self._depth))
        self._small = lru_cache(512)(lambda key: shrunk(self.image(key), THUMBNAIL_SIDE))
        self._loading = threading.Lock()
        self._loaded: Guesses | None = None
        # The page shows every class, so background means none of them.
        options = [f"--model={model}", "--fully-labelled"] if model else [f"--encoder={encoder}"] if encoder else []
        options += [f"--device={device}", f"--bands={','.join(map(str, self._depth.bands))}"]
        options += ["--value-range", *map(repr, self._depth.value_range)] if self._depth.value_range else []
        self.fine = FineFits(self.labels, options, self._prepare_fine_fit)

    def close(self) -> None:
        self.fine.close()
        self.labels.close()

    def guesses(self) -> Guesses:
        """Loading torch and the encoder takes seconds, in which the user can already paint."""
        with self._loading:
            if not self._loaded:
                from wfil.api import DEFAULT_ENCODER
                from wfil.label.guesses import Guesses

                self._loaded = Guesses(
                    self.labels, self.image, self._old, self._encoder or DEFAULT_ENCODER, self._device
                )
            return self._loaded

    def _prepare_fine_fit(self, folder: Path) -> Callable[[Path], None] | None:
        guesses, classes = self.guesses(), list(self.labels.classes)
        quick = guesses.quick()
        if not quick or not (self._old or (quick.knows_background and len(quick.labels) > 1)):
            return None
        self.write_lesson(folder)
        return lambda path: guesses.use_fine(path, classes, quick)

    def write_lesson(self, folder: Path) -> None:
        """The dataset for a fine fit."""
        self.labels.copy_to(folder)
        for mask in folder.glob("masks/*.png"):
            Image.fromarray(self.guesses().completed(mask.stem, read_mask(mask).codes)).save(mask, compress_level=1)

    def _page(self, key: str) -> Page:
        """A labelled image is shown as it was when it was labelled."""
        copy = self.labels.images.get(key)
        return pages_of(copy)[0] if copy else self.folder.page(key)

    def state(self) -> dict[str, Any]:
        with self.labels.lock:
            names, colours = self.labels.classes, self._colours()
            classes = [
                {"name": name, "colour": as_hex(colours[label]), "fixed": name in self._known}
                for label, name in enumerate(names)
            ]
            labelled = sorted({key.partition(PAGE_MARK)[0] for key in self.labels.changed_at})
        about = {name: getattr(self.fine, name) for name in ("busy", "finished", "failure", "saving", "saved")}
        state = {"classes": classes, "labelled": labelled, "version": self.labels.version, "fine": about}
        return state | {"knows_background": bool(self._loaded and self._loaded.knows_background)}

    def about(self) -> dict[str, Any]:
        images = [{"key": key, "name": self.folder.name(file)} for key, file in self.folder.files.items()]
        about = {"folder": str(self.folder.root), "labels": str(self.labels.root), "images": images}
        return about | {"identity": digest(str(self.labels.root.resolve()))}

    def _colours(self) -> Colours:
        return colours_for(self.labels.classes, self.labels.colours) | {BACKGROUND: BACKGROUND_PAINT}

    def name_class(self, name: str, label: int | None, key: str) -> None:
        """A new class, or a new name for that of `label`."""
        images = []
        with suppress(WfilError):  # A damaged image is no reason to refuse a name.
            images.append(self._small(key))
        with self.labels.lock:
            names = list(self.labels.classes)
            if label is None:
                names.append(name)
            elif label >= len(names) or names[label] in self._known:
                raise WfilError("That class came with the model. Rename it with `wfil edit`.")
            else:
                names[label] = name
            self.labels.name_classes(names, {}, images)

    def stroke(self, edit: str, key: str, label: int, radius: float, points: Sequence[tuple[float, float]]) -> None:
        """In the image's own pixels. The label IGNORE erases."""
        if label != IGNORE and label >= len(self.labels.classes):
            raise WfilError("There is no such class. Load the page again.")

        def painted(labels: np.ndarray) -> np.ndarray:
            pen, path = ImageDraw.Draw(canvas := Image.fromarray(labels).copy()), [(int(x), int(y)) for x, y in points]
            pen.line(path, label, 2 * int(radius) + 1)
            pen.point(path, label)
            for centre in path:
                pen.circle(centre, int(radius), label)
            return np.asarray(canvas)

        self.labels.edit(edit, key, self._page(key), self._depth, painted)

    def accept(self, edit: str, key: str) -> None:
        """The prediction becomes the label of every pixel that has none."""
        page = self._page(key)
        predicted, _ = self.guesses().labels(key, page.size)
        self.labels.edit(edit, key, page, self._depth, lambda labels: np.where(labels == IGNORE, predicted, labels))

    def undo(self, edit: str, key: str) -> None:
        self.labels.undo(edit, key, self._page(key), self._depth)

    def _own(self, key: str, size: tuple[int, int], side: int) -> np.ndarray:
        """The painted labels, at most `side` pixels long."""
        return np.asarray(shrunk(Image.fromarray(self.labels.mask(key, size)), side, Image.Resampling.NEAREST))

    def paint(self, key: str) -> Image.Image:
        own = self._own(key, self.image(key).size[::-1], PAINT_SIDE)
        layer = indexed_mask(own, self._colours())
        is_full = np.mean(own != IGNORE) > FULLY_LABELLED
        layer.info["transparency"] = bytes([0 if is_full else 215] * IGNORE + [0])
        return layer

    def prediction(self, key: str, side: int = PREDICTION_SIDE, ask_fine: bool = False) -> tuple[Image.Image, float]:
        """A layer to lay over the image, and how much a label would help there. What is painted overrules it."""
        own = self._own(key, self._page(key).size, side)
        scale = side / max(own.shape)  # Small images are enlarged, so that outlines stay thin.
        size = (max(round(own.shape[0] * scale), 1), max(round(own.shape[1] * scale), 1))
        own = np.asarray(Image.fromarray(own).resize(size[::-1], Image.Resampling.NEAREST))
        labels, doubt = self.guesses().labels(key, size, ask_fine)
        labels = np.where(own == IGNORE, labels, own)
        return _outlined(labels, self._colours()), doubt

    def thumbnail(self, key: str, predict: bool) -> tuple[Image.Image, float]:
        small = self._small(key)
        if not predict:
            return small, 0
        layer, doubt = self.prediction(key, THUMBNAIL_SIDE)
        picture = small.resize(layer.size)
        picture.paste(tints := layer.convert("RGBA"), mask=tints)
        return picture, doubt


def _outlined(labels: np.ndarray, colours: Colours) -> Image.Image:
    """With a palette, which a PNG encodes several times faster. Entries from 128 on are the outlines."""
    present = [label for label, count in enumerate(Image.fromarray(labels).histogram()) if count and label][:127]
    places = Image.fromarray(labels).point([present.index(n) + 1 if n in present else 0 for n in range(256)])
    is_outline = np.asarray(opacity_of(labels, present)) == 255
    own = {place + shift: colours[label] for place, label in enumerate(present, 1) for shift in (0, 128)}
    layer = indexed_mask(np.asarray(places) | is_outline.view(np.uint8) << 7, own | {0: (0, 0, 0)})
    layer.info["transparency"] = bytes([0] + [OPACITY] * 127)
    return layer
