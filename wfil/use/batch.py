"""Predicting many files: a mask and an overlay for each, and one table of areas."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfil.data.images import read_image
from wfil.data.listing import OUTPUT_MARKER, mark_as_output
from wfil.data.readers.voc import colour
from wfil.data.source import IGNORE
from wfil.errors import WfilError
from wfil.evaluation.pictures import encoded, indexed_mask, overlay
from wfil.files import write_bytes, write_csv
from wfil.model.parallel import side_by_side
from wfil.model.predict import MAX_IMAGES_AT_ONCE, Predictor
from wfil.progress import track
from wfil.use.data import image_files

TABLES = ("areas.csv", "classes.csv")


def predict_files(predictor: Predictor, images: Sequence[Path], folder: Path, min_confidence: float = 0) -> list[str]:
    """Returns a message for each file that could not be read. The others are all done."""
    files = image_files(images)
    home = Path(os.path.commonpath([file.parent for file in files]))
    outputs = _outputs(files, home, folder)
    _prepare(folder, {path for pair in outputs for path in pair} | {folder / name for name in (*TABLES, OUTPUT_MARKER)})
    classes = dict(enumerate(predictor.model.classes)) | ({IGNORE: "unlabelled"} if min_confidence else {})

    def predict(file: Path, paths: tuple[Path, Path]) -> list[dict[str, Any]] | str:
        try:
            image = read_image(file)
        except WfilError as error:
            return str(error)
        labels = predictor.labels(image, min_confidence)
        mask, name = indexed_mask(labels), file.relative_to(home).as_posix()
        write_bytes(paths[0], encoded(mask, "PNG"), durable=False)
        write_bytes(paths[1], encoded(overlay(image, labels, predictor.model.classes), "JPEG"), durable=False)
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
    write_csv(folder / "areas.csv", ("image", "class", "pixels", "percent"), areas)
    legend = (
        {"value": label, "class": name, "colour": f"#{bytes(colour(label)).hex()}"} for label, name in classes.items()
    )
    write_csv(folder / "classes.csv", ("value", "class", "colour"), legend)
    return [result for result in results if isinstance(result, str)]


def _outputs(files: list[Path], home: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Outputs mirror the inputs' folders. Where two inputs differ only in suffix, all keep theirs."""
    names = [file.relative_to(home) for file in files]
    if max(Counter(str(name.with_suffix("")).lower() for name in names).values()) == 1:
        names = [name.with_suffix("") for name in names]
    return [(folder / "masks" / f"{name}.png", folder / "overlays" / f"{name}.jpg") for name in names]


def _prepare(folder: Path, planned: set[Path]) -> None:
    """Only an earlier prediction of the same images is replaced. Other files would be lost, or would pass for new."""
    found = {path for path in folder.rglob("[!.]*") if not path.is_dir()}
    if folder.is_file() or found - planned or (found and not (folder / OUTPUT_MARKER).exists()):
        raise WfilError(f"{folder} already holds other files. Give a new or empty folder.")
    for path in found:
        path.unlink()
    mark_as_output(folder)
