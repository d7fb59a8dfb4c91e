"""How long a recipe that was made for a GPU would take on this CPU."""

import sys
import time

from wfil.workflow.plan import Plan
from wfil.workflow.settings import Experiment
from wfil.workflow.stage import Stage

BENCHMARK_SIZES = {"pascal": (10582, 1449), "coco": (82081, 40137)}
BASE_SHARE = 0.6  # Of the training images, roughly those that show a base class.
TRAINING_COST = 3  # Of a forward pass.


def workload(plan: Plan, stages: list[Stage]) -> float:
    """The stages' work, as pixels of forward passes. It is known before the data is downloaded or indexed."""
    experiment = plan.experiment
    training, validation = BENCHMARK_SIZES[plan.dataset.benchmark or "pascal"]
    share = (plan.local_photos or training + validation) / (training + validation)
    share = min(share, 1) if plan.dataset.benchmark else share
    crop = TRAINING_COST * experiment.crop_size**2
    pixels = {
        "base": lambda _: experiment.base_epochs * training * share * BASE_SHARE * crop,
        "step": lambda stage: (
            stage.settings.get("step_epochs", 0) * stage.settings["learnt"] * experiment.shots * 2 * crop
        ),
        "evaluate": lambda _: validation * share * experiment.image_size**2,
    }
    return sum(pixels[stage.kind](stage) for stage in stages if stage.kind in pixels)


def announce(name: str, experiment: Experiment, pixels: float, cores: int) -> None:
    """Times a forward pass with random weights, and scales it up."""
    import numpy as np
    import torch

    from wfil.model.compute import Compute
    from wfil.model.encoders import create_encoder
    from wfil.model.freeze import frozen_copy
    from wfil.model.prototypes import PrototypeHead
    from wfil.model.segmenter import Segmenter

    if torch.cuda.is_available():
        return
    torch.set_num_threads(cores)
    compute, encoder = Compute.choose(experiment.precision), create_encoder(experiment.encoder)
    model = frozen_copy(Segmenter(experiment, encoder, PrototypeHead(encoder.width, experiment, 1), []), compute)
    frame = model.frame((1, 1), min(experiment.crop_size, 257))
    for _ in range(2):  # The first pass warms up.
        started = time.perf_counter()
        with compute.autocast():
            model(model.inputs(np.zeros((*frame.content, 3), np.uint8), frame))
    hours = (time.perf_counter() - started) * pixels / frame.content[0] ** 2 / 3600
    duration = (
        f"{hours / 24:.0f} days" if hours > 48 else f"{hours:.0f} hours" if hours > 2 else f"{hours * 60:.0f} minutes"
    )
    print(
        f"\nNo GPU was found. With --cores {cores}, '{name}' will take roughly {duration}.\n"
        f"The experiment '{experiment.cpu_alternative}' has the same protocol, and suits a CPU.\n",
        file=sys.stderr,
    )
