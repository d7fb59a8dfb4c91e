"""The workflow through the SLURM profile, on the cluster that `.ci/slurm start` makes. No other cluster is used."""

import importlib.util
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from tests.project import TABLE

pytestmark = pytest.mark.skipif(
    not (Path("/var/tmp/wfil-slurm").exists() and importlib.util.find_spec("snakemake_executor_plugin_slurm")),
    reason="needs the 'slurm' extra and the test cluster, which `.ci/slurm start` makes as root",
)
ON_SLURM = ["--profile", "profiles/slurm", TABLE]


def use_test_cluster(project):
    path = project.folder / "profiles/slurm/config.yaml"
    profile = yaml.safe_load(path.read_text())
    profile["default-resources"] |= {"runtime": 30, "slurm_partition": "ci", "gpu_model": "null"}
    profile |= {
        "slurm-status-command": "squeue",  # It has no accounting database.
        "slurm-init-seconds-before-status-checks": 2,
        "seconds-between-status-checks": 2,
    }
    path.write_text(yaml.safe_dump(profile))


def jobs(project, states="all"):
    """Each as [id, state, rule, GPUs]."""
    columns = "JobID:|,State:|,Comment:|,tres-per-job:|,WorkDir:"
    listing = subprocess.check_output(["squeue", "-h", f"--states={states}", f"--Format={columns}"], text=True)
    rows = [[cell.strip() for cell in line.split("|")] for line in listing.splitlines()]
    return [row[:4] for row in rows if row[4] == str(project.folder)]


def wait_for_checkpoint(project, kind, process, newer_than=0):
    pattern = f"results/_store/{kind}/*/checkpoint.safetensors"
    while not any(file.stat().st_mtime > newer_than for file in project.folder.glob(pattern)):
        assert process.poll() is None, (project.folder / "run.log").read_text()
        time.sleep(0.02)


def test_a_cancelled_job_and_a_killed_snakemake_both_resume_to_the_local_table(fresh, tmp_path_factory):
    settings = ["--config", "base_epochs=100", "checkpoint_seconds=0.5"]
    local = fresh.copy_to(tmp_path_factory.mktemp("local") / "project")
    local.run(TABLE, *settings)

    use_test_cluster(fresh)
    with (fresh.folder / "run.log").open("w") as log:
        first = fresh.start(*ON_SLURM, *settings, stdout=log)
    try:
        wait_for_checkpoint(fresh, "base", first)
        subprocess.run(["scancel", jobs(fresh, "running")[0][0]], check=True)
        wait_for_checkpoint(fresh, "base", first, newer_than=time.time() + 2)
        [[orphan, *_]] = jobs(fresh, "running")
        subprocess.run(["scontrol", "suspend", orphan], check=True)  # So that it cannot finish first.
    finally:
        first.kill()
        first.wait()
    assert f"left behind: {orphan}" in fresh.output(*ON_SLURM, *settings)

    assert fresh.table() == local.table() and fresh.weights() == local.weights()
    assert (fresh.stages("base")[0] / "log.txt").read_text().count("Resuming") == 2
    submitted = sorted(jobs(fresh), key=lambda job: int(job[0]))
    assert [state for _, state, rule, _ in submitted if "base" in rule] == ["CANCELLED", "CANCELLED", "COMPLETED"]
    assert [gpus.endswith("gpu:null:1") for *_, gpus in submitted] == [False] + [True] * (len(submitted) - 1)
    # The index, three tries at base training, its evaluation, and one job for each method's steps and evaluations.
    assert len(submitted) == 7


def test_a_fault_that_would_recur_is_not_submitted_again(project):
    use_test_cluster(project)
    assert "Lower the learning rates" in project.error(*ON_SLURM, "--config", "step_rate=1e30", "methods=[WFIL]")
    assert len(jobs(project)) == 1 and not (project.folder / TABLE).exists()
