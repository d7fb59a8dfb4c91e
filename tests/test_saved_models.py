"""Models that users saved must open in every later release, and predict what they did.

formats/<version>.json describes files as that release wrote them: metadata, tensor shapes, and scores for one image.
The tensors are regenerated from their names, which keeps weights out of the repository. Never edit those files.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

from tests.small import EXACT
from wfil.data.examples import Example
from wfil.learners.interface import load_model
from wfil.model.predict import Predictor
from wfil.model.store import FORMAT

FORMATS = Path(__file__).with_name("formats")
SAVED = {
    f"{file.stem} {name}": saved for file in FORMATS.iterdir() for name, saved in json.loads(file.read_text()).items()
}


def tensor(name, kind, *shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)  # This generator never changes.
    if name.endswith("labels"):
        values = np.arange(*shape) + ("details" in name)
    elif name.endswith(("spread", "weights")):
        values = 1 / (1 + np.abs(values))
    elif name.endswith(("encoder.mean", "encoder.std")):
        values = 100 + values
    elif name.endswith(("examples", "table")):
        values = np.arange(*shape) // 2
    elif kind != "float32" or name.endswith("running_var"):
        values = 1 + np.abs(values)
    elif name.endswith("classifier"):
        values = values * (np.arange(shape[1]) < shape[1] - 1)
    elif name.endswith(("bias", "centre")):
        values = values / 100
    elif len(shape) > 1:
        values = values / np.sqrt(np.prod(shape[1:]))
    return np.asarray(values).astype(kind)


def scores_of(saved, path):
    tensors = {name: tensor(name, *layout) for name, layout in saved["tensors"].items()}
    save_file(tensors, path, {"wfil": json.dumps(saved["about"])})
    model = load_model(path)
    frame = model.frame((3, 4))
    pixels = np.random.RandomState(0).randint(256, size=(*frame.content, 3)).astype(np.uint8)
    if saved["about"]["format"] == 1:  # Described by the scores of the head.
        return model, frame.upsample(model(model.inputs(pixels, frame)), (3, 4)).flatten().detach()
    probabilities = Predictor(model, EXACT).probabilities(Example.unlabelled(Image.fromarray(pixels)))
    return model, torch.from_numpy(probabilities[:, ::16, ::16]).flatten()


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_saved_model_opens_whole(saved, tmp_path):
    model, scores = scores_of(saved, tmp_path / "model")
    assert model.classes == saved["about"]["classes"] and len(model.lessons) == len(saved["about"]["lessons"])
    torch.testing.assert_close(scores, torch.tensor(saved["scores"]), rtol=1e-2, atol=1e-3)


def test_the_current_format_is_described():
    assert (FORMATS / f"{FORMAT}.json").exists()
