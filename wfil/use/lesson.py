"""Teaching a model from a user's folder, with wfil-plus and nothing but the model and that folder."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from wfil.data.dataset import Dataset
from wfil.data.images import read_image
from wfil.data.source import MAX_CLASSES
from wfil.errors import WfilError
from wfil.model.compute import Compute
from wfil.model.plus import PlusHead, StackedHead
from wfil.model.predict import Predictor
from wfil.model.prototypes import PrototypeHead
from wfil.model.regions import joined, spread
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.tiles import Tile, tiles
from wfil.progress import log, track
from wfil.training.plus.bank import BANK_SIZE, CENTRE_IMAGES, MAX_IMAGES
from wfil.training.plus.examples import Example, Reader, View
from wfil.training.plus.teach import teach
from wfil.use.encoded import EncodedTiles
from wfil.use.evaluate import named_iou, relabelling

MIN_TO_HOLD_OUT = 3  # Examples of a class.
HELD_OUT_FOLDS = 5
MAX_HELD_OUT_TILES = 100  # Scoring should not take much longer than learning.


def taught_classes(known: Sequence[str], dataset: Dataset, only: Sequence[str]) -> list[str]:
    """The new classes that the examples show. If there is none, the examples are more of the known classes."""
    labels = [dataset.label(name) for name in only] or range(1, len(dataset.classes))
    shown = [dataset.classes[label] for label in dict.fromkeys(labels) if dataset.areas(label, "all")]
    if absent := [dataset.classes[label] for label in labels if dataset.classes[label] not in shown]:
        message = f"No mask in {dataset.root} shows {', '.join(absent)}."
        if only or not shown:
            raise WfilError(f"{message} Label at least one image for each class.")
        log.warning(f"{message} They are left out; to teach them, label at least one image for each.")
    if not shown:
        raise WfilError(f"All masks in {dataset.root} are empty. Label at least one object.")
    if len({*known[1:], *shown}) > MAX_CLASSES:
        raise WfilError(f"A model holds at most {MAX_CLASSES} classes. Teach fewer, or start a second model.")
    return shown if only else [name for name in shown if name not in known] or shown


def give_lesson(
    old: Segmenter, dataset: Dataset, taught: list[str], fully_labelled: bool, unlabelled: Sequence[Path]
) -> tuple[Segmenter, dict[str, float | None]]:
    """A new model, and each taught class's IoU on examples that were held out in turn."""
    model = copy.deepcopy(old, {id(old.encoder): old.encoder})  # The encoder stays frozen, so the two share it.
    compute, rows = Compute.choose(), dataset.rows("all")
    head = model.head = _teachable_head(model)
    classes = model.classes = list(dict.fromkeys([*old.classes, *taught]))
    predictor = Predictor(model, compute)
    reader = Reader(predictor.model, compute)
    labels, table = [classes.index(name) for name in taught], relabelling(dataset.classes, classes)

    encoded = EncodedTiles(predictor, dataset)
    if not head.centre.any():
        first = islice((tile for row in rows for tile in encoded.of(row)), CENTRE_IMAGES)
        head.centre = reader.find_centre(reader.features(tile.inputs) for tile in track(first, "Finding the centre"))
    # People label the class that they care about, so background may well hide the others.
    believed = [] if fully_labelled else [label for label in range(1, len(old.classes)) if label not in labels]
    examples = [
        reader.example(_views(reader, encoded.of(row), table[dataset.labels(row)]), believed)
        for row in track(rows, "Reading examples")
    ]
    if unlabelled:
        _add_to_bank(head, reader, unlabelled)

    held_out = _held_out_iou(head, encoded, examples, labels)
    teach(head, examples, len(classes), labels)
    counts = {
        name: sum(label in example.shown for example in examples) for name, label in zip(taught, labels, strict=True)
    }
    model.lessons = [*model.lessons, Lesson("wfil-plus", counts)]
    return model, {name: held_out.get(name) for name in taught}


def _teachable_head(model: Segmenter) -> PlusHead:
    if isinstance(model.head, PlusHead):
        return model.head
    assert isinstance(model.head, PrototypeHead)
    head = StackedHead(model.encoder.width, model.network, len(model.classes) - 1)
    head.below = model.head
    return head.eval()


def _views(reader: Reader, parts: Iterable[Tile], labels: np.ndarray) -> Iterator[View]:
    return ((reader.features(tile.inputs), tile.inputs.frame, labels[tile.area]) for tile in parts)


def _add_to_bank(head: PlusHead, reader: Reader, files: Sequence[Path]) -> None:
    parts = [head.bank.regions()]
    for place in track(spread(len(files), MAX_IMAGES), "Reading unlabelled images"):
        for tile in tiles(reader.working, read_image(files[place])):
            parts.append(reader.unlabelled_regions(reader.features(tile.inputs), tile.inputs.frame))
    head.bank.keep(joined(parts).compressed(BANK_SIZE))


def _held_out_iou(
    head: PlusHead, encoded: EncodedTiles, examples: list[Example], labels: list[int]
) -> dict[str, float]:
    """Cross-validation. Only the taught classes are scored, since the masks may leave the others out."""
    predictor, dataset = encoded.predictor, encoded.dataset
    classes, rows = predictor.model.classes, dataset.rows("all")
    having = {label: [n for n, example in enumerate(examples) if label in example.shown] for label in labels}
    having = {label: numbers for label, numbers in having.items() if len(numbers) >= MIN_TO_HOLD_OUT}
    if not having:
        return {}
    scored = ["background", *(classes[label] for label in having)]
    true_table, predicted_table = relabelling(dataset.classes, scored), relabelling(classes, scored)
    tiles_an_image = (predictor.model.working_size / predictor.model.network.image_size) ** 2
    budget = max(round(MAX_HELD_OUT_TILES / max(tiles_an_image, 4)), 1)
    chosen = sorted({examples_of[0] for examples_of in having.values()}.union(spread(len(examples), budget)))
    # Copies of one photo would vouch for each other, so they are held out together.
    photos = [dataset.photo(row) for row in rows]
    order = list(dict.fromkeys(photos[number] for number in chosen))

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for fold in track(range(min(HELD_OUT_FOLDS, len(order))), "Scoring held-out examples"):
            held = set(order[fold::HELD_OUT_FOLDS])
            if rest := [example for example, photo in zip(examples, photos, strict=True) if photo not in held]:
                trial = copy.deepcopy(head)
                teach(trial, rest, len(classes), labels)
                predictor.model.head = trial.to(predictor.compute.device)
                for row in (rows[number] for number in chosen if photos[number] in held):
                    predicted = predictor.stitched(encoded.of(row), dataset.size(row))
                    yield true_table[dataset.labels(row)], predicted_table[predicted]

    return named_iou(pairs(), scored)
