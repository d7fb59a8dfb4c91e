"""The one training loop. Its users differ in their batches, their loss and the weights that they train."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from wfil.errors import WfilError
from wfil.model.parallel import prefetched
from wfil.progress import log, track
from wfil.training.run import Run
from wfil.training.team import as_a_team

MAX_GRADIENT_NORM = 5
CHECK_EVERY = 25  # Reading the loss makes the host wait for a GPU.


def sgd(groups: list[dict[str, Any]], rate: float) -> torch.optim.SGD:
    return torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=1e-4, fused=True)


def fit(
    objective: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch_at: Callable[[int], Any],
    iterations: int,
    run: Run,
    schedule: Callable[[float], float] = lambda share_done: 1,
    split: Callable[[Any], Iterable[tuple[Any, Tensor | float]]] = lambda batch: [(batch, 1)],
) -> None:
    """`objective` holds the model, and gives a batch's loss. `schedule` scales the learning rates.

    `batch_at` depends on the iteration alone, so a resumed run sees the batches that the first would have.
    `split` gives the parts of a batch that pass the network one after another, each with its share of the loss.
    """
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    first_rates, checkpoint = [group["lr"] for group in optimiser.param_groups], run.checkpoint
    losses = torch.zeros(iterations, device=run.compute.device)
    # Small gradients would vanish in fp16.
    scaler = torch.amp.GradScaler(run.compute.device.type, enabled=run.compute.dtype == torch.float16)
    start = checkpoint.restore(objective, optimiser, scaler, losses) if checkpoint else 0
    if start:
        log.info(f"Resuming after iteration {start} of {iterations}")
    together = as_a_team(objective)
    batches = track(prefetched(batch_at, range(start, iterations), run.compute), "Training", iterations, start)
    with checkpoint.in_use() if checkpoint else nullcontext(), torch.enable_grad():
        for iteration, batch in enumerate(batches, start):
            for group, rate in zip(optimiser.param_groups, first_rates, strict=True):
                group["lr"] = rate * schedule(iteration / iterations)
            optimiser.zero_grad()
            for part, share in split(batch):
                with run.compute.autocast():
                    loss = share * together(part)
                scaler.scale(loss).backward()
                losses[iteration] += loss.detach()
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM, foreach=run.compute.device.type != "mps")
            scaler.step(optimiser)
            scaler.update()

            done = iteration + 1
            saving = checkpoint is not None and checkpoint.is_due()
            if saving or done % CHECK_EVERY == 0 or done == iterations:
                # A bad loss between two checks still shows, since it spoils the weights for good.
                if not (losses[iteration] + nn.utils.get_total_norm(weights)).isfinite():
                    raise WfilError(f"The loss became NaN or infinite by iteration {done}. Lower the learning rates.")
                log.debug(f"Iteration {done}: loss {losses[iteration].item():.4f}")
            if checkpoint and saving:
                checkpoint.save(objective, optimiser, scaler, losses[:done])
    run.losses.append(losses.tolist())
