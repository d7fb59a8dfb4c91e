"""What every interface and the plain formulation are given: generated photos, a recipe and a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image, ImageDraw

from wfil.cli.project import snakefile, starting_config
from wfil.data.dataset import Dataset
from wfil.data.index import write_index
from wfil.data.readers import read_source
from wfil.data.task import Task
from wfil.learners.interface import load_model
from wfil.learners.pop.head import PrototypeHead
from wfil.model.encoders import create_encoder
from wfil.model.segmenter import Segmenter
from wfil.model.store import save_model
from wfil.settings import Network
from wfil.workflow.settings import Config

RECIPES = {"ResNet-50": "pascal", "DINOv2-S": "pascal-dinov2"}
SIZES = {"small": (500, 375), "large": (4000, 3000)}
IMAGES = {"train": 2, "val": 4}
OBJECTS = 5
# One iteration on two images, in base training and in the step alike.
SHORT = {"base_epochs": 1, "base_batch": 2, "step_epochs": 1, "step_batch": 1}
ONE_STEP = {"methods": ["WFIL"], "increments": [1], "seeds": [0]}


@dataclass(frozen=True)
class Workload:
    encoder: str
    classes: int
    size: str
    pretrained: bool
    folder: Path

    @property
    def data(self):
        return self.folder / "data"

    @property
    def model_file(self):
        return self.folder / "model.safetensors"

    @property
    def names(self):
        return ["background", *(f"class {label}" for label in range(1, self.classes))]

    @property
    def settings(self):
        own = {"root": str(self.data), "novel": self.names[-1:], "pretrained": self.pretrained}
        return {"extends": RECIPES[self.encoder], "threads": 64, "cpu_alternative": None} | SHORT | ONE_STEP | own

    @property
    def experiment(self):
        config = yaml.safe_load(snakefile().with_name("config.yaml").read_bytes())
        config["experiments"]["timed"] = self.settings
        return Config(config).experiment("timed")

    def task(self):
        return Task(Dataset(self.folder / "index.sqlite", self.data), self.names[-1:])

    def model(self):
        return load_model(self.model_file)

    def write(self):
        """The head's weights are random."""
        for split, count in IMAGES.items():
            (self.data / split).mkdir(parents=True)
            for number in range(count):
                photo, mask = _scene(SIZES[self.size], self.classes, np.random.default_rng([count, number]))
                photo.save(self.data / split / f"{split}{number}.jpg", quality=90)
                mask.save(self.data / split / f"{split}{number}_mask.png")
        (self.data / "classes.txt").write_text("\n".join(self.names))
        (self.folder / "config.yaml").write_text(starting_config("timed", self.settings))
        write_index(read_source(self.data), self.data, self.folder / "index.sqlite")

        torch.manual_seed(0)
        network = self.experiment.only(Network)
        encoder = create_encoder(network.encoder, self.pretrained)
        head = PrototypeHead(encoder.width, network, self.classes - 2)
        head.grow(1)
        save_model(Segmenter(network, encoder, head, self.names), self.model_file)


def _scene(size, classes, random):
    """Tinted discs on blotches and grain. The last disc is of the novel class."""
    blotches = Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize(size)
    grain = Image.fromarray(random.integers(256, size=(*size[::-1], 3), dtype=np.uint8))
    photo, mask = Image.blend(blotches, grain, 0.1), Image.new("L", size)
    for label in [*(1 + int(share * (classes - 2)) for share in random.random(OBJECTS - 1)), classes - 1]:
        centre, radius = tuple(random.uniform(0.1, 0.9, 2) * size), random.uniform(0.1, 0.25) * size[1]
        ImageDraw.Draw(photo, "RGBA").circle(centre, radius, (*random.integers(256, size=3), 180))
        ImageDraw.Draw(mask).circle(centre, radius, label)
    return photo, mask
