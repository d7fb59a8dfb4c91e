"""Renaming, merging and removing a saved model's classes."""

from pathlib import Path

import numpy as np
import pytest

import wfil
from tests.blots import CLASSES, blots
from tests.small import VIT, small_model
from tests.test_commands import run
from wfil.model.encoders import create_encoder

IMAGE = np.concatenate([blots(number)[0] for number in (600, 601)])[12:-12]


@pytest.fixture(params=["wfil-plus", "paper"])
def model(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wfil.api.create_encoder", lambda name, pretrained: create_encoder(name))
    if request.param == "paper":
        return wfil.Model(small_model(VIT, CLASSES))
    return wfil.learn(
        [blots(number) for number in range(100, 108)], classes=CLASSES, encoder="test_vit", working_size=96
    )


def test_an_edit_moves_probabilities_between_names_and_changes_nothing_else(model):
    model.save("old")
    run("edit", "old", "-o", "swapped", "--rename", "rust=frost", "--rename", "frost=rust")
    run("edit", "swapped", "-o", "merged", "--rename", "sand=leaf")
    run("edit", "merged", "-o", "new", "--remove", "slate")
    edited = wfil.load("new")
    old, new = (dict(zip(each.classes, each.probabilities(IMAGE), strict=True)) for each in (model, edited))
    sources = {"background": ["background", "slate"], "leaf": ["leaf", "sand"], "frost": ["rust"], "rust": ["frost"]}
    assert list(new) == list(sources) and "slate" not in run("info", "new")
    for name, parts in sources.items():
        assert np.abs(new[name] - sum(old[part] for part in parts)).mean() < 0.01


@pytest.mark.parametrize("model", ["wfil-plus"], indirect=True)
def test_an_edited_model_learns_on_and_still_knows_its_taught_images(model):
    edited = model.edit(rename={"sand": "leaf"}, remove=["rust"])
    later = edited.learn([(image, mask > 0) for image, mask in map(blots, (0, 2))], classes=["background", "red"])
    tests = list(map(blots, range(600, 612)))
    scores = later.evaluate(tests, classes=CLASSES, rename={"sand": "leaf", "rust": "red"})
    assert later.classes == ["background", "leaf", "slate", "frost", "red"] and min(scores.values()) > 60
    assert len(edited.score([blots(100), *tests], classes=CLASSES, rename={"sand": "leaf"}).images()) == len(tests)


@pytest.mark.parametrize("model", ["paper"], indirect=True)
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--remove", "soot"], "no class 'soot'"),
        (["--remove", "rust", "--rename", "rust=red"], "both renamed and removed"),
        ([word for name in CLASSES[1:] for word in ("--remove", name)], "no class"),
    ],
)
def test_an_edit_that_makes_no_sense_writes_nothing(model, options, cause):
    model.save("old")
    assert cause in run("edit", "old", "-o", "new", *options, code=1) and not Path("new").exists()
