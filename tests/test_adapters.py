"""Factorising, adapting and merging against plain references."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.plain import PlainAdapter, PlainModel, plain_rank
from tests.small import EXACT, RESNET, VIT, random_inputs, small_model
from wfil.learners.pop.lesson.adapters import attach_adapters
from wfil.learners.pop.lesson.factorise import factorise, rank
from wfil.learners.pop.lesson.merge import merge
from wfil.learners.pop.loss import UNKNOWN, PopLoss
from wfil.learners.pop.settings import AdapterSettings
from wfil.model.freeze import frozen_copy
from wfil.model.segmenter import Lesson
from wfil.model.update import Update
from wfil.training.batches import Sample

networks = pytest.mark.parametrize("network", [RESNET, VIT], ids=["resnet", "vit"])
starts = pytest.mark.parametrize("start", ["svd", "random"])


def adapted(model, start="svd", noise=0.0, **recipe):
    working = frozen_copy(model, EXACT)
    adapters = attach_adapters(working.encoder, model.encoder, start, AdapterSettings(**recipe))
    for adapter in adapters.values():
        adapter.a.data += noise * torch.randn_like(adapter.a)
        adapter.b.data += noise * torch.randn_like(adapter.b)
    return working, adapters


@given(shape=st.lists(st.integers(1, 12), min_size=2, max_size=4), threshold=st.floats(0.05, 1))
def test_factors_are_those_of_the_svd(shape, threshold):
    torch.manual_seed(sum(shape))
    weight = torch.randn(shape)
    b0, a0 = factorise(weight, threshold)
    plain = PlainAdapter(weight, threshold)
    assert len(a0) == rank(weight, threshold) == plain_rank(weight, threshold)
    assert_close(b0 @ a0, plain.b0 @ plain.a0, atol=1e-3, rtol=0)
    assert_close(b0.norm(dim=0), a0.norm(dim=1))


@networks
@starts
def test_a_fresh_adapter_changes_nothing(network, start):
    model = small_model(network, "abc")
    inputs, (working, adapters) = random_inputs(model), adapted(model, start)
    assert adapters and torch.equal(working(inputs), frozen_copy(model, EXACT)(inputs))


def test_only_the_last_blocks_adapt():
    _, adapters = adapted(small_model(VIT, "abc"), adapted_blocks=2)
    assert len(adapters) == 8 and {name.split(".")[1] for name in adapters} == {"7", "8"}


@networks
@starts
@pytest.mark.parametrize("rule", ["scaled", "full"])
def test_the_merge_is_w_plus_delta_times_the_update(network, start, rule):
    model = small_model(network, "abc")
    working, adapters = adapted(model, start, noise=0.05)
    factors, layers = merge(adapters, model.encoder, rule, 0.7)
    merged = Update(model.classes, Lesson("test", {}), model.head, factors).applied_to(model)
    for layer, (name, adapter) in zip(layers, adapters.items(), strict=True):
        weight = model.encoder.get_parameter(f"{name}.weight")
        change = (adapter.b @ adapter.a - adapter.b0 @ adapter.a0).view_as(weight)
        rank_change = abs(plain_rank(weight + change, 0.7) - plain_rank(weight, 0.7))
        scale = 1 / (1 + rank_change) if rule == "scaled" else 1
        assert layer == {"name": name, "rank": plain_rank(weight, 0.7), "rank_change": rank_change, "scale": scale}
        assert_close(merged.encoder.get_parameter(f"{name}.weight"), weight + scale * change)
    assert any(layer["rank_change"] for layer in layers)
    if rule == "full":
        inputs = random_inputs(model)
        assert_close(merged(inputs), working(inputs), atol=1e-4, rtol=1e-3)


@networks
def test_a_steps_loss_and_gradients_are_the_plain_ones(network):
    model = small_model(network, "abcd")
    model.head.grow(3)
    plain, (working, adapters) = PlainModel(model), adapted(model)
    plain.adapt(0.7)
    inputs = random_inputs(model, (41, 41))
    labels = torch.tensor([0, 2, 5, UNKNOWN, UNKNOWN, 255], dtype=torch.uint8)[
        torch.randint(6, (1, *inputs.frame.content))
    ]
    loss, expected = PopLoss(working)([Sample(inputs, labels)]), plain.loss(inputs.values, labels, labels == UNKNOWN)
    assert_close(loss, expected)
    (loss + expected).backward()
    for name, adapter in adapters.items():
        reference = plain.encoder.get_submodule(name).parametrizations.weight[0]
        # The signs and order of singular vectors are arbitrary, so compare how a gradient step would move BA.
        moves = [each.b.grad @ each.a + each.b @ each.a.grad for each in (adapter, reference)]
        assert (moves[0] - moves[1]).norm() < 1e-2 * moves[1].norm()
