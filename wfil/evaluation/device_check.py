"""Each stage, briefly, on a device and on the CPU in fp32. It uses generated shapes and random weights."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from wfil.data.examples import Example, Examples, relabelling
from wfil.data.task import Task
from wfil.learners.interface import blank_model, learn, train_base
from wfil.model.compute import Compute
from wfil.model.devices import CPU
from wfil.model.encoders import Encoder, create_encoder
from wfil.model.predict import Predictor
from wfil.model.segmenter import Segmenter
from wfil.settings import Network
from wfil.startup import peak_gib
from wfil.training.run import Run

TOLERANCE = 0.1  # Rounding stays well below this, and a wrong kernel far above.
RESNET = Network(encoder="resnet50", image_size=161)
VIT = Network(encoder="vit_small_patch14_reg4_dinov2", decoder="light", image_size=224)
BRIEF = {
    "crop_size": 161,
    "scale_range": (2, 3),
    "base_epochs": 1,
    "base_batch": 4,
    "step_epochs": 2,
    "adapted_blocks": 1,
}
EXACT = Compute(CPU, torch.float32)


class Checked(NamedTuple):
    stage: str
    seconds: float
    cpu_seconds: float
    gib: float
    """The most that the device held."""
    difference: float
    """Between the two results, as a share of the CPU's."""

    @property
    def agrees(self) -> bool:
        return self.difference < TOLERANCE


class Stages:
    """Each takes how to compute, and gives numbers to compare. All start from what the CPU made of the one before."""

    def __init__(self, task: Task) -> None:
        base = task.for_base_training()
        self._base = Examples(base.classes, base.labelled[:8], base.taught)
        rows = [list(task.dataset.areas(task.novel[0], "train"))[:2]]
        self._lesson = task.for_lesson(rows, len(base.classes))
        self._resnet, self._vit = _random_model(RESNET), _random_model(VIT)
        self._made: dict[str, Segmenter] = {}

    def base_training(self, compute: Compute) -> np.ndarray:
        model = train_base(copy.deepcopy(self._resnet), self._base, "pop", BRIEF, Run(compute))
        self._made.setdefault("base", model)
        return _distances_moved(self._resnet.encoder, model.encoder)

    def step(self, compute: Compute) -> np.ndarray:
        base = self._made["base"]
        model = learn(base, self._lesson, "WFIL", BRIEF, Run(compute)).applied_to(base)
        return _distances_moved(base.encoder, model.encoder)

    def resnet_prediction(self, compute: Compute) -> np.ndarray:
        return _leanings(self._made["base"], compute, self._base.labelled[:4])

    def lesson(self, compute: Compute) -> np.ndarray:
        table = relabelling(self._lesson.classes, classes := ["background", self._lesson.classes[-1]])
        examples = Examples(classes, [shown := self._lesson.labelled[0].relabelled(table)], taught=[1])
        model = learn(self._vit, examples, run=Run(compute)).applied_to(self._vit)
        self._made.setdefault("plus", model)
        return _leanings(model, EXACT, [shown])

    def vit_prediction(self, compute: Compute) -> np.ndarray:
        return _leanings(self._made["plus"], compute, self._base.labelled[:4])

    def by_name(self) -> dict[str, Callable[[Compute], np.ndarray]]:
        return {
            "ResNet-50: base training": self.base_training,
            "ResNet-50: a WFIL step": self.step,
            "ResNet-50: prediction": self.resnet_prediction,
            "DINOv2-S: a wfil-plus lesson": self.lesson,
            "DINOv2-S: prediction": self.vit_prediction,
        }


def _distances_moved(before: Encoder, after: Encoder) -> np.ndarray:
    """By each weight tensor. A loss alone would not show a wrong gradient."""
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    return np.array([float((new - old).detach().norm()) for old, new in pairs])


def _leanings(model: Segmenter, compute: Compute, images: Sequence[Example]) -> np.ndarray:
    """How far each probability is from an even chance."""
    predictor = Predictor(model, compute)
    return np.concatenate([predictor.probabilities(image).ravel() for image in images]) - 1 / len(model.classes)


def compare_with_cpu(task: Task, compute: Compute) -> Iterator[Checked]:
    for name, stage in Stages(task).by_name().items():
        expected, cpu_seconds = _timed(stage, EXACT)
        if compute.device != CPU:
            stage(compute)  # A GPU loads its kernels on first use.
        if compute.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(compute.device)
        found, seconds = _timed(stage, compute)
        difference = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
        yield Checked(name, seconds, cpu_seconds, _gib(compute.device), difference)


def _timed(stage: Callable[[Compute], np.ndarray], compute: Compute) -> tuple[np.ndarray, float]:
    """A result on the host means that the device has finished."""
    started = time.perf_counter()
    return stage(compute), time.perf_counter() - started


def _gib(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    return torch.mps.driver_allocated_memory() / 2**30 if device.type == "mps" else peak_gib()


def _random_model(network: Network) -> Segmenter:
    """timm starts each block's branch at or near zero, which would hide a fault in it."""
    encoder = create_encoder(network.encoder)
    for name, weight in encoder.named_parameters():
        if name.endswith(("gamma", "bn3.weight")):
            weight.data.fill_(0.2)
    return blank_model(network, encoder)
