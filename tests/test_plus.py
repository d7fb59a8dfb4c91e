"""wfil-plus in the protocol."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.small import EXACT, RESNET, RUN, VIT, random_inputs, same_weights, small_model
from wfil.data.supports import draw_supports
from wfil.data.task import Task
from wfil.model.freeze import frozen_copy
from wfil.model.plus import PlusHead
from wfil.model.refine import refine
from wfil.model.regions import Regions, unit
from wfil.model.store import load_model, save_model
from wfil.model.update import Update
from wfil.recipes import ABLATIONS
from wfil.training.learner import Step
from wfil.training.plus.bank import fit_bank
from wfil.training.plus.examples import Example, Reader, _cover
from wfil.training.plus.teach import teach


def bank(task, network=RESNET):
    return fit_bank(small_model(network, "ab").encoder, network, task, EXACT)


def after_steps(model, task, counts, method="wfil-plus"):
    model, supports = copy.deepcopy(model), draw_supports(task, 1, 0, 300)
    for count in counts:
        Step(method, task, supports[:count], 0, RUN).learn(model).apply_to(model)
    return model


@pytest.mark.parametrize("network", [RESNET, VIT], ids=["resnet", "vit"])
def test_the_increment_does_not_matter_and_the_base_stays_frozen(task, network, tmp_path):
    base = bank(task, network)
    stepwise, at_once = after_steps(base, task, [3, 6, 15]), after_steps(base, task, [15])
    assert same_weights(stepwise.state_dict(), at_once.state_dict()) and stepwise.classes == task.classes(15)
    frozen = {
        name: t for name, t in base.state_dict().items() if name.startswith(("encoder", "head.ba", "head.centre"))
    }
    assert same_weights(frozen, {name: stepwise.state_dict()[name] for name in frozen})

    Step("wfil-plus", task, draw_supports(task, 1, 0, 300), 0, RUN).learn(base).save(tmp_path / "step")
    Update.load(tmp_path / "step", "").apply_to(base)
    save_model(base, tmp_path / "model")
    inputs = random_inputs(base)
    assert torch.equal(load_model(tmp_path / "model")(inputs), at_once(inputs))
    torch.testing.assert_close(at_once.head(at_once.features(inputs)).sum(dim=1).mean(), torch.tensor(1.0))


def test_every_ablation_changes_the_prediction(task):
    base = bank(task)
    inputs = random_inputs(base)
    scores = [after_steps(base, task, [15], method)(inputs) for method in ABLATIONS["table4"]]
    assert not any(torch.equal(scores[0], other) for other in scores[1:])


def test_it_needs_no_base_class(task):
    task = Task(task.dataset, list(range(1, 21)))
    model = after_steps(bank(task), task, [10, 20])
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
    teach(head, [Example(support, {1, 2})], 3, [2])
    for label, direction in enumerate((ground, steel, rust)):
        assert (head.classify(None, cloud(direction, label).direction).argmax(dim=1) == label).float().mean() > 0.9


@given(row=st.integers(0, 299), column=st.integers(0, 409))
def test_an_object_of_one_pixel_is_still_an_example(task, row, column):
    model = small_model(RESNET, "a")
    model.head = PlusHead(model.encoder.width, RESNET, 0)
    reader, inputs, labels = (
        Reader(frozen_copy(model, EXACT), EXACT),
        random_inputs(model),
        np.zeros((300, 410), np.uint8),
    )
    labels[row, column] = 1
    example = reader.example([(reader.features(inputs), inputs.frame, labels)])
    assert example.shown == {1} and 1 in example.regions.label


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
