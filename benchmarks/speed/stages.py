"""Each stage in Python, done by wfil and by the plain formulation. A method prepares the work, and returns it."""

import hashlib
from functools import partial

import numpy as np
import torch
from PIL import Image

from benchmarks.plain import PlainModel
from wfil.data.index import write_index
from wfil.data.readers import read_source
from wfil.evaluation.score import score
from wfil.learners.interface import learn, train_base
from wfil.learners.pop.head import PrototypeHead
from wfil.learners.pop.lesson.adapters import attach_adapters
from wfil.learners.pop.lesson.merge import merge
from wfil.learners.pop.lesson.pairs import paired_batches
from wfil.learners.pop.loss import UNKNOWN, PopLoss
from wfil.learners.pop.settings import MergeSettings
from wfil.model.cache import NO_CACHE, FolderCache
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy, predicting_copy
from wfil.model.labels import label_map
from wfil.model.predict import Predictor
from wfil.model.tiles import Tiles
from wfil.startup import keep_freed_memory
from wfil.training.base import base_batches, ready_for_base_training
from wfil.training.batches import Sampler
from wfil.training.features import fill_cache
from wfil.training.loop import fit, sgd
from wfil.training.run import Run


def prepared(way, stage, workload, precision):
    keep_freed_memory()  # As in wfil's commands and jobs. The plain formulation gains from it too.
    return getattr(way(workload, Compute.choose(precision)), stage)()


class Stages:
    def __init__(self, workload, compute, **settings):
        self.workload, self.compute = workload, compute
        self.experiment = workload.experiment.model_copy(update=settings)
        self.task, self.model, self.settings = workload.task(), workload.model(), self.experiment.only(MergeSettings)
        self.lesson = self.task.for_lesson([[0]], len(self.model.classes) - 1)
        self.scored = self.task.for_scoring(self.model.classes)

    def first_image(self, model):
        return Tiles(model, self.lesson.labelled[0])[0].inputs

    def drop_novel_classes(self):
        self.model.head = PrototypeHead(self.model.encoder.width, self.model.network, len(self.task.base))

    def base_batches(self, model, cache=NO_CACHE):
        return base_batches(Sampler(model, self.experiment, cache), self.lesson.base, self.experiment.base_batch)

    def step_batches(self, model, cache=NO_CACHE):
        sampler = Sampler(model, self.settings, cache)
        return paired_batches(sampler, self.lesson, len(self.task.base), self.settings, (0, 1))

    def training(self, objective, batch_at):
        optimiser = sgd([{"params": [weight for weight in objective.parameters() if weight.requires_grad]}], 1e-6)
        return lambda iterations=1: fit(objective, optimiser, batch_at, iterations, Run(self.compute))

    def adapters(self):
        return self.factorise

    def without_training(self, work):
        return torch.no_grad()(self.compute.autocast()(work))


