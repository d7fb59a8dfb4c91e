"""Every format, and files as people really save them, give the clean file's labels or a message that helps."""

import base64
import io
import unicodedata

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from tests.small import indexed
from tests.written import read as read
from wfil.data import decoding
from wfil.data.readers.voc import colour
from wfil.errors import WfilError
from wfil.evaluation.pictures import indexed_mask

# A crack at the top left, and rust at the bottom right.
LABELS = np.zeros((20, 30), np.uint8)
LABELS[2:8, 3:13], LABELS[10:18, 15:27] = 1, 2
PIXELS = np.random.default_rng(0).integers(256, size=(20, 30, 1), dtype=np.uint8).repeat(3, axis=2)
NAMES = "background\ncrack\nrust\n"
COLOURS = np.array([[0, 0, 0], [200, 30, 30], [90, 90, 90]], np.uint8)
COLOUR_NAMES = "# label:color_rgb:parts:actions\ncrack:200,30,30::\nbackground:0,0,0::\nrust:90,90,90::\n"


def folders(mask=LABELS, image=PIXELS, names=NAMES):
    return {"images/a.png": image, "masks/a.png": mask} | ({"classes.txt": names} if names else {})


def assert_clean(dataset):
    assert dataset.classes == ["background", "crack", "rust"]
    assert (dataset.labels(0) == LABELS).all() and (np.asarray(dataset.image(0)) == PIXELS).all()


def saved(image, kind="PNG", **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def sideways(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(PIXELS)), kind, exif=exif, lossless=True)


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        (LABELS, NAMES),
        (indexed_mask(LABELS, {label: colour(label) for label in range(256)}), NAMES),
        (LABELS.astype(np.uint16), NAMES),
        (Image.fromarray(LABELS).convert("RGB"), NAMES),
        (Image.fromarray(LABELS).convert("LA"), NAMES),
        (COLOURS[LABELS], COLOUR_NAMES),
        (
            np.dstack([np.where(LABELS[..., None], COLOURS[LABELS], 255), 255 * (LABELS > 0)]).astype(np.uint8),
            COLOUR_NAMES,
        ),
        (Image.fromarray(COLOURS[LABELS]).quantize(3), COLOUR_NAMES),
    ],
    ids=["grey", "palette", "16-bit", "grey as RGB", "grey with alpha", "RGB", "RGBA", "optimised palette"],
)
def test_masks_of_any_mode(read, mask, names):
    assert_clean(read(folders(mask, names=names)))


@pytest.mark.parametrize("names", ["rust", "background\nrust"])
@pytest.mark.parametrize(
    "mask",
    [
        LABELS > 0,
        *((LABELS > 0) * top for top in (np.uint8(1), np.uint8(255), np.uint16(65535))),
        COLOURS[1 * (LABELS > 0)],
    ],
    ids=["1-bit", "0/1", "0/255", "0/65535", "one colour"],
)
def test_masks_of_one_class(read, mask, names):
    dataset = read(folders(mask, names=names) | {"images/b.png": 255 - PIXELS, "masks/b.png": 0 * LABELS}, "rust")
    assert dataset.classes == ["background", "rust"]
    assert (dataset.labels(0) == (LABELS > 0)).all() and not dataset.labels(1).any()


def test_255_is_settled_for_the_whole_dataset(read):
    ones, other = (LABELS > 0).astype(np.uint8), {"images/b.png": 255 - PIXELS}
    mixed = read(folders(ones, names="rust") | other | {"masks/b.png": ones * 255}, "mixed")
    assert (mixed.labels(1) == ones).all()
    bordered = np.array([0, 1, 255], np.uint8)[LABELS]
    assert (read(folders(bordered, names="rust") | other | {"masks/b.png": ones * 255}).labels(1) == ones * 255).all()


