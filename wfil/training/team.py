"""Several processes that train one model, each on its share of every batch. Alone, all of this does nothing.

Each process computes the loss of the whole batch, from sums that all have added to. So the gradient, and the
statistics of batch normalisation, are those of one process.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def own_share[T](items: Sequence[T]) -> Sequence[T]:
    return items[rank() * len(items) // size() : (rank() + 1) * len(items) // size()]


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        dist.all_reduce(total := values.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return summed(gradient)


def summed(values: Tensor) -> Tensor:
    """Over all processes. Gradients flow back to each."""
    return _Sum.apply(values) if size() > 1 else values


def gathered[T](items: list[T]) -> list[T]:
    """All processes' items, in the batch's order."""
    if size() == 1:
        return items
    lists: list[Any] = [None] * size()
    dist.all_gather_object(lists, items)
    return [item for own in lists for item in own]


def gathered_tensors(tensors: list[Tensor]) -> list[Tensor]:
    """The same for tensors of any shapes, with their gradients. Every process must give equally many."""
    if size() == 1:
        return tensors
    shapes = gathered([tensor.shape for tensor in tensors])
    lengths, own = [shape.numel() for shape in shapes], torch.cat([tensor.flatten() for tensor in tensors])
    before = sum(lengths[: rank() * len(tensors)])
    parts = summed(F.pad(own, (before, sum(lengths) - before - len(own)))).split(lengths)
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


class _SharedNorm(nn.Module):
    """Batch normalisation over all processes. torch's SyncBatchNorm does this only on GPUs."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, maps: Tensor) -> Tensor:
        norm, values = self.norm, maps.float()
        count = summed(values.new_tensor(values[:, 0].numel()))
        mean = summed(values.sum(dim=(0, 2, 3))) / count
        centred = values - mean[:, None, None]
        variance = summed(centred.square().sum(dim=(0, 2, 3))) / count
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
            norm.num_batches_tracked += 1
        gain = norm.weight * (variance + norm.eps).rsqrt()
        normalised = torch.addcmul(norm.bias[:, None, None], centred, gain[:, None, None]).to(maps.dtype)
        return norm.act(norm.drop(normalised)) if hasattr(norm, "act") else normalised  # timm's may hold both.


def as_a_team(objective: nn.Module) -> nn.Module:
    """What to call in place of `objective`. That keeps its own layers, and so the names in its checkpoints."""
    if size() == 1:
        return objective
    # Losses leave some weights out, such as those of novel classes.
    return DistributedDataParallel(_twin(objective), broadcast_buffers=False, find_unused_parameters=True)


def _twin(module: Any) -> nn.Module:
    """The same tensors, with normalisation over all processes."""
    if isinstance(module, nn.BatchNorm2d) and module.training:
        suits_torch = module.weight.is_cuda and type(module) is nn.BatchNorm2d
        return nn.SyncBatchNorm.convert_sync_batchnorm(module) if suits_torch else _SharedNorm(module)
    twin = copy.copy(module)
    twin._modules = {name: child if child is None else _twin(child) for name, child in module._modules.items()}
    return twin
