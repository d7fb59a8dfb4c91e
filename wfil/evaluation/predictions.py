"""Predicting many files: a mask and an overlay for each, and one table of areas."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wfil.data.depth import Depth
from wfil.data.examples import Example, label_areas
from wfil.data.folder import image_files
from wfil.data.images import Page, measured_on, pages_of
from wfil.data.ledger import Ledger
from wfil.data.readers.voc import colour
from wfil.data.source import IGNORE
from wfil.errors import WfilError
from wfil.evaluation.pictures import encoded, encoded_masks, overlay
from wfil.files import csv_bytes
from wfil.model.fitting import Scale, fitted, require_scale
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.progress import log, track

MAX_IMAGES_AT_ONCE = 4  # Users' images can take a gigabyte each.
AREA_COLUMNS = ("image", "class", "pixels", "percent", "scale")
TABLES = ("areas.csv", "classes.csv")


class _Job(NamedTuple):
    name: str
    pages: list[Page]
    mask: Path
    overlays: list[Path]


def predict_files(
    predictor: Predictor, images: Sequence[Path], folder: Path, depth: Depth, min_confidence: float, scale: Scale
) -> list[str]:
    """Returns a message for each file that could not be read. The others are all done."""
    require_scale(predictor.model, scale)
    jobs, failures = _jobs(image_files(images), folder)
    planned = {path: job.pages[0].path for job in jobs for path in (job.mask, *job.overlays)}
    ledger = Ledger(folder)
    ledger.clear(planned | dict.fromkeys(folder / name for name in TABLES))
    depth = measured_on([page for job in jobs for page in job.pages], depth)
    for words in depth.in_words():
        log.info(words)
    classes = dict(enumerate(predictor.model.classes)) | ({IGNORE: "unlabelled"} if min_confidence else {})
    decided: dict[str, list[str]] = defaultdict(list)

    def predict(job: _Job) -> list[dict[str, Any]] | str:
        masks, areas = [], []
        for page, path in zip(job.pages, job.overlays, strict=True):
            try:
                image = page.image(depth)
            except WfilError as error:
                return str(error)
            example = Example.unlabelled(image)
            if (seen_as := fitted(predictor, example, scale)).by_evidence:
                decided[seen_as.in_words()].append(page.named(job.name))
            masks.append(labels := predictor.labels(example, min_confidence, seen_as.working_size))
            picture = overlay(image, labels, predictor.model.classes)
            ledger.write(path, encoded(picture, "JPEG"), page.path, page.content)
            for label, count in label_areas(labels).items():
                area = (classes[label], count, round(100 * count / labels.size, 3), seen_as.scale)
                areas.append(dict(zip(AREA_COLUMNS, (page.named(job.name), *area), strict=True)))
        ledger.write(job.mask, encoded_masks(masks), page.path, page.content)
        return areas

    results = list(track(side_by_side(predict, jobs, min(len(jobs), MAX_IMAGES_AT_ONCE)), "Predicting", len(jobs)))
    for words, names in decided.items():
        log.info(f"{len(names)} images, such as {min(names)}, are {words}. If that is wrong, give --scale.")
    areas = (row for result in results if isinstance(result, list) for row in result)
    ledger.write(folder / "areas.csv", csv_bytes(AREA_COLUMNS, areas))
    legend = (
        {"value": label, "class": name, "colour": f"#{bytes(colour(label)).hex()}"} for label, name in classes.items()
    )
    ledger.write(folder / "classes.csv", csv_bytes(("value", "class", "colour"), legend))
    return failures + [result for result in results if isinstance(result, str)]


def _jobs(files: list[Path], folder: Path) -> tuple[list[_Job], list[str]]:
    """With a message for each file that cannot be opened.

    Outputs mirror the inputs' folders. Where two inputs differ only in suffix, all keep theirs.
    """
    home = Path(os.path.commonpath([file.parent for file in files]))
    pages, failures = {}, []
    for file in track(files, "Opening images"):
        try:
            pages[file.relative_to(home)] = pages_of(file)
        except WfilError as error:
            failures.append(str(error))
    clash = max(Counter(str(name.with_suffix("")).lower() for name in pages).values(), default=1) > 1
    jobs = []
    for name, found in pages.items():
        stem = name if clash else name.with_suffix("")
        mask = folder / "masks" / f"{stem}.{'tif' if found[1:] else 'png'}"
        overlays = [folder / "overlays" / f"{page.named(stem)}.jpg" for page in found]
        jobs.append(_Job(name.as_posix(), found, mask, overlays))
    return jobs, failures
