"""wfil-plus's base stage: a classifier for the base classes, and a bank of regions in place of their images."""

from torch import Tensor

from wfil.data.task import Task
from wfil.model.compute import Compute
from wfil.model.encoders import Encoder
from wfil.model.freeze import frozen_copy
from wfil.model.plus import PlusHead
from wfil.model.regions import joined, spread
from wfil.model.resample import Frame
from wfil.model.segmenter import Lesson, Segmenter
from wfil.progress import track
from wfil.recipes import Network
from wfil.training.feed import Cache, whole_image
from wfil.training.plus.examples import Reader
from wfil.training.plus.linear import fit_classifier

BANK_SIZE = 2000
MAX_IMAGES = 1500  # With the next, this bounds time and memory on a dataset of any size.
MIN_IMAGES_PER_CLASS = 25
CENTRE_IMAGES = 200
DECAY, BALANCE = 1e-3, 0.2


def fit_bank(
    encoder: Encoder, network: Network, task: Task, compute: Compute, cache: Cache | None = None, extra: bool = False
) -> Segmenter:
    """`extra` adds the training images that show no base class, without their labels."""
    head = PlusHead(encoder.width, network, len(task.base))
    model = Segmenter(network, encoder, head, task.classes(learnt=0)).eval()
    reader = Reader(frozen_copy(model, compute), compute)

    def view(row: int) -> tuple[Tensor, Frame]:
        inputs = whole_image(reader.working, task.dataset, row, cache)
        return reader.features(inputs), inputs.frame

    by_class = (_thinned(list(task.training_areas(label)), MIN_IMAGES_PER_CLASS) for label in task.base)
    rows = sorted(set(_thinned(task.base_rows, MAX_IMAGES)).union(*by_class))
    training = task.dataset.rows(task.training_part) if extra else []
    others = _thinned(sorted(set(training) - set(task.base_rows)), MAX_IMAGES)
    head.centre = reader.find_centre(view(row)[0] for row in _thinned(rows or others, CENTRE_IMAGES))

    labelled = (reader.regions(*view(row), task.base_labels(row)) for row in track(rows, "Base images"))
    regions = joined([head.bank.regions(), *labelled])
    if rows:
        head.base_classifier = fit_classifier(regions, len(model.classes), DECAY, BALANCE, iterations=40)
        reader.head.base_classifier = head.base_classifier.to(compute.device)
    unlabelled = (reader.unlabelled_regions(*view(row)) for row in track(others, "Unlabelled images"))
    head.bank.keep(joined([regions, *unlabelled]).compressed(BANK_SIZE))
    model.lessons = [Lesson("base", task.base_image_counts())]
    return model


def _thinned(rows: list[int], limit: int) -> list[int]:
    return [rows[place] for place in spread(len(rows), limit)]
