"""Predicting many files: a mask and an overlay for each, and one table of areas."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfil.data.examples import Example
from wfil.data.folder import image_files
from wfil.data.images import fingerprint, image_bytes, read_image
from wfil.data.ledger import Ledger
from wfil.data.readers.voc import colour
from wfil.data.source import IGNORE
from wfil.errors import WfilError
from wfil.evaluation.pictures import encoded, indexed_mask, overlay
from wfil.files import csv_bytes
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.progress import track

MAX_IMAGES_AT_ONCE = 4  # Users' images can take a gigabyte each.
TABLES = ("areas.csv", "classes.csv")


def predict_files(predictor: Predictor, images: Sequence[Path], folder: Path, min_confidence: float = 0) -> list[str]:
    """Returns a message for each file that could not be read. The others are all done."""
    files = image_files(images)
    home = Path(os.path.commonpath([file.parent for file in files]))
    outputs = _outputs(files, home, folder)
    ledger, planned = Ledger(folder), {path: file for file, pair in zip(files, outputs, strict=True) for path in pair}
    ledger.clear(planned | dict.fromkeys(folder / name for name in TABLES))
    classes = dict(enumerate(predictor.model.classes)) | ({IGNORE: "unlabelled"} if min_confidence else {})

    def predict(file: Path, paths: tuple[Path, Path]) -> list[dict[str, Any]] | str:
        try:
            content = image_bytes(file)
            image = read_image(file, content)
        except WfilError as error:
            return str(error)
        labels = predictor.labels(Example.unlabelled(image), min_confidence)
        mask, name = indexed_mask(labels), file.relative_to(home).as_posix()
        made_from = fingerprint(content)
        ledger.write(paths[0], encoded(mask, "PNG"), made_from)
        ledger.write(paths[1], encoded(overlay(image, labels, predictor.model.classes), "JPEG"), made_from)
        return [
            {"image": name, "class": classes[label], "pixels": count, "percent": round(100 * count / labels.size, 3)}
            for label, count in enumerate(mask.histogram())
            if count
        ]

    done = side_by_side(
        lambda job: predict(*job), zip(files, outputs, strict=True), min(len(files), MAX_IMAGES_AT_ONCE)
    )
    results = list(track(done, "Predicting", len(files)))
    areas = (row for result in results if isinstance(result, list) for row in result)
    ledger.write(folder / "areas.csv", csv_bytes(("image", "class", "pixels", "percent"), areas))
    legend = (
        {"value": label, "class": name, "colour": f"#{bytes(colour(label)).hex()}"} for label, name in classes.items()
    )
    ledger.write(folder / "classes.csv", csv_bytes(("value", "class", "colour"), legend))
    return [result for result in results if isinstance(result, str)]


def _outputs(files: list[Path], home: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Outputs mirror the inputs' folders. Where two inputs differ only in suffix, all keep theirs."""
    names = [file.relative_to(home) for file in files]
    if max(Counter(str(name.with_suffix("")).lower() for name in names).values()) == 1:
        names = [name.with_suffix("") for name in names]
    return [(folder / "masks" / f"{name}.png", folder / "overlays" / f"{name}.jpg") for name in names]
