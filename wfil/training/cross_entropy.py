"""Cross-entropy at the labels' size, without ever holding classes × pixels.

The logits are upsampled band by band, and each band's gradient is carried back to the grid at once.
Shapes: B batch, C classes, h and w the grid, H and W the labels, n the rows of a band.
"""

import torch
from torch import Tensor

from wfil.data.source import IGNORE
from wfil.model.compute import in_fp32
from wfil.model.resample import Frame


def summed_cross_entropy(logits: Tensor, labels: Tensor, frame: Frame) -> Tensor:
    """[B, C, h, w] and [B, H, W] -> the sum over the pixels that are not ignored."""
    with torch.no_grad(), in_fp32(logits):
        value, gradient = _value_and_gradient(logits, labels, frame)
    return value + ((logits - logits.detach()) * gradient).sum()  # Adds nothing, but hands autograd the gradient.


def _value_and_gradient(logits: Tensor, labels: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    (batch, classes), size = logits.shape[:2], (labels.shape[1], labels.shape[2])
    labels = labels.transpose(0, 1)[:, :, None].contiguous()  # [H, B, 1, W]
    counted, columns = labels != IGNORE, frame.columns(logits, size)
    targets, counts = (labels * counted).long(), counted.float()
    wide = (logits.permute(2, 0, 1, 3).contiguous() @ columns.T).flatten(1)  # [h, B·C·W]
    value, gradient = logits.new_zeros(()), torch.zeros_like(wide)
    for pixels, cells, weights in frame.bands(logits, size, maps=batch * classes):
        target, count = targets[pixels], counts[pixels]
        log_probabilities = (weights @ wide[cells]).unflatten(1, (batch, classes, -1)).log_softmax(2)  # [n, B, C, W]
        value -= (log_probabilities.gather(2, target) * count).sum()
        errors = log_probabilities.exp_().mul_(count).scatter_add_(2, target, -count)
        gradient[cells].addmm_(weights.T, errors.flatten(1))
    return value, (gradient.unflatten(1, (batch, classes, -1)) @ columns).permute(1, 2, 0, 3)
