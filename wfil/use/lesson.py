"""Teaching a model from a user's folder, with wfil-plus and nothing but the model and that folder."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from wfil.data.dataset import Dataset
from wfil.data.images import read_image
from wfil.data.source import MAX_CLASSES
from wfil.errors import WfilError
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.plus import PlusHead, StackedHead
from wfil.model.predict import Predictor
from wfil.model.prototypes import PrototypeHead
from wfil.model.regions import joined, spread
from wfil.model.resample import Frame
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.tiles import tiles
from wfil.progress import log, track
from wfil.training.plus.bank import BANK_SIZE, CENTRE_IMAGES, MAX_IMAGES
from wfil.training.plus.examples import Example, Reader
from wfil.training.plus.teach import teach
from wfil.use.evaluate import named_iou, relabelling

View = tuple[Tensor, Frame, np.ndarray]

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
    model, compute, rows = copy.deepcopy(old), Compute.choose(), dataset.rows("all")
    head = model.head = _teachable_head(model)
    reader = Reader(frozen_copy(model, compute), compute)
    classes = list(dict.fromkeys([*old.classes, *taught]))
    labels, table = [classes.index(name) for name in taught], relabelling(dataset.classes, classes)

    images: Iterator[Iterable[View]] = (
        _views(reader, dataset.image(row), table[dataset.labels(row)]) for row in track(rows, "Reading examples")
    )
    first: list[list[View]] = []
    if not head.centre.any():
        # The first views set the centre. They are kept until they are used, so the encoder sees nothing twice.
        while sum(map(len, first)) < CENTRE_IMAGES and (views := list(next(images, []))):
            first.append(views)
        head.centre = reader.find_centre(features for views in first for features, _, _ in views)
    # People label the class that they care about, so background may well hide the others.
    believed = [] if fully_labelled else [label for label in range(1, len(old.classes)) if label not in labels]
    examples = [reader.example(views, believed) for views in chain(first, images)]
    if unlabelled:
        _add_to_bank(head, reader, unlabelled)

    model.classes = classes
    held_out = _held_out_iou(Predictor(model, compute), head, dataset, examples, labels)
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


def _views(reader: Reader, image: Image.Image, labels: np.ndarray) -> Iterator[View]:
    return (
        (reader.features(tile.inputs), tile.inputs.frame, labels[tile.area]) for tile in tiles(reader.working, image)
    )


def _add_to_bank(head: PlusHead, reader: Reader, files: Sequence[Path]) -> None:
    parts = [head.bank.regions()]
    for place in track(spread(len(files), MAX_IMAGES), "Reading unlabelled images"):
        for tile in tiles(reader.working, read_image(files[place])):
            parts.append(reader.unlabelled_regions(reader.features(tile.inputs), tile.inputs.frame))
    head.bank.keep(joined(parts).compressed(BANK_SIZE))


def _held_out_iou(
    predictor: Predictor, head: PlusHead, dataset: Dataset, examples: list[Example], labels: list[int]
) -> dict[str, float]:
    """Cross-validation. Only the taught classes are scored, since the masks may leave the others out."""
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
                    yield true_table[dataset.labels(row)], predicted_table[predictor.labels(dataset.image(row))]

    return named_iou(pairs(), scored)
