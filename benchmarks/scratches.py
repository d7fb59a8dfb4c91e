"""Five generated 4000-pixel photos of scratched steel, with scratches 8 pixels wide, through the command line.

    python -m benchmarks.scratches FOLDER [--seed 1]

Scratches are bright or dark, straight or bent, and lie on brushed, unevenly lit metal among stains and specks.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIZE = (4000, 3000)
WIDTH = 8


def noise(random, columns, rows):
    return np.asarray(Image.fromarray(random.normal(size=(rows, columns)).astype(np.float32)).resize(SIZE))


def scratched_steel(random):
    shade = random.uniform(110, 160) + 18 * noise(random, 4, 3) + 7 * noise(random, 40, 1500) + 4 * noise(random, *SIZE)
    shade -= 35 * (noise(random, 50, 40) - 1.2).clip(0, 1)
    marks, mask = Image.new("F", SIZE), Image.new("L", SIZE)
    for _ in range(60):
        ImageDraw.Draw(marks).circle(tuple(random.uniform(0, SIZE)), random.uniform(3, 12), random.uniform(-60, 60))
    for _ in range(random.integers(4, 9)):
        heading = random.uniform(0, 2 * np.pi) + random.normal(0, 0.015) * np.arange(random.integers(20, 70))
        path = complex(*random.uniform(0.15, 0.85, 2) * SIZE) + np.cumsum(25 * np.exp(1j * heading))
        for canvas, value in ((marks, random.choice([-1, 1]) * random.uniform(30, 70)), (mask, 255)):
            ImageDraw.Draw(canvas).line(path.view(float).tolist(), value, WIDTH, "curve")
    pixels = (shade + np.asarray(marks))[..., None] * random.uniform(0.95, 1.05, 3).astype(np.float32)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask


def main(folder, seed):
    random = np.random.default_rng(seed)
    for part, count in {"examples": 5, "test": 3}.items():
        (folder / part).mkdir(parents=True)
        (folder / part / "classes.txt").write_text("background\nscratch\n")
        for number in range(count):
            image, mask = scratched_steel(random)
            image.save(folder / part / f"{number}.jpg", quality=90)
            mask.save(folder / part / f"{number}_mask.png")
    for arguments in ("learn examples -o model", "info model", "evaluate model test"):
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "wfil", *arguments.split()], cwd=folder, check=True)
        print(f"wfil {arguments}: {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))
