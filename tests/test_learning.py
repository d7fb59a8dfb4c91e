"""What training may change, what it may see, and how it resumes."""

import copy
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from tests.small import EXACT, RESNET, RUN, VIT, indexed, same_weights, small_model
from wfil.data.supports import draw_supports
from wfil.data.task import Task
from wfil.errors import WfilError
from wfil.evaluation.score import score
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.recipes import ABLATIONS, AdapterRecipe, BaseRecipe, StepRecipe
from wfil.training import step as step_module
from wfil.training.base import train_base
from wfil.training.checkpoint import Checkpoint
from wfil.training.feed import Cache, fill_cache
from wfil.training.learner import Step
from wfil.training.loop import Run

CROPS = {"crop_size": 41, "scale_range": (0.6, 0.8)}


def base_model(task, run=RUN, **recipe):
    encoder = small_model(RESNET, "ab").encoder
    return train_base(encoder, RESNET, task, BaseRecipe(**CROPS | {"base_epochs": 1} | recipe), run)


def stepped(model, task, supports=None, method="WFIL", run=RUN, cache=None, blocks="all", **recipe):
    supports = supports or draw_supports(task, 1, 0, 300)[:3]
    recipe = StepRecipe(**CROPS | {"step_epochs": 4, "min_area": 300} | recipe)
    update = Step(method, task, supports, 0, run, cache, recipe, AdapterRecipe(adapted_blocks=blocks)).learn(model)
    model = copy.deepcopy(model)
    update.apply_to(model)
    return model


@pytest.mark.parametrize("method", ["POP", *ABLATIONS["table2"]])
def test_frozen_weights_and_statistics_stay_equal(task, method, monkeypatch):
    real_fit = step_module.fit

    def watched_fit(working, *arguments):
        trained = {name for name, weight in working.named_parameters() if weight.requires_grad}
        before = {name: tensor.clone() for name, tensor in working.state_dict().items() if name not in trained}
        real_fit(working, *arguments)
        assert same_weights(before, {name: working.state_dict()[name] for name in before})

    monkeypatch.setattr(step_module, "fit", watched_fit)
    model = small_model(RESNET, task.classes(0))
    before = copy.deepcopy(model.state_dict())
    after = stepped(model, task, method=method).state_dict()
    assert same_weights(before, model.state_dict())
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    convs = {name for name in before if name.startswith("encoder") and before[name].ndim == 4}
    novel = {name for name in before if name.startswith("head.novel")}
    assert changed == novel | (set() if method in ("POP", "IL") else convs)


def test_a_frozen_encoder_is_left_as_it_was_by_base_training(task):
    trained = base_model(task, base_encoder_share=0)
    assert same_weights(trained.encoder.state_dict(), small_model(RESNET, "ab").encoder.state_dict())


@pytest.mark.parametrize("score_on", ["validation", "tuning"])
def test_no_scored_image_or_future_label_reaches_training(shapes, tmp_path, score_on):
    def trained_on(root, supports=None):
        task = Task(indexed(root, tmp_path), list(range(6, 21)), score_on)
        supports = supports or draw_supports(task, 1, 0, 300)[:3]
        return task, supports, stepped(base_model(task), task, supports).state_dict()

    task, supports, expected = trained_on(shapes)
    other = shutil.copytree(shapes, tmp_path / "other")
    scored = set(task.dataset.rows(score_on) + task.dataset.rows("validation"))
    random = np.random.default_rng(0)
    for row in task.dataset.rows("all"):
        image, labels = other / task.dataset.name(row), task.dataset.labels(row)
        labels = np.where((labels > 8) & (labels < 255), random.choice([0, 9, 20]), labels).astype(np.uint8)
        if row in scored:
            labels = random.integers(21, size=labels.shape, dtype=np.uint8)
            Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(image)
        Image.fromarray(labels).save(image.parents[1] / "masks" / image.name)
    assert same_weights(trained_on(other, supports)[2], expected)

    # The comparison does notice a change in what training may see.
    Image.new("RGB", (64, 64)).save(other / task.dataset.name(supports[0][0]))
    assert not same_weights(trained_on(other, supports)[2], expected)


class Dying(Checkpoint):
    def save(self, model, optimiser, done):
        super().save(model, optimiser, done)
        if done % 2 == 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("stage", ["base", "step"])
def test_interrupted_training_ends_with_the_same_weights(task, tmp_path, stage, precision):
    def train(checkpoint):
        run = Run(Compute(EXACT.device, Compute.choose(precision).dtype), checkpoint)
        if stage == "base":
            return base_model(task, run)
        return stepped(small_model(RESNET, task.classes(0)), task, method="IL+LoRA", run=run)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(Dying(tmp_path / "checkpoint", 0))
    assert same_weights(train(Checkpoint(tmp_path / "checkpoint", 99)).state_dict(), train(None).state_dict())


def test_a_truncated_checkpoint_is_named(task, tmp_path):
    run = Run(EXACT, Checkpoint(tmp_path / "checkpoint", 0))
    base_model(task, run)
    run.checkpoint.path.write_bytes(run.checkpoint.path.read_bytes()[:-100])
    with pytest.raises(WfilError, match=r"checkpoint is damaged.*Delete"):
        base_model(task, run)


@pytest.mark.parametrize("gigabytes", [1, 2e-4])
def test_the_cache_changes_no_result_and_keeps_to_its_limit(task, tmp_path, gigabytes):
    model, rows = small_model(VIT, task.classes(0)), task.dataset.rows("all")[::-1]
    depth = model.encoder.first_of_last(2)
    fill_cache(frozen_copy(model, EXACT), task.dataset, rows, tmp_path, [depth], gigabytes * 1e9, EXACT)
    files = list(tmp_path.glob("*/*"))
    assert len(files) == len(rows) if gigabytes == 1 else 0 < len(files) < len(rows)
    assert sum(file.stat().st_size for file in files) <= gigabytes * 1e9
    cached, plain = (stepped(model, task, cache=c, blocks=2, augment=False) for c in (Cache(tmp_path, depth), None))
    torch.testing.assert_close(cached.state_dict(), plain.state_dict())
    assert (score(plain, task, EXACT, Cache(tmp_path, depth)).confusion == score(plain, task, EXACT).confusion).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_and_scoring_run_on_a_gpu(task):
    run = Run(Compute.choose())
    model = stepped(base_model(task, run), task, run=run)
    on_gpu, on_cpu = (score(model, task, compute).confusion for compute in (Compute.choose("fp32"), EXACT))
    assert np.abs(on_gpu - on_cpu).sum() < 0.02 * on_cpu.sum()
