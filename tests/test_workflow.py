"""The real workflow from end to end, and Snakemake's own options on it."""

import json
import re
import shutil
import subprocess
import sys

from PIL import Image

import wfil
from tests.project import MODEL, TABLE, TABLES
from tests.small import same_weights
from wfil.learners.interface import load_model

PREPARING = {"weights": 1, "index": 1, "supports": 1, "list_supports": 1}
ALL_JOBS = PREPARING | {"base": 1, "evaluate_base": 1, "step": 3, "evaluate": 3} | TABLES


def test_the_table_compares_the_methods(finished):
    table = finished.table()
    assert [(row["method"], row["increment"], row["data"]) for row in table] == [
        ("POP", "all", "own"),
        ("WFIL", "2", "own"),
    ]
    assert all(float(row["base"]) > 3 and not row["published_base"] for row in table)
    assert len(finished.table("results/tiny/runs.csv")) == (18 + 21) + (18 + 20 + 21)
    for step in ("step1", "step2"):
        [folder] = finished.stored(f"WFIL-2-*/fold0/seed0/{step}")
        layers, record = (json.loads((folder / name).read_text()) for name in ("layers.json", "record.json"))
        assert layers and all(layer["scale"] == 1 / (1 + layer["rank_change"]) for layer in layers)
        assert record["settings"]["rank_threshold"] == 0.7 and record["versions"]["torch"]
        assert "Finished" in (folder / "log.txt").read_text() and "max_rss" in (folder / "benchmark.tsv").read_text()


def test_users_get_the_scores_of_the_table_from_the_saved_model(finished):
    rows = [row for row in finished.table("results/tiny/runs.csv") if (row["method"], row["step"]) == ("WFIL", "2")]
    scores = wfil.load(finished.folder / MODEL).evaluate(finished.folder / "data")
    assert {name: f"{iou:.4f}" for name, iou in scores.items()}.items() <= {r["class"]: r["iou"] for r in rows}.items()
    assert len(scores) > 15


def test_a_run_is_brief_ends_with_its_table_and_repeats_exactly(finished, fresh):
    lines = fresh.output(TABLE).splitlines()
    assert len(lines) < 45 and [line.split()[0] for line in lines[-3:]] == ["Base", "POP", "WFIL,"]
    assert lines[-1].split()[-1] == f"{float(fresh.table()[-1]['total']):.1f}"
    assert fresh.table() == finished.table() and fresh.weights() == finished.weights()


def test_the_graphs_and_the_summary_show_every_job_of_a_finished_run(finished):
    assert len(re.findall(r"\[label = ", finished.output(TABLE, "--dag"))) == sum(ALL_JOBS.values())
    assert set(re.findall(r'label = "(\w+)"', finished.output(TABLE, "--rulegraph"))) == set(ALL_JOBS)
    summary = [line.split("\t") for line in finished.output(TABLE, "--summary").splitlines() if "results/" in line]
    assert {row[2] for row in summary} == set(ALL_JOBS)
    assert {tuple(row[-2:]) for row in summary} == {("ok", "no update")}


def test_snakemakes_report_holds_the_table(finished, tmp_path):
    finished.output(TABLE, "--report", str(tmp_path / "report.html"))
    assert "table1.csv" in (tmp_path / "report.html").read_text()


def test_forcing_everything_and_deleting_everything_reach_every_job(project):
    before = project.files()
    assert project.run(TABLE, "-n", "--forceall") == ALL_JOBS
    listed = project.output(TABLE, "--delete-all-output", "-n")
    assert all(f"Would delete {path}" in listed for path in (TABLE, *project.weights())) and project.files() == before
    project.output(TABLE, "--delete-all-output")
    assert not project.weights() and project.plan() == ALL_JOBS


def test_a_dry_run_names_each_job_and_writes_nothing(fresh):
    output = fresh.output(TABLE, "-n")
    assert len(re.findall(r"wildcards: method=WFIL, increment=2, key=\w+, fold=0, seed=0, step=[12]", output)) == 4
    assert not (fresh.folder / "results").exists()