def test_a_dataset_may_have_no_background(read):
    dataset = read(folders(names="sky\nroad\nvoid"))
    assert dataset.classes == ["background", "sky", "road"] and not dataset.has_background
    assert (dataset.labels(0) == np.array([1, 2, 255])[LABELS]).all()


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", PIXELS[..., 0]),
        ("a.png", Image.fromarray(PIXELS).convert("RGBA")),
        ("a.png", PIXELS[..., 0].astype(np.uint16) * 257),
        ("a.png", (PIXELS[..., 0] * (4095 / 255)).round().astype(np.uint16)),
        ("a.tif", Image.fromarray(PIXELS).convert("CMYK")),
        ("a.tif", PIXELS[..., 0].astype(np.float32) / 255),
        ("a.png", sideways("PNG")),
        ("a.tif", sideways("TIFF")),
        ("a.webp", sideways("WEBP")),
        ("a.PNG", PIXELS),
    ],
    ids=["grey", "alpha", "16-bit", "12-bit", "CMYK", "float", "rotated", "rotated TIFF", "rotated WebP", "upper case"],
)
def test_images_of_any_mode(read, name, image):
    assert_clean(read({f"images/{name}": image, "masks/a.png": LABELS, "classes.txt": NAMES}))


def test_a_rotated_jpeg_lines_up_with_its_mask(read):
    dataset = read({"images/a.JPG": sideways("JPEG"), "masks/a.png": LABELS, "classes.txt": NAMES})
    assert np.abs(np.asarray(dataset.image(0)).astype(int) - PIXELS).mean() < 15


def test_odd_names_and_stray_files(read):
    name = "sub folder/pièce 1.v2"
    stray = dict.fromkeys(["images/._a.png", "masks/.DS_Store", "__MACOSX/images/b.png", "images/Thumbs.db"], b"\0")
    files = {f"images/{unicodedata.normalize('NFD', name)}.png": PIXELS, f"Masks/{name}.PNG": LABELS}
    assert_clean(read(files | stray | {"classes.txt": "\ufeffBackground \r\ncrack\r\nrust\r\n\r\n"}))


