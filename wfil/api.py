"""The Python interface. The command line is a thin layer over it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from wfil.data.examples import Example, Examples, showing
from wfil.data.folder import image_files, opened
from wfil.data.lesson import lesson_for
from wfil.data.memory import Picture, as_image, read_pairs
from wfil.errors import WfilError
from wfil.evaluation.predictions import predict_files
from wfil.evaluation.score import Scores, score
from wfil.files import require_new
from wfil.learners import interface
from wfil.learners.registry import DEFAULT_METHOD, find_method
from wfil.model.cache import Encoded
from wfil.model.compute import Compute
from wfil.model.encoders import create_encoder
from wfil.model.predict import Predictor
from wfil.model.scale import MAX_WORKING_SIZE, choose_working_size
from wfil.model.segmenter import Segmenter
from wfil.model.store import save_model
from wfil.progress import Progress, log, reporting
from wfil.settings import Network
from wfil.training.run import MIN_TO_HOLD_OUT, Run

DEFAULT_ENCODER = "vit_small_patch14_reg4_dinov2.lvd142m"
NETWORK_SIZE = 448

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
Labelled = PathLike | Iterable[tuple[Picture, Picture]]
"""A labelled folder, or pairs of an image and a mask."""


class LessonOptions(TypedDict, total=False):
    classes: Sequence[str]
    """What the masks' values mean. A folder may say that itself."""
    only: Sequence[str]
    """Teach just these classes."""
    fully_labelled: bool
    """The masks also label every class that the model knows."""
    unlabelled: Picture | Sequence[Picture]
    """More images, or folders of them, in which to look for the new classes."""
    skip_bad: bool
    """Go on without a folder's faulty files."""
    method: str
    encoded: Encoded
    """Keeps encoded images from one lesson to the next."""
    progress: Progress | None


class Model:
    """A segmentation model. It never changes: `learn` gives a new one. Several threads may use it at once."""

    def __init__(self, segmenter: Segmenter, held_out: dict[str, float | None] | None = None) -> None:
        self._segmenter = segmenter
        self.held_out = held_out or {}
        """After `learn`: each taught class's IoU on held-out examples, or None if it has fewer than three."""

    @property
    def classes(self) -> list[str]:
        """The name of each value in a predicted mask."""
        return list(self._segmenter.classes)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._segmenter, Compute.choose())

    def learn(self, examples: Labelled, **options: Unpack[LessonOptions]) -> "Model":
        """A new model that also knows the classes of `examples`. `LessonOptions` lists the options."""
        with _lesson(self.classes, examples, options) as lesson:
            return _taught(self._segmenter, lesson, options)

    def predict(self, image: Picture, *, min_confidence: float = 0) -> np.ndarray:
        """Labels [height, width], as places in `classes`. Pixels less certain than `min_confidence` are 255."""
        return self._predictor.labels(Example.unlabelled(as_image(image)), _share(min_confidence))

    def probabilities(self, image: Picture) -> np.ndarray:
        """[classes, height, width], which sum to 1 at each pixel."""
        return self._predictor.probabilities(Example.unlabelled(as_image(image)))

    def evaluate(
        self, data: Labelled, *, classes: Sequence[str] = (), skip_bad: bool = False, progress: Progress | None = None
    ) -> dict[str, float]:
        """Each class's IoU in percent: on a folder's validation split if it has one, and otherwise on all images."""
        with reporting(progress), _labelled(data, classes, skip_bad, scoring=True) as (where, examples):
            if not set(self.classes[1:]) & set(examples.classes):
                raise WfilError(
                    f"The classes of {where} are {', '.join(examples.classes[1:])}, but the model knows "
                    f"{', '.join(self.classes[1:])}. Classes are matched by name, so rename the data's."
                )
            return score(self._predictor, examples).iou()

    def save(self, path: PathLike) -> None:
        """Writes one self-contained file. It refuses to overwrite."""
        require_new(Path(path))
        save_model(self._segmenter, Path(path))


def load(path: PathLike) -> Model:
    return Model(interface.load_model(Path(path)))