def test_one_job_can_be_asked_for_or_repeated_by_hand(project):
    [update], before = project.stored("WFIL-2-*/*/*/step2/update.safetensors"), project.weights()
    update.unlink()
    assert project.plan(target=str(update.relative_to(project.folder))) == {"step": 1}
    command = [sys.executable, "-m", "wfil.workflow.execute", update.parent]
    subprocess.run(command, cwd=project.folder, env=project.environment(), check=True)
    assert project.weights() == before


def test_given_base_models_replace_base_training(finished, fresh):
    shutil.copy(*finished.stored("base-pop-*/fold0/model.safetensors"), fresh.folder / "fold0.safetensors")
    assert "base" not in fresh.run(TABLE, "--config", "base_model=fold{fold}.safetensors")
    assert [row["total"] for row in fresh.table()] == [row["total"] for row in finished.table()]
    assert "base classes are" in fresh.error(TABLE, "--config", "base_model=fold0.safetensors", "novel=[red plain]")


def test_a_frozen_encoders_features_are_computed_once_and_losing_them_retrains_nothing(fresh):
    frozen = ["encoder=test_vit2", "decoder=light", "augment=false", "base_encoder_share=0", "adapted_blocks=2"]
    frozen += ["cache_dir=other disk", "methods=[WFIL]"]
    assert fresh.run(TABLE, "--config", *frozen)["features"] == 1
    [cache] = fresh.folder.glob("other disk/features-*/features")
    assert len(list(cache.glob("*/*.safetensors"))) == 72
    assert fresh.plan(*frozen, "rank_threshold=0.5") == {"step": 2, "evaluate": 2} | TABLES
    assert fresh.plan(*frozen, "adapted_blocks=1") == {"features": 1, "step": 2, "evaluate": 2} | TABLES
    shutil.rmtree(cache)
    assert fresh.plan(*frozen) == {}
    assert fresh.plan(*frozen, "rank_threshold=0.5") == {"features": 1, "step": 2, "evaluate": 2} | TABLES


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
        (["results/tiny/table9.csv"], "no table9"),
    ]:
        assert message in fresh.error(*arguments)
    assert not fresh.stored("*")


def test_a_gpu_recipe_on_a_cpu_says_how_long_it_will_take(project):
    output = project.output(TABLE, "--config", "cpu_alternative=demo", "seeds=[1]", "methods=[POP]")
    assert 0 < output.index("will take roughly") < output.index("[1/") and "The experiment 'demo'" in output


def test_wfil_plus_ends_in_one_model_at_any_increment_and_marks_extra_images(project):
    assert (
        project.plan("methods=[WFIL,wfil-plus]") == {"base": 1, "evaluate_base": 1, "step": 2, "evaluate": 2} | TABLES
    )
    project.run(TABLE, "--config", "extra_unlabelled=true", "increments=[2,3]", "methods=[wfil-plus]")
    assert all("extra unlabelled" in row["protocol"] and float(row["base"]) > 3 for row in project.table())
    [base] = project.stored("base-plus-*/fold0/model.safetensors")
    last = [project.stored(f"wfil-plus-{path}/update.safetensors") for path in ("2-*/*/*/step2", "3-*/*/*/step1")]
    assert same_weights(*(load_model(base, updates).state_dict() for updates in last))
    assert project.plan("extra_unlabelled=true", "increments=[3]", target="results/tiny/table4.csv")["step"] == 6 + 1


def test_another_executor_needs_no_slurm_command(project):
    (project.folder / "submit").write_text('#!/bin/sh\nsh "$1" >&2\necho 1')
    (project.folder / "submit").chmod(0o755)
    project.edit("wfil/workflow/cluster.py", '"squeue"', '"no-such-command"')
    executor = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "./submit", "--jobs", "1"]
    executor += ["--seconds-between-status-checks", "1"]
    assert project.run(TABLE, *executor, "--forcerun", "evaluate_base") == {"evaluate_base": 1} | TABLES
