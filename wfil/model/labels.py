"""The arg-max of upsampled scores, in time and memory that hardly grow with the number of classes.

Shapes: C classes, h and w the grid, H and W the output, n the rows of a band.
"""

from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.source import IGNORE
from wfil.model.compute import in_fp32
from wfil.model.resample import Frame, Size


def label_map(scores: Tensor, frame: Frame, size: Size) -> Tensor:
    """[C, h, w] -> [H, W]"""
    by_rows, columns = scores.transpose(0, 1).contiguous(), frame.columns(scores, size).T
    numbers = torch.arange(len(scores), dtype=torch.float32, device=scores.device)
    # On a GPU all classes stay in, since dropping some would make the host wait.
    contenders = _contenders(by_rows, numbers) if scores.is_cpu else np.ones(by_rows.shape[:2], bool)
    labels = scores.new_empty(size, dtype=torch.uint8)
    with in_fp32(scores):
        for pixels, cells, weights in frame.bands(scores, size, maps=int(contenders.sum(axis=1).max())):
            classes = np.flatnonzero(contenders[cells.start : max(cells.stop - 1, cells.start + 1)].any(axis=0))
            if len(classes) == 1:
                labels[pixels] = int(classes[0])
                continue
            kept = slice(None) if len(classes) == len(scores) else classes.tolist()
            wide = (by_rows[cells, kept] @ columns).flatten(1)
            labels[pixels] = _best((weights @ wide).unflatten(1, (len(classes), -1)), numbers[kept])
    return labels


def sure_labels(probabilities: Tensor, least: float, frame: Frame, size: Size) -> Tensor:
    """The same, with IGNORE wherever no class has the probability `least`. That is the score of one more class."""
    labels = label_map(F.pad(probabilities, (0, 0, 0, 0, 0, 1), value=least), frame, size)
    return labels.masked_fill(labels == len(probabilities), IGNORE)


def _best(scores: Tensor, numbers: Tensor) -> Tensor:
    """[n, C, W] -> [n, W]: the lowest number among the classes that score highest. It overwrites `scores`.

    torch's own arg-max over an inner dimension is not vectorised, and takes several times as long.
    """
    trails = scores.sub_(scores.amax(dim=1, keepdim=True)).sign_()  # 0 for the best, and −1 for the others.
    return torch.sub(numbers[:, None], trails, alpha=256, out=trails).amin(dim=1)


def _contenders(by_rows: Tensor, numbers: Tensor) -> np.ndarray:
    """[h, C, w] -> [h, C]: the classes that may win between a row of cells and the next.

    A pixel is a weighted mean of the four cells around it. So a class cannot win there if it trails one other class
    at all four. The favourite, whose lowest score is the highest, rules out most.
    """
    edged = F.pad(torch.cat([by_rows, by_rows[-1:]]), (0, 1), mode="replicate")
    corners = (edged[:-1, :, :-1], edged[1:, :, :-1], edged[:-1, :, 1:], edged[1:, :, 1:])
    favourite = _best(reduce(torch.minimum, corners), numbers).long()[:, None]
    best_lead = reduce(torch.maximum, ((corner - corner.gather(1, favourite)).amax(dim=2) for corner in corners))
    return ~(best_lead < 0).numpy()
