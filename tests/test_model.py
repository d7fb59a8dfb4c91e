"""The network against plain references."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from benchmarks.plain import PlainHead, PlainModel, joined
from tests.small import EXACT, RESNET, VIT, random_inputs, same_weights, small_model
from wfil.errors import WfilError
from wfil.learners.interface import load_model
from wfil.learners.pop.head import PrototypeHead
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.labels import label_map
from wfil.model.resample import Frame
from wfil.model.store import save_model
from wfil.model.tensors import load_tensors, save_tensors
from wfil.training.cross_entropy import summed_cross_entropy

networks = pytest.mark.parametrize("network", [RESNET, VIT], ids=["resnet", "vit"])
sides = st.integers(1, 14)


@networks
@given(base=st.integers(1, 5), novel=st.integers(0, 4), height=sides, width=sides, training=st.booleans())
def test_head_and_decoder_match_the_plain_outputs_and_gradients(network, base, novel, height, width, training):
    torch.manual_seed(base + height)
    head = PrototypeHead(10, network, base).train(training)
    if novel:
        head.grow(novel)
    with torch.no_grad():
        for weight in (head.base_prototypes, head.novel_prototypes, *head.novel_scorer.parameters()):
            weight += 0.1 * torch.randn_like(weight)
    plain, features = PlainHead(head), torch.randn(4, 10, height, width)
    direction = torch.randn(4, 1 + base + novel, height, width)
    results = []
    for candidate in (head, plain):
        given_features = features.clone().requires_grad_()
        logits = candidate(given_features)
        ((logits * direction).sum() + candidate.overlap()).backward()
        gradients = {name: w.grad for name, w in candidate.named_parameters() if w.grad is not None and w.grad.any()}
        results.append(gradients | {"logits": logits, "features": given_features.grad})
    if network.decoder == "pyramid":
        parts = [*(f"decoder.fuse_bins.{n}.weight" for n in range(4)), "decoder.fuse_features.weight"]
        results[0]["decoder.fuse"] = joined([results[0].pop(name) for name in parts])
    assert_close(*results, rtol=2e-3, atol=2e-4)


def test_one_class_has_no_overlap():
    assert PrototypeHead(10, VIT, 1).overlap() == 0


@given(base=st.integers(0, 8), steps=st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_grown_prototypes_are_orthonormal_to_all_others(base, steps):
    head = PrototypeHead(10, VIT, base)
    head.base_prototypes.data += 0.3 * torch.randn_like(head.base_prototypes)
    for count in steps:
        before = head.prototypes().detach()
        head.grow(count)
        after = head.prototypes().detach()
        assert_close(after[:-count], before)
        assert_close(after[-count:] @ after.T, torch.eye(len(after))[-count:], atol=1e-5, rtol=0)


def test_more_prototypes_than_channels_are_refused():
    with pytest.raises(WfilError, match="width"):
        PrototypeHead(10, VIT, 20).grow(5)


@given(cells=st.tuples(sides, sides), size=st.tuples(st.integers(2, 400), st.integers(2, 400)), aligned=st.booleans())
def test_upsampling_is_bilinear_and_the_label_map_is_its_arg_max(cells, size, aligned):
    torch.manual_seed(sum(size))
    scores = torch.randn(30, *cells) + 3 * torch.randn(30, 1, 1)
    frame = Frame(size, size, aligned)
    plain = F.interpolate(scores[None], size, mode="bilinear", align_corners=aligned)[0]
    assert_close(frame.upsample(scores, size), plain, atol=1e-4, rtol=0)
    chosen = plain.gather(0, label_map(scores, frame, size).long()[None])[0]
    assert_close(chosen, plain.amax(dim=0), atol=1e-4, rtol=0)


@pytest.mark.parametrize("fault", [torch.nan, torch.inf, -torch.inf])
def test_diverged_scores_still_give_labels_so_that_training_lives_to_explain_them(fault):
    scores = torch.randn(5, 40, 40).masked_fill(torch.rand(5, 40, 40) < 0.5, fault)
    assert label_map(scores, Frame((90, 90), (90, 90), True), (90, 90)).max() < 5


def test_a_tie_goes_to_the_first_class_and_a_hair_decides():
    scores, frame = torch.ones(250, 1, 1), Frame((9, 9), (9, 9), True)
    scores[:200] = 0
    assert (label_map(scores, frame, (9, 9)) == 200).all()
    scores[249] += 2e-7
    assert (label_map(scores, frame, (9, 9)) == 249).all()


@given(
    cells=st.tuples(sides, sides),
    size=st.tuples(st.integers(1, 200), st.integers(1, 200)),
    classes=st.integers(1, 90),
    aligned=st.booleans(),
)
def test_cross_entropy_in_bands_has_the_plain_value_and_gradient(cells, size, classes, aligned):
    torch.manual_seed(classes)
    logits, frame = (5 * torch.randn(3, classes, *cells)).requires_grad_(), Frame(size, (size[0] + 7, size[1]), aligned)
    labels = torch.randint(classes, (3, *size), dtype=torch.uint8).masked_fill(torch.rand(3, *size) < 0.3, 255)
    upsampled = frame.upsample(logits, size).double()
    expected = F.cross_entropy(upsampled, labels.long(), ignore_index=255, reduction="sum").float()
    found = summed_cross_entropy(logits, labels, frame)
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert_close(*(torch.autograd.grad(loss / 3, logits) for loss in (found, expected)), rtol=1e-3, atol=1e-3)


def test_padding_is_cropped_from_the_logits():
    scores = torch.randn(3, 6, 6)
    whole = F.interpolate(scores[None], (41, 41), mode="bilinear", align_corners=True)[0]
    assert_close(Frame((30, 41), (41, 41), True).upsample(scores, (30, 41)), whole[:, :30])


@networks
@pytest.mark.parametrize(("compute", "tolerance"), [(EXACT, 1e-5), (Compute.choose("bf16"), 0.05)])
def test_the_frozen_copy_computes_what_the_plain_model_does(network, compute, tolerance):
    model = small_model(network, "abcd")
    inputs, working = random_inputs(model, (41, 41)), frozen_copy(model, compute)
    assert same_weights(model.state_dict(), small_model(network, "abcd").state_dict())
    expected = PlainModel(model)(inputs.values, inputs.frame.content)
    with compute.autocast():
        logits = working(type(inputs)(inputs.values.to(compute.device), 0, inputs.frame))
    assert (inputs.frame.upsample(logits, inputs.frame.content).cpu() - expected).norm() < tolerance * expected.norm()


@networks
def test_a_saved_model_is_whole(network, tmp_path):
    model = small_model(network, ["background", "rouillé", "=1+1"])
    model.head.grow(1)
    save_model(model, tmp_path / "model")
    loaded, inputs = load_model(tmp_path / "model"), random_inputs(model)
    assert (loaded.classes, loaded.network) == (model.classes, network)
    assert torch.equal(loaded(inputs), model(inputs))


def test_unusable_model_files_are_explained(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(WfilError, match="missing"):
        load_model(path)
    save_model(small_model(VIT, "ab"), path)
    tensors, about = load_tensors(path, "")
    save_tensors(path, tensors, about | {"format": 99})
    with pytest.raises(WfilError, match="Upgrade wfil"):
        load_model(path)
    save_tensors(path, dict(list(tensors.items())[1:]), about)
    with pytest.raises(WfilError, match="does not fit"):
        load_model(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(WfilError, match="damaged"):
        load_model(path)
