"""The Python interface. The command line is a thin layer over it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, TypedDict, Unpack

import numpy as np

from wfil.data.calibration import PixelSize
from wfil.data.colours import as_hex, colours_for
from wfil.data.depth import Depth
from wfil.data.examples import Example, Examples, thinned
from wfil.data.folder import Naming, image_files, opened
from wfil.data.images import measured_on, pages_of
from wfil.data.lesson import lesson_for, renamed
from wfil.data.memory import Labels, Picture, as_images, read_pairs
from wfil.errors import WfilError
from wfil.evaluation.honest import HeldOut, score_unseen
from wfil.evaluation.notebook import Prediction, model_html
from wfil.evaluation.score import Scores
from wfil.files import require_new
from wfil.learners import interface
from wfil.learners.registry import DEFAULT_METHOD, find_method
from wfil.model.cache import Encoded
from wfil.model.compute import Compute
from wfil.model.edit import edited
from wfil.model.encoders import create_encoder
from wfil.model.fitting import fitted
from wfil.model.predict import Predictor
from wfil.model.scale import MAX_WORKING_SIZE, choose_working_size
from wfil.model.segmenter import Segmenter
from wfil.model.store import save_model
from wfil.progress import Progress, log, reporting
from wfil.settings import Network, Precision, Scale
from wfil.training.run import Run

DEFAULT_ENCODER = "vit_small_patch14_reg4_dinov2.lvd142m"
NETWORK_SIZE = 448

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
Labelled = PathLike | Iterable[tuple[Picture, Labels]]
"""A labelled folder, or pairs of an image and its mask or its list of boxes."""


class ImageOptions(TypedDict, total=False):
    bands: Sequence[int] | None
    """One to three, counted from 1. The default is the model's."""
    value_range: Sequence[float] | None
    """The values that are black and white, in images of more than 8 bits. The default is the model's, or measured."""


class ViewOptions(ImageOptions, total=False):
    scale: Scale
    """What an image unlike the examples in size has in common with them: the "scene", or the size of its "pixels"."""


class DataOptions(ImageOptions, total=False):
    classes: Sequence[str]
    """What the masks' values mean. A folder may say that itself."""
    rename: Mapping[str, str]
    """New names for some of the data's classes."""
    skip_bad: bool
    """Go on without a folder's faulty files."""
    progress: Progress | None


class LessonOptions(DataOptions, total=False):
    only: Sequence[str]
    """Teach just these classes."""
    fully_labelled: bool
    """The masks also label every class that the model knows."""
    unlabelled: Picture | Sequence[Picture]
    """More images, or folders of them, in which to look for the new classes."""
    method: str
    encoded: Encoded
    """Keeps encoded images from one lesson to the next."""


class _ClassNames(list[str]):
    """A copy of a model's names, which must not pass for a way to rename its classes."""

    def __setitem__(self, place: Any, name: Any) -> NoReturn:
        raise TypeError("A model never changes. To rename a class, make a new one with edit(rename={OLD: NEW}).")


