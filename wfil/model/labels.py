"""The arg-max of upsampled scores, in time and memory that hardly grow with the number of classes.

Shapes: C classes, h and w the grid, H and W the output.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.model.compute import in_fp32
from wfil.model.resample import Frame, Size


def label_map(scores: Tensor, frame: Frame, size: Size) -> Tensor:
    """[C, h, w] -> [H, W]"""
    # On a GPU all classes stay in, since dropping some would make the host wait.
    contenders = np.ones(scores.shape[:2], bool) if scores.is_cuda else _contenders(scores).numpy()
    labels, columns = scores.new_empty(size, dtype=torch.uint8), frame.columns(scores, size).T
    numbers = torch.arange(len(scores), dtype=torch.float32, device=scores.device)
    with in_fp32(scores):
        for pixels, cells, weights in frame.bands(scores, size, maps=max(contenders.sum(axis=0).max(), 1)):
            classes = np.flatnonzero(contenders[:, cells.start : max(cells.stop - 1, cells.start + 1)].any(axis=1))
            if len(classes) == 1:
                labels[pixels] = int(classes[0])
                continue
            kept = slice(None) if len(classes) == len(scores) else classes
            labels[pixels] = _best(weights @ (scores[kept, cells] @ columns), numbers[kept])
    return labels


def _best(scores: Tensor, numbers: Tensor) -> Tensor:
    """The lowest number among the classes that score highest. It overwrites `scores`.

    torch's own arg-max over a leading dimension is not vectorised, and takes about eight times as long.
    """
    trails = scores.sub_(scores.amax(dim=0)).sign_()  # 0 for the best, and −1 for the others.
    return torch.sub(numbers[:, None, None], trails, alpha=256, out=trails).amin(dim=0)


def _contenders(scores: Tensor) -> Tensor:
    """[C, h]: the classes that may win between a row of cells and the next.

    A pixel is a weighted mean of the four cells around it. So a class cannot win there if it trails the first cell's
    winner at all four.
    """
    edged = F.pad(scores.contiguous(), (0, 1, 0, 1), mode="replicate")
    winner = _best(edged[:, :-1, :-1].clone(), torch.arange(len(scores), dtype=torch.float32)).long()[None]
    corners = (edged[:, :-1, :-1], edged[:, 1:, :-1], edged[:, :-1, 1:], edged[:, 1:, 1:])
    return ~(torch.stack([(corner - corner.gather(0, winner)).amax(dim=2) for corner in corners]).amax(dim=0) < 0)
