"""Pictures that colour alone explains, so that a small untrained network can learn them in seconds."""

import numpy as np
from PIL import Image

BASE = {"leaf": (20, 180, 40), "sand": (230, 210, 60), "slate": (20, 20, 20)}
NOVEL = {"rust": (210, 40, 20), "frost": (30, 60, 230)}
COLOURS = BASE | NOVEL
CLASSES = ["background", *COLOURS]
SIDE = 48


def blots(number):
    """Two blots. Pictures 0 to 3 show novel classes alone, the others below 100 base classes, and the rest both."""
    random = np.random.default_rng(number)
    pixels, labels = random.normal(125, 8, (SIDE, SIDE, 3)), np.zeros((SIDE, SIDE), np.uint8)
    novel, base = list(NOVEL)[number % 2], random.choice(list(BASE), 2)
    names = [novel, novel] if number < 4 else base if number < 100 else [base[0], novel]
    for left, name in zip((1, 26), random.permutation(names), strict=True):
        top = random.integers(SIDE - 26)
        pixels[top : top + 26, left : left + 21] += np.array(COLOURS[name]) - 125
        labels[top : top + 26, left : left + 21] = CLASSES.index(name)
    return pixels.clip(0, 255).astype(np.uint8), labels


def write_blots(root, training=36, validation=12):
    for split, numbers in {"train": range(training), "val": range(600, 600 + validation)}.items():
        (root / split).mkdir(parents=True)
        for number in numbers:
            for suffix, array in zip(("", "_mask"), blots(number), strict=True):
                Image.fromarray(array).save(root / split / f"{number:03}{suffix}.png")
    (root / "classes.txt").write_text("\n".join(CLASSES))
