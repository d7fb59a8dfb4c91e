"""Small models and datasets for tests."""

from uuid import uuid4

import torch
from torch import nn

from wfil.data.dataset import Dataset
from wfil.data.index import write_index
from wfil.data.readers import read_source
from wfil.data.supports import draw_supports
from wfil.learners.interface import blank_model, learn, train_base
from wfil.learners.pop.head import PrototypeHead
from wfil.model.compute import Compute
from wfil.model.encoders import create_encoder
from wfil.model.segmenter import Segmenter
from wfil.settings import Network
from wfil.training.run import Run

CROPS = {"crop_size": 41, "scale_range": (0.6, 0.8)}
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
EXACT = Compute(torch.device("cpu"), torch.float32)
RUN = Run(EXACT)
RESNET = Network(encoder="test_resnet", width=24, image_size=41)
VIT = Network(encoder="test_vit2", decoder="light", width=24, image_size=64)


def small_model(network, classes):
    """Normalisations and layer scales get values of their own, so that a fault in folding them shows."""
    torch.manual_seed(0)
    encoder = create_encoder(network.encoder)
    model = Segmenter(network, encoder, PrototypeHead(encoder.width, network, len(classes) - 1), list(classes))
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            nn.init.uniform_(tensor, *((-0.2, 0.2) if name.endswith(("bias", "mean")) else (0.5, 1.5)))
    return model.eval()


def random_inputs(model, size=(30, 41)):
    frame = model.frame(size)
    return model.inputs(torch.randint(256, (*frame.content, 3), dtype=torch.uint8).numpy(), frame)


def indexed(root, folder, names=(), benchmark=None, **options):
    path = folder / f".{uuid4().hex}.sqlite"
    write_index(read_source(root, names, benchmark), root, path, **options)
    return Dataset(path, root)


def lesson(model, task, learnt, method="WFIL", run=RUN, **settings):
    """The model after one step, in which it comes to know `learnt` novel classes."""
    examples = task.for_lesson(draw_supports(task, 1, 0, 300)[:learnt], len(model.classes))
    return learn(model, examples, method, CROPS | {"step_epochs": 4, "min_area": 300} | settings, run).applied_to(model)


def base_model(task, learner="pop", network=RESNET, run=RUN, **settings):
    start = blank_model(network, small_model(network, "ab").encoder)
    return train_base(start, task.for_base_training(), learner, CROPS | {"base_epochs": 1} | settings, run)


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
