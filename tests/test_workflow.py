"""The real workflow from end to end, and what each kind of change makes it run again."""

import json
import os
import shutil

import numpy as np
from click.testing import CliRunner
from PIL import Image

from tests.project import TABLE
from tests.small import EXACT, indexed
from wfil.cli import main
from wfil.data.task import Task
from wfil.evaluation.score import score
from wfil.model.compute import Compute
from wfil.model.store import load_model

TABLES = {"runs": 1, "table": 1}
TABLE2 = "results/tiny/table2.csv"


def test_the_table_compares_the_methods(finished):
    table = finished.table()
    assert [(row["method"], row["increment"], row["data"]) for row in table] == [
        ("POP", "all", "own"),
        ("WFIL", "2", "own"),
    ]
    assert all(float(row["base"]) > 3 and not row["published_base"] for row in table)
    assert len(finished.table("results/tiny/runs.csv")) == (18 + 21) + (18 + 20 + 21)
    for step in finished.stages("step", "WFIL"):
        layers = json.loads((step / "layers.json").read_text())
        assert layers and all(layer["scale"] == 1 / (1 + layer["rank_change"]) for layer in layers)
        record = json.loads((step / "record.json").read_text())
        assert record["settings"]["rank_threshold"] == 0.7 and record["versions"]["torch"]
        assert "Finished" in (step / "log.txt").read_text()


def test_the_saved_model_predicts_what_the_evaluated_one_did(finished, tmp_path):
    model = load_model(finished.folder / "results/tiny/model.safetensors")
    [evaluation] = finished.stages("evaluate", "WFIL-2 fold 0 seed 0 step 2/2")
    task = Task(indexed(finished.folder / "data", tmp_path), model.classes[-3:])
    confusion = score(model, task, Compute(EXACT.device, Compute.choose().dtype)).confusion
    assert confusion.tolist() == json.loads((evaluation / "scores.json").read_text())["confusion"]


def test_the_same_seed_gives_the_same_table(finished, fresh):
    fresh.run(TABLE)
    assert fresh.table() == finished.table() and fresh.weights() == finished.weights()


def test_a_threshold_reruns_only_adapters_and_changing_it_back_only_the_tables(project):
    assert project.run(TABLE, TABLE2) == {"step": 6, "evaluate": 6, "runs": 1, "table": 2}
    assert [row["method"] for row in project.table(TABLE2)] == ["IL", "IL+LoRA", "IL+LoRA+SVD", "WFIL"]
    before = project.table(TABLE2), project.table("results/tiny/runs.csv")
    changed = project.run(TABLE, TABLE2, "--config", "rank_threshold=0.3")
    assert changed == {"step": 6, "evaluate": 6, "runs": 1, "table": 2}
    assert len(project.stages("step", "IL-2")) - len(project.stages("step", "WFIL")) == 2
    assert json.loads((project.folder / "results/tiny/table2.json").read_text())["settings"]["rank_threshold"] == 0.3
    shutil.rmtree(project.folder / ".snakemake")
    assert project.run(TABLE, TABLE2) == {"runs": 1, "table": 2}
    assert (project.table(TABLE2), project.table("results/tiny/runs.csv")) == before


def test_a_dry_run_with_other_settings_leaves_the_results_alone(project):
    assert project.run(TABLE, "-n", "--config", "rank_threshold=0.3") == {"step": 2, "evaluate": 2} | TABLES
    assert project.run(TABLE) == {}


def test_more_seeds_folds_or_methods_run_only_what_is_new(project):
    assert project.run(TABLE, "-n", "--config", "seeds=[0,1]") == {"split": 1, "step": 3, "evaluate": 3} | TABLES
    assert project.run(TABLE, "-n", "--config", "methods=[POP,IL,WFIL]") == {"step": 2, "evaluate": 2} | TABLES
    two_folds = ["novel=[[red striped,green striped,blue plain],[red plain]]", "folds=[0,1]"]
    assert (
        project.run(TABLE, "-n", "--config", *two_folds) == {"split": 1, "base": 1, "step": 2, "evaluate": 3} | TABLES
    )


