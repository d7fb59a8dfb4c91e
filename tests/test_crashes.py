"""Kills, rival runs, full disks and bad numbers: a run either ends in the right table or in none."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kills import kill_repeatedly
from tests.project import TABLE
from wfil.errors import WfilError
from wfil.workflow.execute import execute, free_gpu


def test_killed_runs_end_in_the_uninterrupted_runs_table(finished, fresh):
    arguments = [TABLE, "--config", "checkpoint_seconds=0"]
    assert kill_repeatedly(fresh, arguments, kills=4, gap=1.5) >= 3
    fresh.run(*arguments)
    assert fresh.table() == finished.table() and fresh.weights() == finished.weights()


def test_a_second_run_in_the_same_folder_is_turned_away(project):
    first = project.start(TABLE, "--config", "base_epochs=100000")
    try:
        while (project.folder / TABLE).exists():
            assert first.poll() is None
            time.sleep(0.1)
        assert "Another run is using" in project.error(TABLE)
    finally:
        first.kill()
        first.communicate()
    assert project.run(TABLE) == {"runs": 1, "table": 1}


def test_a_nan_loss_gives_an_error_and_no_table(project):
    assert "Lower the learning rates" in project.error(TABLE, "--config", "step_rate=1e30")
    assert not (project.folder / TABLE).exists()


def test_a_full_disk_gives_an_error_and_no_table(project):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = [TABLE, "--config", "base_epochs=1"]
    assert "Could not write" in project.error(*arguments, preexec_fn=small_disk)
    assert not (project.folder / TABLE).exists() and len(project.stages("base")) == 1
    assert project.run(*arguments)["base"] == 1


def test_a_job_refuses_code_that_changed_while_it_waited(project):
    project.edit("wfil/training/merge_rules.py", "1 / (1 + rank_change)", "1 / (2 + rank_change)")
    project.run(TABLE, "-n")
    waiting = next(f for f in project.folder.glob("results/_store/step/*") if not (f / "done").exists())
    with pytest.raises(WfilError, match="code changed"):
        execute(waiting, 1)  # This process runs the unedited code.


def test_jobs_spread_over_the_gpus_and_never_share_one(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    busy, seen = [], []

    def job(_):
        with free_gpu(2) as number:
            busy.append(number)
            time.sleep(0.2)
            seen.append(sorted(busy))
            busy.remove(number)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(job, range(5)))
    assert [0, 1] in seen and all(numbers in ([0], [1], [0, 1]) for numbers in seen)
