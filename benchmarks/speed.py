"""The product against the plain formulation, on ResNet-50 at 473×473 with the same weights and inputs.

    python -m benchmarks.speed [--classes 21 81] [--repeats 3]

Inference is one image, from pixels to a label map. A training step is a WFIL step's iteration on one support and one
base image. The weights are random, which is the worst case for the product's arg-max.
"""

import argparse
import time
from functools import partial
from statistics import median

import torch

from benchmarks.plain import PlainModel
from wfil.model.compute import Compute
from wfil.model.encoders import create_encoder
from wfil.model.freeze import frozen_copy
from wfil.model.prototypes import PrototypeHead
from wfil.model.segmenter import Segmenter
from wfil.recipes import AdapterRecipe, Network
from wfil.training.adapters import attach_adapters
from wfil.training.base import sgd
from wfil.training.batches import UNKNOWN, Examples, stacked
from wfil.training.loop import Run, fit
from wfil.training.loss import pop_loss

SIZE = (473, 473)
NOVEL = 15


def seconds(work, repeats):
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def one_iteration(model, loss_of, compute):
    optimiser = sgd([{"params": [weight for weight in model.parameters() if weight.requires_grad]}], 1e-6)
    return partial(fit, model, optimiser, lambda _: None, lambda _: loss_of(), 1, Run(compute))


def product(model, pixels, labels, compute):
    working, frame = frozen_copy(model, compute), model.frame(SIZE)
    examples = [
        Examples(working.inputs(image, frame), mask[None].to(compute.device))
        for image, mask in zip(pixels, labels, strict=True)
    ]

    @torch.no_grad()
    def infer():
        with compute.autocast():
            logits = working(examples[0].inputs)
        frame.label_map(logits[0], SIZE)

    yield infer
    attach_adapters(working.encoder, model.encoder, "svd", AdapterRecipe())
    working.head.novel_prototypes.requires_grad_(True)
    working.head.novel_scorer.requires_grad_(True)
    yield one_iteration(working, partial(pop_loss, working, stacked(examples)), compute)


def plain(model, pixels, labels, compute):
    reference, labels = PlainModel(model).to(compute.device), labels.to(compute.device)
    values = (
        torch.cat([model.inputs(image, model.frame(SIZE)).values for image in pixels]).contiguous().to(compute.device)
    )

    @torch.no_grad()
    def infer():
        with compute.autocast():
            reference(values[:1], SIZE).argmax(dim=1)

    yield infer
    reference.adapt(AdapterRecipe().rank_threshold)
    yield one_iteration(reference, partial(reference.loss, values, labels, labels == UNKNOWN), compute)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", type=int, nargs="+", default=[21, 81])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pretrained", action="store_true", help="use ImageNet weights, and so their lower ranks")
    options = parser.parse_args()
    exact, default = Compute.choose("fp32"), Compute.choose()
    print(f"{default.device}, {torch.get_num_threads()} threads, default precision {default.dtype}\n")
    print("| classes | work | plain fp32 | wfil fp32 | plain default | wfil default | fp32 | default | overall |")
    print("|---" * 9 + "|")
    for classes in options.classes:
        torch.manual_seed(0)
        encoder = create_encoder(Network().encoder, options.pretrained)
        model = Segmenter(Network(), encoder, PrototypeHead(encoder.width, Network(), classes - 1 - NOVEL), []).eval()
        model.head.grow(NOVEL)
        pixels = torch.randint(256, (2, *SIZE, 3), dtype=torch.uint8).numpy()
        labels = torch.randint(classes, (2, *SIZE), dtype=torch.uint8)
        labels[1, : SIZE[0] // 2] = UNKNOWN
        times = [
            [seconds(work, options.repeats) for work in way(model, pixels, labels, compute)]
            for compute in (exact, default)
            for way in (plain, product)
        ]
        for work, (a, b, c, d) in zip(("inference", "training step"), zip(*times, strict=True), strict=True):
            cells = [f"{value:.2f} s" for value in (a, b, c, d)] + [f"{ratio:.1f}×" for ratio in (a / b, c / d, a / d)]
            print(f"| {classes} | {work} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
