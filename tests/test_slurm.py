"""The workflow through the SLURM profile, on the cluster that `.ci/slurm start` makes. No other cluster is used."""

import importlib.util
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.project import MODEL, TABLE

pytestmark = pytest.mark.skipif(
    not (Path("/var/tmp/wfil-slurm").exists() and importlib.util.find_spec("snakemake_executor_plugin_slurm")),
    reason="needs the 'slurm' extra and the test cluster, which `.ci/slurm start` makes as root",
)
ON_SLURM = ["--profile", "profiles/slurm", TABLE]


def use_test_cluster(project):
    path = project.folder / "profiles/slurm/config.yaml"
    profile = yaml.safe_load(path.read_text())
    profile["default-resources"] |= {"runtime": "attempt*5", "slurm_partition": "gpu", "gpu_model": "null"}
    profile |= {
        "slurm-status-command": "squeue",  # It has no accounting database.
        "slurm-init-seconds-before-status-checks": 2,
        "seconds-between-status-checks": 2,
    }
    path.write_text(yaml.safe_dump(profile))


def jobs(project, states="all"):
    """In the order of submission."""
    columns = {"id": "JobID", "state": "State", "rule": "Comment", "gpus": "tres-per-job", "partition": "Partition"}
    columns |= {"limit": "TimeLimit", "requeue": "Requeue", "folder": "WorkDir"}
    layout = ",".join(f"{column}:|" for column in columns.values())
    listing = subprocess.check_output(["squeue", "-h", f"--states={states}", f"--Format={layout}"], text=True)
    rows = [SimpleNamespace(**dict(zip(columns, line.split("|"), strict=False))) for line in listing.splitlines()]
    return sorted((row for row in rows if row.folder == str(project.folder)), key=lambda row: int(row.id))


def wait_until(condition, process, project):
    while not (found := condition()):
        assert process.poll() is None, (project.folder / "run.log").read_text()
        time.sleep(0.1)
    return found


def held_in_training(project, process, attempt):
    """The SLURM job of base training, once it has got a little further."""
    wait_until((project.folder / f"held {attempt}").exists, process, project)
    return jobs(project, "running")[0]


# Holds each of the first three tries at base training in one iteration, until the test has had its way with it.
HOLD = """            done = iteration + 1
            tries = len(list(Path().glob("held *")))
            if Path("hold").exists() and schedule(0.5) < 1 and tries < 3 and done == 10 * (tries + 1):
                Path(f"held {tries + 1}").touch()
                while not checkpoint.is_due():
                    time.sleep(0.1)
"""


def test_a_timeout_a_cancellation_and_a_killed_snakemake_all_resume_to_the_local_table(fresh, tmp_path_factory):
    fresh.edit("wfil/training/loop.py", "            done = iteration + 1\n", HOLD)
    fresh.edit("wfil/training/loop.py", "import torch\n", "import time\nfrom pathlib import Path\nimport torch\n")
    settings = ["--config", "methods=[WFIL]", "increments=[3]", "checkpoint_seconds=9999"]
    local = fresh.copy_to(tmp_path_factory.mktemp("local") / "project")
    local.run(TABLE, *settings)

    use_test_cluster(fresh)
    (fresh.folder / "hold").touch()
    with (fresh.folder / "run.log").open("w") as log:
        first = fresh.start(*ON_SLURM, *settings, stdout=log)
    try:
        subprocess.run(
            ["scontrol", "update", f"job={held_in_training(fresh, first, 1).id}", "EndTime=now+1"], check=True
        )
        subprocess.run(["scancel", held_in_training(fresh, first, 2).id], check=True)
        orphan = held_in_training(fresh, first, 3).id
    finally:
        first.kill()
        first.wait()
    assert f"left behind: {orphan}" in fresh.output(*ON_SLURM, *settings)

    assert fresh.table() == local.table() and fresh.weights() == local.weights()
    # Only the signal made a checkpoint, so each try lost nothing.
    assert "Resuming after iteration 30" in fresh.stored("base-*/fold0/log.txt")[0].read_text()
    index, *others = jobs(fresh)
    base = [job for job in others if job.rule.startswith("rule_base")]
    assert [job.state for job in base] == ["TIMEOUT", "CANCELLED", "CANCELLED", "COMPLETED"]
    assert [job.limit for job in base[1:]] == ["10:00", "15:00", "5:00"] and len(others) == len(base) + 3
    assert index.partition == "ci" and "gpu" not in index.gpus
    assert all(job.partition == "gpu" and job.gpus.endswith("gpu:null:1") and job.requeue == "1" for job in others)


def test_running_out_of_gpu_memory_is_shown_and_not_submitted_again(project):
    use_test_cluster(project)
    fault = "raise __import__('torch').OutOfMemoryError('CUDA out of memory') #"
    project.edit("wfil/learners/pop/lesson/merge_rules/scaled.py", "return", fault)
    assert "CUDA out of memory" in project.error(*ON_SLURM, "--config", "methods=[WFIL]")[-1000:]
    assert len(jobs(project)) == 1 and not (project.folder / TABLE).exists()


def test_one_job_trains_with_two_processes_and_others_predict_shards(project):
    use_test_cluster(project)
    shutil.copy(project.folder / MODEL, project.folder / "model")
    project.configure(predictions={"survey": {"model": "model", "images": "data/val/images", "shard_size": 6}})
    targets = ["results/tiny/base.safetensors", "results/survey/predictions/areas.csv"]
    project.run(*ON_SLURM[:2], *targets, "--config", "gpus=2", "base_epochs=1")

    base, *shards = sorted(jobs(project), key=lambda job: job.rule)
    assert base.rule.startswith("rule_base") and base.gpus.endswith("gpu:null:2")
    assert any('"device": "cpu, cpu"' in record.read_text() for record in project.stored("base-*/*/record.json"))
    assert len(shards) > 1 and all(job.rule.startswith("rule_predict") and job.gpus.endswith(":1") for job in shards)
    assert len(list(project.folder.glob("results/survey/predictions/masks/*"))) == 12
