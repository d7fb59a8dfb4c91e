"""The examples of docs/architecture.md: each touches one file, and the real workflow then uses it."""

import json
import re

import numpy as np
from PIL import Image

from tests.project import CHECKOUT, TABLE


def add_example(project, file):
    """Appends the manual's code block whose first line names this file."""
    [code] = re.findall(f"```python\n# {file}\n(.*?)```", (CHECKOUT / "docs/architecture.md").read_text(), re.DOTALL)
    with (project.folder / file).open("a") as module:
        module.write(code)


def test_a_merge_rule(project):
    assert "choose from scaled, full" in project.error(TABLE, "--config", "merge_rule=relative")
    add_example(project, "wfil/training/merge_rules.py")
    assert "base" not in project.run(TABLE, "--config", "merge_rule=relative", "adapter_rate=1", "methods=[WFIL]")
    steps = [step for step in project.stages("step") if "relative" in (step / "job.json").read_text()]
    layers = [layer for step in steps for layer in json.loads((step / "layers.json").read_text())]
    assert all(layer["scale"] == layer["rank"] / (layer["rank"] + layer["rank_change"]) for layer in layers)
    assert any(layer["rank"] > 1 and layer["rank_change"] for layer in layers)
    assert "merge rule relative" in project.table()[0]["protocol"]


def test_an_encoder(fresh):
    add_example(fresh, "wfil/model/encoders.py")
    fresh.run(TABLE, "--config", "encoder=test_convnext", "methods=[WFIL]", "increments=[3]", "base_epochs=1")
    [step] = fresh.stages("step")
    assert json.loads((step / "layers.json").read_text()) and "test_convnext" in fresh.table()[0]["protocol"]


def test_a_data_format(finished, project):
    for mask in list(project.folder.glob("data/*/masks/*.png")):
        np.save(mask.parents[1] / "images" / mask.stem, np.asarray(Image.open(mask)))
        mask.unlink()
    (project.folder / "data/train/classes.txt").rename(project.folder / "data/classes.txt")
    add_example(project, "wfil/data/readers/arrays.py")
    project.run(TABLE, "--config", "methods=[POP]")
    assert project.table() == finished.table()[:1]

    # Keys cover the new reader's code, and its kind of file.
    dry_run = (TABLE, "-n", "--config", "methods=[POP]")
    project.edit("wfil/data/readers/arrays.py", "NumPy arrays", "arrays")
    assert project.run(*dry_run)["index"]
    project.edit("wfil/data/readers/arrays.py", '"arrays"', '"NumPy arrays"')
    assert not project.run(*dry_run)
    np.save(project.folder / "data/val/images/val0000.npy", np.zeros((64, 64), np.uint8))
    assert project.run(*dry_run)["index"]
