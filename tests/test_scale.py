"""Telling a mosaic from a larger photo takes a trained encoder, and real images."""

import csv

import pytest
from PIL import Image

import wfil
from benchmarks import changes
from benchmarks.fields import read_pairs


@pytest.mark.usefixtures("default_encoder")
def test_a_mosaic_is_tiled_and_a_larger_photo_is_not(real_data, tmp_path):
    classes, examples = read_pairs(real_data / "domains/blood/draw0")
    _, others = read_pairs(real_data / "domains/blood/draw1")
    model = wfil.learn(examples[:2], classes=classes, method="wfil-plus-no-detail")
    (tmp_path / "in").mkdir()
    for kind in ("enlarged", "mosaic", "plain"):
        Image.fromarray(changes.IMAGES[kind](others)[0][0]).save(tmp_path / f"in/{kind}.png")
    wfil.predict(model, tmp_path / "in", tmp_path / "out")
    rows = csv.DictReader((tmp_path / "out/areas.csv").read_text().splitlines())
    scales = {row["image"]: row["scale"] for row in rows}
    assert scales == {"enlarged.png": "scene", "mosaic.png": "pixels", "plain.png": "scene"}