def test_one_message_lists_every_faulty_file(read):
    faulty = {
        "images/small.png": PIXELS, "masks/small.png": LABELS[:9],
        "images/seven.png": PIXELS, "masks/seven.png": LABELS + 5,
        "images/colour.png": PIXELS, "masks/colour.png": COLOURS[LABELS],
        "images/lossy.png": PIXELS, "masks/lossy.jpg": LABELS,
        "images/cut.jpg": saved(Image.fromarray(PIXELS), "JPEG")[:-150], "masks/cut.png": LABELS,
        "images/lonely.png": PIXELS, "masks/lost.png": LABELS,
    }  # fmt: skip
    with pytest.raises(WfilError) as error:
        read(folders() | faulty)
    causes = [
        "small.png labels 30×9",
        "seven.png holds 5, 6, 7",
        "(200,30,30)",
        "lossy.jpg is a JPEG",
        "cut.jpg is damaged",
    ]
    assert all(
        cause in str(error.value)
        for cause in [*causes, "lonely.png has no mask", "lost.png has no image", "--skip-bad"]
    )
    dataset = read({}, skip_bad=True)
    assert_clean(dataset)
    assert len(dataset.rows("all")) == 1 and len(dataset.skipped) == 7


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (folders(names="crack\nrust"), "Put 'background' first"),
        (folders(COLOURS[LABELS], names=None), "Add a classes.txt"),
        (folders(PIXELS[..., 0], names=None), "smoothed"),
        (folders(names=NAMES.encode("utf-16")), "classes.txt is not UTF-8"),
        (folders(names="background\n" + "\n".join(map(str, range(251)))), "more than 250 classes"),
        (folders() | {"images/a.jpg": PIXELS}, "have the same name"),
        ({"a.png": PIXELS}, "Found no labels"),
        (folders(names="\n"), "names no class"),
        (folders(names="sep=,\n" + COLOUR_NAMES), "has the line 'sep=,'"),
        (folders(names="background\n\x1b[32mcrack\nrust"), "control characters"),
        ({"images/\udce9.png": PIXELS, "masks/\udce9.png": LABELS, "classes.txt": NAMES}, "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_past_a_limit_is_refused(read, files, message):
    with pytest.raises(WfilError, match=message):
        read(files)


def test_too_many_pixels_are_refused(read, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 500)
    with pytest.raises(WfilError, match="megapixels"):
        read(folders())


def test_cvat_masks(read):
    files = {
        "JPEGImages/a b.png": PIXELS,
        "SegmentationClass/a b.png": COLOURS[LABELS],
        "SegmentationObject/a b.png": PIXELS,
    }
    assert_clean(read(files | {"labelmap.txt": COLOUR_NAMES, "ImageSets/Segmentation/default.txt": "a b\n"}))


def test_voc_prefers_its_own_masks_and_never_trains_on_validation(read):
    files = {f"JPEGImages/{name}.png": PIXELS + number for number, name in enumerate("abcd")}
    files |= {f"SegmentationClassAug/{name}.png": 0 * LABELS for name in "abc"} | {
        "SegmentationClass/a.png": indexed_mask(LABELS, {label: colour(label) for label in range(256)})
    }
    files |= {
        "ImageSets/Segmentation/val.txt": "b\n",
        "ImageSets/Segmentation/trainaug.txt": "JPEGImages\\a.jpg m\\a.png\nb\nc",
    }
    dataset = read({f"VOCdevkit/VOC2012/{name}": content for name, content in files.items()}, benchmark="pascal")
    assert (dataset.rows("train"), dataset.rows("validation"), dataset.is_sample) == ([0, 2], [1], True)
    assert (dataset.labels(0) == LABELS).all() and dataset.classes[2] == "bicycle"


@pytest.mark.parametrize(
    "table",
    [
        "Pixel Value, Class\n0, background\n1, crack\n2, rust",
        "Title;\r\nClass;Pixel Value\r\nbackground;0\r\ncrack;1\r\nrust;2\r\n;",
    ],
)
def test_roboflow_masks(read, table):
    assert_clean(read({"train/a.rf.1.png": PIXELS, "train/a.rf.1_mask.png": LABELS, "train/_classes.csv": table}))


def coco(*annotations, file_name="a.png"):
    names = {0: "damage", 3: "crack", 7: "rust"}
    return {
        "categories": [{"id": number, "name": name, "supercategory": "damage"} for number, name in names.items()],
        "images": [{"id": 0, "file_name": file_name, "height": 20, "width": 30}],
        "annotations": [
            {"image_id": 0, "category_id": n, "segmentation": shape, "iscrowd": 1} for n, shape in annotations
        ],
    }


def column_runs(mask):
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return np.diff([0, *edges, mask.size]).tolist()


@pytest.mark.parametrize(
    "rust",
    [
        [[15, 10, 27, 10, 27, 14, 15, 14], [15, 14, 27, 14, 27, 18, 15, 18], [1, 1, 5, 5]],
        {"size": [20, 30], "counts": column_runs(LABELS == 2)},
        {"size": [20, 30], "counts": rle.encode(np.asfortranarray(LABELS == 2))["counts"].decode()},
    ],
    ids=["polygons", "run lengths", "packed run lengths"],
)
def test_coco_json(read, rust):
    document = coco(
        (3, [[3, 2, 13, 2, 13, 8, 3, 8]]), (7, rust), (7, [[1, 1, 5, 5]]), (7, []), file_name="C:\\x\\a.png"
    )
    dataset = read({"images/default/a.png": PIXELS, "annotations/instances_default.json": document})
    assert_clean(dataset)
    assert "2 objects" in dataset.notes[0]


def test_small_objects_lie_on_large_ones(read):
    document = coco((3, [[3, 2, 13, 2, 13, 8, 3, 8]]), (7, [[0, 0, 30, 0, 30, 20, 0, 20]]))
    assert (read({"a.png": PIXELS, "a.json": document}).labels(0) == np.where(LABELS == 1, 1, 2)).all()


def test_coco_splits_may_reuse_file_names(read):
    files = {f"{split}/a.png": PIXELS + number for number, split in enumerate(("train", "valid"))}
    dataset = read(files | {f"{split}/_annotations.coco.json": coco() for split in ("train", "valid")})
    assert [dataset.name(row) for row in dataset.rows("validation")] == ["valid/a.png"]


def labelme(*shapes, **document):
    listed = [{"label": label, "shape_type": kind, "points": points, **rest} for label, kind, points, rest in shapes]
    return {"shapes": listed, "imagePath": "..\\photos\\a.png", "imageHeight": 20, "imageWidth": 30} | document


@pytest.mark.parametrize("embedded", [False, True])
def test_labelme(read, embedded):
    patch = base64.b64encode(saved(Image.fromarray(np.ones((8, 12), np.uint8)))).decode()
    document = labelme(
        ("crack", None, [[3, 2], [12, 2], [12, 9], [3, 9]], {}),
        ("_background_", "rectangle", [[12, 9], [3, 8]], {}),
        ("rust", "mask", [[15, 10], [26, 17]], {"mask": patch}),
        imageData=base64.b64encode(sideways("PNG")).decode() if embedded else None,
    )
    assert_clean(read({"json/a.json": document} | ({} if embedded else {"photos/a.png": sideways("PNG")})))


@pytest.mark.parametrize(
    ("kind", "points", "area"),
    [("circle", [[15, 10], [15, 16]], 113), ("point", [[15, 10]], 79), ("line", [[5, 10], [24, 10]], 200)],
)
def test_labelme_shapes_have_their_area(read, kind, points, area):
    dataset = read({"a.json": labelme(("__ignore__", kind, points, {})), "a.png": PIXELS})
    assert (dataset.labels(0) == 255).sum() == pytest.approx(area, rel=0.25)


@pytest.mark.parametrize("wild", [float("nan"), float("inf"), 1e12])
def test_wild_coordinates_are_refused(read, wild):
    for document in (coco((3, [[wild, 2, 13, 2, 13, 8]])), labelme(("a", None, [[wild, 2], [9, 2], [9, 9]], {}))):
        with pytest.raises(WfilError, match="far outside"):
            read({"a.png": PIXELS, "a.json": document})


def yolo(rows, names="names: [crack, rust]\ntrain: F:\\elsewhere\\images\ndownload: rm -rf /"):
    return {"images/train/a.png": PIXELS, "labels/train/a.txt": rows, "dataset.yaml": names}


def test_yolo_polygons(read):
    boxes = {0: (3.5, 2.5, 12.5, 7.5), 1: (15.5, 10.5, 26.5, 17.5)}
    rows = [
        f"{n} " + " ".join(f"{x / 30} {y / 20}" for x, y in [(a, b), (c, b), (c, d), (a, d)])
        for n, (a, b, c, d) in boxes.items()
    ]
    dataset = read(yolo("\r\n".join(rows)) | {"images/train/b.png": 255 - PIXELS})
    assert_clean(dataset)
    assert not dataset.labels(1).any()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0 .5 .5", "too few"),
        ("2 0 0 1 0 1 1", "class 2"),
        ("0 0,5 0 1 0 1 1", "has the row"),
        ("0 0 0 9 0 9 9", "outside"),
    ],
)
def test_bad_yolo_rows(read, row, message):
    with pytest.raises(WfilError, match=f"a.txt.*{message}"):
        read(yolo(row))


