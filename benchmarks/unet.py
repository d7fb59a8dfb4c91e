"""The usual baseline for few labelled images: a U-Net on an ImageNet ResNet-18, fine-tuned whole."""

import numpy as np
import timm
import torch
from torch import nn
from torch.nn import functional as F

from wfil.data.source import IGNORE
from wfil.model.compute import Compute

LONGEST_SIDE = 1024
ITERATIONS, BATCH, CROP = 300, 4, 160
RATE = 2e-3
MEAN, STD = (255 * torch.tensor(values).view(3, 1, 1) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))


class UNet(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.encoder = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True)
        *skips, width = [3, *self.encoder.feature_info.channels()]
        self.decoder = nn.ModuleList()
        for skip, narrower in zip(reversed(skips), (128, 64, 48, 32, 16), strict=True):
            self.decoder.append(nn.Sequential(*convolution(width + skip, narrower), *convolution(narrower, narrower)))
            width = narrower
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, pixels):
        *skips, maps = [pixels, *self.encoder(pixels)]
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            maps = block(torch.cat([F.interpolate(maps, skip.shape[2:], mode="bilinear"), skip.to(maps.dtype)], dim=1))
        return self.classify(maps).float()


def convolution(inputs, outputs):
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()


def normalised(image):
    pixels = ((torch.tensor(image).permute(2, 0, 1) - MEAN) / STD)[None]
    scale = min(LONGEST_SIDE / max(image.shape), 1)
    return F.interpolate(pixels, scale_factor=scale, mode="bilinear", antialias=True)


def crop(views, places, random):
    """Around a pixel of a class that is drawn evenly, with flips and a change of brightness."""
    of_class = places[random.integers(len(places))]
    number, points = of_class[random.integers(len(of_class))]
    pixels, labels = views[number]
    corner = points[random.integers(len(points))].numpy() - random.integers(CROP, size=2)
    top, left = corner.clip(0, np.array(labels.shape) - CROP)
    flips, window = [axis for axis in (-1, -2) if random.random() < 0.5], np.s_[top : top + CROP, left : left + CROP]
    return pixels[:, *window].flip(flips) * random.uniform(0.8, 1.25) + random.normal(0, 0.2), labels[window].flip(
        flips
    )


def loss(logits, labels):
    """Cross-entropy and Dice."""
    truth = torch.stack([labels == label for label in range(logits.shape[1])], dim=1)
    predicted = logits.softmax(dim=1) * (labels != IGNORE)[:, None]
    dice = (2 * (predicted * truth).sum((0, 2, 3)) + 1) / ((predicted + truth).sum((0, 2, 3)) + 1)
    return F.cross_entropy(logits, labels.long(), ignore_index=IGNORE) + 1 - dice[1:].mean()


def learn_unet(pairs, classes):
    torch.manual_seed(0)
    random, compute, views = np.random.default_rng(0), Compute.choose(), []
    for image, mask in pairs:
        pixels = normalised(image)
        views.append(
            (pixels[0], F.interpolate(torch.tensor(mask)[None, None], pixels.shape[2:], mode="nearest-exact")[0, 0])
        )
    by_class = (
        [(n, (labels == label).nonzero()) for n, (_, labels) in enumerate(views)] for label in range(len(classes))
    )
    places = [found for of_class in by_class if (found := [(n, points) for n, points in of_class if len(points)])]

    network = UNet(len(classes)).to(compute.device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, ITERATIONS, pct_start=0.1)

    def logits(pixels):
        with compute.autocast():
            return network(pixels.to(compute.device, memory_format=torch.channels_last))

    for _ in range(ITERATIONS):
        pixels, labels = map(torch.stack, zip(*(crop(views, places, random) for _ in range(BATCH)), strict=True))
        optimiser.zero_grad()
        loss(logits(pixels), labels.to(compute.device)).backward()
        optimiser.step()
        schedule.step()
    network.eval().requires_grad_(False)
    return lambda image: (
        F.interpolate(logits(normalised(image)), image.shape[:2], mode="bilinear")[0].max(0)[1].byte().cpu().numpy()
    )
