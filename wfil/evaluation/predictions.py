"""Predicting many files: their masks in some format, and tables of what was found."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wfil.data.calibration import PixelSize, calibration_of
from wfil.data.colours import colours_for
from wfil.data.depth import Depth
from wfil.data.examples import Example
from wfil.data.folder import image_files
from wfil.data.images import Page, measured_on, pages_of
from wfil.data.ledger import Ledger
from wfil.data.objects import objects_in
from wfil.data.source import IGNORE
from wfil.data.writers import FORMATS
from wfil.errors import WfilError
from wfil.evaluation.measurements import AREA_COLUMNS, OBJECT_COLUMNS, area_rows, object_row
from wfil.evaluation.outputs import Masks, Predicted, Source, ToolDataset
from wfil.files import csv_bytes
from wfil.model.doubt import doubt
from wfil.model.fitting import Scale, fitted, require_scale
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.progress import log, track

MAX_IMAGES_AT_ONCE = 4  # Users' images can take a gigabyte each.
TABLES = {"areas.csv": AREA_COLUMNS, "objects.csv": OBJECT_COLUMNS, "to_label.csv": ("image", "doubt")}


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


def predict_files(predictor: Predictor, images: Sequence[Path], folder: Path, choices: Choices) -> list[str]:
    """Returns a message for each file that could not be read. The others are all done."""
    if choices.format not in ("masks", *FORMATS):
        raise WfilError(f"The format is '{choices.format}'. Choose from masks, {', '.join(FORMATS)}.")
    require_scale(predictor.model, choices.scale)
    sources, failures = _sources(image_files(images))
    depth = measured_on([page for source in sources for page in source.pages], choices.depth)
    writer = _Writer(predictor, sources, folder, replace(choices, depth=depth))
    for words in depth.in_words():
        log.info(words)

    at_once = min(len(sources), MAX_IMAGES_AT_ONCE)
    results = list(track(side_by_side(writer.predict, sources, at_once), "Predicting", len(sources)))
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
            try:
                example = Example.unlabelled(page.image(self._choices.depth))
            except WfilError as error:
                return str(error)
            for table, own in self._page(source, page, example, self._choices.pixel or calibration.pixel).items():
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
        rows = {table: [row for result in results for row in result[table]] for table in TABLES}
        rows["to_label.csv"].sort(key=lambda row: -row["doubt"])
        tables = {table: csv_bytes(columns, rows[table]) for table, columns in TABLES.items()}
        for name, content in (tables | self._output.for_folder()).items():
            self._ledger.write(self._ledger.folder / name, content)


def _sources(files: list[Path]) -> tuple[list[Source], list[str]]:
    """With a message for each file that cannot be opened.

    Outputs mirror the inputs' folders. Where two inputs differ only in suffix, all keep theirs.
    """
    home = Path(os.path.commonpath([file.parent for file in files]))
    opened, failures = {}, []
    for file in track(files, "Opening images"):
        try:
            pages = pages_of(file)
            opened[file.relative_to(home)] = (pages, list(map(calibration_of, pages)))
        except WfilError as error:
            failures.append(str(error))
    clash = max(Counter(str(name.with_suffix("")).lower() for name in opened).values(), default=1) > 1
    stems = (name if clash else name.with_suffix("") for name in opened)
    pairs = zip(opened.items(), stems, strict=True)
    return [Source(name.as_posix(), stem.as_posix(), *found) for (name, found), stem in pairs], failures
