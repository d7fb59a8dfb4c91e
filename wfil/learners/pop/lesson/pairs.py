"""A step's batches: each support beside a base image, so that the base classes are rehearsed."""

from collections.abc import Callable

import numpy as np

from wfil.data.examples import Example, Examples, showing
from wfil.data.source import BACKGROUND
from wfil.learners.pop.loss import UNKNOWN
from wfil.learners.pop.settings import StepSettings
from wfil.training.batches import Sample, Sampler, cycled


def paired_batches(
    sampler: Sampler, examples: Examples, base_classes: int, settings: StepSettings, seed: tuple[int, int]
) -> Callable[[int], list[Sample]]:
    """An epoch shows each support once. Partners come from a reshuffled cycle of the base classes."""
    supports, names = examples.labelled, {support.name for support in examples.labelled}
    others = [example for example in examples.base if example.name not in names]
    partners = [found for label in range(1, base_classes + 1) if (found := _partners(others, label, settings.min_area))]
    doubting = np.arange(256, dtype=np.uint8)
    doubting[BACKGROUND] = UNKNOWN

    def batch_at(iteration: int) -> list[Sample]:
        random, batch = np.random.default_rng([*seed, iteration]), []
        for position in range(iteration * settings.step_batch, (iteration + 1) * settings.step_batch):
            batch.append(sampler.sample(supports[cycled(len(supports), position, *seed, 1)], random))
            if partners:
                of_class = partners[cycled(len(partners), position, *seed, 2)]
                batch.append(sampler.sample(of_class[random.choice(len(of_class))].relabelled(doubting), random))
        return batch

    return batch_at


def _partners(images: list[Example], label: int, min_area: int) -> list[Example]:
    """Those in which this class is large. If it is never large, all that show it."""
    shown = showing(images, label)
    return [example for example in shown if example.areas[label] >= min_area] or shown