class Wfil(Stages):
    def cache(self, changed_blocks):
        """As in the workflow: a frozen encoder's features are there from the second look at an image on."""
        if self.experiment.base_encoder_share:
            return NO_CACHE
        depth = self.model.encoder.first_of_last(changed_blocks)
        folder = self.workload.folder / f"cache {depth} {self.compute.dtype}"
        images = list(self.task.dataset.examples("all").values())
        fill_cache(Predictor(self.model, self.compute), images, folder, [depth], np.inf)
        return FolderCache(depth, folder)

    def index(self):
        root = self.workload.data
        return lambda: write_index(read_source(root), root, self.workload.folder / "again.sqlite")

    def encoder(self):
        working = frozen_copy(self.model, self.compute)
        return self.without_training(partial(working.features, self.first_image(working)))

    def inference(self):
        working = predicting_copy(self.model, self.compute)
        inputs = self.first_image(working)
        return self.without_training(lambda: label_map(working(inputs)[0], inputs.frame, inputs.frame.padded))

    def base(self):
        self.drop_novel_classes()
        cache, working = self.cache(0), ready_for_base_training(self.model, self.experiment, self.compute)
        batch_at = self.base_batches(working, cache)
        return self.training(PopLoss(working), batch_at)

    def factorise(self):
        working = frozen_copy(self.model, self.compute, self.settings.adapted_blocks)
        return working, attach_adapters(working.encoder, self.model.encoder, "svd", self.settings)

    def step(self):
        working, _ = self.factorise()
        working.head.novel_prototypes.requires_grad_(True)
        working.head.novel_scorer.requires_grad_(True)
        batch_at = self.step_batches(working, self.cache(self.settings.adapted_blocks))
        return self.training(PopLoss(working), batch_at)

    def merge(self):
        return partial(
            merge, self.factorise()[1], self.model.encoder, self.settings.merge_rule, self.settings.rank_threshold
        )

    def evaluation(self, cache=NO_CACHE):
        return lambda: score(Predictor(self.model, self.compute, cache), self.scored)

    def cached_evaluation(self):
        return self.evaluation(self.cache(self.settings.adapted_blocks))

    def plus_evaluation(self):
        base = train_base(self.model, self.task.for_base_training(), "plus", {}, Run(self.compute))
        self.model = learn(base, self.lesson, run=Run(self.compute)).applied_to(base)
        return self.evaluation()


class PlainLoss(torch.nn.Module):
    def __init__(self, reference):
        super().__init__()
        self.reference = reference

    def forward(self, batch):
        device = next(self.parameters()).device
        pixels = torch.cat([sample.inputs.values for sample in batch]).contiguous().to(device)
        labels = torch.cat([sample.labels for sample in batch]).to(device)
        return self.reference.loss(pixels, labels, labels == UNKNOWN)


class Plain(Stages):
    def reference(self):
        return PlainModel(self.model).to(self.compute.device)

    def on_device(self, tensor):
        return tensor.contiguous().to(self.compute.device)

    def index(self):
        def check_all():
            for photo in self.workload.data.rglob("*.jpg"):
                labels = np.asarray(Image.open(photo.with_name(f"{photo.stem}_mask.png")))
                assert np.asarray(Image.open(photo)).shape[:2] == labels.shape
                facts = hashlib.sha256(photo.read_bytes()).hexdigest(), np.bincount(labels.ravel())
                np.savez_compressed(self.workload.folder / photo.stem, labels, *facts)

        return check_all

    def encoder(self):
        pixels = self.on_device(self.first_image(self.model).values)
        return self.without_training(partial(self.reference().encoder, pixels))

    def inference(self):
        reference, pixels = self.reference(), self.on_device(self.first_image(self.model).values)
        return self.without_training(lambda: reference(pixels, pixels.shape[2:]).argmax(dim=1))

    def base(self):
        self.drop_novel_classes()
        reference = self.reference().train()
        reference.encoder.requires_grad_(self.experiment.base_encoder_share > 0)
        return self.training(PlainLoss(reference), self.base_batches(self.model))

    def factorise(self):
        reference = self.reference()
        reference.adapt(self.settings.rank_threshold, self.settings.adapted_blocks)
        return reference

    def step(self):
        reference = self.factorise()
        return self.training(PlainLoss(reference), self.step_batches(self.model))

    def merge(self):
        return partial(self.factorise().merged, self.settings.rank_threshold)

    def evaluation(self):
        reference, classes = self.reference(), len(self.model.classes)

        def confusion(example):
            inputs, truth = Tiles(self.model, example)[0].inputs, example.labels().astype(np.int64)
            size = np.multiply(inputs.frame.padded, truth.shape) // inputs.frame.content
            logits = reference(self.on_device(inputs.values), size.tolist())[0, :, : truth.shape[0], : truth.shape[1]]
            return np.bincount((truth * classes + logits.argmax(dim=0).cpu().numpy()).ravel(), minlength=classes**2)

        return self.without_training(lambda: sum(map(confusion, self.scored.labelled)))
