"""Export to ONNX."""

import json
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from wfil.errors import WfilError
from wfil.files import write_bytes
from wfil.model.compute import Compute
from wfil.model.devices import CPU
from wfil.model.freeze import frozen_copy
from wfil.model.resample import Frame, Size
from wfil.model.segmenter import Segmenter

TOLERANCE = 0.01  # Of the mean summed difference between two runtimes' probabilities for a pixel.


class _Graph(nn.Module):
    def __init__(self, model: Segmenter, size: Size) -> None:
        super().__init__()
        self.model, self.frame = model, model.frame(size)
        self.size = model.head.closest_look(model.encoder, self.frame)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        def resized(size: Size) -> Tensor:
            if size == self.size:
                return image
            planes = image.permute(2, 0, 1)[None].float()
            return F.interpolate(planes, size, mode="bilinear", antialias=True)[0].permute(1, 2, 0)

        def pixels_at(size: Size) -> Tensor:
            return self.model.inputs(resized(size), Frame(size, size, False)).values

        inputs = replace(self.model.inputs(resized(self.frame.content), self.frame), pixels_at=pixels_at)
        scores, frame = self.model.head.predict(self.model.encoder, inputs)
        probabilities = self.model.head.probabilities(frame.upsample(scores, self.size))
        return probabilities.argmax(dim=0), probabilities


def export_onnx(model: Segmenter, path: Path, shape: Size = (1, 1)) -> Size:
    """For images in the proportions of `shape`. Returns the graph's input size, once onnxruntime agrees with torch."""
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise WfilError("Export needs three more packages: pip install onnx onnxscript onnxruntime")
    import onnx
    import onnxruntime
    from onnxscript import optimizer

    # Layers that gradients could pass use only the operators that ONNX knows.
    graph = _Graph(frozen_copy(model, Compute(CPU, torch.float32), "all"), shape).eval()
    blotches = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8))
    image = np.array(blotches.resize(graph.size[::-1]))
    expected = graph(torch.from_numpy(image))[1].numpy()  # Also fills the caches of constants before tracing.
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph,
            (torch.from_numpy(image),),
            input_names=["image"],
            output_names=["labels", "probabilities"],
            verbose=False,
            optimize=False,  # Its pattern search takes half a minute, and runtimes do their own.
        )
    assert program
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    proto = program.model_proto
    for node in proto.graph.node:  # The exporter notes stack traces, with this computer's paths.
        del node.metadata_props[:]
    working_size = round(model.working_size * max(graph.size) / max(graph.frame.content))
    facts = {"classes": model.classes, "working_size": working_size}
    facts |= {"value_range": model.depth.value_range, "bands": model.depth.bands}
    onnx.helper.set_model_props(proto, {name: json.dumps(value) for name, value in facts.items()})
    content = proto.SerializeToString()
    found = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]).run(None, {"image": image})[1]
    if not np.abs(found - expected).sum(axis=0).mean() < TOLERANCE:
        raise WfilError(
            "onnxruntime's result differs from torch's, so nothing was written. Upgrade torch and onnxruntime."
        )
    write_bytes(path, content)
    return graph.size