class Model:
    """A segmentation model. It never changes: `learn` gives a new one. Several threads may use it at once."""

    def __init__(
        self, segmenter: Segmenter, compute: Compute | None = None, held_out: dict[str, float | None] | None = None
    ) -> None:
        self._segmenter, self._compute = segmenter, compute or Compute.choose()
        self.held_out = held_out or {}
        """After `learn`: each taught class's IoU on held-out examples, or None without three that are new."""

    @property
    def classes(self) -> list[str]:
        """The name of each value in a predicted mask."""
        return _ClassNames(self._segmenter.classes)

    def __repr__(self) -> str:
        return f"<wfil.Model of {self.classes[1:]}>"

    def _repr_html_(self) -> str:
        return model_html(self._segmenter, self.held_out)

    def __getstate__(self) -> dict[str, Any]:
        """Weights that are packed for one processor cannot be pickled. They are made again."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._segmenter, self._compute)

    def learn(self, examples: Labelled, **options: Unpack[LessonOptions]) -> Model:
        """A new model that also knows the classes of `examples`. `LessonOptions` lists the options."""
        with _lesson(self.classes, self._segmenter.depth, examples, options) as lesson:
            return _taught(self._segmenter, lesson, self._compute, options)

    def predict(self, image: Picture, *, min_confidence: float = 0, **options: Unpack[ViewOptions]) -> np.ndarray:
        """Labels [height, width], as places in `classes`. Pixels less certain than `min_confidence` are 255.

        A file of several pages gives [pages, height, width].
        """
        least, labels, first = _share(min_confidence), [], None
        for page, size in self._pages(image, options):
            labels.append(self._predictor.labels(page, least, size))
            first = first or page.image()
        assert first
        return Prediction.of(_stacked(labels), first, self._segmenter)

    def probabilities(self, image: Picture, **options: Unpack[ViewOptions]) -> np.ndarray:
        """[classes, height, width], which sum to 1 at each pixel. A file of several pages gives one for each."""
        return _stacked([self._predictor.probabilities(page, size) for page, size in self._pages(image, options)])

    def _pages(self, image: Picture, options: ViewOptions) -> Iterator[tuple[Example, int]]:
        """Each with its working size."""
        _require_known(options, ViewOptions)
        for page in map(Example.unlabelled, as_images(image, _chosen(self._segmenter.depth, options))):
            if (seen_as := fitted(self._predictor, page, options.get("scale", "auto"))).by_evidence:
                log.info(f"The image is {seen_as.in_words()}.")
            yield page, seen_as.working_size

    def score(self, data: Labelled, *, scale: Scale = "auto", **options: Unpack[DataOptions]) -> Scores:
        """On a folder's validation split if it has one, and otherwise on all images. Taught images are left out."""
        _require_known(options, DataOptions)
        with _labelled(data, self._segmenter.depth, options, scoring=True) as (where, examples):
            return score_unseen(self._predictor, examples, where, scale)

    def evaluate(self, data: Labelled, *, scale: Scale = "auto", **options: Unpack[DataOptions]) -> dict[str, float]:
        """Each class's IoU in percent. `score` gives more."""
        scores = self.score(data, scale=scale, **options)
        for remark in scores.remarks:
            log.warning(remark)
        return scores.iou()

    def edit(self, *, rename: Mapping[str, str] | None = None, remove: Sequence[str] = ()) -> Model:
        """A new model. Classes that get the same name are merged, and removed ones become background."""
        return Model(edited(self._segmenter, rename or {}, _names(remove)), self._compute)

    def save(self, path: PathLike) -> None:
        """Writes one self-contained file. It refuses to overwrite."""
        require_new(Path(path))
        save_model(self._segmenter, Path(path))


def load(path: PathLike, *, device: str = "auto", precision: Precision = "auto") -> Model:
    """It runs on `device`: "cpu", "cuda", "cuda:1" or "mps". So do the models that are made from it.

    precision: "fp32", "bf16", "fp16" or "int8". The default is the fastest that the device has.
    """
    return Model(interface.load_model(Path(path)), Compute.choose(precision, device))


def learn(
    examples: Labelled,
    *,
    encoder: str = DEFAULT_ENCODER,
    working_size: int | None = None,
    device: str = "auto",
    precision: Precision = "auto",
    **options: Unpack[LessonOptions],
) -> Model:
    """A first model, from a pretrained encoder and `examples`. `LessonOptions` lists the other options.

    working_size: the long side at which it sees images. The default follows from the objects' sizes.
    device, precision: as for `load`.
    """
    if working_size is not None and not 28 <= working_size <= MAX_WORKING_SIZE:
        raise WfilError(f"The working size is {working_size}. Choose one from 28 to {MAX_WORKING_SIZE}.")
    compute = Compute.choose(precision, device)
    with _lesson(["background"], Depth(), examples, options) as lesson:
        working_size = working_size or choose_working_size(lesson, NETWORK_SIZE)
        network = Network(encoder=encoder, decoder="light", image_size=min(working_size, NETWORK_SIZE))
        blank = interface.blank_model(network, create_encoder(encoder, pretrained=True))
        blank.working_size = working_size
        return _taught(blank, lesson, compute, options)


