"""The model file: all weights, the classes' names, the preprocessing and a format version. See docs/commands.md."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from wfil.data.depth import Depth
from wfil.errors import WfilError
from wfil.model.compute import seeded
from wfil.model.encoders import rebuild_encoder
from wfil.model.head import Head
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.tensors import assign, load_tensors, prefixed, save_tensors
from wfil.settings import Network

FORMAT = 2
FORMAT_1_HEADS = {"prototypes": ["pop"], "plus": ["plus"], "plus over prototypes": ["plus", "pop"]}
REMEDY = "Give a model that wfil saved, or copy this one again."

HeadOf = Callable[[str], type[Head]]
"""From a learner's name to its head. `wfil.learners` passes its own."""


def save_model(model: Segmenter, path: Path) -> None:
    about = {
        "format": FORMAT,
        "classes": model.classes,
        "colours": model.colours,
        "network": model.network.model_dump(),
        "encoder": model.encoder.layout,
        "working_size": model.working_size,
        "depth": asdict(model.depth),
        "head": model.head.kinds,
        "lessons": [asdict(lesson) for lesson in model.lessons],
    }
    save_tensors(path, model.state_dict(), about)


def read_model(path: Path, head_of: HeadOf) -> Segmenter:
    tensors, about = load_tensors(path, REMEDY)
    about = _in_current_format(about, path)
    network = Network(**about["network"])
    encoder = rebuild_encoder(network.encoder, about["encoder"])
    _restore(encoder, prefixed(tensors, "encoder."), path)
    head = restored_head(about["head"], prefixed(tensors, "head."), encoder.width, network, head_of, path)
    model = Segmenter(network, encoder, head, about["classes"])
    model.working_size = about["working_size"]
    model.depth = Depth.from_json(about["depth"])
    model.colours = about.get("colours", {})
    model.lessons = [Lesson(**lesson) for lesson in about["lessons"]]
    return model.eval()


def restored_head(
    kinds: list[str], tensors: dict[str, Tensor], encoder_width: int, network: Network, head_of: HeadOf, path: Path
) -> Head:
    with seeded(0):  # On the meta device, its first weights would import torch's compiler.
        head = head_of(kinds[0])(encoder_width, network, 0)
    own = {name: tensor for name, tensor in tensors.items() if not name.startswith("below.")}
    _restore(head, head.make_room(own), path)
    if kinds[1:]:
        head.below = restored_head(kinds[1:], prefixed(tensors, "below."), encoder_width, network, head_of, path)
    return head.eval()


def _restore(module: nn.Module, tensors: dict[str, Tensor], path: Path) -> None:
    if odd := tensors.keys() ^ module.state_dict().keys():
        raise WfilError(f"{path} does not fit its own description, starting at '{min(odd)}'. {REMEDY}")
    assign(module, tensors)


def _in_current_format(about: Any, path: Path) -> dict[str, Any]:
    if not isinstance(about, dict) or "format" not in about:
        raise WfilError(f"{path} is not a whole model. {REMEDY}")
    if about["format"] > FORMAT:
        raise WfilError(f"{path} has model format {about['format']}, and this wfil reads up to {FORMAT}. Upgrade wfil.")
    if about["format"] == 1:
        about = about | {"encoder": None, "head": FORMAT_1_HEADS[about["head"]], "depth": asdict(Depth(by_image=True))}
    return about
