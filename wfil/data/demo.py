"""A generated dataset on which adding classes is a real problem.

A class is a colour with a pattern, so each class has look-alikes in both. Outline, size, angle and shade vary,
objects overlap, and the ground is cluttered with dull shapes. Classes mix freely, so novel objects hide in base images.
"""

import colorsys
from pathlib import Path

import numpy as np
from PIL import Image

from wfil.data.source import IGNORE

HUES = {"red": 0.0, "yellow": 0.15, "green": 0.35, "blue": 0.58, "purple": 0.79}
PATTERNS = ("plain", "striped", "dotted", "ringed")
# 5 and 4 share no factor, so this gives all 20 pairs, and each fold of five sees every colour and pattern.
CLASSES = [(list(HUES)[number % 5], PATTERNS[number % 4]) for number in range(20)]
SIDE = 64


def write_demo(root: Path, training_images: int, validation_images: int) -> None:
    write_scenes(root / "train", training_images, seed=0)
    write_scenes(root / "val", validation_images, seed=1)


def write_scenes(folder: Path, count: int, seed: int) -> None:
    for number in range(count):
        scene = _scene(number % len(CLASSES), np.random.default_rng([seed, number]))
        for kind, array in zip(("images", "masks"), scene, strict=True):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(folder / kind / f"{folder.name}{number:04}.png", compress_level=1)
    (folder / "classes.txt").write_text("\n".join(["background", *(f"{hue} {pattern}" for hue, pattern in CLASSES)]))


def _scene(foremost: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    coarse = random.uniform(70, 170, (4, 4, 1)) + random.normal(0, 12, (4, 4, 3))
    pixels = np.array(Image.fromarray(coarse.astype(np.uint8)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)) / 255
    labels = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(random.integers(1, 4)):
        _paint(pixels, random.random(), random.uniform(0, 0.2), random.choice(PATTERNS), random)
    for number in [*random.integers(len(CLASSES), size=random.integers(1, 3)), foremost]:
        hue, pattern = CLASSES[number]
        depth = _paint(pixels, HUES[hue] + random.normal(0, 0.02), random.uniform(0.55, 0.95), pattern, random)
        labels[depth > -0.5] = IGNORE
        labels[depth > 0.5] = number + 1
    return ((pixels + random.normal(0, 0.03, pixels.shape)).clip(0, 1) * 255).astype(np.uint8), labels


def _paint(pixels: np.ndarray, hue: float, saturation: float, pattern: str, random: np.random.Generator) -> np.ndarray:
    """Paints one blob. Returns each pixel's depth inside its outline."""
    y, x = np.mgrid[:SIDE, :SIDE] - random.uniform(8, SIDE - 8, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * random.uniform(0, 2 * np.pi))
    lobes = random.uniform(0, 0.2) * np.cos(random.integers(2, 6) * np.angle(turned))
    depth = random.uniform(10, 19) * (1 + lobes) - np.abs(turned)
    wave = turned * 2 * np.pi / random.uniform(5, 7)
    marks = {
        "plain": np.zeros_like(depth),
        "striped": -0.6 * (np.sin(wave.real) > 0),
        "dotted": -0.8 * (np.sin(wave.real) + np.sin(wave.imag) > 0.9),
        "ringed": 0.7 * (np.sin(np.abs(wave)) > 0.4),
    }[pattern][..., None]
    colour = np.array(colorsys.hsv_to_rgb(hue % 1, saturation, random.uniform(0.65, 0.95)))
    pixels[depth > 0] = (colour + marks * np.where(marks > 0, 1 - colour, colour))[depth > 0]
    return depth
