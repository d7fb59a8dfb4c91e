"""The one training loop. Stages differ in their batches, their loss and the weights that they train."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from wfil.errors import WfilError
from wfil.model.compute import Compute
from wfil.model.parallel import prefetched
from wfil.progress import log, track
from wfil.training.checkpoint import Checkpoint

Batch = TypeVar("Batch")

MAX_GRADIENT_NORM = 5
CHECK_EVERY = 25  # Reading the loss makes the host wait for a GPU.


@dataclass(frozen=True)
class Run:
    """How a training runs, as opposed to what it computes."""

    compute: Compute
    checkpoint: Checkpoint | None = None


def sgd(groups: list[dict[str, Any]], rate: float) -> torch.optim.SGD:
    return torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=1e-4, fused=True)


def fit(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_at: Callable[[int], Batch],
    loss_of: Callable[[Batch], Tensor],
    iterations: int,
    run: Run,
    decay_power: float = 0,
) -> None:
    """`batch_at` depends on the iteration alone, so a resumed run sees the batches that the first would have."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    first_rates = [group["lr"] for group in optimiser.param_groups]
    start = run.checkpoint.restore(model, optimiser) if run.checkpoint else 0
    if start:
        log.info(f"Resuming after iteration {start} of {iterations}")
    batches = track(prefetched(batch_at, range(start, iterations), run.compute), "Training", iterations, start)
    for iteration, batch in enumerate(batches, start):
        for group, rate in zip(optimiser.param_groups, first_rates, strict=True):
            group["lr"] = rate * (1 - iteration / iterations) ** decay_power
        with run.compute.autocast():
            loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM, foreach=True)
        optimiser.step()

        done = iteration + 1
        saving = run.checkpoint is not None and run.checkpoint.is_due()
        if saving or done % CHECK_EVERY == 0 or done == iterations:
            # A bad loss between two checks still shows, since it spoils the weights for good.
            if not (loss + nn.utils.get_total_norm(weights)).isfinite():
                raise WfilError(f"The loss became NaN or infinite by iteration {done}. Lower the learning rates.")
            batches.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
        if run.checkpoint and saving:
            run.checkpoint.save(model, optimiser, done)