def test_a_split_is_made_by_seed_and_keeps_copies_of_a_photo_together(read):
    files = {f"images/{n}.rf.{copy}.png": PIXELS + 2 * n + copy for n in range(20) for copy in (0, 1)}
    files |= {name.replace("images", "masks"): LABELS for name in files}
    first, again, other = read(files | {"classes.txt": NAMES}), read({}), read({}, split_seed=1)
    assert first.rows("validation") == again.rows("validation") != other.rows("validation")
    assert (
        len(first.rows("validation")) == 8
        and len({first.name(row).split(".")[0] for row in first.rows("validation")}) == 4
    )


def test_copies_of_validation_images_are_not_trained_on(read):
    files = {"train/images/a.png": PIXELS, "train/images/b.png": 255 - PIXELS, "val/images/c.png": PIXELS}
    dataset = read(files | {name.replace("images", "masks"): LABELS for name in files} | {"classes.txt": NAMES})
    assert [dataset.name(row) for row in dataset.rows("train")] == ["train/images/b.png"]


def test_an_image_that_changes_after_indexing_is_noticed(read):
    dataset = read(folders())
    Image.fromarray(255 - PIXELS).save(dataset.root / "images/a.png")
    with pytest.raises(WfilError, match="changed"):
        dataset.image(0)


def test_the_real_samples(real_data, tmp_path):
    voc, coco = (
        indexed(real_data / "VOC2012", tmp_path, benchmark="pascal"),
        indexed(real_data / "coco", tmp_path, benchmark="coco"),
    )
    assert (len(voc.rows("train")), len(voc.rows("validation")), voc.is_sample) == (1449, 476, True)
    assert [coco.classes[label] for label in (1, 12, 40, 80)] == ["person", "stop sign", "bottle", "toothbrush"]
    assert coco.is_sample and coco.format == "COCO 2017"