def learn(
    examples: Labelled,
    *,
    encoder: str = DEFAULT_ENCODER,
    working_size: int | None = None,
    **options: Unpack[LessonOptions],
) -> Model:
    """A first model, from a pretrained encoder and `examples`. `LessonOptions` lists the other options.

    working_size: the long side at which it sees images. The default follows from the objects' sizes.
    """
    if working_size is not None and not 28 <= working_size <= MAX_WORKING_SIZE:
        raise WfilError(f"The working size is {working_size}. Choose one from 28 to {MAX_WORKING_SIZE}.")
    with _lesson(["background"], examples, options) as lesson:
        working_size = working_size or choose_working_size(lesson, NETWORK_SIZE)
        network = Network(encoder=encoder, decoder="light", image_size=min(working_size, NETWORK_SIZE))
        blank = interface.blank_model(network, create_encoder(encoder, pretrained=True))
        blank.working_size = working_size
        return _taught(blank, lesson, options)


def predict(
    model: Model | PathLike,
    images: Paths,
    output: PathLike,
    *,
    min_confidence: float = 0,
    progress: Progress | None = None,
) -> list[str]:
    """Writes masks, overlays and a table of areas for files and folders. Returns a message for each unreadable file."""
    predictor = (model if isinstance(model, Model) else load(model))._predictor
    paths = [Path(images)] if isinstance(images, str | os.PathLike) else [Path(path) for path in images]
    with reporting(progress):
        return predict_files(predictor, paths, Path(output), _share(min_confidence))


@contextmanager
def _labelled(
    data: Labelled, classes: Sequence[str], skip_bad: bool, scoring: bool = False
) -> Iterator[tuple[str, Examples]]:
    """With what to call them in messages."""
    if not isinstance(data, str | os.PathLike):
        yield "the examples", Examples(*read_pairs(data, _names(classes)))
        return
    with opened(Path(data), _names(classes), skip_bad) as dataset:
        for note in dataset.notes:
            log.info(note)
        for problem in dataset.skipped:
            log.warning(f"Skipped: {problem}")
        part = "validation" if scoring and dataset.own_split else "all"
        yield str(data), Examples(dataset.classes, list(dataset.examples(part).values()))


@contextmanager
def _lesson(known: list[str], data: Labelled, options: LessonOptions) -> Iterator[Examples]:
    """Finds every fault before the encoder runs."""
    if unknown := options.keys() - LessonOptions.__annotations__.keys():
        raise TypeError(f"learn() got an unexpected keyword argument '{min(unknown)}'")
    find_method(options.get("method", DEFAULT_METHOD))
    classes, skip_bad = options.get("classes", ()), options.get("skip_bad", False)
    with reporting(options.get("progress")), _labelled(data, classes, skip_bad) as (where, given):
        only, fully_labelled = _names(options.get("only", ())), options.get("fully_labelled", False)
        yield lesson_for(known, given, where, only, fully_labelled, _unlabelled(options.get("unlabelled", ())))


def _taught(model: Segmenter, lesson: Examples, options: LessonOptions) -> Model:
    # Only the taught classes are scored, since the masks may leave the others out.
    enough = [label for label in lesson.taught if len(showing(lesson.labelled, label)) >= MIN_TO_HOLD_OUT]
    scores = Scores(["background", *(lesson.classes[label] for label in enough)], lesson.classes, lesson.classes)

    def held_out(example: Example, predicted: np.ndarray) -> None:
        scores.add(example, scores.compare(example, predicted))

    compute = Compute.choose()
    run = Run(compute, cache=options.get("encoded", Encoded()).cache_for(model, compute), held_out=held_out)
    update = interface.learn(model, lesson, options.get("method", DEFAULT_METHOD), run=run)
    return Model(update.applied_to(model), {name: scores.iou().get(name) for name in lesson.counts()})


def _unlabelled(images: Picture | Sequence[Picture]) -> list[Example]:
    images = images if isinstance(images, list | tuple) else [images]  # type: ignore[list-item]
    paths = [Path(image) for image in images if isinstance(image, str | os.PathLike)]
    in_memory = [as_image(image) for image in images if not isinstance(image, str | os.PathLike)]
    return [*map(Example.unlabelled, image_files(paths) if paths else []), *map(Example.unlabelled, in_memory)]


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _share(confidence: float) -> float:
    if not 0 <= confidence <= 1:
        raise WfilError(f"min_confidence is {confidence}. Choose one from 0 to 1.")
    return confidence
