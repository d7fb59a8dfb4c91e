"""Finding the objects in boxes. What belongs to an object resembles only patches inside boxes of its class, whereas
the background in a box also resembles patches outside.

Shapes: N patches, D feature width, L the classes that have boxes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from wfil.data.examples import Example, spread, thinned
from wfil.data.source import BACKGROUND, IGNORE
from wfil.learners.plus.reader import Reader
from wfil.model.tiles import Tile

TEMPERATURE = 0.1
OBJECT, NO_OBJECT = 0.85, 0.7  # Of the resemblance that lies in boxes. Between the two, pixels stay unlabelled.
MAX_IMAGES, MAX_PATCHES = 50, 20000  # That patches are compared with.


def with_objects_in_boxes(reader: Reader, examples: Sequence[Example]) -> list[Example]:
    labels = sorted({box.label for example in examples for box in example.boxes})
    of_classes = (thinned([e for e in examples if label in e.areas], 2) for label in labels)
    chosen = set(thinned(examples, MAX_IMAGES)).union(*of_classes)
    parts = [part for example in examples if example in chosen for part in _patches(reader, example, labels)]
    known, inside = (torch.cat(column) for column in zip(*parts, strict=True))
    some = spread(len(known), MAX_PATCHES)
    masks = (partial(_mask, reader, example, labels, known[some], inside[some]) for example in examples)
    return [replace(e, labels=mask, boxes=()) if e.boxes else e for e, mask in zip(examples, masks, strict=True)]


def _embedded(reader: Reader, example: Example) -> Iterator[tuple[Tensor, Tensor, Tile]]:
    for features, tile in reader.predictor.features(example):
        with reader.predictor.compute.autocast():
            embeddings = reader.head.embed(features)
        yield features, embeddings, tile


def _patches(reader: Reader, example: Example, labels: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
    """For each tile: [N, D], and [N, L] whether each lies in a box or an outline of the class."""
    mask = example.labels()
    inside, boxed = np.stack([mask == label for label in labels]), np.zeros(mask.shape, bool)
    for label, left, top, right, bottom in example.boxes:
        inside[labels.index(label), top:bottom, left:right] = boxed[top:bottom, left:right] = True
    for features, embeddings, tile in _embedded(reader, example):
        size = mask[tile.area].shape
        rows, columns = tile.inputs.frame.rows(features, size), tile.inputs.frame.columns(features, size)
        maps = [np.ones(size, bool), (boxed | (mask != IGNORE))[tile.area], *inside[:, *tile.area]]
        area, known, *cover = ((rows.T @ torch.from_numpy(each).to(rows) @ columns).flatten() for each in maps)
        yield embeddings[known > area / 2], (torch.stack(cover, dim=1) > area[:, None] / 2)[known > area / 2].float()


def _mask(reader: Reader, example: Example, labels: list[int], known: Tensor, inside: Tensor) -> np.ndarray:
    mask, share = example.labels().copy(), np.zeros((len(labels), *example.size), np.float16)
    for features, embeddings, tile in _embedded(reader, example):
        by_patch = ((embeddings @ known.T / TEMPERATURE).softmax(dim=1) @ inside).T.unflatten(1, features.shape[1:])
        by_pixel = tile.inputs.frame.upsample(by_patch, mask[tile.area].shape)
        share[:, *tile.core] = by_pixel[:, *tile.core_in_area].cpu().numpy()

    free, claimed = mask == IGNORE, np.zeros(mask.shape, bool)
    # Small objects lie on large ones.
    for label, left, top, right, bottom in sorted(example.boxes, key=lambda b: (b.left - b.right) * (b.bottom - b.top)):
        box = np.s_[top:bottom, left:right]
        own = share[labels.index(label)][box].astype(np.float32)
        # A box holds an object even if nothing in it stands out.
        lowered = min(np.quantile(own, 0.75) / OBJECT, 1)
        mask[box][free[box] & ~claimed[box] & (own < lowered * NO_OBJECT)] = BACKGROUND
        mask[box][free[box] & (own >= lowered * OBJECT)] = label
        claimed[box] |= own >= lowered * NO_OBJECT
    return mask
