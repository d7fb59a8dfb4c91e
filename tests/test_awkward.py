"""Files as people have them: what has one meaning is read, and what has two is refused with the way to say which."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests import written
from tests.test_readers import LABELS, NAMES, PIXELS, assert_clean, folders, saved
from tests.written import Patch, Scene, tiff
from tests.written import read as read
from wfil.errors import WfilError

CRACK = (LABELS == 1).astype(np.uint8)
PATCHES = [Patch(1, 3, 2, 13, 8), Patch(2, 15, 10, 27, 18)]
SCENES = [Scene("a", PIXELS, PATCHES), Scene("b", 255 - PIXELS, PATCHES)]
CLASSES = ["crack", "rust"]
SMOOTHED = np.asarray(Image.fromarray(CRACK * 255).filter(ImageFilter.GaussianBlur(0.5)))
NUMBERED = (CRACK.cumsum().reshape(CRACK.shape) * CRACK).astype(np.uint16)
YOLO, COCO, LABELME = (writer(CLASSES, SCENES) for writer in (written.as_yolo, written.as_coco, written.as_labelme))


def without(files, name):
    return {other: content for other, content in files.items() if other != name}


def coco_with(key, place, **changes):
    items = list(COCO["result.json"][key])
    items[place] = items[place] | changes
    return COCO | {"result.json": COCO["result.json"] | {key: items}}


def white_then_black():
    mask = Image.fromarray(1 - CRACK)
    mask.putpalette([255, 255, 255, 0, 0, 0])
    return mask


CLEAN = {
    "counted from one": folders(LABELS + 1),
    "LabelMe's list": folders(names="__ignore__\n_background_\ncrack\nrust"),
    "one line": folders(names="background, crack, rust"),
    "unused alpha": folders(np.dstack([LABELS, 0 * LABELS])),
    "comments": folders(names="# my classes\n" + NAMES),
    "numbered lines": folders(LABELS * 5, names="0: background\n5: crack\n10: rust"),
    "stated values": folders(np.uint8([0, 128, 255])[LABELS], names="background\ncrack:128\nrust:255"),
    "suffix gt": {"images/a.png": PIXELS, "masks/a_gt.png": LABELS, "classes.txt": NAMES},
    "jfif": {"images/a.jfif": saved(Image.fromarray(PIXELS)), "masks/a.png": LABELS, "classes.txt": NAMES},
    "raw beside it": folders() | {"images/a.CR2": b"raw"},
    "LabelMe's VOC": {"JPEGImages/a.png": PIXELS, "SegmentationClassPNG/a.png": LABELS, "class_names.txt": NAMES},
    "ids as text": coco_with("annotations", 0, image_id="0", category_id=0.0),
    "Label Studio's YOLO": YOLO | {"notes.json": {"categories": [{"id": 0, "name": "crack"}]}},
    "YOLO beside images": {name.split("/")[-1]: content for name, content in YOLO.items()},
    "confidences": YOLO | {name: YOLO[name].replace("\n", " 0.9\n") + " 0.8" for name in YOLO if "labels/" in name},
    "stale imagePath": LABELME | {"a.json": LABELME["a.json"] | {"imagePath": "old.png"}},
    "turned box": LABELME
    | {
        "a.json": {
            "imagePath": "a.png",
            "shapes": [s | {"shape_type": "rotation"} for s in LABELME["a.json"]["shapes"]],
        }
    },
}


@pytest.mark.parametrize("files", CLEAN.values(), ids=CLEAN)
def test_what_has_one_meaning_is_read(read, files):
    assert_clean(read(files))


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        (np.dstack([0 * PIXELS, CRACK * 140]), "crack"),
        (tiff(CRACK * 255, photometric="miniswhite"), "crack"),
        (CRACK * 255, "0 background\n1 crack"),
        (NUMBERED, "background\ncrack:1-"),
        (SMOOTHED, "background:0-127\ncrack:128-255"),
        (white_then_black(), "crack:255,255,255"),
        (1 - CRACK, "crack:0\nbackground"),
    ],
    ids=["alpha", "inverting table", "white", "numbered objects", "smoothed", "palette", "0 is the class"],
)
def test_one_class_however_it_was_painted(read, mask, names):
    dataset = read(folders(mask, names=names))
    assert dataset.classes == ["background", "crack"] and (dataset.labels(0) == CRACK).all()


REFUSED = {
    "no background": (folders(CRACK, names="crack\nrust"), "'background' first.*'crack:0'"),
    "title line": (folders(names="Classes\n" + NAMES), "begins with 'Classes'"),
    "no zero": (folders(CRACK + 1), "count from 1"),
    "unnamed": (folders(CRACK * 255, names=None), "--classes background,NAME"),
    "unnamed VOC": ({"JPEGImages/a.png": PIXELS, "SegmentationClass/a.png": LABELS}, "nothing says"),
    "white among colours": (folders(np.uint8([[0, 0, 0], [9, 0, 0], [255] * 3])[LABELS], names=None), "255,255,255"),
    "255 for a class": (folders(np.uint8([0, 1, 255])[LABELS]), "'rust:255'.*'void:255'"),
    "smoothed": (folders(SMOOTHED, names="crack"), "smoothed"),
    "numbered objects": (folders(NUMBERED, names=None), "numbered objects.*NAME:1-"),
    "palette": (folders(white_then_black(), names="crack"), "either may be the object"),
    "fractions": (folders(tiff(CRACK * np.float32(0.7))), "fractions"),
    "cut TIFF": (folders(image=b"II*\0abc"), "a.png is damaged"),
    "other format": ({"images/a.dcm": b"", "masks/a.png": LABELS, "classes.txt": NAMES}, "a.dcm is in a format"),
    "repeated id": (coco_with("images", 1, id=0), "a.png and .*b.png share the id 0"),
    "repeated image": (coco_with("images", 1, file_name="a.png"), "labelled 2 times"),
    "stray object": (coco_with("annotations", 0, image_id=7), "image id 7"),
    "size before turn": (coco_with("images", 0, width=20, height=30), "EXIF rotation"),
    "empty JSON": ({"a.png": PIXELS, "result.json": ""}, "result.json is empty"),
    "crossed imagePath": (LABELME | {"a.json": LABELME["b.json"]}, "name of a.png, but its imagePath is b.png"),
    "YOLO with background": (YOLO | {"classes.txt": NAMES}, "Leave 'background' out"),
    "YOLO count": (YOLO | {"data.yaml": "nc: 3\nnames: [crack, rust]"}, "nc is 3"),
    "YOLO mostly unlabelled": (YOLO | {f"images/{n}.png": PIXELS for n in range(3)}, "0.png has no label file"),
    "brushes alone": (without(written.as_label_studio(CLASSES, SCENES), "project.json"), "as JSON too"),
    "CVAT video": ({"annotations.xml": "<annotations><track/></annotations>"}, "CVAT for images"),
}


@pytest.mark.parametrize(("files", "message"), REFUSED.values(), ids=REFUSED)
def test_what_has_two_meanings_is_refused_with_its_cause(read, files, message):
    with pytest.raises(WfilError, match=message):
        read(files)


def test_names_stay_as_typed(read):
    assert read(YOLO | {"data.yaml": "names: [yes, 007]"}).classes[1:] == ["yes", "007"]
    assert read(folders(names="background\n#8 bar\nrust\nmoss"), "other").classes[1:] == ["#8 bar", "rust", "moss"]


def test_a_renumbered_labelme_file_keeps_to_its_embedded_image(read):
    embedded = base64.b64encode(saved(Image.fromarray(PIXELS))).decode()
    files = {"1.png": 255 - PIXELS, "2.json": LABELME["a.json"] | {"imagePath": "1.png", "imageData": embedded}}
    assert_clean(dataset := read(files))
    assert "1.png: not used" in dataset.notes[0]


def test_yolo_splits_may_be_lists(read):
    lists = {"train.txt": "./images/a.png", "held.txt": "/home/x/images/b.png"}
    dataset = read(YOLO | lists | {"data.yaml": "train: train.txt\nval: held.txt\nnames: [crack, rust]"})
    assert dataset.own_split and [dataset.name(row) for row in dataset.rows("validation")] == ["images/b.png"]


def test_cvat_shapes(read):
    shapes = """<box label="rust" xtl="17.5" ytl="8.5" xbr="24.5" ybr="19.5" rotation="90" z_order="2"/>
        <mask label="crack" rle="1, 10, 1, 10, 1, 10, 1, 10, 1, 10, 1, 10" left="2" top="2" width="11" height="6"/>
        <ellipse label="crack" cx="21" cy="14" rx="3" ry="2" z_order="1"/><tag label="outdoors"/>"""
    text = f'<annotations><image name="a.png" width="30" height="20">{shapes}</image></annotations>'
    assert_clean(read({"images/a.png": PIXELS, "annotations.xml": text}))


def test_a_nucleus_lies_on_its_cell(read):
    dataset = read({"images/a.png": PIXELS, "masks/a/core.png": CRACK > 0, "masks/a/whole.png": LABELS >= 0})
    assert dataset.classes[1:] == ["core", "whole"] and (dataset.labels(0) == 2 - CRACK).all()


def test_a_phones_heic_is_read_upright(read):
    heic = (  # Bright in its left third, and stored on its side.
        "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAcdtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9j"
        "AAAAAERAAAIAAQAAAAAB6wABAAAAAAAAAD0AAgAAAAACKAABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAA"
        "ABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABBmlwcnAAAADlaXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNg"
        "AAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQApQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm4CGgwIAAAAyAAAADAIRiAAEABkQB"
        "wXPBiQAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAFAAAAAEAAAAeAAAAAf///9QAAAAC////3gAA"
        "AAIAAAAQcGl4aQAAAAADCAgIAAAACWlyb3QDAAAAGWlwbWEAAAAAAAAAAQABBoECAwWEhgAAABppcmVmAAAAAAAAAA5jZHNjAAIAAQABAAAA"
        "aW1kYXQAAAA5KAGvCchWXLA50NoP//uQy1B+ybnsyYuVtM669rHoCbfXrLsrXu3ypKsMIq8o54R2rGPtw4/A3nXwAAAABkV4aWYAAE1NACoA"
        "AAAIAAEBEgADAAAAAQAGAAAAAAAA"
    )
    dataset = read({"images/a.HEIC": base64.b64decode(heic), "masks/a.png": LABELS, "classes.txt": NAMES})
    assert ((np.asarray(dataset.image(0))[..., 0] > 120) == (np.arange(30) < 10)).all()
    assert "HEIF" not in Image.OPEN


def test_avif_is_read(read):
    Image.fromarray(PIXELS).save(stream := io.BytesIO(), "AVIF", quality=100)
    dataset = read({"images/a.avif": stream.getvalue(), "masks/a.png": LABELS, "classes.txt": NAMES})
    assert np.abs(np.asarray(dataset.image(0)).astype(int) - PIXELS).mean() < 3
