"""The examples of docs/architecture.md: each edits no other file, and the real workflow then uses it.

test_every_learner.py runs the worked learner.
"""

import json

import numpy as np
from PIL import Image

from tests.blots import write_blots
from tests.project import MODEL, TABLE


def test_a_merge_rule(project):
    assert "choose from full, scaled" in project.error(TABLE, "--config", "merge_rule=relative")
    project.add_example("wfil/learners/pop/lesson/merge_rules/")
    assert "base" not in project.run(TABLE, "--config", "merge_rule=relative", "adapter_rate=1", "methods=[WFIL]")
    [folder] = [spec.parent for spec in project.stored("WFIL-*/spec.json") if "relative" in spec.read_text()]
    layers = [layer for file in folder.rglob("layers.json") for layer in json.loads(file.read_text())]
    assert all(layer["scale"] == layer["rank"] / (layer["rank"] + layer["rank_change"]) for layer in layers)
    assert any(layer["rank"] > 1 and layer["rank_change"] for layer in layers)
    assert "merge rule relative" in project.table()[0]["protocol"]


def test_an_encoder_split_into_stages(fresh):
    fresh.add_example("wfil/model/encoders/")
    fresh.run(TABLE, "--config", "encoder=test_convnext", "methods=[WFIL]", "increments=[3]", "base_epochs=1")
    [layers] = fresh.stored("WFIL-*/*/*/*/layers.json")
    assert json.loads(layers.read_text())[-1]["name"].startswith("stages.4.")


def test_a_learner_of_another_package_serves_the_workflow_and_the_commands(project):
    project.add_example("wfil/learners/means/")
    (project.folder / "wfil/learners/means").rename(project.folder / "means")
    (project.folder / "means-1.dist-info").mkdir()
    (project.folder / "means-1.dist-info/METADATA").write_text("Name: means\nVersion: 1")
    (project.folder / "means-1.dist-info/entry_points.txt").write_text("[wfil.learners]\nmeans = means")
    project.run(MODEL, "--config", "methods=[class-means]")
    write_blots(project.folder / "blots", 4, 0)
    project.wfil("learn", "blots", "--model", MODEL, "--method", "class-means", "-o", "more")
    assert "class-means, 2 images" in project.wfil("info", "more")
    project.edit("means/head.py", "SHARPNESS = 20", "SHARPNESS = 21")
    assert project.plan("methods=[class-means]", target=MODEL) == {"base": 1, "step": 1, "model": 1}


def test_a_data_format(finished, project):
    for mask in list(project.folder.glob("data/*/masks/*.png")):
        np.save(mask.parents[1] / "images" / mask.stem, np.asarray(Image.open(mask)))
        mask.unlink()
    (project.folder / "data/train/classes.txt").rename(project.folder / "data/classes.txt")
    project.add_example("wfil/data/readers/")
    project.run(TABLE, "--config", "methods=[POP]")
    assert project.table() == finished.table()[:1]

    # Keys cover the new reader's code, and its kind of file.
    project.edit("wfil/data/readers/arrays.py", "np.uint8", "np.ubyte")
    assert project.plan("methods=[POP]")["index"]
    project.edit("wfil/data/readers/arrays.py", "np.ubyte", "np.uint8")
    assert not project.plan("methods=[POP]")
    np.save(project.folder / "data/val/images/val0000.npy", np.zeros((64, 64), np.uint8))
    assert project.plan("methods=[POP]")["index"]
