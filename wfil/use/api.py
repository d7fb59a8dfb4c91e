"""The Python interface. The command line is a thin layer over it."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from wfil.data.dataset import Dataset
from wfil.data.images import as_bytes, as_rgb, checked_size, image_bytes, read_image
from wfil.errors import WfilError
from wfil.files import require_new
from wfil.model.compute import Compute
from wfil.model.encoders import create_encoder
from wfil.model.plus import PlusHead
from wfil.model.predict import Predictor
from wfil.model.segmenter import Segmenter
from wfil.model.store import load_model, save_model
from wfil.progress import log
from wfil.recipes import Network
from wfil.use.batch import predict_files
from wfil.use.data import image_files, opened
from wfil.use.evaluate import evaluate
from wfil.use.lesson import give_lesson, taught_classes
from wfil.use.scale import MAX_WORKING_SIZE, choose_working_size

DEFAULT_ENCODER = "vit_small_patch14_reg4_dinov2.lvd142m"
NETWORK_SIZE = 448

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Model:
    """A segmentation model. It never changes: `learn` gives a new one."""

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

    def learn(
        self,
        examples: PathLike,
        *,
        only: Sequence[str] = (),
        fully_labelled: bool = False,
        unlabelled: Paths = (),
        classes: Sequence[str] = (),
        skip_bad: bool = False,
    ) -> "Model":
        """A new model that also knows the classes of the labelled folder `examples`.

        only: teach just these classes. fully_labelled: the masks also label every class that this model knows.
        unlabelled: more images in which to look for the new classes. classes: what the masks' values mean.
        skip_bad: go on without faulty files.
        """
        with opened(Path(examples), _names(classes), skip_bad) as dataset:
            taught, extra = _prepare(self.classes, dataset, only, unlabelled)
            return Model(*give_lesson(self._segmenter, dataset, taught, fully_labelled, extra))

    def predict(self, image: PathLike | Image.Image | np.ndarray, *, min_confidence: float = 0) -> np.ndarray:
        """Labels [height, width], as places in `classes`. Pixels less certain than `min_confidence` are 255."""
        return self._predictor.labels(_as_image(image), _share(min_confidence))

    def evaluate(self, data: PathLike, *, classes: Sequence[str] = (), skip_bad: bool = False) -> dict[str, float]:
        """Each class's IoU in percent, on the folder's validation split, or on all of it if it has none."""
        with opened(Path(data), _names(classes), skip_bad) as dataset:
            _report(dataset)
            return evaluate(self._predictor, dataset)

    def save(self, path: PathLike) -> None:
        """Writes one self-contained file. It refuses to overwrite."""
        require_new(Path(path))
        save_model(self._segmenter, Path(path))


def load(path: PathLike) -> Model:
    return Model(load_model(Path(path)))


def learn(
    examples: PathLike,
    *,
    encoder: str = DEFAULT_ENCODER,
    working_size: int | None = None,
    only: Sequence[str] = (),
    fully_labelled: bool = False,
    unlabelled: Paths = (),
    classes: Sequence[str] = (),
    skip_bad: bool = False,
) -> Model:
    """A first model, from a pretrained encoder and the labelled folder `examples`. `Model.learn` explains the options.

    working_size: the long side at which it sees images. The default follows from the objects' sizes.
    """
    if working_size is not None and not 28 <= working_size <= MAX_WORKING_SIZE:
        raise WfilError(f"The working size is {working_size}. Choose one from 28 to {MAX_WORKING_SIZE}.")
    with opened(Path(examples), _names(classes), skip_bad) as dataset:
        taught, extra = _prepare(["background"], dataset, only, unlabelled)
        working_size = working_size or choose_working_size(dataset, [dataset.label(n) for n in taught], NETWORK_SIZE)
        network = Network(encoder=encoder, decoder="light", image_size=min(working_size, NETWORK_SIZE))
        backbone = create_encoder(encoder, pretrained=True)
        blank = Segmenter(network, backbone, PlusHead(backbone.width, network, 0), ["background"]).eval()
        blank.working_size = working_size
        return Model(*give_lesson(blank, dataset, taught, fully_labelled, extra))


def predict(model: Model | PathLike, images: Paths, output: PathLike, *, min_confidence: float = 0) -> list[str]:
    """Writes masks, overlays and a table of areas for files and folders. Returns a message for each unreadable file."""
    predictor = (model if isinstance(model, Model) else load(model))._predictor
    return predict_files(predictor, _paths(images), Path(output), _share(min_confidence))


def _prepare(
    known: list[str], dataset: Dataset, only: Sequence[str], unlabelled: Paths
) -> tuple[list[str], list[Path]]:
    """Finds every fault before the encoder runs."""
    _report(dataset)
    files = image_files(_paths(unlabelled)) if unlabelled else []
    for file in files:
        checked_size(file, image_bytes(file))
    return taught_classes(known, dataset, _names(only)), files


def _report(dataset: Dataset) -> None:
    for note in dataset.notes:
        log.info(note)
    for problem in dataset.skipped:
        log.warning(f"Skipped: {problem}")


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _share(confidence: float) -> float:
    if not 0 <= confidence <= 1:
        raise WfilError(f"min_confidence is {confidence}. Choose one from 0 to 1.")
    return confidence


def _as_image(image: Any) -> Image.Image:
    if isinstance(image, Image.Image):
        return as_rgb(ImageOps.exif_transpose(image))
    if not isinstance(image, np.ndarray):
        return read_image(Path(image))
    if not image.size or image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise WfilError(f"The array has the shape {image.shape}. Give [height, width] or [height, width, 3], in RGB.")
    return Image.fromarray(as_bytes(image[..., 0] if image.shape[2:] == (1,) else image)).convert("RGB")
