"""What defines CAPL, HBNC, PKL, DIaM and BCM. test_every_learner.py checks that they learn, and that nothing leaks."""

import copy
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests.small import CROPS, EXACT, RESNET, RUN, VIT, base_model, lesson, random_inputs
from wfil.data.supports import draw_supports
from wfil.errors import WfilError
from wfil.learners.capl.auxiliary import Auxiliary
from wfil.learners.capl.loss import CaplLoss
from wfil.learners.diam import adapt
from wfil.learners.hbnc import base as hbnc
from wfil.learners.interface import learn, load_model
from wfil.model.cache import NO_CACHE
from wfil.model.cells import cell_labels, unit
from wfil.model.compute import Compute, seeded
from wfil.model.encoders import create_encoder
from wfil.model.export import export_onnx
from wfil.model.predict import Predictor
from wfil.model.resample import Frame
from wfil.model.store import save_model
from wfil.settings import Sampling
from wfil.training.base import base_batches
from wfil.training.batches import Sampler
from wfil.training.registration import _labelled_cells

BASES = {"CAPL": "capl", "HBNC": "hbnc", "PKL": "pkl", "DIaM": "diam", "BCM": "diam"}


@pytest.fixture(scope="module")
def base(task):
    @cache
    def trained(learner, network=RESNET):
        return base_model(task, learner, network, base_epochs=3, base_rate=0.05)

    return lambda method, network=RESNET: copy.deepcopy(trained(BASES[method], network))


@pytest.fixture(scope="module")
def queries(task):
    return task.for_scoring(task.classes(3)).labelled[:6]


def features_of(model, count):
    return torch.cat([model.features(random_inputs(model)) for _ in range(count)]).detach()


@pytest.mark.parametrize("network", [RESNET, VIT], ids=["ResNet", "ViT"])
@pytest.mark.parametrize("method", BASES)
def test_each_is_saved_whole_and_its_probabilities_give_its_labels(method, network, base, task, queries, tmp_path):
    model = lesson(base(method, network), task, 3, method)
    save_model(model, tmp_path / "model")
    before, after = Predictor(model, EXACT), Predictor(load_model(tmp_path / "model"), EXACT)
    probabilities = before.probabilities(queries[0])
    assert probabilities.shape == (9, 64, 64) and np.allclose(probabilities.sum(axis=0), 1, atol=1e-4)
    assert np.array_equal(after.probabilities(queries[0]), probabilities)
    assert np.mean(after.labels(queries[0]) == probabilities.argmax(axis=0)) > 0.999
    assert Predictor(model, Compute(EXACT.device, torch.bfloat16)).labels(queries[0]).max() < 9


@pytest.mark.parametrize("method", BASES)
def test_each_refuses_a_second_lesson_and_another_methods_model(method, base, task):
    for model in (lesson(base(method), task, 2, method), base("PKL" if method != "PKL" else "CAPL")):
        with pytest.raises(WfilError, match="in one lesson, to a base model of its own kind"):
            lesson(model, task, 3, method)


def test_cells_take_the_nearest_label_and_a_thin_class_keeps_one():
    labels, grid = torch.zeros(8, 16, dtype=torch.uint8), torch.arange(16.0).view(1, 4, 4)
    labels[:, 12:], labels[4:, 0] = 1, 2
    padded = Frame((8, 16), (24, 16), False)
    assert cell_labels(labels, padded, grid).view(4, 4)[[0, 3]].tolist() == [[0, 0, 0, 1], [255] * 4]
    cells = _labelled_cells(grid[:, :2], labels, Frame((8, 16), (8, 16), False))
    assert cells.features[cells.labels == 2].tolist() == [[4]]


def test_capl_scores_a_query_without_regard_to_its_batch(base, task):
    model = lesson(base("CAPL"), task, 3, "CAPL")
    features = features_of(model, 3)
    torch.testing.assert_close(model.head(features)[1:2], model.head(features[1:2]), atol=1e-4, rtol=0)


