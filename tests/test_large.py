"""A TIFF that is read by windows gives what the same pixels give when they are read whole."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage

import wfil
from tests.small import VIT, small_model
from wfil.data.calibration import PixelSize
from wfil.data.depth import Depth
from wfil.data.images import pages_of
from wfil.data.large import LargeImage
from wfil.data.objects import objects_in
from wfil.errors import WfilError
from wfil.evaluation.measurements import object_row

BLOTCHES = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8))
PIXELS = np.asarray(BLOTCHES.resize((301, 203)))
LAYOUTS = {
    "tiles": (PIXELS, {"tile": (48, 64), "compression": "zlib", "predictor": True}),
    "strips": (PIXELS, {"rowsperstrip": 7, "compression": "lzw"}),
    "planes": (PIXELS.transpose(2, 0, 1), {"tile": (32, 32), "planarconfig": "separate", "photometric": "rgb"}),
    "jpeg": (PIXELS, {"tile": (64, 64), "compression": "jpeg"}),
    "16 bits": (PIXELS[..., 0] * np.uint16(4), {"tile": (64, 64), "byteorder": ">"}),
}


@pytest.fixture(autouse=True)
def _all_is_large(monkeypatch):
    monkeypatch.setattr("wfil.data.images.LARGE_PAGE", 1000)
    monkeypatch.setattr("wfil.data.large.OVERVIEW_SIDE", 80)
    monkeypatch.setattr("wfil.data.large.PIXELS_AT_ONCE", 9000)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_windows_show_the_whole_images_pixels(layout, tmp_path):
    tifffile.imwrite(path := tmp_path / "map.tif", LAYOUTS[layout][0], **LAYOUTS[layout][1])
    depth, [page] = Depth((0, 1020)), pages_of(path, by_windows=True)
    with page.opened(depth) as large:
        assert isinstance(large, LargeImage)
        for size, box in [((90, 70), (211, 133, 301, 203)), ((30, 20), (5, 9, 105, 79)), ((40, 27), (0, 0, 301, 203))]:
            found, expected = (each.resize(size, Image.Resampling.BILINEAR, box) for each in (large, page.image(depth)))
            assert np.abs(np.int16(found) - expected).mean() < 2


def test_a_large_page_is_predicted_as_a_small_one_is_and_may_be_larger(tmp_path, monkeypatch):
    segmenter = small_model(VIT, "abcdef")
    segmenter.working_size = 300
    tifffile.imwrite(path := tmp_path / "map.tif", PIXELS, tile=(64, 64))
    expected = (model := wfil.Model(segmenter)).predict(path)
    monkeypatch.setattr("wfil.data.decoding.MAX_PIXELS", 5000)
    assert wfil.predict(model, path, tmp_path / "out") == []
    assert len(np.unique(expected)) > 1 and np.mean(tifffile.imread(tmp_path / "out/masks/map.tif") == expected) > 0.99
    with pytest.raises(WfilError, match="megapixels"):
        model.predict(path)


def test_a_damaged_tile_is_reported_and_the_other_files_are_done(tmp_path):
    for name in ("cut", "whole"):
        tifffile.imwrite(tmp_path / f"{name}.tif", PIXELS, tile=(64, 64), compression="zlib")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:-5000])
    [failure] = wfil.predict(wfil.Model(small_model(VIT, "ab")), tmp_path, tmp_path / "out")
    assert "cut.tif is damaged" in failure and (tmp_path / "out/masks/whole.tif").exists()


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 2), fill=st.nothing())
)
def test_objects_from_runs_are_scipys(labels):
    numbered = (ndimage.label(labels == label, np.ones((3, 3))) for label in (1, 2))
    expected = [numbers == number for numbers, count in numbered for number in range(1, count + 1)]
    found = [each.within(slice(0, len(labels)), slice(0, labels.shape[1])) for each in objects_in(labels)]
    assert np.array_equal(found, expected)


def test_an_object_is_measured_alike_in_blocks(monkeypatch):
    distance = np.hypot(*np.mgrid[-100:100, -100:100])
    [ring], confidence = objects_in(np.uint8(np.abs(distance - 80) < 4)), np.uint8(distance)
    whole = object_row(ring, confidence, PixelSize())
    monkeypatch.setattr("wfil.data.objects.BLOCK", 37)
    assert whole["measured_along"] == "centre line" and object_row(ring, confidence, PixelSize()) == pytest.approx(
        whole
    )
