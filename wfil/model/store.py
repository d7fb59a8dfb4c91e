"""The model file: all weights, the classes' names, the preprocessing and a format version. See docs/commands.md."""

from dataclasses import asdict
from pathlib import Path

import torch

from wfil.errors import WfilError
from wfil.model.encoders import Encoder, create_encoder
from wfil.model.plus import PlusHead, StackedHead
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.tensors import assign, load_tensors, save_tensors
from wfil.recipes import Network

FORMAT = 1
HEADS = {"prototypes": PrototypeHead, "plus": PlusHead, "plus over prototypes": StackedHead}


def save_model(model: Segmenter, path: Path) -> None:
    about = {
        "format": FORMAT,
        "classes": model.classes,
        "network": model.network.model_dump(),
        "working_size": model.working_size,
        "head": next(name for name, kind in HEADS.items() if type(model.head) is kind),
        "lessons": [asdict(lesson) for lesson in model.lessons],
    }
    save_tensors(path, model.state_dict(), about)


def load_model(path: Path, remedy: str = "Give a model that wfil saved, or copy this one again.") -> Segmenter:
    tensors, about = load_tensors(path, remedy)
    if not isinstance(about, dict) or "format" not in about:
        raise WfilError(f"{path} is not a whole model. {remedy}")
    if about["format"] > FORMAT:
        raise WfilError(f"{path} has model format {about['format']}, and this wfil reads up to {FORMAT}. Upgrade wfil.")
    network = Network(**about["network"])
    with torch.device("meta"):  # Skips the random initialisation.
        encoder = create_encoder(network.encoder)
        model = Segmenter(network, encoder, HEADS[about["head"]](encoder.width, network, 0), about["classes"])
    if odd := tensors.keys() ^ model.state_dict().keys():
        raise WfilError(f"{path} does not fit its own description, starting at '{min(odd)}'. {remedy}")
    assign(model, tensors)
    model.working_size = about["working_size"]
    model.lessons = [Lesson(**lesson) for lesson in about["lessons"]]
    return model.eval()


def load_encoder(name: str, path: Path, remedy: str) -> Encoder:
    """An encoder from a file of its weights alone."""
    with torch.device("meta"):
        encoder = create_encoder(name)
    encoder.load_state_dict(load_tensors(path, remedy)[0], assign=True)
    return encoder
