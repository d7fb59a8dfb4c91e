"""CUDA graphs for training. Python takes longer to launch an iteration's kernels than a fast GPU takes to run them."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

WARM_UP = 3  # Iterations, in which libraries choose their kernels and caches fill.

_one_at_a_time = threading.Lock()


class Replayed:
    """Stands in for `work`, which finds the weights' gradients for a batch, and gives its loss.

    Its kernels are recorded once and then replayed. So batches may differ only in their tensors' values, and `work`
    must neither read those on the host nor draw random numbers there.
    """

    def __init__(self, work: Callable[[Any], Tensor], weights: list[Tensor]) -> None:
        self._work, self._weights, self._device = work, weights, weights[0].device
        self._graph, self._calls = torch.cuda.CUDAGraph(), 0

    def __call__(self, batch: Any) -> Tensor:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= WARM_UP:
                return self._warm_up(batch)
            if self._calls == WARM_UP + 1:
                self._record(batch)
            for recorded, new in zip(self._inputs, _tensors_in(batch), strict=True):
                recorded.copy_(new)
            self._graph.replay()
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient
        return self._loss

    def _warm_up(self, batch: Any) -> Tensor:
        usual, own = torch.cuda.current_stream(), _recording_stream(self._device)
        with _one_at_a_time, torch.cuda.stream(own):
            own.wait_stream(usual)
            loss = self._work(batch)
            usual.wait_stream(own)
        return loss

    def _record(self, batch: Any) -> None:
        # Other threads go on using the GPU: they load batches, or predict.
        stream = _recording_stream(self._device)
        with _one_at_a_time, torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._loss = self._work(batch)
        self._inputs, self._gradients = list(_tensors_in(batch)), [weight.grad for weight in self._weights]


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all, since cuBLAS keeps a workspace for each stream for good."""
    return torch.cuda.Stream(device)


def _tensors_in(batch: Any) -> Iterator[Tensor]:
    if isinstance(batch, Tensor):
        yield batch
    elif isinstance(batch, list | tuple) or is_dataclass(batch):
        for part in vars(batch).values() if is_dataclass(batch) else batch:
            yield from _tensors_in(part)
