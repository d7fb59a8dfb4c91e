"""Predictions go out to labelling tools, and come back as they were."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

import wfil
from tests.test_commands import _offline, run  # noqa: F401
from tests.test_measurements import PAINT, exact_model
from wfil.data.depth import Depth
from wfil.data.folder import opened
from wfil.data.writers import FORMATS

NAMES = ("007", 'é <&> "x": y', "no")


def tangle(seed, holes=True):
    """Blobs inside blobs, lines one pixel wide, and specks, some at the edge."""
    random = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(random.normal(size=(96, 128)), 4)
    labels = np.digitize(abs(smooth) / smooth.std(), [0.5, 1.2]).astype(np.uint8)
    labels[np.arange(96), np.arange(96) * 4 // 3] = labels[random.random(labels.shape) < 0.003] = labels[:, 50:52] = 3
    if not holes:
        labels = ndimage.binary_fill_holes(labels > 1).astype(np.uint8) * 2
    return labels


def exported(format, masks, **options):
    for name, labels in masks.items():
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PAINT[labels]).save(Path("photos", name))
    assert wfil.predict(exact_model(128, NAMES), "photos", "out", format=format, **options) == []


def read_back(depth=Depth()):  # noqa: B008
    with opened(Path("out"), depth=depth) as dataset:
        assert not any("not used" in note for note in dataset.notes)
        examples = dataset.labelled_as(["background", *NAMES], "all")
        return [(np.asarray(each.image()), each.labels()) for each in examples]


@pytest.mark.parametrize("format", FORMATS)
def test_a_round_trip_keeps_every_pixel(format):
    masks = {f"day {seed}/a.png": tangle(seed, holes=format != "yolo") for seed in range(4)}
    exported(format, masks | {"empty.bmp": np.zeros((96, 128), np.uint8)})
    pairs = read_back()
    assert len(pairs) == 5 and all(np.array_equal(PAINT[labels], image) for image, labels in pairs)
    assert wfil.predict(exact_model(128, NAMES), "photos", "out", format=format) == []


def test_yolo_loses_only_holes():
    exported("yolo", {"a.png": (truth := tangle(0))})
    [(_, labels)] = read_back()
    enclosed = np.any([ndimage.binary_fill_holes(truth == label) & (truth != label) for label in (1, 2, 3)], axis=0)
    assert np.array_equal(labels[~enclosed], truth[~enclosed])


def test_pycocotools_reads_the_same_objects():
    exported("coco", {"a.png": (truth := tangle(1))})
    coco, labels = COCO("out/annotations/instances_default.json"), np.zeros_like(truth)
    for annotation in coco.loadAnns(coco.getAnnIds()):
        mask = coco.annToMask(annotation)
        labels += mask * (1 + NAMES.index(coco.cats[annotation["category_id"]]["name"]))
        assert annotation["area"] == mask.sum() and annotation["bbox"][:2] == np.argwhere(mask).min(0)[::-1].tolist()
    assert np.array_equal(labels, truth)


@pytest.mark.parametrize("format", FORMATS)
def test_unsure_pixels_come_back_unlabelled(format):
    labels = np.pad(np.ones((20, 20), np.uint8), [(38, 38), (54, 54)])
    Path("photos").mkdir()
    Image.fromarray(PAINT[labels] // 2).save("photos/a.png")
    exported(format, {}, min_confidence=0.6)
    assert np.array_equal(read_back()[0][1], 255 * labels)


@pytest.mark.parametrize("bands", [(), (3, 2, 1)])
def test_turned_deep_and_stacked_images_are_copied_as_the_model_saw_them(bands):
    pixels, exif = PAINT[tangle(2)][..., :: -1 if bands else 1], Image.Exif()
    Path("photos").mkdir()
    exif[0x112] = 6
    Image.fromarray(np.rot90(pixels)).save("photos/turned.png", exif=exif)
    tifffile.imwrite("photos/stack.tif", np.stack([pixels] * 2).astype(np.uint16) * 257, photometric="rgb")
    exported("coco", {}, bands=bands)
    listed = json.loads(Path("out/annotations/instances_default.json").read_text())["images"]
    assert bands or [image["file_name"] for image in listed] == ["stack page 1.png", "stack page 2.png", "turned.png"]
    pairs = read_back(Depth(bands=bands))
    assert len(pairs) == 3 and all(np.array_equal(PAINT[labels], image) for image, labels in pairs)


def test_a_corrected_export_is_never_overwritten():
    exported("labelme", {"a.png": tangle(0)})
    Path("out/images/a.json").write_text("corrected")
    with pytest.raises(wfil.WfilError, match=r"a\.json was edited"):
        exported("labelme", {})
