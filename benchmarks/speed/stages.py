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
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.labels import label_map
from wfil.learners.pop.head import PrototypeHead
from wfil.settings import StepSettings
from wfil.startup import keep_freed_memory
from wfil.learners.pop.lesson.adapters import attach_adapters
from wfil.training.base import base_batches, ready_for_base_training
from wfil.training.batches import UNKNOWN, Sampler
from wfil.training.feed import Cache, fill_cache, whole_image
from wfil.training.learner import Step
from wfil.training.loop import Run, fit, sgd
from wfil.learners.pop.loss import pop_loss
from wfil.learners.pop.lesson.merge import merge
from wfil.training.plus.bank import fit_bank
from wfil.training.step import paired_batches


def prepared(way, stage, workload, precision):
    keep_freed_memory()  # As in each of wfil's interfaces. The plain formulation gains from it too.
    return getattr(way(workload, Compute.choose(precision)), stage)()


class Stages:
    def __init__(self, workload, compute):
        self.workload, self.compute, self.recipe = workload, compute, workload.experiment
        self.task, self.model = workload.task(), workload.model()
        self.dataset = self.task.dataset

    def drop_novel_classes(self):
        self.model.head = PrototypeHead(self.model.encoder.width, self.model.network, len(self.task.base))

    def step_batches(self, model, cache=None):
        step = Step("WFIL", self.task, [[0]], 0, Run(self.compute), recipe=self.recipe.only(StepSettings))
        return paired_batches(Sampler(model, self.dataset, self.recipe, cache), step)

    def one_iteration(self, model, batch_at, loss_of):
        optimiser = sgd([{"params": [weight for weight in model.parameters() if weight.requires_grad]}], 1e-6)
        return partial(fit, model, optimiser, batch_at, loss_of, 1, Run(self.compute))

    def adapters(self):
        return self.factorise

    def without_training(self, work):
        return torch.no_grad()(self.compute.autocast()(work))


class Wfil(Stages):
    def cache(self, changed_blocks):
        """As in the workflow: a frozen encoder's features are there from the second look at an image on."""
        if self.recipe.base_encoder_share:
            return None
        depth = self.model.encoder.first_of_last(changed_blocks)
        folder = self.workload.folder / f"cache {depth} {self.compute.dtype}"
        working = frozen_copy(self.model, self.compute)
        fill_cache(working, self.dataset, self.dataset.rows("all"), folder, [depth], np.inf, self.compute)
        return Cache(folder, depth)

    def index(self):
        root = self.workload.data
        return lambda: write_index(read_source(root), root, self.workload.folder / "again.sqlite")

    def encoder(self):
        working = frozen_copy(self.model, self.compute)
        return self.without_training(partial(working.features, whole_image(working, self.dataset, 0)))

    def inference(self):
        working = frozen_copy(self.model, self.compute)
        inputs = whole_image(working, self.dataset, 0)
        return self.without_training(lambda: label_map(working(inputs)[0], inputs.frame, inputs.frame.padded))

    def base(self):
        self.drop_novel_classes()
        cache, working = self.cache(0), ready_for_base_training(self.model, self.recipe, self.compute)
        batch_at = base_batches(Sampler(working, self.dataset, self.recipe, cache), self.task, self.recipe.base_batch)
        return self.one_iteration(working, batch_at, partial(pop_loss, working))

    def factorise(self):
        working = frozen_copy(self.model, self.compute)
        return working, attach_adapters(working.encoder, self.model.encoder, "svd", self.recipe)

    def step(self):
        working, _ = self.factorise()
        working.head.novel_prototypes.requires_grad_(True)
        working.head.novel_scorer.requires_grad_(True)
        batch_at = self.step_batches(working, self.cache(self.recipe.adapted_blocks))
        return self.one_iteration(working, batch_at, partial(pop_loss, working))

    def merge(self):
        return partial(
            merge, self.factorise()[1], self.model.encoder, self.recipe.merge_rule, self.recipe.rank_threshold
        )

    def evaluation(self):
        return partial(score, self.model, self.task, self.compute)

    def cached_evaluation(self):
        return partial(score, self.model, self.task, self.compute, self.cache(self.recipe.adapted_blocks))

    def plus_evaluation(self):
        model = fit_bank(self.model.encoder, self.model.network, self.task, self.compute)
        Step("wfil-plus", self.task, [[0]], 0, Run(self.compute)).learn(model).apply_to(model)
        return partial(score, model, self.task, self.compute)


class Plain(Stages):
    def reference(self):
        return PlainModel(self.model).to(self.compute.device)

    def on_device(self, tensor):
        return tensor.contiguous().to(self.compute.device)

    def loss(self, reference, batch):
        [examples] = batch
        labels = self.on_device(examples.labels)
        return reference.loss(self.on_device(examples.inputs.values), labels, labels == UNKNOWN)

    def index(self):
        def check_all():
            for photo in self.workload.data.rglob("*.jpg"):
                labels = np.asarray(Image.open(photo.with_name(f"{photo.stem}_mask.png")))
                assert np.asarray(Image.open(photo)).shape[:2] == labels.shape
                facts = hashlib.sha256(photo.read_bytes()).hexdigest(), np.bincount(labels.ravel())
                np.savez_compressed(self.workload.folder / photo.stem, labels, *facts)

        return check_all

    def encoder(self):
        pixels = self.on_device(whole_image(self.model, self.dataset, 0).values)
        return self.without_training(partial(self.reference().encoder, pixels))

    def inference(self):
        reference, pixels = self.reference(), self.on_device(whole_image(self.model, self.dataset, 0).values)
        return self.without_training(lambda: reference(pixels, pixels.shape[2:]).argmax(dim=1))

    def base(self):
        self.drop_novel_classes()
        reference = self.reference().train()
        reference.encoder.requires_grad_(self.recipe.base_encoder_share > 0)
        batch_at = base_batches(Sampler(self.model, self.dataset, self.recipe, None), self.task, self.recipe.base_batch)
        return self.one_iteration(reference, batch_at, partial(self.loss, reference))

    def factorise(self):
        reference = self.reference()
        reference.adapt(self.recipe.rank_threshold, self.recipe.adapted_blocks)
        return reference

    def step(self):
        reference = self.factorise()
        return self.one_iteration(reference, self.step_batches(self.model), partial(self.loss, reference))

    def merge(self):
        return partial(self.factorise().merged, self.recipe.rank_threshold)

    def evaluation(self):
        reference, classes = self.reference(), len(self.model.classes)

        def confusion(row):
            inputs, truth = whole_image(self.model, self.dataset, row), self.task.labels(row, 1).astype(np.int64)
            size = np.multiply(inputs.frame.padded, truth.shape) // inputs.frame.content
            logits = reference(self.on_device(inputs.values), size.tolist())[0, :, : truth.shape[0], : truth.shape[1]]
            return np.bincount((truth * classes + logits.argmax(dim=0).cpu().numpy()).ravel(), minlength=classes**2)

        return self.without_training(lambda: sum(map(confusion, self.dataset.rows("validation"))))
