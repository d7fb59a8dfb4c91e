"""Predicting many files: their masks in some format, and tables of what was found."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from PIL import Image

from wfil.data.calibration import PixelSize, calibration_of
from wfil.data.colours import colours_for
from wfil.data.depth import Depth
from wfil.data.examples import Example
from wfil.data.folder import Naming
from wfil.data.images import Page, measured_on, pages_of
from wfil.data.large import LargeImage
from wfil.data.ledger import Ledger
from wfil.data.objects import objects_in
from wfil.data.source import IGNORE
from wfil.data.writers import FORMATS
from wfil.errors import WfilError
from wfil.evaluation.measurements import TABLES, area_rows, object_row, table_bytes
from wfil.evaluation.outputs import Masks, Predicted, Source, ToolDataset
from wfil.model.doubt import doubt
from wfil.model.fitting import fitted, require_scale
from wfil.model.parallel import MAX_PIXELS_AT_ONCE, side_by_side
from wfil.model.predict import Predictor
from wfil.progress import log, track
from wfil.settings import Scale

Rows = dict[str, list[dict[str, Any]]]
"""By table."""


@dataclass(frozen=True)
class Choices:
    depth: Depth
    scale: Scale
    min_confidence: float
    format: str
    pixel: PixelSize | None
    """In place of each image's own."""
    is_a_shard: bool = False
    """Other images are predicted elsewhere, so nothing may be measured on these alone."""


def predict_files(
    predictor: Predictor, files: Sequence[Path], naming: Naming, folder: Path, choices: Choices
) -> list[str]:
    """Returns a message for each file that could not be read. The others are all done."""
    if choices.format not in ("masks", *FORMATS):
        raise WfilError(f"The format is '{choices.format}'. Choose from masks, {', '.join(FORMATS)}.")
    require_scale(predictor.model, choices.scale)
    sources, failures = _sources(files, naming, by_windows=choices.format == "masks")
    depth = measured_on([page for source in sources for page in source.pages], choices.depth)
    if choices.is_a_shard and depth != choices.depth:
        raise WfilError(
            f"{naming.home} has images of more than 8 bits, and the model has no range for them. Give value_range: the "
            f"values of black and white. These files suggest {list(depth.value_range or ())}."
        )
    writer = _Writer(predictor, sources, folder, replace(choices, depth=depth))
    for words in depth.in_words():
        log.info(words)

    largest = max((math.prod(page.size) for source in sources for page in source.pages), default=1)
    at_once = min(len(sources), int(MAX_PIXELS_AT_ONCE / largest))
    # Only this thread reports progress, which one huge image needs for its tiles.
    work = side_by_side(writer.predict, sources, at_once) if at_once > 1 else map(writer.predict, sources)
    results = list(track(work, "Predicting", len(sources)))
    for words, names in writer.decided.items():
        log.info(f"{len(names)} images, such as {min(names)}, are {words}. If that is wrong, give --scale.")
    writer.finish([result for result in results if isinstance(result, dict)])
    return failures + [result for result in results if isinstance(result, str)]


class _Writer:
    def __init__(self, predictor: Predictor, sources: Sequence[Source], folder: Path, choices: Choices) -> None:
        """Clears an earlier prediction of the same images from the folder, or refuses it."""
        self._predictor, self._choices, self._ledger, model = predictor, choices, Ledger(folder), predictor.model
        self._classes = dict(enumerate(model.classes)) | ({IGNORE: "unlabelled"} if choices.min_confidence else {})
        legend = (self._classes, colours_for(model.classes, model.colours))
        self._output = (
            Masks(*legend) if choices.format == "masks" else ToolDataset(choices.format, *legend, choices.depth)
        )
        planned = {folder / path: source.pages[0].path for source in sources for path in self._output.paths(source)}
        self._ledger.clear(planned | dict.fromkeys(folder / name for name in (*TABLES, *self._output.documents)))
        self.decided: dict[str, list[str]] = defaultdict(list)
        """The images whose scale the evidence chose, by that choice."""

    def predict(self, source: Source) -> Rows | str:
        """Or why the file could not be read."""
        rows: Rows = defaultdict(list)
        for page, calibration in zip(source.pages, source.calibrations, strict=True):
            with ExitStack() as stack:
                try:
                    image = stack.enter_context(page.opened(self._choices.depth))
                    if isinstance(image, LargeImage):
                        image.overview()  # Reads every pixel, so that damage shows before the long work.
                except WfilError as error:
                    return str(error)
                example, pixel = Example.unlabelled(cast(Image.Image, image)), self._choices.pixel or calibration.pixel
                for table, own in self._page(source, page, example, pixel).items():
                    rows[table] += [{"image": page.named(source.name), **row} for row in own]
        return rows

    def _page(self, source: Source, page: Page, example: Example, pixel: PixelSize) -> Rows:
        if (seen_as := fitted(self._predictor, example, self._choices.scale)).by_evidence:
            self.decided[seen_as.in_words()].append(page.named(source.name))
        labels, confidence = self._predictor.with_confidence(
            example, self._choices.min_confidence, seen_as.working_size
        )
        objects = list(objects_in(labels))
        for path, content in self._output.for_page(source, Predicted(page, example.image(), labels, objects)).items():
            self._ledger.write(self._ledger.folder / path, content, page.path, page.content)
        return {
            "areas.csv": [{"scale": seen_as.scale, **row} for row in area_rows(labels, objects, self._classes, pixel)],
            "objects.csv": [
                {"object": number, "class": self._classes[found.box.label], **object_row(found, confidence, pixel)}
                for number, found in enumerate((each for each in objects if each.box.label != IGNORE), 1)
            ],
            "to_label.csv": [{"doubt": round(doubt(confidence), 4)}],
        }

    def finish(self, results: Sequence[Rows]) -> None:
        tables = {table: table_bytes(table, [row for result in results for row in result[table]]) for table in TABLES}
        for name, content in (tables | self._output.for_folder()).items():
            self._ledger.write(self._ledger.folder / name, content)


def _sources(files: Sequence[Path], naming: Naming, by_windows: bool) -> tuple[list[Source], list[str]]:
    """With a message for each file that cannot be opened."""
    sources, failures = [], []
    for file in track(files, "Opening images"):
        name = file.relative_to(naming.home)
        stem = name if naming.keeps_suffix else name.with_suffix("")
        try:
            pages = pages_of(file, by_windows)
            sources.append(Source(name.as_posix(), stem.as_posix(), pages, list(map(calibration_of, pages))))
        except WfilError as error:
            failures.append(str(error))
    return sources, failures