def predict(
    model: Model | PathLike,
    images: Paths,
    output: PathLike,
    *,
    format: str = "masks",
    pixel_size: str | float | None = None,
    min_confidence: float = 0,
    progress: Progress | None = None,
    **options: Unpack[ViewOptions],
) -> list[str]:
    """Writes masks and measurements for files and folders. Returns a message for each unreadable file.

    format: "masks" with overlays, or a dataset for a tool: "coco", "cvat", "labelme" or "yolo".
    pixel_size: such as "0.25mm". The default is each TIFF's own.
    """
    from wfil.evaluation.predictions import Choices, predict_files  # It needs scipy, which is slow to import.

    _require_known(options, ViewOptions)
    pixel = None if pixel_size is None else PixelSize.parse(pixel_size)
    predictor = (model if isinstance(model, Model) else load(model))._predictor
    depth = _chosen(predictor.model.depth, options)
    paths = [Path(images)] if isinstance(images, str | os.PathLike) else [Path(path) for path in images]
    choices = Choices(depth, options.get("scale", "auto"), _share(min_confidence), format, pixel)
    with reporting(progress):
        files = image_files(paths)
        return predict_files(predictor, files, Naming.of(files), Path(output), choices)


@contextmanager
def _labelled(
    data: Labelled, depth: Depth, options: DataOptions, scoring: bool = False
) -> Iterator[tuple[str, Examples]]:
    """With what to call them in messages."""
    classes, depth = _names(options.get("classes", ())), _chosen(depth, options)
    with reporting(options.get("progress")), ExitStack() as stack:
        if isinstance(data, str | os.PathLike):
            dataset = stack.enter_context(opened(Path(data), classes, options.get("skip_bad", False), depth))
            for note in dataset.choices():
                log.info(note)
            for problem in dataset.skipped:
                log.warning(f"Skipped: {problem}")
            images = dataset.examples("validation" if scoring and dataset.own_split else "all")
            examples = Examples(dataset.classes, list(images.values()), depth=dataset.depth, colours=dataset.colours)
            where = str(data)
        else:
            where, examples = "the examples", read_pairs(data, classes, depth)
        if not examples.labelled:
            raise WfilError(f"The validation split of {where} has no usable image. Correct its faulty files.")
        yield where, renamed(examples, options.get("rename", {}), where)


@contextmanager
def _lesson(known: list[str], depth: Depth, data: Labelled, options: LessonOptions) -> Iterator[Examples]:
    """Finds every fault before the encoder runs."""
    _require_known(options, LessonOptions)
    find_method(options.get("method", DEFAULT_METHOD))
    with _labelled(data, depth, options) as (where, given):
        only, fully_labelled = _names(options.get("only", ())), options.get("fully_labelled", False)
        unlabelled = _unlabelled(options.get("unlabelled", ()), given.depth)
        yield lesson_for(known, given, where, only, fully_labelled, unlabelled)


def _taught(model: Segmenter, lesson: Examples, compute: Compute, options: LessonOptions) -> Model:
    held_out = HeldOut(model, lesson)
    run = Run(compute, cache=options.get("encoded", Encoded()).cache_for(model, compute), held_out=held_out.add)
    taught = interface.learn(model, lesson, options.get("method", DEFAULT_METHOD), run=run).applied_to(model)
    images = (example.image() for example in thinned(lesson.labelled, 3))
    colours = colours_for(taught.classes, {**lesson.colours, **model.colours}, images)
    taught.depth = lesson.depth
    taught.colours = {name: as_hex(colours[n]) for n, name in enumerate(taught.classes) if n}
    return Model(taught, compute, held_out.iou())


def _unlabelled(images: Picture | Sequence[Picture], depth: Depth) -> list[Example]:
    images = images if isinstance(images, list | tuple) else [images]  # type: ignore[list-item]
    paths = [Path(image) for image in images if isinstance(image, str | os.PathLike)]
    pages = [page for file in (image_files(paths) if paths else []) for page in pages_of(file)]
    depth = measured_on(pages, depth)
    in_memory = [as_images(image, depth)[0] for image in images if not isinstance(image, str | os.PathLike)]
    return [*(Example.unlabelled_page(page, depth) for page in pages), *map(Example.unlabelled, in_memory)]


def _require_known(options: Mapping[str, object], kind: type) -> None:
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument '{min(unknown)}'")


def _chosen(depth: Depth, options: ImageOptions) -> Depth:
    return depth.overridden(options.get("value_range"), options.get("bands"))


def _stacked(pages: list[np.ndarray]) -> np.ndarray:
    if len({page.shape for page in pages}) > 1:
        raise WfilError("The file's pages differ in size, and fit no one array. Use wfil.predict, which writes files.")
    return np.stack(pages) if pages[1:] else pages[0]


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _share(confidence: float) -> float:
    if not 0 <= confidence <= 1:
        raise WfilError(f"min_confidence is {confidence}. Choose one from 0 to 1.")
    return confidence
