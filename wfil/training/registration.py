"""For learners that register all novel classes at once, from the supports' features, and train no network for it."""

from collections.abc import Callable

import torch
from torch import Tensor

from wfil.data.examples import Examples
from wfil.data.source import IGNORE
from wfil.errors import WfilError
from wfil.model.cells import Cells, as_cells, cell_labels, joined
from wfil.model.head import Head
from wfil.model.predict import Predictor
from wfil.model.resample import Frame
from wfil.model.segmenter import Segmenter
from wfil.progress import track
from wfil.training.run import Run


def base_head[Kind: Head](model: Segmenter, examples: Examples, kind: type[Kind]) -> Kind:
    """The model's head, once it is clear that these examples can be registered on it."""
    if not isinstance(model.head, kind) or len(model.lessons) > 1 or len(examples.classes) == len(model.classes):
        raise WfilError(
            "This method adds all its new classes in one lesson, to a base model of its own kind. Give its "
            "base.safetensors and examples of every new class, or choose another method."
        )
    if any(example.boxes for example in examples.labelled):
        raise WfilError("This method needs outlines or masks, and some labels are boxes. Choose wfil-plus.")
    return model.head


@torch.no_grad()
def support_cells(model: Segmenter, examples: Examples, run: Run, decode: Callable[..., Tensor]) -> list[Cells]:
    """Each support's labelled cells, on the CPU. `decode` takes the head and the encoder's features."""
    predictor, supports = Predictor(model, run.compute, run.cache), []
    for example in track(examples.labelled, "Reading examples"):
        labels, tiles = torch.tensor(example.labels()), []
        for features, tile in predictor.features(example):
            with run.compute.autocast():
                grid = decode(predictor.model.head, features[None])[0].cpu()
            tiles.append(_labelled_cells(grid, labels[tile.area], tile.inputs.frame))
        supports.append(joined(tiles))
    return supports


def _labelled_cells(grid: Tensor, labels: Tensor, frame: Frame) -> Cells:
    """A class too thin to reach any cell's centre also gets the cell that holds the most of it."""
    features, nearest = as_cells(grid), cell_labels(labels, frame, grid)
    parts, size = [Cells(features[nearest != IGNORE], nearest[nearest != IGNORE])], (len(labels), labels.shape[1])
    for label in sorted(set(labels.unique().tolist()) - {*nearest.tolist(), IGNORE}):
        cover = frame.rows(grid, size).T @ (labels == label).float() @ frame.columns(grid, size)
        parts.append(Cells(features[cover.argmax()][None], torch.tensor([label])))
    return joined(parts)
