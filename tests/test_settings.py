import re
import subprocess
import sys

import pytest
import yaml

from tests.project import CHECKOUT
from wfil.errors import WfilError
from wfil.workflow.settings import Config, DatasetSettings, PredictionSettings, setting_names

BUILT_IN = yaml.safe_load((CHECKOUT / "config.yaml").read_text())


def test_pascal_holds_the_papers_values():
    paper = {
        "decoder": "pyramid", "width": 512, "crop_size": 473, "image_size": 473, "scale_range": [0.9, 1.1],
        "base_epochs": 50, "base_batch": 8, "base_rate": 0.01, "base_encoder_share": 0.1, "step_epochs": 200,
        "step_batch": 2, "step_rate": 0.01, "rank_threshold": 0.7, "adapted_blocks": "all", "increments": [5, 3],
        "shots": 1, "min_area": 16384, "label_stride": 1, "augment": True,
    }  # fmt: skip
    assert Config(BUILT_IN).experiment("pascal").all_values().items() >= paper.items()


def test_overrides_arrive_as_text_and_are_cast():
    experiment = Config(BUILT_IN | {"folds": ["1"], "augment": "false", "adapted_blocks": "3"}).experiment("pascal")
    assert (experiment.folds, experiment.augment, experiment.all_values()["adapted_blocks"]) == ([1], False, 3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rank_treshold": 0.5}, "'rank_treshold'. Did you mean 'rank_threshold'.*Allowed: .*voc_root"),
        ({"rank_threshold": 7}, "rank_threshold is 7: .*less than or equal to 1"),
        ({"decoder": "heavy"}, "decoder is 'heavy': .*'pyramid' or 'light'"),
        ({"methods": ["wfil"]}, "methods.*choose from .*POP, IL"),
        ({"experiments": {"mine": {"classes": ["a"], "novel": ["a"]}}}, "but no root"),
        ({"folds": [4]}, "folds: there are 4"),
        ({"seeds": [1, 1]}, "seeds.*none twice"),
        ({"base_batch": 1}, "base_batch is 1"),
        ({"gpus": 3}, "a number that divides 8"),
        ({"batch_parts": 8}, "equal parts of two or more"),
        ({"predictions": {"pascal": {"model": "a", "images": "b"}}}, "an experiment has that name"),
        ({"dataset": "vok"}, "Choose from: demo, voc, coco"),
        ({"base_model": "model.safetensors"}, "base_model.*one fold"),
        ({"experiments": {"pascal": {"dataset": "voc", "epochs": 3}}}, "experiments.pascal.*'epochs'"),
        ({"experiments": {"pascal": {"extends": "a"}, "a": {"extends": "pascal"}}}, "cannot be extended"),
        ({"experiments": {"../up": {"dataset": "voc"}}}, "names a folder"),
        (
            {"datasets": {"voc": {"benchmark": "pascal", **BUILT_IN["datasets"]["demo"]}}},
            "cannot stand for a benchmark",
        ),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(overrides, message):
    with pytest.raises(WfilError, match=f"(?s){message}"):
        Config(BUILT_IN | overrides).experiment("pascal")


def test_every_setting_is_in_the_manual():
    manual = (CHECKOUT / "docs/settings.md").read_text()
    names = (*setting_names(), *DatasetSettings.model_fields, *PredictionSettings.model_fields)
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("wfil.workflow.pipeline", "torch"),
        ("wfil.api, wfil.learners.pop.lesson, wfil.workflow.execute", "snakemake"),
    ],
)
def test_imports_point_one_way(modules, absent):
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert '{absent}' not in sys.modules"], check=True)


def test_each_folder_imports_only_those_before_it():
    order = ["data", "model", "training", "learners", "evaluation", "workflow", "api", "label", "cli"]
    for place, folder in enumerate(order):
        for file in (CHECKOUT / "wfil" / folder).rglob("*.py"):
            assert not set(re.findall(r"from wfil\.(\w+)", file.read_text())) & set(order[place + 1 :]), file
