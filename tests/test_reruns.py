"""What each kind of change makes the workflow run again: the table in docs/workflow.md, row by row."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.project import MODEL, TABLE, TABLES

TABLE2 = "results/tiny/table2.csv"
WFIL_STEPS = {"step": 2, "evaluate": 2} | TABLES
ALL_STEPS = {"step": 3, "evaluate": 3} | TABLES
TRAINING = {"base": 1, "evaluate_base": 1} | ALL_STEPS
ON_DATA = {"index": 1, "supports": 1, "list_supports": 1} | TRAINING
POP = "wfil/learners/pop"


def test_a_threshold_reruns_only_adapters_and_changing_it_back_only_the_tables(project):
    assert project.run(TABLE, TABLE2) == {"step": 6, "evaluate": 6, "runs": 1, "table": 2}
    assert [row["method"] for row in project.table(TABLE2)] == ["IL", "IL+LoRA", "IL+LoRA+SVD", "WFIL"]
    before = project.table(TABLE2), project.table("results/tiny/runs.csv")
    assert project.plan() == {}
    changed = project.run(TABLE, TABLE2, "--config", "rank_threshold=0.3")
    assert changed == {"step": 6, "evaluate": 6, "runs": 1, "table": 2}
    assert (len(project.stored("IL-2-*")), len(project.stored("WFIL-2-*"))) == (1, 2)
    assert json.loads((project.folder / "results/tiny/table2.json").read_text())["settings"]["rank_threshold"] == 0.3
    shutil.rmtree(project.folder / ".snakemake")
    assert project.run(TABLE, TABLE2) == {"runs": 1, "table": 2}
    assert (project.table(TABLE2), project.table("results/tiny/runs.csv")) == before


def test_more_seeds_folds_or_methods_run_only_what_is_new(finished):
    before = finished.files()
    assert finished.plan("seeds=[1,0]") == {"supports": 1, "list_supports": 1} | ALL_STEPS
    assert finished.plan("methods=[POP,IL,WFIL]") == WFIL_STEPS
    two_folds = ["novel=[[red striped,green striped,blue plain],[red plain]]", "folds=[0,1]"]
    assert finished.plan(*two_folds) == {"supports": 1, "list_supports": 1, "base": 1, "evaluate_base": 1} | WFIL_STEPS
    assert finished.plan() == {} and finished.files() == before


def test_editing_one_mask_or_name_reruns_what_depends_on_the_data(project):
    project.edit("data/val/classes.txt", "red plain\nyellow striped", "yellow striped\nred plain")
    assert project.plan() == ON_DATA
    project.edit("data/val/classes.txt", "yellow striped\nred plain", "red plain\nyellow striped")
    assert project.plan() == {}
    mask = project.folder / "data/train/masks/train0003.png"
    times = mask.stat()
    Image.fromarray(np.array(Image.open(mask))[::-1]).save(mask)
    os.utime(mask, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert project.plan() == ON_DATA


def test_moving_or_touching_data_saving_notes_and_editing_comments_runs_nothing(project):
    moved = (project.folder / "data").rename(project.folder / "it's $HOME; {moved}")
    project.configure(datasets={"shapes": {"root": moved.name}})
    for file in [*moved.rglob("*.png"), *project.stored("weights-*/*")]:
        file.touch()
    for name in ("notes.txt", "train/scores.csv", "plan.json", "settings.yaml"):
        (moved / name).write_text("1")
    shutil.rmtree(project.folder / ".snakemake")
    project.edit(f"{POP}/lesson/__init__.py", "# Grow:", "# First, grow:")
    project.edit("wfil/training/loop.py", "The one training loop.", "The loop.")
    assert project.run(TABLE) == {}
    assert project.run(TABLE, "--config", "methods=[IL]") == WFIL_STEPS


def test_a_run_may_write_its_output_among_the_data(fresh):
    with (fresh.folder / "data/run.txt").open("w") as log:
        assert fresh.start(TABLE, "--until", "index", stdout=log).wait() == 0
    assert "index" not in fresh.plan()


@pytest.mark.parametrize("style", ["from . import x", "from .x import VALUE", "import wfil.learners.plus.x", ""])
def test_editing_a_learner_reruns_that_learner_and_no_other(project, style):
    def keys():
        return {
            word
            for word in project.output(TABLE, "-n", "--config", "methods=[WFIL,wfil-plus]").split()
            if "key=" in word
        }

    (project.folder / "wfil/learners/plus/x.py").write_text("VALUE = 1")
    project.edit("wfil/learners/plus/linear.py", "import torch\n", f"{style}\nimport torch\n")
    before = keys()
    project.edit("wfil/learners/plus/x.py", "1", "2")
    assert len(before) == 4 and not keys() & before and project.plan() == {}


def test_a_relative_import_is_followed_out_of_the_learners_folder(project):
    (project.folder / "wfil/training/x.py").write_text("VALUE = 1")
    project.edit(f"{POP}/lesson/merge.py", "import torch\n", "import torch\nfrom ....training.x import VALUE\n")
    project.run(TABLE, "--config", "methods=[POP]")
    project.edit("wfil/training/x.py", "1", "2")
    assert project.plan("methods=[POP]") == {"step": 1, "evaluate": 1} | TABLES


def test_editing_the_merge_reruns_the_steps_but_not_base_training(project):
    project.edit(f"{POP}/lesson/merge_rules/scaled.py", "1 / (1 + rank_change)", "1 / (2 + rank_change)")
    assert project.plan() == WFIL_STEPS
    project.edit(f"{POP}/lesson/merge.py", "abs(", "int(")
    assert project.plan() == ALL_STEPS
    project.edit(f"{POP}/loss.py", "WEIGHT = 10", "WEIGHT = 11")
    assert project.plan() == TRAINING


def test_additions_and_reworded_messages_train_nothing(project):
    project.add_example("wfil/learners/means/", f"{POP}/lesson/merge_rules/", "wfil/data/readers/")
    project.edit("wfil/evaluation/report.html", "Most confused", "Often confused")
    project.edit("wfil/data/readers/pairing.py", "has no mask. Add one", "lacks a mask. Draw one")
    project.edit("wfil/data/mask_values.py", "but only '{name}' is named", "but {name!r} is the only name")
    project.edit("wfil/data/decoding.py", "Cut it into parts", "Cut it up")
    project.edit("wfil/data/readers/yolo.py", "0.6", "0.7")  # Not this data's reader.
    project.edit("wfil/training/loop.py", "Resuming after", "Carrying on after")
    assert project.plan() == {}
    project.edit("wfil/data/readers/folders.py", '"imgs"', '"pictures"')
    assert project.plan() == ON_DATA


@pytest.mark.parametrize("damage", ["delete", "truncate"])
def test_a_lost_file_is_made_again_with_what_must_follow(project, damage):
    def lose(pattern):
        [path] = project.folder.glob(f"results/{pattern}")
        path.unlink() if damage == "delete" else os.truncate(path, path.stat().st_size // 2)

    before = project.table(), project.weights(), (project.folder / MODEL).read_bytes()
    for pattern, jobs in {
        "tiny/table1.json": {"table": 1},
        "tiny/model.safetensors": {"table": 1, "model": 1},
        "_store/scores-POP-*/*/*/*/scores.json": {"evaluate": 1, "model": 1} | TABLES,
        "_store/WFIL-*/*/*/step2/update.safetensors": {"step": 1, "evaluate": 2, "model": 1} | TABLES,
        "_store/index-*/index.sqlite": {"index": 1, "step": 1, "evaluate": 2, "model": 1} | TABLES,
    }.items():
        lose(pattern)
        assert project.run(TABLE, MODEL, "-n") == jobs
    project.run(TABLE, MODEL)
    assert (project.table(), project.weights(), (project.folder / MODEL).read_bytes()) == before
    assert project.plan() == {}
    lose("_store/index-*/index.sqlite")
    assert project.plan() == {"index": 1} | TABLES
    lose("_store/base-*/*/model.safetensors")
    assert project.plan() == {"index": 1} | TRAINING


def test_a_forced_rule_runs_with_what_follows(project):
    assert project.run(TABLE, "-n", "--forcerun", "index") == ON_DATA
    assert project.run(TABLE, "-n", "--forcerun", "evaluate") == {"evaluate": 3} | TABLES
    assert project.run(TABLE, "--forcerun", "base") == TRAINING and project.plan() == {}


def test_no_file_of_other_settings_stays_beside_a_new_table(project):
    project.run("results/tiny/report.html")
    project.run(TABLE, "--config", "threads=2", "checkpoint_seconds=9", "--forcerun", "table")
    assert (project.folder / MODEL).exists()
    project.run(TABLE, "--config", "methods=[POP]")
    left = {path.name for path in project.folder.glob("results/tiny/[!.]*.*")}
    assert left == {"runs.csv", "runs.json", "supports.yaml", "supports.json"} | {
        f"table1.{end}" for end in ("csv", "md", "tex", "json")
    }
