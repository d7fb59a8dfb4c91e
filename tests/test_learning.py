"""What training may change, what it may see, and how it resumes."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.small import CROPS, EXACT, RESNET, RUN, VIT, base_model, indexed, lesson, same_weights, small_model
from wfil.data.examples import Example, Examples
from wfil.data.supports import draw_supports
from wfil.data.task import Task
from wfil.evaluation.score import score
from wfil.learners.interface import blank_model, learn, train_base
from wfil.learners.pop import lesson as step_module
from wfil.learners.registry import ablations
from wfil.model.cache import NO_CACHE, FolderCache
from wfil.model.compute import Compute
from wfil.model.predict import Predictor
from wfil.training.checkpoint import Checkpoint
from wfil.training.features import fill_cache
from wfil.training.run import Run


def confusion(model, task, compute=EXACT, cache=NO_CACHE):
    return score(Predictor(model, compute, cache), task.for_scoring(model.classes)).confusion


@pytest.mark.parametrize("method", ["POP", *ablations()["table2"]])
def test_frozen_weights_and_statistics_stay_equal(task, method, monkeypatch):
    real_fit = step_module.fit

    def watched_fit(working, *arguments, **options):
        trained = {name for name, weight in working.named_parameters() if weight.requires_grad}
        before = {name: tensor.clone() for name, tensor in working.state_dict().items() if name not in trained}
        real_fit(working, *arguments, **options)
        assert same_weights(before, {name: working.state_dict()[name] for name in before})

    monkeypatch.setattr(step_module, "fit", watched_fit)
    model = small_model(RESNET, task.classes(0))
    before = copy.deepcopy(model.state_dict())
    after = lesson(model, task, 3, method).state_dict()
    assert same_weights(before, model.state_dict())
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    convs = {name for name in before if name.startswith("encoder") and before[name].ndim == 4}
    novel = {name for name in before if name.startswith("head.novel")}
    assert changed == novel | (set() if method in ("POP", "IL") else convs)


def test_a_frozen_encoder_is_left_as_it_was_by_base_training(task):
    trained = base_model(task, base_encoder_share=0)
    assert same_weights(trained.encoder.state_dict(), small_model(RESNET, "ab").encoder.state_dict())


@pytest.mark.parametrize(("learner", "method"), [("pop", "WFIL"), ("plus", "wfil-plus")])
@pytest.mark.parametrize("score_on", ["validation", "tuning"])
def test_no_scored_image_or_future_label_reaches_training(shapes, tmp_path, score_on, learner, method):
    def trained_on(root, supports=None):
        task = Task(indexed(root, tmp_path), list(range(6, 21)), score_on)
        supports, base = supports or draw_supports(task, 1, 0, 300)[:3], base_model(task, learner)
        update = learn(base, task.for_lesson(supports, len(base.classes)), method, CROPS | {"step_epochs": 4}, RUN)
        return task, supports, update.applied_to(base).state_dict()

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
    def save(self, model, optimiser, scaler, losses):
        super().save(model, optimiser, scaler, losses)
        if len(losses) % 2 == 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("stage", ["pop", "capl", "step"])
def test_interrupted_training_ends_with_the_same_weights_and_losses(task, tmp_path, stage, precision):
    losses = []

    def train(checkpoint):
        run = Run(Compute(EXACT.device, Compute.choose(precision).dtype), checkpoint=checkpoint, losses=losses)
        if stage != "step":
            return base_model(task, stage, run=run)
        return lesson(small_model(RESNET, task.classes(0)), task, 3, "IL+LoRA", run)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(Dying(tmp_path / "checkpoint", 0))
    assert same_weights(train(Checkpoint(tmp_path / "checkpoint", 99)).state_dict(), train(None).state_dict())
    assert losses[0] == losses[1] and min(losses[0]) > 0


def test_a_truncated_checkpoint_is_named_and_training_starts_over(task, tmp_path, caplog):
    run = replace(RUN, checkpoint=Checkpoint(tmp_path / "checkpoint", 0))
    expected = base_model(task, run=run).state_dict()
    run.checkpoint.path.write_bytes(run.checkpoint.path.read_bytes()[:-100])
    assert same_weights(base_model(task, run=run).state_dict(), expected) and "checkpoint is damaged" in caplog.text


@pytest.mark.parametrize("share", [0, 1])
def test_the_pyramid_trains_on_whole_images_of_mixed_shapes(share, tmp_path):
    random, start = np.random.default_rng(0), blank_model(RESNET, small_model(RESNET, "ab").encoder)
    masks = [random.integers(2, size=shape, dtype=np.uint8) for shape in [(20, 40), (40, 20), (30, 40)]]
    images = [Example.in_memory(f"{mask.shape}", Image.fromarray(200 * mask).convert("RGB"), mask) for mask in masks]
    # A cache that holds one image splits the batch in yet another way.
    cache = FolderCache(len(start.encoder.stages), tmp_path)
    fill_cache(Predictor(start, EXACT), images[:1], tmp_path, [cache.depth], np.inf)
    settings = {"augment": False, "base_batch": 3, "base_epochs": 2, "base_encoder_share": share}
    model = train_base(start, Examples(["background", "a"], images, [1]), "pop", settings, replace(RUN, cache=cache))
    assert model.head.decoder.bins[0][1].num_batches_tracked == 2


@pytest.mark.parametrize("gigabytes", [1, 2e-4])
def test_the_cache_changes_no_result_and_keeps_to_its_limit(task, tmp_path, gigabytes):
    model, images = small_model(VIT, task.classes(0)), list(task.dataset.examples("all").values())[::-1]
    cache = FolderCache(model.encoder.first_of_last(2), tmp_path)
    fill_cache(Predictor(model, EXACT), images, tmp_path, [cache.depth], gigabytes * 1e9)
    files = list(tmp_path.glob("*/*"))
    assert len(files) == len(images) if gigabytes == 1 else 0 < len(files) < len(images)
    assert sum(file.stat().st_size for file in files) <= gigabytes * 1e9
    files[0].write_bytes(b"damaged")
    runs = (replace(RUN, cache=replace(cache, depth=len(model.encoder.stages))), RUN)
    cached, plain = (lesson(model, task, 3, run=run, adapted_blocks=2, augment=False) for run in runs)
    torch.testing.assert_close(cached.state_dict(), plain.state_dict())
    assert (confusion(plain, task, cache=cache) == confusion(plain, task)).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_and_scoring_run_on_a_gpu(task):
    model = lesson(base_model(task, run=Run()), task, 3, run=Run())
    on_gpu, on_cpu = (confusion(model, task, compute) for compute in (Compute.choose("fp32"), EXACT))
    assert np.abs(on_gpu - on_cpu).sum() < 0.02 * on_cpu.sum()
