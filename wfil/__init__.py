"""Teach a segmentation model new classes from a few labelled images.

model = wfil.learn("examples/")  # or wfil.load("model.safetensors")
model = model.learn("more examples/")
mask = model.predict("photo.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wfil.errors import WfilError

if TYPE_CHECKING:
    from wfil.api import Encoded, Model, learn, load, predict
    from wfil.data.source import Box

__all__ = ["Box", "Encoded", "Model", "WfilError", "learn", "load", "predict"]


def __getattr__(name: str) -> Any:
    """torch takes seconds to import, so it waits until a model is needed."""
    if name not in __all__:
        raise AttributeError(f"module 'wfil' has no attribute '{name}'")
    return getattr(import_module("wfil.data.source" if name == "Box" else "wfil.api"), name)
