"""Images of more than 8 bits, of many bands and of many pages."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import wfil
from tests.test_commands import SMALL, run, scene, table
from tests.test_commands import _offline as _offline
from tests.test_readers import LABELS, NAMES, folders
from tests.written import read as read
from tests.written import tiff, write
from wfil.data.decoding import upright
from wfil.data.depth import Depth, as_bands
from wfil.errors import WfilError

BYTES = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
WIDE = BYTES.astype(np.uint16)
FIVE = np.dstack([255 - BYTES[..., :2], BYTES])


def with_pixel(values, value):
    values = values.copy()
    values[0, 0, 0] = value
    return values


def difference(dataset, row=0, expected=BYTES):
    return np.abs(np.asarray(dataset.image(row)).astype(int) - expected)[1:].max()


def bordered(values, value):
    return np.concatenate([np.full_like(values[:1], value), values[1:]])


DEEP = {
    "narrow": tiff(4000 + 4 * WIDE, compression="lzw"),
    "narrow, hot pixel": tiff(with_pixel(4000 + 4 * WIDE, 65535)),
    "narrow, black border": tiff(bordered(4000 + 4 * WIDE, 0)),
    "12 bits and 4096": tiff(with_pixel(WIDE * 16, 4096)),
    "1.02": tiff(with_pixel(BYTES / np.float32(255), 1.02), photometric="rgb"),
    "NaN": tiff(with_pixel(BYTES / np.float32(255), np.nan), photometric="rgb"),
    "tiny floats": tiff(BYTES * 1e-7, photometric="rgb"),
    "signed": tiff(BYTES.astype(np.int16) * 8 - 1000, photometric="rgb"),
    "planar": tiff(np.moveaxis(WIDE * 257, -1, 0), photometric="rgb", planarconfig="separate"),
    "12-bit PNG": bytes(imagecodecs.png_encode(WIDE * 16)),
}


@pytest.mark.parametrize("image", DEEP.values(), ids=DEEP)
def test_a_deep_copy_looks_like_its_original(read, image):
    assert difference(read(folders(image=image))) <= 1


def test_one_range_serves_the_whole_dataset(read):
    dim = {"images/b.png": tiff(4000 + 4 * (WIDE // 4)), "masks/b.png": LABELS}
    dataset = read(folders(image=DEEP["narrow"]) | dim)
    assert dataset.depth.value_range == (4000, 5020) and difference(dataset, 1, BYTES // 4) == 0


@pytest.mark.parametrize(
    "image",
    [
        tiff(FIVE, photometric="minisblack", planarconfig="contig"),
        tiff(np.moveaxis(FIVE, -1, 0), imagej=True, metadata={"axes": "CYX"}),
        tiff(FIVE),
    ],
    ids=["samples", "channels", "plain array"],
)
def test_bands_are_chosen(read, image):
    with pytest.raises(WfilError, match=r"has 5 bands.*--bands"):
        read(folders(image=image))
    assert difference(read({}, depth=Depth(bands=(3, 4, 5)))) == 0


def test_fingerprints_differ_wherever_the_pixels_do(read):
    stack = tiff(np.stack([WIDE, 255 - WIDE]) * 9, photometric="rgb")
    read({"images/a.tif": stack, "masks/a.tif": tiff(np.stack([LABELS] * 2)), "classes.txt": NAMES})
    depths = [Depth(), Depth((0, 9000)), Depth(bands=(2,))]
    examples = [example for depth in depths for example in read({}, depth=depth).examples("all").values()]
    assert len({example.fingerprint for example in examples}) == len({e.image().tobytes() for e in examples}) == 6


def test_a_stack_needs_a_mask_for_each_page(read):
    with pytest.raises(WfilError, match="has 2 pages"):
        read(folders(image=tiff(np.stack([BYTES] * 2), photometric="rgb")))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_arrays_are_turned_as_pillow_turns_images(orientation):
    image = Image.fromarray(BYTES)
    image.getexif()[0x0112] = orientation
    assert np.array_equal(upright(BYTES, orientation), ImageOps.exif_transpose(image))


def test_models_of_format_1_keep_their_scale():
    shown = Depth(by_image=True).shown(as_bands(np.uint16([[4000, 5020]])), "")
    assert np.asarray(shown)[0, :, 0].tolist() == [16, 20]


def test_a_model_keeps_its_range_and_bands_for_every_page():
    def deep(seeds):
        pixels = np.stack([scene(seed, [])[0] for seed in seeds]).astype(np.uint16)
        return np.concatenate([0 * pixels[..., :2], 4000 + 4 * pixels], axis=-1)

    def stack(folder, seeds, names):
        image = tiff(deep(seeds), photometric="minisblack", planarconfig="contig")
        masks = np.stack([scene(seed, names)[1] for seed in seeds])
        files = {"images/a.tif": image, "masks/a.tif": tiff(masks, photometric="minisblack")}
        write(Path(folder), files | {"classes.txt": names[0]})
        return masks

    stack("rust", range(2), ["=rust"])
    stack("moss", range(2, 4), ["moss <b>"])
    truth = stack("test", range(20, 22), ["=rust"])
    run("learn", "rust", "--bands", "3,4,5", "-o", "first", *SMALL)
    model = wfil.load("first").learn("moss")
    assert model._segmenter.depth == wfil.load("first")._segmenter.depth
    assert "Bands: 3, 4, 5" in run("info", "first") and model.evaluate("test")["=rust"] > 60

    assert wfil.predict(model, "test/images", "out") == []
    masks = tifffile.imread("out/masks/a.tif")
    assert ((masks == 1) == truth).mean() > 0.9 and table("out/areas.csv")[-1]["image"] == "a.tif page 2"
    assert np.array_equal(masks, model.predict("test/images/a.tif"))
    assert np.array_equal(masks[1], model.predict(deep([21])[0]))
    with pytest.raises(WfilError, match="would be blank"):
        model.predict(deep([21])[0] / 65535)
