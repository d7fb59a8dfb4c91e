"""objects.csv and areas.csv, real units, maps' coordinates, and how predictions look."""

import pickle
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F

import wfil
from tests.small import VIT, small_model
from tests.test_commands import SMALL, _offline, labelled, run, scene, table  # noqa: F401
from wfil.data.calibration import PixelSize, calibration_of
from wfil.data.colours import colours_for
from wfil.data.images import pages_of
from wfil.data.objects import objects_in
from wfil.evaluation.measurements import object_row
from wfil.evaluation.pictures import overlay
from wfil.model.head import Head
from wfil.model.resample import Frame
from wfil.model.tiles import Tiles

PAINT = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)


class ByColour(Head):
    """Knows each pixel's class exactly, so that only the measuring can be wrong."""

    def predict(self, encoder, inputs):
        size = inputs.frame.content
        colours = (inputs.pixels_at(size)[0] * encoder.std + encoder.mean) / 255
        return 5 * F.pad(colours, (0, 0, 0, 0, 1, 0), value=0.5), Frame(size, size, False)


def exact_model(side, classes=("a", "b", "c")):
    """It sees images of this long side pixel for pixel, in tiles."""
    model = small_model(VIT, ["background", *classes])
    model.head, model.working_size, model.encoder.size_multiple = ByColour(0, VIT), side, 1
    return wfil.Model(model)


def row_of(inside, pixel=PixelSize()):  # noqa: B008
    [found] = objects_in(np.asarray(inside, np.uint8))
    return object_row(found, np.full(np.shape(inside), 255), pixel)


@pytest.mark.parametrize("seed", range(3))
def test_counts_areas_and_places_are_exact_across_tiles(seed):
    random, labels, expected = np.random.default_rng(seed), np.zeros((160, 200), np.uint8), []
    for top, left in 40 * np.argwhere(random.random((4, 5)) < 0.8):
        (height, width), label = random.integers(1, 40, 2), random.integers(1, 3)
        labels[top : top + height, left : left + width] = label
        sizes = [height * width, height * width / 4, max(height, width) / 2, min(height, width) / 2]
        expected.append(
            ["_ab"[label], *sizes, left + width / 2, top + height / 2, left, top, left + width, top + height]
        )
    Image.fromarray(PAINT[labels]).save("scene.png")
    model = exact_model(200)
    assert len(Tiles(model._segmenter, wfil.api.Example.unlabelled(Image.open("scene.png")))) > 9
    wfil.predict(model, "scene.png", "out", pixel_size="0.5 mm")

    objects, columns = (
        table("out/objects.csv"),
        ["pixels", "area", "length", "width", "x", "y", "left", "top", "right", "bottom"],
    )
    assert sorted([row["class"], *(float(row[name]) for name in columns)] for row in objects) == sorted(expected)
    assert {row["unit"] for row in objects} == {"mm"}
    sure = float(torch.tensor([2.5, 5, 0, 0]).softmax(0)[1])
    assert all(float(row["confidence"]) == pytest.approx(sure, abs=0.01) for row in objects)
    areas = {row["class"]: (int(row["objects"]), float(row["area"])) for row in table("out/areas.csv")[1:]}
    own = {name: [row[2] for row in expected if row[0] == name] for name in "abc"}
    assert areas == {name: (len(found), sum(found)) for name, found in own.items()} and areas["c"] == (0, 0)


@given(degrees=st.integers(0, 179))
def test_length_and_width_follow_a_turned_bar_and_a_curved_crack(degrees):
    rows, columns = np.mgrid[-99.5:100, -99.5:100]
    places = (columns + 1j * rows) * np.exp(1j * np.radians(degrees))
    bar = row_of((abs(places.real) < 75) & (abs(places.imag) < 15))
    assert (bar["length"], bar["width"]) == pytest.approx((150, 30), abs=1.5)
    arc = row_of((abs(abs(places) - 90) < 2.5) & (places.real > 0))
    assert (arc["length"], arc["width"]) == pytest.approx((90 * np.pi, 5), rel=0.04)
    assert (bar["measured_along"], arc["measured_along"]) == ("rectangle", "centre line")


def test_pixels_need_not_be_square_and_corners_connect():
    row = row_of(np.ones((4, 6)), PixelSize(1, 3, "µm"))
    assert (row["area"], row["length"], row["width"], row["touches_edge"]) == (72, 12, 6, 1)
    assert row_of(np.pad(np.eye(5), 1))["touches_edge"] == 0