def test_editing_one_mask_reruns_what_depends_on_the_data(project):
    mask = project.folder / "data/train/masks/train0003.png"
    times = mask.stat()
    Image.fromarray(np.array(Image.open(mask))[::-1]).save(mask)
    os.utime(mask, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert project.run(TABLE, "-n") == {"index": 1, "split": 1, "base": 1, "step": 3, "evaluate": 4} | TABLES


def test_moving_or_touching_data_and_editing_comments_runs_nothing(project):
    (project.folder / "data").rename(project.folder / "it's $HOME; {moved}")
    project.configure(datasets={"shapes": {"root": "it's $HOME; {moved}"}})
    for file in [*project.folder.rglob("*.png"), *project.folder.glob("results/_store/index/*/*")]:
        file.touch()
    shutil.rmtree(project.folder / ".snakemake")
    project.edit("wfil/training/step.py", "# Grow:", "# First, grow:")
    project.edit("wfil/training/loop.py", "The one training loop.", "The loop.")
    assert project.run(TABLE) == {}
    assert project.run(TABLE, "--config", "methods=[IL]") == {"step": 2, "evaluate": 2} | TABLES


def test_editing_the_merge_reruns_the_steps_but_not_base_training(project):
    project.edit("wfil/training/merge_rules.py", "1 / (1 + rank_change)", "1 / (2 + rank_change)")
    assert project.run(TABLE, "-n") == {"step": 3, "evaluate": 3} | TABLES


def test_a_given_base_model_replaces_base_training(finished, fresh):
    shutil.copy(finished.stages("base")[0] / "weights.safetensors", fresh.folder / "mine.safetensors")
    assert "base" not in fresh.run(TABLE, "--config", "base_model=mine.safetensors")
    assert [row["total"] for row in fresh.table()] == [row["total"] for row in finished.table()]
    assert "base classes are" in fresh.error(TABLE, "--config", "base_model=mine.safetensors", "novel=[red plain]")


def test_a_frozen_encoders_features_are_computed_once(fresh):
    frozen = ["encoder=test_vit2", "decoder=light", "augment=false", "base_encoder_share=0", "adapted_blocks=2"]
    assert fresh.run(TABLE, "--config", *frozen, "cache_dir=other disk")["features"] == 1
    assert len(list(fresh.folder.glob("other disk/features/*/0/*.safetensors"))) == 72
    again = fresh.run(TABLE, "-n", "--config", *frozen, "cache_dir=other disk", "rank_threshold=0.5", "seeds=[0,1]")
    assert again["step"] and not again["features"] and not again["base"]


def test_a_sweep_reuses_everything_upstream(project):
    jobs = project.run("results/tiny/sweep.csv", "--config", "sweep={rank_threshold: [0.7, 0.9]}")
    assert jobs == {"step": 2, "evaluate": 2, "sweep": 1}
    sweep = project.table("results/tiny/sweep.csv")
    assert [row["value"] for row in sweep] == ["0.7", "0.7", "0.9", "0.9"]
    assert [row["total"] for row in sweep[:2]] == [row["total"] for row in project.table()]
    assert Image.open(project.folder / "results/tiny/sweep.png").width > 500


def test_bad_settings_stop_the_run_before_any_job(fresh):
    for arguments, message in [
        ([TABLE, "--config", "epochs=3"], "Unknown setting 'epochs'"),
        ([TABLE, "--config", "shots=0"], "shots is 0"),
        ([TABLE, "--config", "shapes_root=nowhere"], "nowhere is not a folder"),
        (["results/tinny/table1.csv"], "no experiment 'tinny'"),
    ]:
        assert message in fresh.error(*arguments)
    assert not fresh.stages("*")


def test_a_gpu_recipe_on_a_cpu_says_how_long_it_will_take(project):
    output = project.output(TABLE, "--config", "cpu_alternative=demo", "seeds=[1]", "methods=[POP]")
    assert 0 < output.index("will take roughly") < output.index("Finished") and "The experiment 'demo'" in output


def test_wfil_plus_joins_the_table_and_marks_extra_images(project):
    assert (
        project.run(TABLE, "-n", "--config", "methods=[WFIL,wfil-plus]")
        == {"bank": 1, "step": 2, "evaluate": 3} | TABLES
    )
    project.run("results/tiny/table4.csv", "--config", "extra_unlabelled=true", "increments=[3]", "methods=[POP]")
    table = project.table("results/tiny/table4.csv")
    assert len(table) == 6 and all("extra unlabelled" in row["protocol"] and float(row["base"]) > 3 for row in table)


def test_prune_removes_only_what_no_experiment_uses(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert "Every stored stage is in use" in CliRunner().invoke(main, ["prune"]).output
    project.run(TABLE, "--config", "methods=[POP]")
    listed = CliRunner().invoke(main, ["prune"], input="n").output
    assert "evaluate WFIL" in listed and "/step/" not in listed  # The model still needs WFIL's steps.
    project.run("results/tiny/model.safetensors", "--config", "methods=[POP]")
    assert "WFIL-2" in CliRunner().invoke(main, ["prune"], input="n").output and len(project.stages("step")) == 3
    CliRunner().invoke(main, ["prune", "--yes"])
    assert project.run(TABLE, "-n") == {"step": 2, "evaluate": 2} | TABLES


def test_prune_keeps_all_that_a_failed_run_may_still_need(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project.folder / "results/tiny/model.safetensors").unlink()
    project.error(TABLE, "results/tiny/model.safetensors", "--config", "novel=[red stripde]")
    CliRunner().invoke(main, ["prune", "--yes"], catch_exceptions=False)
    assert project.run(TABLE, "-n") == TABLES


def test_prune_keeps_the_outside_store_of_a_renamed_project(fresh, tmp_path_factory, monkeypatch):
    outside = tmp_path_factory.mktemp("outside")
    project = fresh.copy_to(outside / "before")
    with (project.folder / "config.yaml").open("a") as config:
        config.write(f"cache_dir: {outside / 'store'}\n")
    project.run(TABLE, "--config", "methods=[POP]")
    project.folder = project.folder.rename(outside / "after")
    monkeypatch.chdir(project.folder)
    assert "Every stored stage is in use" in CliRunner().invoke(main, ["prune", "--yes"]).output
    assert project.run(TABLE, "-n", "--config", "methods=[POP]") == {}
