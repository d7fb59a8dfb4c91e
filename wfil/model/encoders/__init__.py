"""Encoders by their timm names. Any model with spatial features serves, and some families are split into stages.

timm takes a second to import, so each function that needs it imports it.
"""

from contextlib import suppress
from typing import Any

import torch

from wfil.errors import WfilError
from wfil.model.compute import seeded
from wfil.model.encoders.encoder import Encoder, timms_features
from wfil.model.encoders.plain_vit import PlainViT, Shape
from wfil.model.encoders.resnet import DilatedResNet
from wfil.model.encoders.vit import ViT
from wfil.model.encoders.whole import WholeModel, find_options

__all__ = ["DilatedResNet", "Encoder", "ViT", "WholeModel", "create_encoder", "rebuild_encoder"]


def create_encoder(name: str, pretrained: bool = False) -> Encoder:
    """`pretrained` downloads timm's weights, or takes them from its cache. Other weights are the same every time."""
    _require_known(name)
    if family := _family_of(name):
        network = _network(name, pretrained, family.timm_options)
        with suppress(Exception):  # A variant of the family may lack the parts that it is split into.
            for encoder in _forms_of(name, family(network)):
                if _agrees_with_timm(encoder, network):
                    return encoder
    options, cell = find_options(name)
    network = _network(name, pretrained, options)
    try:
        return WholeModel(network, options, cell)
    except Exception as error:
        raise WfilError(f"encoder: '{name}' gives no spatial features ({error}). Choose another model.") from None


def rebuild_encoder(name: str, layout: dict[str, Any] | None) -> Encoder:
    """The encoder that `layout` describes, ready for its saved weights. Model format 1 has no layout."""
    if layout and layout["family"] == PlainViT.__name__:
        return PlainViT(name, Shape(**layout["shape"]))
    _require_known(name)
    if layout and layout["family"] == WholeModel.__name__:
        # Not on the meta device, since some of its tensors are computed rather than saved.
        return WholeModel(_network(name, False, layout["options"]), layout["options"], layout["cell"], layout["width"])
    families: dict[str, Any] = {family.__name__: family for family in Encoder.__subclasses__()}
    family = families.get(layout["family"]) if layout else _family_of(name)
    if family is None:
        raise WfilError(f"The model's encoder '{name}' needs a subclass of Encoder that this copy of wfil lacks.")
    with torch.device("meta"):
        return family(_network(name, False, family.timm_options))


def _forms_of(name: str, encoder: Encoder) -> list[Encoder]:
    """The fastest first."""
    with suppress(AttributeError, RuntimeError, TypeError):
        if isinstance(encoder, ViT):
            return [PlainViT.like(name, encoder), encoder]
    return [encoder]


def _require_known(name: str) -> None:
    import timm

    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained(name)):
        raise WfilError(f"encoder: timm has no model '{name}'. Try resnet50.tv_in1k or vit_small_patch14_reg4_dinov2.")


def _family_of(name: str) -> Any:
    import timm

    with suppress(Exception), torch.device("meta"):  # Some models of other families cannot be built there.
        outline = timm.create_model(name)
        if dict(outline.named_buffers()).keys() <= outline.state_dict().keys():
            return {family.timm_class: family for family in Encoder.__subclasses__()}.get(type(outline).__name__)
    return None


def _network(name: str, pretrained: bool, options: dict[str, Any]) -> Any:
    import timm

    try:
        with seeded(0):
            return timm.create_model(name, pretrained=pretrained, num_classes=0, **options).eval()
    except Exception as error:  # The hub's client raises many kinds.
        if not pretrained:
            raise
        raise WfilError(
            f"Could not get the weights of '{name}': {error}\n"
            "Connect to huggingface.co once, or copy its cache from another computer and set HF_HOME."
        ) from None


@torch.no_grad()
def _agrees_with_timm(encoder: Encoder, network: Any) -> bool:
    cell = encoder.size_multiple if encoder.size_multiple > 1 else 16
    size = (2 * cell, 4 * cell)
    pixels = torch.randn(1, 3, *size, generator=torch.Generator().manual_seed(0))
    own, expected = encoder.as_grid(encoder.eval()(pixels), size), timms_features(network, pixels)
    return own.shape == expected.shape and bool((own - expected).norm() <= 1e-4 * expected.norm())