def geo_tags(model_type, system, north=4e6):
    keys = (1, 1, 0, 3, 1024, 0, 1, model_type, 3072, 0, 1, system, 3076, 0, 1, 9001)
    return [(33550, "d", 3, (0.3, 0.3, 0)), (33922, "d", 6, (0, 0, 0, 5e5, north, 0)), (34735, "H", 16, keys)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (1, 1, "px")),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, (1, 1, "px")),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, (1, 1, "px")),
        ({"resolution": (2e4, 1e4), "resolutionunit": "centimeter"}, (0.0005, 0.001, "mm")),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, (0.25, 0.25, "µm")),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.4}}, (0.2, 0.4, "µm")),
        ({"extratags": geo_tags(1, 32633)}, (0.3, 0.3, "m")),
        ({"extratags": geo_tags(1, 3857, north=8399738)}, (0.15, 0.15, "m")),  # At 60° north.
        ({"extratags": geo_tags(2, 4326)}, (1, 1, "px")),
    ],
)
def test_a_tiffs_own_pixel_size(options, expected):
    tifffile.imwrite("a.tif", np.zeros((20, 30), np.uint8), **options)
    width, height, unit = calibration_of(*pages_of(Path("a.tif"))).pixel
    assert (round(width, 4), round(height, 4), unit) == expected


@pytest.mark.parametrize("size", ["0", "-1mm", "mm", "1,5 mm", "1e999", "=1+1"])
def test_a_bad_pixel_size_is_refused(size):
    with pytest.raises(wfil.WfilError, match="a number above 0 and its unit"):
        wfil.predict(exact_model(64), "nothing.png", "out", pixel_size=size)


def test_a_maps_mask_keeps_its_coordinates_and_is_learnt_as_it_is():
    labels = np.pad(np.ones((20, 10), np.uint8), 22)
    tifffile.imwrite("map.tif", PAINT[labels], extratags=[*geo_tags(1, 32633), (34737, "s", 0, "WGS 84 / UTM 33N|")])
    wfil.predict(exact_model(64), "map.tif", "out")
    with tifffile.TiffFile("map.tif") as image, tifffile.TiffFile("out/masks/map.tif") as mask:
        assert mask.geotiff_metadata == image.geotiff_metadata and np.array_equal(mask.asarray(), labels)
    assert [(row["area"], row["unit"]) for row in table("out/objects.csv")] == [("18.0", "m")]
    assert '"a": 200' in run("check", "out", "--json")


def test_images_are_ranked_by_doubt():
    for name, red in {"clear": 255, "unsure": 130, "faint": 190}.items():
        Image.new("RGB", (64, 64), (red, 0, 0)).save(f"{name}.png")
    wfil.predict(exact_model(64), ".", "out")
    assert [row["image"] for row in table("out/to_label.csv")] == ["unsure.png", "faint.png", "clear.png"]


@given(ground=st.tuples(*[st.integers(0, 255)] * 3), count=st.sampled_from([1, 3, 250]))
def test_colours_differ_and_stand_out_unless_the_data_gives_them(ground, count):
    names = ["background", "own", "twin", *map(str, range(count - 1))][: 2 + count]
    colours = colours_for(names, {"own": "#123456", "twin": "#123456"}, [Image.new("RGB", (9, 9), ground)])
    assert colours[1] == (0x12, 0x34, 0x56) and len(set(colours.values())) == len(names) + 1
    assert np.linalg.norm(np.subtract(colours[2], ground)) > 125


def test_an_overlay_has_solid_outlines_and_leaves_the_rest():
    labels, image = np.pad(np.ones((10, 10), np.uint8), 10), Image.new("RGB", (30, 30), (0, 0, 100))
    row = np.asarray(overlay(image, labels, ["background", "a"], colours={1: (255, 0, 0)}))[15]
    assert row[[9, 10, 19, 20]].tolist() == [[0, 0, 100], [255, 0, 0], [255, 0, 0], [0, 0, 100]]
    assert 0 < row[15, 0] < 255


def test_a_model_keeps_the_datas_colours_and_shows_itself_and_its_predictions():
    labelled("data", ["moss <b>"], range(3))
    Path("data/classes.txt").write_text("background:0,0,0\nmoss <b>:200,0,255")
    run("learn", "data", "-o", "model", *SMALL)
    model = wfil.load("model").edit(rename={"moss <b>": "<i>"})
    assert "#c800ff" in model._repr_html_() and "&lt;i&gt;" in model._repr_html_() and "<i>" not in model._repr_html_()
    mask = model.predict(scene(9, [])[0])
    assert (200, 0, 255) in {colour for _, colour in Image.open(BytesIO(mask._repr_png_())).getcolors(1 << 20)}
    assert mask[5:]._repr_png_() is None and {mask.max()} == {1} and type(mask == 1) is np.ndarray
    assert np.array_equal(pickle.loads(pickle.dumps(mask)), mask)