def test_capl_keeps_its_base_prototypes_when_the_gate_is_1(base, task):
    model = base("CAPL")
    own = unit(model.head.prototypes.detach())
    assert not torch.allclose(lesson(model, task, 3, "CAPL").head.registered[:6], own, atol=1e-2)
    model.head.gate[2].bias.data.fill_(100)
    torch.testing.assert_close(lesson(model, task, 3, "CAPL").head.registered[:6], own)


def test_capls_auxiliary_head_reads_a_resnets_third_stage():
    auxiliary = Auxiliary.for_encoder(create_encoder("resnet50.tv_in1k").eval(), 6)
    assert (auxiliary.depth, auxiliary.decoder[0].in_channels) == (1 + 3 + 4 + 6, 1024)
    assert Auxiliary.for_encoder(create_encoder(VIT.encoder), 6) is None


def test_hbnc_without_its_two_terms_is_capl(base, task, monkeypatch):
    model = base("HBNC")
    batch = base_batches(Sampler(model, Sampling(**CROPS), NO_CACHE), task.for_base_training().labelled, 6)(0)
    shared = [weight for name, weight in model.named_parameters() if name != "head.mixing"]

    def value_and_gradients(kind):
        with seeded(1):
            value = kind(model)(batch)
        return value, torch.autograd.grad(value, shared)

    for weight in ("GRAPH_WEIGHT", "CONTRAST_WEIGHT"):
        assert value_and_gradients(hbnc.HbncLoss)[0] > value_and_gradients(CaplLoss)[0]
        monkeypatch.setattr(hbnc, weight, 0)
    torch.testing.assert_close(value_and_gradients(hbnc.HbncLoss), value_and_gradients(CaplLoss))


def test_hbncs_graph_trains_but_changes_no_prediction(base, task):
    model = base("HBNC")
    with seeded(0):
        assert not torch.equal(model.head.mixing, type(model.head)(model.encoder.width, RESNET, 5).mixing)
    features = features_of(model, 2)
    before = lesson(model, task, 3, "HBNC").head(features)
    model.head.mixing.data.normal_()
    assert torch.equal(lesson(model, task, 3, "HBNC").head(features), before)


def test_a_pkl_kernel_that_wins_no_cell_keeps_its_direction(base):
    head = base("PKL").head
    kernels = unit(head.kernels.detach())
    updated = head.updated_kernels(unit(kernels[2] + 0.05 * torch.randn(30, RESNET.width)))
    assert [label for label in range(6) if not torch.equal(updated[label], kernels[label])] == [2]


