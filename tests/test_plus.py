"""wfil-plus in the protocol."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file

from tests.small import EXACT, RESNET, RUN, VIT, base_model, lesson, random_inputs, same_weights, small_model
from wfil.data.examples import Example
from wfil.data.supports import draw_supports
from wfil.data.task import Task
from wfil.learners.interface import learn, load_model
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.lesson.teach import Shown, teach
from wfil.learners.plus.reader import Reader, _cover
from wfil.learners.plus.refine import refine
from wfil.learners.plus.regions import Regions, unit
from wfil.learners.registry import ablations
from wfil.model.predict import Predictor
from wfil.model.store import save_model


@pytest.mark.parametrize("network", [RESNET, VIT], ids=["resnet", "vit"])
def test_the_base_stays_frozen_and_a_stored_update_is_the_whole_change(task, network, tmp_path):
    base, supports = base_model(task, "plus", network), draw_supports(task, 1, 0, 300)
    update = learn(base, task.for_lesson(supports, len(base.classes)), run=RUN)
    taught = update.applied_to(base)
    frozen = {name: t for name, t in base.state_dict().items() if name.startswith(("encoder", "head.ba", "head.cen"))}
    assert same_weights(frozen, {name: taught.state_dict()[name] for name in frozen})

    save_model(base, tmp_path / "base")
    update.save(tmp_path / "update", base)
    inputs, loaded = random_inputs(base), load_model(tmp_path / "base", [tmp_path / "update"])
    assert torch.equal(loaded(inputs), taught(inputs)) and loaded.classes == task.classes(15)
    assert not any("bank" in name for name in load_file(tmp_path / "update"))
    torch.testing.assert_close(taught.head(taught.features(inputs)).sum(dim=1).mean(), torch.tensor(1.0))


def test_the_order_of_the_examples_does_not_matter(task):
    base = base_model(task, "plus")
    examples = task.for_lesson(draw_supports(task, 1, 0, 300), len(base.classes))
    heads = (learn(base, replace(examples, labelled=examples.labelled[::way]), run=RUN).head for way in (1, -1))
    assert same_weights(*(head.state_dict() for head in heads))


def test_every_ablation_changes_the_prediction(task):
    base = base_model(task, "plus")
    image = Example.unlabelled(task.dataset.image(0))
    models = (lesson(base, task, 15, method) for method in ablations()["table4"])
    whole, *others = (Predictor(model, EXACT).probabilities(image) for model in models)
    assert not any(np.array_equal(whole, other) for other in others)


def test_it_needs_no_base_class(task):
    task = Task(task.dataset, list(range(1, 21)))
    model = lesson(base_model(task, "plus"), task, 20, "wfil-plus")
    assert model(random_inputs(model)).isfinite().all() and len(model.classes) == 21


def cloud(direction, label, count=40):
    noise = 0.15 * torch.randn(count, 32)
    return Regions(
        unit(direction + noise), torch.full((count,), label), torch.full((count,), 30.0), torch.zeros(count).long()
    )


@pytest.mark.parametrize("host", [0, 1], ids=["on background", "on a known class"])
def test_a_class_that_hid_in_the_bank_is_won_back(host):
    """The base classifier learnt rust as its host. One example must undo that, and leave the host itself alone."""
    ground, steel, rust = torch.eye(32)[:3]
    head = PlusHead(32, RESNET, 1)
    parts = [cloud(ground, 0, 300), cloud(steel, 1, 300), cloud(rust, host, 60)]
    head.bank.keep(Regions(*map(torch.cat, zip(*parts, strict=True))))
    head.base_classifier[:, :32] = 10 * torch.stack([ground, steel])
    head.base_classifier[host, :32] += 10 * rust
    support = Regions(*map(torch.cat, zip(cloud(ground, 0, 5), cloud(steel, 1, 5), cloud(rust, 2, 5), strict=True)))
    teach(
        head, [Shown(Example.in_memory("", Image.new("RGB", (3, 1)), np.uint8([[0, 1, 2]])), support)], 3, [2], range(3)
    )
    for label, direction in enumerate((ground, steel, rust)):
        assert (head.classify(None, cloud(direction, label).direction).argmax(dim=1) == label).float().mean() > 0.9


@given(row=st.integers(0, 299), column=st.integers(0, 409))
def test_an_object_of_one_pixel_is_still_an_example(task, row, column):
    model = small_model(RESNET, "a")
    model.head = PlusHead(model.encoder.width, RESNET, 0)
    labels = np.zeros((300, 410), np.uint8)
    labels[row, column] = 1
    assert 1 in Reader(model, RUN).regions(Example.in_memory("", Image.new("RGB", (410, 300)), labels)).label


@given(size=st.tuples(st.integers(1, 90), st.integers(1, 90)), rows=st.integers(1, 40), columns=st.integers(1, 40))
def test_cover_is_adaptive_average_pooling(size, rows, columns):
    mask = torch.rand(size) < 0.3
    expected = torch.nn.functional.adaptive_avg_pool2d(mask[None].double(), (rows, columns))[0]
    torch.testing.assert_close(_cover(mask.numpy(), rows, columns), expected)


@given(size=st.integers(1, 400))
def test_compression_keeps_every_class_and_its_area(size):
    regions = Regions(
        unit(torch.randn(300, 8)), torch.randint(9, (300,)) ** 2 // 9, torch.rand(300), torch.zeros(300).long()
    )
    compressed = regions.compressed(size)
    assert len(compressed.label) <= size + 9
    torch.testing.assert_close(compressed.label.bincount(compressed.area), regions.label.bincount(regions.area))


def test_refinement_moves_an_edge_onto_the_images():
    pixels, truth = 0.02 * torch.randn(3, 84, 84), torch.arange(24) >= 11
    pixels[..., 39:] += 1
    coarse = torch.tensor([0, 0, 0, 0.9, 1, 1]).expand(1, 6, 6)
    coarse = torch.cat([1 - coarse, coarse])
    plain = torch.nn.functional.interpolate(coarse[None], (24, 24), mode="bilinear")[0]
    assert (refine(coarse, pixels, False).argmax(dim=0) != truth).sum() < (plain.argmax(dim=0) != truth).sum() / 4
