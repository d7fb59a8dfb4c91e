"""Boxes, scribbles and points: how they are read, relabelled and scored."""

import numpy as np
import pytest
from PIL import Image

import wfil
from tests.test_readers import LABELS, PIXELS, coco, labelme, yolo
from tests.written import read as read
from wfil.data.colours import colours_for
from wfil.data.depth import Depth
from wfil.data.examples import relabelling
from wfil.data.lesson import lesson_for
from wfil.data.memory import read_pairs
from wfil.data.source import IGNORE, Box
from wfil.evaluation.pictures import overlay_sheet
from wfil.evaluation.score import Scores

CLASSES = ["background", "crack", "rust"]
BOXES = (Box(1, 3, 2, 13, 8), Box(2, 15, 10, 27, 18))
COCO_BOXES = [
    {"image_id": 0, "category_id": 3, "bbox": [3, 2, 10, 6], "segmentation": []},
    {"image_id": 0, "category_id": 7, "bbox": [15, 10, 12, 8]},
]
CVAT_BOXES = (
    '<box label="crack" xtl="3" ytl="2" xbr="13" ybr="8"/><box label="rust" xtl="15" ytl="10" xbr="27" ybr="18"/>'
)
RECTANGLES = [("crack", "rectangle", [[12, 7], [3, 2]], {}), ("rust", "rectangle", [[15, 10], [26, 17]], {})]
FORMATS = {
    "YOLO": yolo(f"0 {8 / 30} .25 {1 / 3} .3\n1 .7 .7 .4 .4"),
    "COCO": {"a.png": PIXELS, "a.json": coco() | {"annotations": COCO_BOXES}},
    "LabelMe": {"a.png": PIXELS, "a.json": labelme(*RECTANGLES)},
    "CVAT": {
        "a.png": PIXELS,
        "a.xml": f'<annotations><image name="a.png" width="30" height="20">{CVAT_BOXES}</image></annotations>',
    },
}


def boxed(*boxes):
    return read_pairs([(PIXELS, [wfil.Box(*box) for box in boxes])], CLASSES, Depth()).labelled[0]


@pytest.mark.parametrize("files", [*FORMATS.values(), None], ids=[*FORMATS, "memory"])
def test_a_box_says_where_an_object_is(read, files):
    example = read(files).examples("all")[0] if files else boxed(*BOXES)
    assert example.boxes == BOXES and example.areas == {0: 444, 1: 60, 2: 96}
    assert (example.labels() == np.where(LABELS, IGNORE, 0)).all()


def test_an_outline_keeps_its_pixels_inside_a_box(read):
    outline = ("rust", "polygon", [[3, 2], [5, 2], [5, 4], [3, 4]], {})
    labels = read({"a.png": PIXELS, "a.json": labelme(outline, RECTANGLES[0])}).labels(0)
    assert (labels[2:5, 3:6] == 1).all() and (labels == IGNORE).sum() == 60 - 9


def test_a_box_that_loses_its_class_becomes_background_except_under_other_boxes():
    example = boxed(BOXES[0], Box(2, 8, 4, 20, 12)).relabelled(relabelling(CLASSES, ["background", "rust"]))
    expected = np.zeros_like(LABELS)
    expected[4:12, 8:20] = IGNORE
    assert example.boxes == (Box(1, 8, 4, 20, 12),) and (example.labels() == expected).all()
    assert example.areas.keys() == {0, 1}


def test_an_exact_outline_scores_100_against_its_box_and_specks_do_not():
    def iou(predicted):
        example, scores = boxed(BOXES[0]), Scores(CLASSES, CLASSES, CLASSES)
        scores.add(example, scores.compare(example, predicted))
        return scores.iou()["crack"]

    corner, specks = np.zeros((2, *LABELS.shape), np.uint8)
    corner[2, 3:13] = corner[2:8, 3] = specks[2, 3] = specks[7, 12] = 1
    assert iou(corner) == 100 and iou(specks) < 5 and iou(np.ones_like(LABELS)) == 10


def test_check_frames_boxes(read):
    picture = np.asarray(overlay_sheet(read(FORMATS["COCO"])))[8:, 8:]
    assert (
        picture[10, 20].tolist() == list(colours_for("abc", {}, [Image.fromarray(PIXELS)])[2])
        and (picture[14, 21] == PIXELS[14, 21]).all()
    )


LINE, POINT = ("crack", "line", [[3, 5], [12, 5]], {}), ("crack", "point", [[8, 5]], {})
GROUND = ("background", "line", [[3, 15], [12, 15]], {})


@pytest.mark.parametrize(
    ("here", "elsewhere", "rest"),
    [([LINE], [LINE], 0), ([LINE, GROUND], [], IGNORE), ([LINE], [GROUND], IGNORE), ([POINT], [], IGNORE)],
    ids=["lines as objects", "scribbles", "scribbles elsewhere", "points"],
)
def test_when_strokes_leave_the_rest_unlabelled(read, here, elsewhere, rest):
    other = {"b.png": 255 - PIXELS, "b.json": labelme(*elsewhere, imagePath="b.png")}
    labels = read({"a.png": PIXELS, "a.json": labelme(*here)} | other).labels(0)
    assert labels[5, 8] == 1 and labels[19, 29] == rest and (labels[15, 8] == 0) == (GROUND in here or not rest)


def test_one_class_cannot_be_learnt_without_any_background():
    given = read_pairs([(PIXELS, np.where(LABELS == 1, 1, IGNORE))], CLASSES[:2], Depth())
    with pytest.raises(wfil.WfilError, match="marks background"):
        lesson_for(["background"], given, "the examples")
