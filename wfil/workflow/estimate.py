"""How long a recipe that was made for a GPU would take on this CPU."""

from collections.abc import Iterable

from wfil.workflow.plan import Plan
from wfil.workflow.store import Spec

BENCHMARK_SIZES = {"pascal": (10582, 1449), "coco": (82081, 40137)}
BASE_SHARE = 0.6  # Of the training images, roughly those that show a base class.
TRAINING_COST = 3  # Of a forward pass.


def pixels_to_encode(plan: Plan, jobs: Iterable[tuple[Spec, int]]) -> float:
    """For jobs with their step's number. It is known before the data is downloaded or indexed."""
    training, validation = BENCHMARK_SIZES[plan.dataset.benchmark or "pascal"]
    share = plan.manifest.images / (training + validation) if plan.manifest else 1
    crop, pixels = TRAINING_COST * plan.experiment.crop_size**2, 0.0
    for spec, step in jobs:
        if spec.rule == "base":
            pixels += spec.settings.get("base_epochs", 0) * training * share * BASE_SHARE * crop
        elif spec.rule == "step":
            supports = spec.settings["learnt"][step - 1] * plan.experiment.shots
            pixels += spec.settings.get("step_epochs", 0) * 2 * supports * crop
        elif spec.rule == "evaluate":
            pixels += validation * share * plan.experiment.image_size**2
    return pixels


def announce(encoder: str, device: str, alternative: str, pixels: float, cores: int) -> None:
    from wfil.model.timing import hours_on_cpu

    if (hours := hours_on_cpu(encoder, device, pixels, cores)) is not None:
        duration = f"{hours / 24:.0f} days" if hours > 48 else f"{hours:.1f} hours"
        print(f"\nThis run has no GPU. With --cores {cores}, this will take roughly {duration}.")
        print(f"The experiment '{alternative}' has the same protocol, and suits a CPU.\n", flush=True)
