"""The 8-bit and oneDNN layers against the plain network."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

import wfil
from tests.small import VIT, random_inputs, same_weights, small_model
from wfil.api import DEFAULT_ENCODER
from wfil.learners.interface import blank_model
from wfil.model.byte_convs import to_byte_convs
from wfil.model.compute import Compute
from wfil.model.devices import CPU, cpu_has_exact_bytes
from wfil.model.encoders import create_encoder, kernels
from wfil.model.freeze import frozen_copy
from wfil.model.store import save_model
from wfil.settings import Network

PLAIN = VIT.model_copy(update={"encoder": "test_vit"})
needs_bytes = pytest.mark.skipif(not cpu_has_exact_bytes(), reason="needs an x86 processor with VNNI")


@needs_bytes
def test_the_default_encoder_gives_nearly_the_same_features_in_bytes(default_encoder, shapes):
    network = Network(encoder=DEFAULT_ENCODER, decoder="light", image_size=224)
    model = blank_model(network, create_encoder(DEFAULT_ENCODER, pretrained=True))
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    photos = [Image.open(next(shapes.glob("val/images/*"))), Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 99)]
    frame = model.frame((1, 1))
    images = [model.inputs(np.array(photo.convert("RGB").resize(frame.content)), frame) for photo in photos]
    for compute in (Compute.choose("int8", "cpu"), Compute.choose("auto", "cpu")):
        working = frozen_copy(model, compute)
        assert sum(isinstance(layer, kernels._ByteProduct) for layer in working.modules()) > 24
        for inputs in images:
            with compute.autocast():
                found = working.features(inputs).float()
            assert F.cosine_similarity(found, model.features(inputs)).mean() > 0.98
    assert same_weights(model.state_dict(), before)


@needs_bytes
def test_a_model_that_has_predicted_in_bytes_can_go_to_another_process():
    model, image = (
        wfil.Model(small_model(Network(encoder="resnet18", image_size=33), "abc")),
        np.eye(30, dtype=np.uint8),
    )
    assert np.array_equal(model.probabilities(image), pickle.loads(pickle.dumps(model)).probabilities(image))


@needs_bytes
@pytest.mark.parametrize("sharpness", [0.1, 3, 100])
def test_attention_by_heads_holds_for_flat_and_for_sharp_scores(sharpness):
    q, k, v = torch.randn(3, 2, 3, 50, 16).bfloat16()
    q, k = sharpness * q, k - k.mean(dim=2, keepdim=True)
    found = kernels._HeadByHead(nn.Identity(), nn.Identity(), 3).mix(q, k, v).float()
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float())
    assert (found - expected).norm() < 0.1 * expected.norm()


@needs_bytes
@pytest.mark.parametrize("least", [0, -1])
def test_byte_convs_match_and_no_image_affects_another(least):
    layers = nn.Sequential(nn.Conv2d(256, 256, 3, 2, 2, dilation=2)).requires_grad_(False)
    maps = torch.randn(2, 256, 9, 7).clamp(min=least) * torch.tensor([1, 1000]).view(2, 1, 1, 1)
    expected = layers(maps)
    to_byte_convs(layers, torch.float32)
    assert not isinstance(layers[0], nn.Conv2d)
    assert ((layers(maps) - expected).flatten(1).norm(dim=1) < 0.02 * expected.flatten(1).norm(dim=1)).all()


def test_a_processor_without_vnni_multiplies_no_bytes():
    """They would overflow."""
    code = "from wfil.model.compute import Compute; print(Compute.choose(device='cpu'))"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=limited, text=True) == "cpu in fp32\n"


def test_gradients_pass_the_adapted_blocks():
    model = small_model(PLAIN, "abc")
    working = frozen_copy(model, Compute(CPU, torch.float32, cpu_has_exact_bytes()), adapted_blocks=2)
    start, inputs = model.encoder.first_of_last(2), random_inputs(model)
    tokens = [each.encoder(inputs.values, stop=start).detach().requires_grad_() for each in (model, working)]
    for each, own in zip((model, working), tokens, strict=True):
        each.encoder(own, start=start)[..., 0].sum().backward()
    torch.testing.assert_close(tokens[1].grad, tokens[0].grad, atol=1e-4, rtol=1e-3)


def test_predicting_with_a_usual_vit_imports_neither_timm_nor_torchs_compiler(shapes, tmp_path):
    save_model(small_model(PLAIN, "abc"), tmp_path / "model")
    command = [sys.executable, "-X", "importtime", "-m", "wfil", "predict", "model", shapes / "val/images", "-o", "out"]
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split()
    assert "torch" in imported and not {"timm", "torch._dynamo", "sympy"} & set(imported)
