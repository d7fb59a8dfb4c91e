"""Every kind of encoder against timm's own output, with random weights."""

import pytest
import timm
import torch
from torch.testing import assert_close

from tests.small import EXACT, lesson, random_inputs, small_model
from wfil.errors import WfilError
from wfil.learners.interface import load_model
from wfil.model.compute import Compute
from wfil.model.encoders import create_encoder
from wfil.model.freeze import frozen_copy
from wfil.model.store import save_model
from wfil.settings import Network

FAMILIES = {
    "test_vit": "PlainViT",
    "vit_small_patch14_reg4_dinov2": "PlainViT",
    "test_vit4": "ViT",
    "vit_tiny_patch16_dinov3_qkvb": "WholeModel",
    "test_convnext": "WholeModel",
    "swin_tiny_patch4_window7_224": "WholeModel",
    "vit_tiny_r_s16_p8_224": "WholeModel",  # A hybrid.
    "test_vit_with_patch_norm": "WholeModel",
    "test_efficientnet": "WholeModel",
    "xcit_nano_12_p16_224": "WholeModel",
    "gmixer_12_224": "WholeModel",  # It takes only one size.
}


@timm.models.register_model
def test_vit_with_patch_norm(pretrained=False, **options):
    """As AIMv2 has it. Split like a plain ViT, it would give wrong features without any error."""
    return timm.create_model("test_vit", embed_norm_layer=torch.nn.LayerNorm, **options)


test_vit_with_patch_norm.__test__ = False


@pytest.mark.parametrize("name", FAMILIES)
def test_features_are_timms(name):
    encoder = create_encoder(name)
    assert encoder.layout["family"] == FAMILIES[name]
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=0, **encoder.layout.get("options", encoder.timm_options)).eval()
    size = (3 * encoder.size_multiple, 5 * encoder.size_multiple) if encoder.size_multiple > 1 else (224, 224)
    pixels = torch.randn(2, 3, *size)
    expected = network.forward_intermediates(pixels, 1, norm=True, intermediates_only=True)[0]
    assert_close(encoder.as_grid(encoder(pixels), size), expected, atol=1e-4, rtol=1e-4)
    assert expected.shape[1] == encoder.width and (expected.shape[2:] == (3, 5) or name == "gmixer_12_224")


@pytest.mark.parametrize("name", ["vit_tiny_patch16_dinov3_qkvb", "test_convnext", "swin_tiny_patch4_window7_224"])
def test_any_encoder_adapts_is_saved_and_runs_in_bf16(name, task, tmp_path):
    before = small_model(Network(encoder=name, decoder="light", width=24, image_size=64), task.classes(0))
    model = lesson(before, task, 1, adapted_blocks=1, step_epochs=2, adapter_rate=0.1)
    changed = [
        key for key, old in before.encoder.state_dict().items() if (old != model.encoder.state_dict()[key]).any()
    ]
    assert sorted(changed) == sorted(f"{layer['name']}.weight" for layer in model.lessons[-1].layers)
    assert 2 <= len(changed) <= 4

    save_model(model, tmp_path / "model")
    loaded, inputs, narrow = load_model(tmp_path / "model"), random_inputs(model), Compute(EXACT.device, torch.bfloat16)
    assert torch.equal(loaded(inputs), model(inputs))
    with narrow.autocast():
        features = frozen_copy(loaded, narrow).features(inputs)
    assert (features - model.features(inputs)).norm() < 0.1 * features.float().norm()


def test_resnet_is_dilated_as_pop_has_it():
    encoder = create_encoder("resnet50.tv_in1k")
    assert [block.conv2.dilation[0] for block in encoder.stages[1:]] == [1] * 7 + [2] * 6 + [4] * 3
    assert encoder(torch.zeros(1, 3, 65, 65)).shape == (1, 2048, 9, 9)


@pytest.mark.parametrize("name", ["resnet5000", "resnet50.nonesuch"])
def test_unknown_encoders_are_named(name):
    with pytest.raises(WfilError, match=name):
        create_encoder(name)
