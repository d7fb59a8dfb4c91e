"""`wfil predict` from files to files, start-up included, with a model of five photos of dogs.

python -m benchmarks.predict photos VOC_ROOT       300 photos beside timm's bare encoder in bf16, and one photo
python -m benchmarks.predict no-bf16 VOC_ROOT      the same as on a processor without bf16
python -m benchmarks.predict growth VOC_ROOT       300 photos, and 3000
python -m benchmarks.predict gigapixel VOC_ROOT    one tiled TIFF, made of photos enlarged four times
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median

import numpy as np
import tifffile

import wfil
from benchmarks.practitioner import pairs_of, supports_of
from benchmarks.speed.measure import cost_of_command, seconds_of
from wfil.data.folder import opened

TILE, TILES = 2048, 16  # A side of the TIFF is 32768 pixels.


def write_model(dataset, path, zoom=1):
    pairs = pairs_of(dataset, supports_of(dataset, ["dog"], 5)[0], ["dog"])
    pairs = [[each.repeat(zoom, axis=0).repeat(zoom, axis=1) for each in pair] for pair in pairs]
    wfil.learn(pairs, classes=["background", "dog"]).save(path)


def copy_photos(dataset, folder, count):
    """The first 300 validation photos, over and over."""
    folder.mkdir()
    for number, row in enumerate(islice(cycle(dataset.rows("validation")[:300]), count)):
        shutil.copy(dataset.root / dataset.name(row), folder / f"{number}.jpg")
    return folder


def predict(folder, images, *options):
    return cost_of_command("predict", folder / "model", images, "-o", tempfile.mkdtemp(dir=folder), *options)


def photos(dataset, folder, precision="auto", bare_dtype="bfloat16"):
    write_model(dataset, folder / "model")
    images, options = copy_photos(dataset, folder / "photos", 300), ("--precision", precision)
    bare = seconds_of(
        partial(subprocess.run, [sys.executable, "-m", "benchmarks.bare", images, bare_dtype], check=True)
    )
    own = predict(folder, images, *options).seconds
    print(f"300 photos: {own:.1f} s, and the bare encoder {bare:.1f} s, which is {bare / own:.2f} times as long")
    print(f"One photo: {median(predict(folder, images / '0.jpg', *options).seconds for _ in range(5)):.2f} s")


def growth(dataset, folder):
    write_model(dataset, folder / "model")
    few, many = (predict(folder, copy_photos(dataset, folder / str(count), count)) for count in (300, 3000))
    print("300 photos: {:.1f} s, {:.2f} GiB. 3000: {:.1f} s, {:.2f} GiB.".format(*few, *many))
    print("That is {:.2f} times the time, and {:.2f} times the memory".format(*np.divide(many, few)))


def gigapixel(dataset, folder):
    write_model(dataset, folder / "model", zoom=4)
    frames = (np.asarray(dataset.image(row).resize((TILE, TILE))) for row in dataset.rows("validation")[: TILES**2])
    rows = (np.hstack(list(islice(frames, TILES))) for _ in range(TILES))
    corners = list(product(range(0, TILE, 512), range(0, TILE * TILES, 512)))
    tiles = (row[top : top + 512, left : left + 512] for row in rows for top, left in corners)
    layout = {"shape": (TILE * TILES, TILE * TILES, 3), "dtype": np.uint8, "tile": (512, 512), "compression": "jpeg"}
    tifffile.imwrite(folder / "map.tif", tiles, **layout)
    cost = predict(folder, folder / "map.tif", "--scale", "pixels")
    print(f"{(TILE * TILES) ** 2 / 1e9:.2f} gigapixels: {cost.seconds:.0f} s, {cost.gib:.2f} GiB")


if __name__ == "__main__":
    no_bf16 = partial(photos, precision="int8", bare_dtype="float32")
    job = {"photos": photos, "no-bf16": no_bf16, "growth": growth, "gigapixel": gigapixel}[sys.argv[1]]
    with opened(Path(sys.argv[2])) as voc, tempfile.TemporaryDirectory() as scratch:
        job(voc, Path(scratch))