def test_raising_pkls_bias_removes_no_novel_cell_and_acts_only_on_foreground(base, task):
    model = base("PKL")
    features, heads = features_of(model, 1), [lesson(model, task, 3, "PKL", pkl_bias=bias).head for bias in (0, 5)]
    [grid] = heads[0].decode(features)
    odds = heads[0].foreground(directions := unit(grid.flatten(1).T), heads[0].novel_kernels, grid).logit().sort()[0]
    for head in heads:  # Half of the cells become foreground.
        head.perceive[-1].bias.data -= odds[len(odds) // 2 :][:2].mean()
    is_foreground = heads[0].foreground(directions, heads[0].novel_kernels, grid) > 0.5
    low, high = (head(features)[0].flatten(1) for head in heads)
    assert 0 < is_foreground.sum() < len(is_foreground)
    assert torch.equal(low[:, ~is_foreground], high[:, ~is_foreground]) and torch.equal(low[:6], high[:6])
    torch.testing.assert_close(high[6:, is_foreground], low[6:, is_foreground] + 5)
    assert (high.argmax(dim=0) >= 6)[low.argmax(dim=0) >= 6].all()


def test_diam_gives_a_query_the_same_result_alone_in_a_batch_and_after_others(base, task):
    model = lesson(base("DIaM"), task, 3, "DIaM")
    features = features_of(model, 3)
    alone = model.head(features[2:])
    torch.testing.assert_close(model.head(features)[2:], alone, atol=1e-4, rtol=0)
    assert torch.equal(model.head(features[2:]), alone)


def plain_diam(classifier, base, supports, query, rate):
    """The paper's loss under autograd. Also gives L₂ at each step."""
    old, weights, divergences = (query @ classifier[:base].T).softmax(dim=1), classifier.clone().requires_grad_(), []

    def kl(p, q):
        return (p * ((p + 1e-10) / (q + 1e-10)).log()).sum(dim=-1).mean()

    for step in range(100):
        p, on_supports = (query @ weights.T).softmax(dim=1), (supports.cells @ weights.T).softmax(dim=1)
        if step in (0, 10):
            prior = p.mean(dim=0).detach()
        merged = torch.cat([on_supports[:, :base].sum(dim=1, keepdim=True), on_supports[:, base:]], dim=1)
        each = F.nll_loss((merged + 1e-10).log(), (supports.labels - base + 1).clamp(min=0), reduction="none")
        as_before = torch.cat([p[:, :1] + p[:, base:].sum(dim=1, keepdim=True), p[:, 1:base]], dim=1)
        divergences.append(kl(p.mean(dim=0), prior))
        entropy = -(p * (p + 1e-10).log()).sum(dim=1).mean()
        loss = 100 * (each * supports.weights).sum() + divergences[-1] + entropy + 100 * kl(as_before, old)
        weights = (weights - rate * torch.autograd.grad(loss, weights)[0]).detach().requires_grad_()
    return (query @ weights.T).softmax(dim=1).T, divergences


def test_diam_follows_the_papers_loss_whose_prior_term_starts_at_zero(monkeypatch):
    classifier, query, padding = torch.randn(7, 9), torch.randn(40, 9), torch.randn(10, 9)
    supports, slopes = adapt.Supports(torch.randn(60, 9), torch.randint(7, (60,)), torch.rand(60) / 60), []
    monkeypatch.setattr(adapt, "prior_slope", lambda *given, f=adapt.prior_slope: slopes.append(f(*given)) or f(*given))
    counted = (torch.arange(50) < 40).float()
    ours = adapt.adapted(classifier, 4, supports, torch.cat([query, padding]), counted, torch.tensor(0.01))
    plain, divergences = plain_diam(classifier, 4, supports, query, 0.01)
    torch.testing.assert_close(ours[:, :40], plain, atol=1e-4, rtol=0)
    assert divergences[0] == 0 and not slopes[0].any() and slopes[1].any()


@pytest.mark.parametrize("shots", [1, 2])
def test_bcm_changes_only_the_pixels_of_the_base_classes_that_it_mapped(shots, base, task, queries):
    old = base("BCM", VIT)
    # A classifier that shares the pixels among all base classes.
    cells = old.head.decode(old.features(next(Predictor(old, EXACT).features(queries[0]))[1].inputs))[0].flatten(1).T
    old.head.classifier.data.normal_()
    old.head.classifier.data[:, -1] -= old.head.base_logits(cells).mean(dim=0)
    examples = task.for_lesson(draw_supports(task, shots, 0, 300)[:3], len(old.classes))
    new = learn(old, examples, "BCM", run=RUN).applied_to(old)
    before, after = (np.stack([Predictor(model, EXACT).labels(each) for each in queries]) for model in (old, new))

    assert new.head.member_weights.tolist() == ([1] if shots == 1 else [0.5, 0.25, 0.25])
    untouched = set(np.unique(before)) - set(new.head.mapping)
    assert untouched and all(np.array_equal(before == label, after == label) for label in untouched)
    assert (after >= 6).any()
    assert all(set(before[after == label]) <= {taken_for} for label, taken_for in enumerate(new.head.mapping, 6))


@pytest.mark.parametrize("method", ["CAPL", "PKL", "DIaM", "BCM"])
def test_onnxruntime_agrees_with_each_head(method, base, task, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "STEPS", 2)
    assert export_onnx(lesson(base(method, VIT), task, 3, method), tmp_path / "model.onnx") == (64, 64)
