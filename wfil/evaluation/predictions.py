"""Predicting many files: their masks in some format, and tables of what was found."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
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


@dataclass
class _Result:
    """Of one file."""

    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    failure: str = ""


@dataclass
class FolderPrediction:
    predictor: Predictor
    depth: Depth
    min_confidence: float
    scale: Scale
    pixel: PixelSize | None
    """In place of each image's own."""

    def write(self, images: Sequence[Path], folder: Path, format: str) -> list[str]:
        """Returns a message for each file that could not be read. The others are all done."""
        if format not in ("masks", *FORMATS):
            raise WfilError(f"The format is '{format}'. Choose from masks, {', '.join(FORMATS)}.")
        require_scale(model := self.predictor.model, self.scale)
        sources, failures = _sources(image_files(images))
        self.depth = measured_on([page for source in sources for page in source.pages], self.depth)
        self._classes = dict(enumerate(model.classes)) | ({IGNORE: "unlabelled"} if self.min_confidence else {})
        legend = (self._classes, colours_for(model.classes, model.colours))
        self._output = Masks(*legend) if format == "masks" else ToolDataset(format, *legend, self.depth)
        self._ledger, self._decided = Ledger(folder), defaultdict[str, list[str]](list)
        planned = {folder / path: source.pages[0].path for source in sources for path in self._output.paths(source)}
        self._ledger.clear(planned | dict.fromkeys(folder / name for name in (*TABLES, *self._output.documents)))
        for words in self.depth.in_words():
            log.info(words)

        at_once = min(len(sources), MAX_IMAGES_AT_ONCE)
        results = list(track(side_by_side(self._file, sources, at_once), "Predicting", len(sources)))
        for words, names in self._decided.items():
            log.info(f"{len(names)} images, such as {min(names)}, are {words}. If that is wrong, give --scale.")
        rows = {name: [row for result in results for row in result.rows[name]] for name in TABLES}
        rows["to_label.csv"].sort(key=lambda row: -row["doubt"])
        tables = {name: csv_bytes(columns, rows[name]) for name, columns in TABLES.items()}
        for name, content in (tables | self._output.for_folder()).items():
            self._ledger.write(folder / name, content)
        return failures + [result.failure for result in results if result.failure]

    def _file(self, source: Source) -> _Result:
        result = _Result()
        for page, calibration in zip(source.pages, source.calibrations, strict=True):
            try:
                image = page.image(self.depth)
            except WfilError as error:
                return _Result(failure=str(error))
            self._page(source, page, Example.unlabelled(image), self.pixel or calibration.pixel, result)
        return result

    def _page(self, source: Source, page: Page, example: Example, pixel: PixelSize, result: _Result) -> None:
        name = page.named(source.name)
        if (seen_as := fitted(self.predictor, example, self.scale)).by_evidence:
            self._decided[seen_as.in_words()].append(name)
        labels, confidence = self.predictor.with_confidence(example, self.min_confidence, seen_as.working_size)
        objects = list(objects_in(labels))
        for path, content in self._output.for_page(source, Predicted(page, example.image(), labels, objects)).items():
            self._ledger.write(self._ledger.folder / path, content, page.path, page.content)

        areas = area_rows(labels, objects, self._classes, pixel)
        result.rows["areas.csv"] += [{"image": name, "scale": seen_as.scale, **row} for row in areas]
        result.rows["objects.csv"] += [
            {"image": name, "object": n, "class": self._classes[each.box.label], **object_row(each, confidence, pixel)}
            for n, each in enumerate((each for each in objects if each.box.label != IGNORE), 1)
        ]
        result.rows["to_label.csv"].append({"image": name, "doubt": round(doubt(confidence), 4)})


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
