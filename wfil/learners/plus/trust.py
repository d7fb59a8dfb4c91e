"""How far a detail network is believed, patch by patch, once the model has had other lessons than its own.

Shapes: N patches, R regions, K the network's classes without background, C all classes.
"""

import torch
from torch import Tensor

from wfil.data.source import BACKGROUND
from wfil.learners.plus.detail import DetailNetwork
from wfil.learners.plus.regions import Regions

LENIENCE = 1.5  # Every lesson moves all probabilities a little, which holds no detail network back.
FAMILIAR, FOREIGN = 0.07, 0.17  # Gaps in cosine. Other images of one field mostly stay below the first.
WELL_SEEN = 0.15  # The share of a lesson's area that makes another class familiar to its network.


def own_regions(network: DetailNetwork, regions: Regions, lessons: int) -> Tensor:
    """[R]: those of the lessons that taught its classes."""
    is_its_class = (regions.label[:, None] == network.labels).any(dim=1) & (regions.label != BACKGROUND)
    numbers = torch.arange(lessons, device=regions.lesson.device)
    taught = ((numbers[:, None] == regions.lesson) & is_its_class).any(dim=1)
    return taught[regions.lesson] | taught[regions.lesson - 1]  # A lesson's empty masks have the next number.


def after_corrections(then: Tensor, now: Tensor) -> Tensor:
    """[K, N], from the coarse probabilities [N, K]. Where later lessons have turned the coarse head against one of its
    classes, as a correction or a look-alike does, it is held back in the same measure."""
    return (LENIENCE * (now + 0.01) / (then + 0.01)).clamp(max=1).T


def beside_strangers(network: DetailNetwork, shown: Tensor, coarse: Tensor) -> Tensor:
    """[N], from the area [C] of each class in its images, and `coarse` [C, N]. It may take pixels from a class that it
    saw, as rust does from steel, but never from one that it did not."""
    labels = torch.arange(len(shown), device=shown.device)
    is_other = (labels[:, None] != network.labels).all(dim=1) & (labels != BACKGROUND)
    return 1 - (is_other * (1 - shown / shown.sum().clamp(min=1) / WELL_SEEN).clamp(min=0)) @ coarse


def experience(likeness: Tensor, is_own: Tensor) -> Tensor:
    """[1, N], from `likeness` [N, R]. Where a patch is far more like another lesson's regions than like its own, it
    leaves the answer to the coarse head."""
    gap = likeness.amax(dim=1) - likeness.masked_fill(~is_own, -1).amax(dim=1)
    return ((FOREIGN - gap) / (FOREIGN - FAMILIAR)).clamp(0, 1)[None]
